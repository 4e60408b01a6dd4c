//! Ops that take or give positions in a tensor: gathers, scatters, slice updates and permutations.

use tenon_core::op::{Binary, Gather, View};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis};
use tenon_core::pattern::{Pattern, SAME_SHAPE, VECTOR};
use tenon_core::{DType, Result, Value, ensure, refuse};
use tenon_host::FillKernel;
use tenon_host::index::{
    GatherNd, InvertPermutation, OutOfBounds, ReverseSequence, Roll, ScatterNd, SliceUpdate,
    TruePositions, UnravelIndex,
};

use super::Rule::One;
use super::Table;
use super::compose::{axis_size, clamp};
use super::shape::strided_slice_view;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Gather", One(gather_rows)),
    ("GatherNd", One(|cx| cx.fill_on_host(GatherNd { out_of_bounds: out_of_bounds(cx)? }))),
    ("InplaceAdd", One(|cx| update_rows(cx, Some(Binary::Add)))),
    ("InplaceSub", One(|cx| update_rows(cx, Some(Binary::Sub)))),
    ("InplaceUpdate", One(|cx| update_rows(cx, None))),
    ("InvertPermutation", One(|cx| positions_on_host(cx, InvertPermutation))),
    ("Reverse", One(reverse_by_mask)),
    ("ReverseSequence", One(reverse_sequence)),
    ("Roll", One(roll)),
    ("ScatterNd", One(scatter_into_zeros)),
    ("ScatterNdNonAliasingAdd", One(|cx| scatter(cx, Some(Binary::Add)))),
    ("TensorScatterAdd", One(|cx| scatter(cx, Some(Binary::Add)))),
    ("TensorScatterMax", One(|cx| scatter(cx, Some(Binary::Maximum)))),
    ("TensorScatterMin", One(|cx| scatter(cx, Some(Binary::Minimum)))),
    ("TensorScatterSub", One(|cx| scatter(cx, Some(Binary::Sub)))),
    ("TensorScatterUpdate", One(|cx| scatter(cx, None))),
    ("TensorStridedSliceUpdate", One(strided_slice_update)),
    ("UnravelIndex", One(|cx| positions_on_host(cx, UnravelIndex))),
    ("Where", One(|cx| nonzero_positions(cx, cx.input(0)?))),
    ("XlaDynamicSlice", One(dynamic_slice)),
    ("XlaDynamicUpdateSlice", One(dynamic_update_slice)),
];

/// A vector with an element for each axis of some tensor.
const PER_AXIS: &Pattern = &[Axis('n')];

/// What the node does with an index outside its tensor.
pub fn out_of_bounds(cx: &Context) -> Result<OutOfBounds> {
    match cx.attr_or("bad_indices_policy", "")? {
        "" | "DEFAULT" | "ERROR" => Ok(OutOfBounds::Refuse),
        "IGNORE" => Ok(OutOfBounds::Ignore),
        other => refuse!("bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {other}"),
    }
}

/// Runs a kernel that gives int64 on the node's inputs, and casts the result to the node's type.
fn positions_on_host(cx: &Context, kernel: impl FillKernel) -> Result<Value> {
    let positions = cx.fill_on_host_with(kernel, &cx.all_inputs()?, DType::I64)?;
    cx.cast(positions, cx.output_dtype()?)
}

fn gather_rows(cx: &Context) -> Result<Value> {
    let [x, indices] = cx.inputs()?;
    let axis = cx.int(0);
    cx.add(Gather::default(), &[x, indices, axis])
}

/// Combines the updates with the tensor's elements by `op`. Without an op, the updates replace
/// them.
fn scatter(cx: &Context, op: Option<Binary>) -> Result<Value> {
    cx.fill_on_host(ScatterNd { op, out_of_bounds: out_of_bounds(cx)? })
}

/// Scatters into rows, whose indices wrap around. TensorFlow's kernel also overwrites its input,
/// which here stays as it is.
fn update_rows(cx: &Context, op: Option<Binary>) -> Result<Value> {
    let [x, rows, updates] = cx.inputs()?;
    let complaint = "the input must have an axis, and the indices must be a vector";
    let x = cx.expect(&[(x, &[AnyAxis, AnyAxes]), (rows, VECTOR)], complaint)?;
    // If x has no rows, all indices become 0 and are ignored.
    let period = cx.binary(axis_size(cx, x, 0)?, Binary::Maximum, cx.int(1))?;
    let rows = cx.binary(cx.cast(rows, DType::I64)?, Binary::FloorMod, period)?;

    let kernel = ScatterNd { op, out_of_bounds: OutOfBounds::Ignore };
    cx.fill_on_host_with(kernel, &[x, cx.expand_dims(rows, -1)?, updates], cx.dtype(x))
}

fn scatter_into_zeros(cx: &Context) -> Result<Value> {
    let [indices, updates, shape] = cx.inputs()?;
    let dtype = cx.dtype(updates);
    let shape = cx.expect(&[(shape, VECTOR)], "the shape must be a vector")?;
    let zeros = cx.broadcast(cx.zero(dtype)?, shape)?;

    let kernel = ScatterNd { op: Some(Binary::Add), out_of_bounds: out_of_bounds(cx)? };
    cx.fill_on_host_with(kernel, &[zeros, indices, updates], dtype)
}

/// The coordinates of the elements that are not zero or false.
fn nonzero_positions(cx: &Context, x: Value) -> Result<Value> {
    let mask = match cx.dtype(x) {
        DType::Bool => x,
        dtype => cx.binary(x, Binary::NotEqual, cx.zero(dtype)?)?,
    };
    cx.fill_on_host_with(TruePositions, &[mask], DType::I64)
}

/// The old form of `ReverseV2` has a flag for each axis in place of a list of axes.
fn reverse_by_mask(cx: &Context) -> Result<Value> {
    let [x, mask] = cx.inputs()?;
    let complaint = "there must be a flag for each axis";
    let mask = cx.expect(&[(mask, PER_AXIS), (cx.shape(x)?, PER_AXIS)], complaint)?;
    let axes = cx.squeeze(nonzero_positions(cx, mask)?, 1)?;
    cx.add(View::Reverse, &[x, axes])
}

fn reverse_sequence(cx: &Context) -> Result<Value> {
    let batch_axis = cx.attr("batch_dim")?;
    let time_axis = cx.attr("seq_dim")?;
    ensure!(batch_axis != time_axis, "batch_dim and seq_dim must differ");
    cx.fill_on_host(ReverseSequence { batch_axis, time_axis })
}

fn roll(cx: &Context) -> Result<Value> {
    let complaint = "the input needs an axis, and there must be a shift for each axis given";
    let inputs = cx.inputs_matching(&[&[AnyAxes, AnyAxis], SAME_SHAPE, SAME_SHAPE], complaint)?;
    cx.fill_on_host_with(Roll, &inputs, cx.output_dtype()?)
}

fn strided_slice_update(cx: &Context) -> Result<Value> {
    cx.fill_on_host(SliceUpdate { view: strided_slice_view(cx)? })
}

fn dynamic_slice(cx: &Context) -> Result<Value> {
    let [x, start, size] = cx.inputs()?;
    let start = clamp_start(cx, x, start, size)?;
    cx.add(View::Slice, &[x, start, size])
}

fn dynamic_update_slice(cx: &Context) -> Result<Value> {
    let [x, update, start] = cx.inputs()?;
    let size = cx.shape(update)?;
    let start = clamp_start(cx, x, start, size)?;
    cx.fill_on_host_with(SliceUpdate { view: View::Slice }, &[x, start, size, update], cx.dtype(x))
}

/// `clamp(start, 0, shape(x) - size)`: XLA moves a slice that sticks out of x back inside.
fn clamp_start(cx: &Context, x: Value, start: Value, size: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let start = cx.cast(start, DType::I64)?;
    let complaint = "the slice needs a start and a size for each axis";
    let start = cx.expect(&[(start, PER_AXIS), (size, PER_AXIS), (shape, PER_AXIS)], complaint)?;

    let latest_start = cx.binary(shape, Binary::Sub, cx.cast(size, DType::I64)?)?;
    clamp(cx, start, cx.int(0), latest_start)
}
