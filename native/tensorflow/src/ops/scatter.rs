//! Ops that read or write parts of a variable, picked by indices or by a slice.
//!
//! A write is lowered to a patch, which a host kernel computes from the variable's old value. It
//! holds the elements that change, so a small write costs what those cost.
//!
//! The `op` of a scatter combines an old element with its update, and `None` replaces it. The rules
//! end with `outputs_of_update`: TensorFlow 1's ops give the reference to their variable, and the
//! `Resource` ops give nothing.

use tenon_core::op::Binary::{self, Add, Div, Maximum, Minimum, Mul, Sub};
use tenon_core::op::View;
use tenon_core::{DType, Op, Result, Value};
use tenon_host::HostKernel;
use tenon_host::index::{GatherNd, ScatterNd, ScatterNdPatch, SliceUpdate, SliceUpdatePatch};

use super::Rule::{Any, One};
use super::Table;
use super::index::out_of_bounds;
use super::shape::strided_slice_view;
use super::variables::{outputs_of_update, read};
use crate::lower::{Context, Lowered};

pub const OPS: Table = &[
    ("ResourceGatherNd", One(gather)),
    ("ResourceScatterAdd", Any(|cx| by_rows(cx, Some(Add)))),
    ("ResourceScatterDiv", Any(|cx| by_rows(cx, Some(Div)))),
    ("ResourceScatterMax", Any(|cx| by_rows(cx, Some(Maximum)))),
    ("ResourceScatterMin", Any(|cx| by_rows(cx, Some(Minimum)))),
    ("ResourceScatterMul", Any(|cx| by_rows(cx, Some(Mul)))),
    ("ResourceScatterNdAdd", Any(|cx| by_coordinates(cx, Some(Add)))),
    ("ResourceScatterNdMax", Any(|cx| by_coordinates(cx, Some(Maximum)))),
    ("ResourceScatterNdMin", Any(|cx| by_coordinates(cx, Some(Minimum)))),
    ("ResourceScatterNdSub", Any(|cx| by_coordinates(cx, Some(Sub)))),
    ("ResourceScatterNdUpdate", Any(|cx| by_coordinates(cx, None))),
    ("ResourceScatterSub", Any(|cx| by_rows(cx, Some(Sub)))),
    ("ResourceScatterUpdate", Any(|cx| by_rows(cx, None))),
    ("ResourceStridedSliceAssign", Any(by_slice)),
    ("ScatterAdd", Any(|cx| by_rows(cx, Some(Add)))),
    ("ScatterDiv", Any(|cx| by_rows(cx, Some(Div)))),
    ("ScatterMax", Any(|cx| by_rows(cx, Some(Maximum)))),
    ("ScatterMin", Any(|cx| by_rows(cx, Some(Minimum)))),
    ("ScatterMul", Any(|cx| by_rows(cx, Some(Mul)))),
    ("ScatterNdAdd", Any(|cx| by_coordinates(cx, Some(Add)))),
    ("ScatterNdMax", Any(|cx| by_coordinates(cx, Some(Maximum)))),
    ("ScatterNdMin", Any(|cx| by_coordinates(cx, Some(Minimum)))),
    ("ScatterNdSub", Any(|cx| by_coordinates(cx, Some(Sub)))),
    ("ScatterNdUpdate", Any(|cx| by_coordinates(cx, None))),
    ("ScatterSub", Any(|cx| by_rows(cx, Some(Sub)))),
    ("ScatterUpdate", Any(|cx| by_rows(cx, None))),
    ("StridedSliceAssign", Any(by_slice)),
];

/// The position of the input that names the variable.
const VARIABLE: usize = 0;

fn gather(cx: &Context) -> Result<Value> {
    let x = read(cx, VARIABLE)?;
    let indices = cx.input(1)?;
    let kernel = GatherNd { out_of_bounds: out_of_bounds(cx)? };
    cx.fill_on_host_with(kernel, &[x, indices], cx.dtype(x))
}

/// The updates are a row for each index, or one scalar for all the rows.
fn by_rows(cx: &Context, op: Option<Binary>) -> Result<Vec<Lowered>> {
    let x = read(cx, VARIABLE)?;
    let rows = cx.input(1)?;
    let mut updates = cx.input(2)?;
    if cx.known_rank(updates).is_none_or(|rank| rank == 0) {
        // This is `shape(rows) + shape(x)[1:]`.
        let row_shape = cx.add(View::Slice, &[cx.shape(x)?, cx.ints([1])?, cx.ints([-1])?])?;
        let shape = cx.concat(&[cx.shape(rows)?, row_shape], 0)?;
        updates = cx.broadcast(updates, shape)?;
    }

    // The kernel takes coordinates, so each row's index becomes a coordinate of length 1.
    let indices = cx.expand_dims(rows, -1)?;
    scatter_into_variable(cx, VARIABLE, [x, indices, updates], op)?;
    outputs_of_update(cx)
}

fn by_coordinates(cx: &Context, op: Option<Binary>) -> Result<Vec<Lowered>> {
    let x = read(cx, VARIABLE)?;
    let indices = cx.input(1)?;
    let updates = cx.input(2)?;
    scatter_into_variable(cx, VARIABLE, [x, indices, updates], op)?;
    outputs_of_update(cx)
}

fn by_slice(cx: &Context) -> Result<Vec<Lowered>> {
    let x = read(cx, VARIABLE)?;
    let begin = cx.input(1)?;
    let end = cx.input(2)?;
    let strides = cx.input(3)?;
    let update = cx.input(4)?;

    let kernel = SliceUpdatePatch(SliceUpdate { view: strided_slice_view(cx)? });
    patch_variable(cx, VARIABLE, kernel, &[x, begin, end, strides, update])?;
    outputs_of_update(cx)
}

/// Scatters into the variable that the node's input at `position` names. The `inputs` are its
/// present value, the indices and the updates. Without an op, the updates replace what is there.
pub fn scatter_into_variable(
    cx: &Context,
    position: usize,
    inputs: [Value; 3],
    op: Option<Binary>,
) -> Result<()> {
    let kernel = ScatterNdPatch(ScatterNd { op, out_of_bounds: out_of_bounds(cx)? });
    patch_variable(cx, position, kernel, &inputs)
}

/// Applies the patch that a kernel computes. Its first input is the variable's present value.
fn patch_variable(
    cx: &Context,
    position: usize,
    kernel: impl HostKernel,
    inputs: &[Value],
) -> Result<()> {
    // A patch is two tensors: the row-major positions where runs of elements start, and the
    // elements.
    let patch = cx.on_host_with(kernel, inputs, vec![DType::I64, cx.dtype(inputs[0])])?;
    cx.add_node(Op::Patch(cx.variable(position)?), &patch)?;
    Ok(())
}
