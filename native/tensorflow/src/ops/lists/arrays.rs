//! TensorFlow 1's `TensorArray`.
//!
//! To TensorFlow an array is a resource, and its *flow* is a float that only orders the ops on it.
//! Here the flow is the list of the elements, and each write gives a new one. So an op sees just the
//! writes that its flow has passed through. Every op takes the array's handle as its first input,
//! and the flow as its last.
//!
//! `TensorArrayGrad` and stacks, which only the gradients of TensorFlow 1's loops use, are not
//! supported.
//!
//! A list's `source` is a tensor whose rows are known to be its elements. An array's `blank` is its
//! list before any write.

use tenon_core::{DType, Dim, Op, Result, Shape, Value, error};
use tenon_formats::DataType;
use tenon_host::elements::stacked;
use tenon_host::list::{FlowOrBlank, WriteMode};

use super::reading::{Reader, length};
use super::shapes::{as_size, encode_shape, row_count};
use super::writing::{self, new_list};
use crate::lower::{Array, Contents, Context, List, Lowered};
use crate::ops::Rule::{Any, Many, One};
use crate::ops::Table;

pub const OPS: Table = &[
    ("TensorArrayCloseV2", Many(|_| Ok(Vec::new()))),
    ("TensorArrayCloseV3", Many(|_| Ok(Vec::new()))),
    ("TensorArrayConcatV2", Many(concat)),
    ("TensorArrayConcatV3", Many(concat)),
    ("TensorArrayGatherV2", One(gather)),
    ("TensorArrayGatherV3", One(gather)),
    ("TensorArrayReadV2", One(read)),
    ("TensorArrayReadV3", One(read)),
    ("TensorArrayScatterV2", Any(scatter)),
    ("TensorArrayScatterV3", Any(scatter)),
    ("TensorArraySizeV2", One(|cx| length(cx, &current_list(cx)?))),
    ("TensorArraySizeV3", One(|cx| length(cx, &current_list(cx)?))),
    ("TensorArraySplitV2", Any(split)),
    ("TensorArraySplitV3", Any(split)),
    ("TensorArrayV2", Any(declare)),
    ("TensorArrayV3", Any(declare)),
    ("TensorArrayWriteV2", Any(write)),
    ("TensorArrayWriteV3", Any(write)),
];

/// Gives the handle. `TensorArrayV3` also gives the first flow.
fn declare(cx: &Context) -> Result<Vec<Lowered>> {
    let element_shape = encode_shape(cx, &cx.attr("element_shape")?)?;
    let list = new_list(cx, element_dtype(cx)?, element_shape, cx.input(0)?)?;
    let blank = List { is_flow: true, ..list };

    let gave_flow = cx.output_count() == 2;
    let array = Array { blank: blank.clone(), is_dynamic: cx.attr("dynamic_size")?, gave_flow };
    let mut outputs = vec![Lowered::Array(Box::new(array))];
    if gave_flow {
        outputs.push(blank.into());
    }
    Ok(outputs)
}

fn element_dtype(cx: &Context) -> Result<DType> {
    cx.attr::<DataType>("dtype")?.dtype()
}

fn array<'a>(cx: &'a Context) -> Result<&'a Array> {
    match cx.lowered(0) {
        Lowered::Array(array) => Ok(array),
        _ => Err(error!(Unimplemented, "the handle must come from a TensorArray op of this run")),
    }
}

/// The array's elements, as of the node's flow.
fn current_list(cx: &Context) -> Result<List> {
    let Array { blank, is_dynamic, gave_flow } = array(cx)?;
    // A flow that is a plain float has passed through no write.
    let Lowered::List(flow) = cx.lowered(cx.input_count() - 1) else { return Ok(blank.clone()) };
    // The flow is sure to be a list if the array's own op gave it, or if it was made from a tensor.
    if *gave_flow || flow.source.is_some() {
        return Ok((**flow).clone());
    }

    // The flow began as a plain float, and may still be one: in a loop's first iteration, or after
    // a branch that did not write. Only the run can tell.
    let value = cx.variant_on_host(FlowOrBlank, &[flow.value, blank.value])?;
    let contents = Contents {
        length: if *is_dynamic { Dim::UNKNOWN } else { blank.contents.length },
        declared: blank.contents.declared.clone(),
        element: flow.contents.element.clone(),
    };
    Ok(List { value, contents, ..*blank })
}

/// Each element of an array may be written only once.
fn write_mode(cx: &Context) -> Result<WriteMode> {
    Ok(WriteMode { grows: array(cx)?.is_dynamic, replaces: false })
}

fn write(cx: &Context) -> Result<Vec<Lowered>> {
    let list = current_list(cx)?;
    let index = cx.input(1)?;
    let item = cx.input(2)?;
    Ok(vec![writing::set(cx, &list, write_mode(cx)?, index, item)?.into()])
}

fn split(cx: &Context) -> Result<Vec<Lowered>> {
    let list = current_list(cx)?;
    let whole = cx.input(1)?;
    let lengths = cx.input(2)?;
    Ok(vec![writing::split(cx, &list, write_mode(cx)?, whole, lengths)?.into()])
}

fn scatter(cx: &Context) -> Result<Vec<Lowered>> {
    let before = current_list(cx)?;
    let indices = cx.input(1)?;
    let rows = cx.input(2)?;
    let mode = write_mode(cx)?;
    let mut after = writing::scatter(cx, &before, mode, indices, rows)?;

    // `TensorArray.unstack` fills a blank array in order. Readers can then use the tensor itself.
    let count = row_count(cx, rows);
    let length_before = before.contents.length;
    let fills_array = length_before.same(count) || (mode.grows && length_before == Dim::from(0));
    let was_blank = before.contents.element.is_none();
    if fills_array && was_blank && is_range_up_to(cx, indices, count) {
        after.source = Some(rows);
        after.contents.length = count;
    }
    Ok(vec![after.into()])
}

/// Whether the indices are known to be the numbers from 0 up to a limit.
fn is_range_up_to(cx: &Context, indices: Value, limit: Dim) -> bool {
    let producer = cx.graph().producer(indices).clone();
    let counts_from_zero = match (producer.op, &producer.inputs[..]) {
        (Op::Range, &[start, _, step]) => {
            as_size(cx, start) == Dim::from(0) && as_size(cx, step) == Dim::ONE
        }
        _ => cx.fact(indices).ints().is_some_and(|ints| (0..ints.len() as i64).eq(ints)),
    };
    counts_from_zero && row_count(cx, indices).same(limit)
}

/// Reads the array as of the node's flow. The node expects elements of this shape.
fn reader<'a>(cx: &'a Context<'a>, element_shape: &Shape) -> Result<Reader<'a>> {
    Reader::new(cx, current_list(cx)?, element_dtype(cx)?, encode_shape(cx, element_shape)?)
}

fn read(cx: &Context) -> Result<Value> {
    reader(cx, &Shape::UNKNOWN)?.get(cx.input(1)?)
}

fn gather(cx: &Context) -> Result<Value> {
    reader(cx, &cx.attr("element_shape")?)?.gather(cx.input(1)?)
}

fn concat(cx: &Context) -> Result<Vec<Value>> {
    let row_shape: Shape = cx.attr("element_shape_except0")?;
    // The op has no input for the lengths of the elements that are not set, and -1 says that they
    // are unknown.
    reader(cx, &stacked(Dim::UNKNOWN, row_shape.dims()))?.concat(cx.int(-1))
}
