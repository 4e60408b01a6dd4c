//! The gradients of broadcasting, slicing and mirrored padding.

use tenon_core::op::{Binary, PadMode, Reduction};
use tenon_core::pattern::Part::{Axis, Size};
use tenon_core::pattern::SAME_SHAPE;
use tenon_core::{DType, Op, Result, Shape, Value};
use tenon_host::gradient::{BroadcastAxes, SlicePadding};
use tenon_host::index::SliceUpdate;
use tenon_host::segment::UnsortedReduce;

use crate::lower::Context;
use crate::ops::compose::require_non_negative;
use crate::ops::shape::{mirror_pad_op, strided_slice_view};

/// For each of two shapes, the axes along which broadcasting them together repeats it.
pub fn broadcast_axes(cx: &Context) -> Result<Vec<Value>> {
    let [a, b] = cx.inputs()?;
    let a = cx.ensure(a, Shape::of_rank(1))?;
    let b = cx.ensure(b, Shape::of_rank(1))?;
    cx.on_host_with(BroadcastAxes, &[a, b], cx.output_dtypes()?)
}

/// The gradient of a strided slice of x: zeros of the shape of x, with dy in the place of the
/// slice.
pub fn strided_slice(cx: &Context) -> Result<Value> {
    let [x_shape, begin, end, strides, dy] = cx.inputs()?;
    let x_shape = cx.ensure(x_shape, Shape::of_rank(1))?;
    let dtype = cx.dtype(dy);
    let zero = cx.zero(dtype)?;
    let slice = strided_slice_view(cx)?;

    // The usual slice has strides of 1. Padding then puts dy in its place, on any device.
    let known_strides = cx.fact(strides).ints();
    if known_strides.is_some_and(|strides| strides.iter().all(|&stride| stride == 1)) {
        let inputs = [x_shape, begin, end, strides, cx.shape(dy)?];
        let outputs = cx.on_host_with(SlicePadding { slice }, &inputs, vec![DType::I64; 2])?;
        // Such a slice is a box within x. The kernel gives the box's size along each axis of x, and
        // how much of x lies before and after it.
        let box_shape = outputs[0];
        let paddings = outputs[1];

        // The slice may have added or dropped axes of size 1, which the reshape undoes.
        let dy = cx.reshape(dy, box_shape)?;
        let dx = cx.add(Op::Pad(PadMode::Constant), &[dy, paddings, zero])?;
        return cx.reshape(dx, x_shape);
    }

    let zeros = cx.broadcast(zero, x_shape)?;
    // This slice is taken only to check the shape of dy.
    let y = cx.add(slice.clone(), &[zeros, begin, end, strides])?;
    let complaint = "the gradient must have the slice's shape";
    let dy = cx.expect(&[(dy, SAME_SHAPE), (y, SAME_SHAPE)], complaint)?;
    cx.fill_on_host_with(SliceUpdate { view: slice }, &[zeros, begin, end, strides, dy], dtype)
}

/// Adds each element of dy to the one of x that it is a copy of. Padding the positions of x's
/// elements tells which that is.
pub fn mirror_pad(cx: &Context) -> Result<Value> {
    let [dy, paddings] = cx.inputs()?;
    let padded_shape = cx.shape(dy)?;
    let paddings = cx.expect(
        &[(paddings, &[Axis('r'), Size(2)]), (padded_shape, &[Axis('r')])],
        "there must be a pair of paddings for each axis",
    )?;
    let added = cx.reduce(Reduction::Sum, cx.cast(paddings, DType::I64)?, [1])?;
    let shape = require_non_negative(cx, cx.binary(padded_shape, Binary::Sub, added)?)?;
    let count = cx.squeeze(cx.product(shape)?, 0)?;
    let positions = cx.reshape(cx.count_to(count)?, shape)?;
    let sources = cx.add(mirror_pad_op(cx)?, &[positions, paddings])?;

    let terms = cx.widen(dy)?;
    let inputs = [terms, sources, count, cx.zero(cx.dtype(terms))?];
    let sums =
        cx.fill_on_host_with(UnsortedReduce { op: Binary::Add }, &inputs, cx.dtype(terms))?;
    cx.cast(cx.reshape(sums, shape)?, cx.dtype(dy))
}
