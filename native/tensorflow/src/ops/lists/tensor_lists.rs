//! TensorFlow 2's `TensorList` ops. Each takes a list and gives a new one.
//!
//! A list is not a plain tensor, so a rule that gives one is an `Any` rule. Beside the list's value
//! in a run, lowering tracks its `Contents`: its length and its elements' shape.

use tenon_core::op::Binary;
use tenon_core::{DType, Dim, Result, Value};
use tenon_formats::DataType;
use tenon_host::list::{ChangeList, ElementShape, WriteMode};

use super::reading::{Reader, length};
use super::shapes::{as_size, encode_shape, row_count};
use super::writing::{self, ROWS, change};
use crate::lower::{Contents, Context, List, Lowered};
use crate::ops::Rule::{Any, Many, One};
use crate::ops::Table;

pub const OPS: Table = &[
    ("EmptyTensorList", Any(|cx| output(empty(cx)?))),
    ("TensorListConcat", Many(concat_v1)),
    ("TensorListConcatV2", Many(|cx| reader(cx, cx.input(1)?)?.concat(cx.input(2)?))),
    ("TensorListElementShape", Many(element_shape)),
    ("TensorListFromTensor", Any(|cx| output(from_tensor(cx)?))),
    ("TensorListGather", One(|cx| reader(cx, cx.input(2)?)?.gather(cx.input(1)?))),
    ("TensorListGetItem", One(|cx| reader(cx, cx.input(2)?)?.get(cx.input(1)?))),
    ("TensorListLength", One(|cx| length(cx, &cx.list(0)?))),
    ("TensorListPopBack", Any(pop)),
    ("TensorListPushBack", Any(|cx| output(push(cx)?))),
    ("TensorListReserve", Any(|cx| output(new_list(cx, cx.input(0)?, cx.input(1)?)?))),
    ("TensorListResize", Any(|cx| output(resize(cx)?))),
    ("TensorListScatter", Any(|cx| output(scatter(cx, cx.zero(DType::I32)?, GROWING)?))),
    ("TensorListScatterIntoExistingList", Any(|cx| output(scatter_into_existing(cx)?))),
    ("TensorListScatterV2", Any(|cx| output(scatter_with_length(cx)?))),
    ("TensorListSetItem", Any(|cx| output(set_item(cx)?))),
    ("TensorListSplit", Any(|cx| output(split(cx)?))),
    ("TensorListStack", One(stack)),
];

/// A write past the end makes the list grow. In both modes an element may be written again.
const GROWING: WriteMode = WriteMode { grows: true, replaces: true };
const FIXED_LENGTH: WriteMode = WriteMode { grows: false, replaces: true };

fn output(list: List) -> Result<Vec<Lowered>> {
    Ok(vec![list.into()])
}

fn element_dtype(cx: &Context) -> Result<DType> {
    cx.attr::<DataType>("element_dtype")?.dtype()
}

fn new_list(cx: &Context, element_shape: Value, length: Value) -> Result<List> {
    writing::new_list(cx, element_dtype(cx)?, element_shape, length)
}

/// Reads the list that is the node's first input.
fn reader<'a>(cx: &'a Context<'a>, element_shape: Value) -> Result<Reader<'a>> {
    Reader::new(cx, cx.list(0)?, element_dtype(cx)?, element_shape)
}

fn empty(cx: &Context) -> Result<List> {
    let [element_shape, max_length] = cx.inputs()?;
    let list = new_list(cx, element_shape, cx.int(0))?;
    change(cx, &list, ChangeList::Limit, &[max_length], list.contents.clone())
}

fn from_tensor(cx: &Context) -> Result<List> {
    let [rows, element_shape] = cx.inputs()?;
    let rows = cx.expect(&[(rows, ROWS)], "a scalar has no rows to make a list of")?;
    let length = cx.squeeze(cx.sizes(rows, [0])?, 0)?;

    let blank = new_list(cx, element_shape, length)?;
    let list = writing::scatter(cx, &blank, FIXED_LENGTH, cx.count_to(length)?, rows)?;
    // With a `source`, readers take rows from the tensor itself, and the list need never be built.
    // But core's ops cannot gather variants.
    let source = (cx.dtype(rows) != DType::Variant).then_some(rows);
    Ok(List { source, ..list })
}

fn set_item(cx: &Context) -> Result<List> {
    let mode = if cx.attr("resize_if_index_out_of_bounds")? { GROWING } else { FIXED_LENGTH };
    writing::set(cx, &cx.list(0)?, mode, cx.input(1)?, cx.input(2)?)
}

fn push(cx: &Context) -> Result<List> {
    let list = cx.list(0)?;
    let item = cx.input(1)?;
    let length = list.contents.length + Dim::ONE;
    let contents = Contents { length, ..list.contents.with(&cx.fact(item).shape)? };
    change(cx, &list, ChangeList::Push, &[item], contents)
}

fn pop(cx: &Context) -> Result<Vec<Lowered>> {
    let list = cx.list(0)?;
    let last = reader(cx, cx.input(1)?)?.last()?;
    let contents = Contents { length: Dim::UNKNOWN, ..list.contents.clone() };
    let rest = change(cx, &list, ChangeList::Pop, &[], contents)?;
    Ok(vec![rest.into(), Lowered::Value(last)])
}

fn resize(cx: &Context) -> Result<List> {
    let list = cx.list(0)?;
    let length = cx.input(1)?;
    let contents = Contents { length: as_size(cx, length), ..list.contents.clone() };
    change(cx, &list, ChangeList::Resize, &[length], contents)
}

/// Scatters rows into a new list that starts with this length.
fn scatter(cx: &Context, length: Value, mode: WriteMode) -> Result<List> {
    let [rows, indices, element_shape] = cx.inputs()?;
    writing::scatter(cx, &new_list(cx, element_shape, length)?, mode, indices, rows)
}

fn scatter_with_length(cx: &Context) -> Result<List> {
    let length = cx.input(3)?;
    if as_size(cx, length) != Dim::UNKNOWN {
        return scatter(cx, length, FIXED_LENGTH);
    }
    // The length may be -1, which leaves it to the indices.
    let least_length = cx.binary(length, Binary::Maximum, cx.zero(DType::I32)?)?;
    scatter(cx, least_length, GROWING)
}

fn scatter_into_existing(cx: &Context) -> Result<List> {
    let rows = cx.input(1)?;
    let indices = cx.input(2)?;
    writing::scatter(cx, &cx.list(0)?, GROWING, indices, rows)
}

fn split(cx: &Context) -> Result<List> {
    let [whole, element_shape, lengths] = cx.inputs()?;
    let empty = new_list(cx, element_shape, cx.int(0))?;
    let mut list = writing::split(cx, &empty, GROWING, whole, lengths)?;
    list.contents.length = row_count(cx, lengths);
    Ok(list)
}

fn stack(cx: &Context) -> Result<Value> {
    // A count of -1 is one that is not given.
    let count = usize::try_from(cx.attr::<i64>("num_elements")?).ok();
    reader(cx, cx.input(1)?)?.stack(count)
}

/// The older op has the elements' shape as an attribute. It has no input for the lengths of the
/// elements that are not set, and -1 says that they are unknown.
fn concat_v1(cx: &Context) -> Result<Vec<Value>> {
    let element_shape = encode_shape(cx, &cx.attr("element_shape")?)?;
    reader(cx, element_shape)?.concat(cx.int(-1))
}

fn element_shape(cx: &Context) -> Result<Vec<Value>> {
    let list = cx.list(0)?;
    let dtype = cx.output_dtype()?;
    let kernel = ElementShape { rank: list.contents.declared.rank(), dtype };
    cx.on_host_with(kernel, &[list.value], vec![dtype])
}
