//! The lowering rules of the ops that give a convolution's gradients. x is the convolution's input,
//! and dy the gradient of its output. The gradient of an ordinary convolution's input is a
//! transposed convolution, whose rule is in `ops/conv.rs`.

use tenon_core::op::{ConvKind, FilterGradient};
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::pattern::Pattern;
use tenon_core::{Result, Shape, Value};

use crate::lower::Context;
use crate::ops::conv::conv_op;
use crate::ops::layout::{Layout, RANK_2D, RANK_3D};

/// Gives dx for a depthwise convolution. The inputs are the sizes of x, the filter and dy.
///
/// A depthwise convolution with the filter `[height, width, channels, multiplier]` is a grouped one
/// with the filter `[height, width, 1, channels * multiplier]`, and dx is the transpose of that.
pub fn depthwise_input(cx: &Context) -> Result<Value> {
    const IMAGES: &Pattern = &[AnyAxis, AnyAxis, AnyAxis, Axis('c')];
    const FILTER: &Pattern = &[AnyAxis, AnyAxis, Axis('c'), AnyAxis];

    let [sizes, filter] = cx.inputs()?;
    let layout = Layout::of(cx)?;
    let filter = cx.ensure(filter, Shape::of_rank(FILTER.len()))?;
    let window = cx.sizes(filter, 0..2)?;
    let output_channels = cx.product(cx.sizes(filter, 2..4)?)?;
    let grouped_shape = cx.concat(&[window, cx.ints([1])?, output_channels], 0)?;
    let grouped_filter = cx.reshape(filter, grouped_shape)?;

    let dy = layout.image_input(cx, 2, RANK_2D)?;
    let sizes = layout.per_axis(cx, sizes, RANK_2D)?;
    let conv = conv_op(cx, ConvKind::Transposed, layout, RANK_2D)?;
    let dx = cx.add(conv, &[dy, grouped_filter, sizes])?;

    let complaint = "the filter must have the input's channels";
    let dx = cx.expect(&[(dx, IMAGES), (filter, FILTER)], complaint)?;
    layout.restore(cx, dx)
}

/// Gives the gradient of the filter. The inputs are x, the sizes of the filter, and dy.
pub fn filter(cx: &Context, kind: ConvKind, rank: usize) -> Result<Value> {
    filter_of_sizes(cx, kind, rank, cx.input(1)?)
}

/// The same for the first version of the op in three dimensions, which takes the filter itself.
pub fn given_filter(cx: &Context) -> Result<Value> {
    filter_of_sizes(cx, ConvKind::Forward, RANK_3D, cx.shape(cx.input(1)?)?)
}

fn filter_of_sizes(cx: &Context, kind: ConvKind, rank: usize, sizes: Value) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let x = cx.widen(layout.image_input(cx, 0, rank)?)?;
    let dy = cx.widen(layout.image_input(cx, 2, rank)?)?;
    let sizes = cx.ensure(sizes, Shape::of_sizes(&[rank]))?;

    let gradient = cx.add(FilterGradient(conv_op(cx, kind, layout, rank)?), &[x, dy, sizes])?;
    cx.cast(gradient, cx.output_dtype()?)
}
