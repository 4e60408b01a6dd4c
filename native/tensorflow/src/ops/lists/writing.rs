//! Adding ops that make or change a list. Each function gives the new list, and what is known of it.

use tenon_core::op::Host;
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis};
use tenon_core::pattern::{Pattern, VECTOR};
use tenon_core::{DType, Dim, Result, Shape, Value};
use tenon_host::elements::stacked;
use tenon_host::list::{
    ChangeList, NewList, SetItem, SetItems, WriteMode, decode_shape, without_first_axis,
};

use super::shapes::as_size;
use crate::lower::{Contents, Context, List};

/// Any tensor but a scalar.
pub const ROWS: &Pattern = &[AnyAxis, AnyAxes];
const N_ROWS: &Pattern = &[Axis('n'), AnyAxes];
const N_INDICES: &Pattern = &[Axis('n')];

/// A list in which no element is set. `element_shape` is an integer vector with -1 for an unknown
/// size, or the scalar -1 for an unknown rank.
pub fn new_list(cx: &Context, dtype: DType, element_shape: Value, length: Value) -> Result<List> {
    let value = cx.variant_on_host(NewList { dtype }, &[element_shape, length])?;
    let declared = decode_shape(&cx.fact(element_shape))?;
    let contents = Contents { length: as_size(cx, length), declared, element: None };
    Ok(List { value, contents, source: None, is_flow: false })
}

/// Applies a change, after which the list has these contents.
pub fn change(
    cx: &Context,
    list: &List,
    change: ChangeList,
    arguments: &[Value],
    contents: Contents,
) -> Result<List> {
    let value = cx.variant_on_host(change, &[arguments, &[list.value]].concat())?;
    Ok(changed(list, value, contents))
}

/// Sets one element.
pub fn set(cx: &Context, list: &List, mode: WriteMode, index: Value, item: Value) -> Result<List> {
    let contents = contents_after_write(list, mode, &cx.fact(item).shape)?;
    let value = cx.add(Host::new(SetItem(mode)), &[index, item, list.value])?;
    Ok(changed(list, value, contents))
}

/// Sets the element at each index to a row of a tensor.
pub fn scatter(
    cx: &Context,
    list: &List,
    mode: WriteMode,
    indices: Value,
    rows: Value,
) -> Result<List> {
    let complaint = "there must be an index for each row";
    let rows = cx.expect(&[(rows, N_ROWS), (indices, N_INDICES)], complaint)?;
    let contents = contents_after_write(list, mode, &without_first_axis(&cx.fact(rows).shape))?;
    let value = cx.add(Host::new(SetItems(mode)), &[indices, rows, list.value])?;
    Ok(changed(list, value, contents))
}

/// Sets the elements to consecutive parts of a tensor, which have these numbers of rows.
pub fn split(
    cx: &Context,
    list: &List,
    mode: WriteMode,
    whole: Value,
    lengths: Value,
) -> Result<List> {
    let whole = cx.expect(&[(whole, ROWS)], "a scalar cannot be split")?;
    let lengths = cx.expect(&[(lengths, VECTOR)], "the lengths must be a vector")?;
    let part_shape = stacked(Dim::UNKNOWN, without_first_axis(&cx.fact(whole).shape).dims());
    let contents = contents_after_write(list, mode, &part_shape)?;
    change(cx, list, ChangeList::Split(mode), &[whole, lengths], contents)
}

fn contents_after_write(list: &List, mode: WriteMode, element: &Shape) -> Result<Contents> {
    let length = if mode.grows { Dim::UNKNOWN } else { list.contents.length };
    Ok(Contents { length, ..list.contents.with(element)? })
}

/// The list after a change. It loses its `source`, the tensor whose rows its elements were.
fn changed(list: &List, value: Value, contents: Contents) -> List {
    List { value, contents, source: None, is_flow: list.is_flow }
}
