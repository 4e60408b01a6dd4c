//! The convolutions that TensorFlow 1's graph transforms fuse with the ops before them. They are
//! taken apart again, and Tenon's passes fuse what pays.
//!
//! Each image of a batch gets its own result. TensorFlow's kernel does not clear its cache of rows
//! between images, and so gives the first image's result for all of them.

use tenon_core::op::{Binary, Conv, ConvKind, Padding, Resize, View};
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::{DType, Result, Shape, Value};

use super::Rule::One;
use super::Table;
use super::layout::{Layout, RANK_2D};
use super::shape::mirror_pad_op;
use crate::lower::Context;

pub const OPS: Table = &[
    ("FusedPadConv2D", One(pad_and_convolve)),
    ("FusedResizeAndPadConv2D", One(resize_pad_and_convolve)),
];

/// With a smaller stride, too few pixels are left over for [`centre_windows`] to move anything.
const LEAST_STRIDE_THAT_CENTRES: usize = 3;

fn pad_and_convolve(cx: &Context) -> Result<Value> {
    let [x, paddings, filter] = cx.inputs()?;
    convolve_padded(cx, x, paddings, filter)
}

fn resize_pad_and_convolve(cx: &Context) -> Result<Value> {
    let [x, size, paddings, filter] = cx.inputs()?;
    let resize = Resize {
        bilinear: true,
        align_corners: cx.attr("resize_align_corners")?,
        half_pixel: false,
    };
    let resized = cx.add(resize, &[cx.cast(x, DType::F32)?, size])?;
    convolve_padded(cx, cx.cast(resized, cx.dtype(x))?, paddings, filter)
}

fn convolve_padded(cx: &Context, x: Value, paddings: Value, filter: Value) -> Result<Value> {
    let x = cx.ensure(x, Shape::of_rank(RANK_2D))?;
    let padded = cx.add(mirror_pad_op(cx)?, &[x, paddings])?;
    let (conv, x) = centred_conv(cx, padded, filter)?;
    cx.add(conv, &[x, filter])
}

/// The op and the input for a convolution of TensorFlow's fused or quantised kernels, which have no
/// groups and no dilation.
pub fn centred_conv(cx: &Context, x: Value, filter: Value) -> Result<(Conv, Value)> {
    let x = cx.expect(
        &[
            (x, &[AnyAxis, AnyAxis, AnyAxis, Axis('c')]),
            (filter, &[AnyAxis, AnyAxis, Axis('c'), AnyAxis]),
        ],
        "the images and the filter must have rank 4, and the same input channels",
    )?;
    let strides = Layout::ChannelsLast.spatial_attr(cx, "strides", RANK_2D)?;
    let padding = Layout::ChannelsLast.padding(cx, RANK_2D)?;
    let is_centred = strides.iter().any(|&stride| stride >= LEAST_STRIDE_THAT_CENTRES);
    let x = if is_centred { centre_windows(cx, x, filter, &strides, &padding)? } else { x };
    Ok((Conv::new(ConvKind::Forward, strides, vec![1, 1], padding), x))
}

/// Where strides leave pixels over, `Conv2D` drops them all at the end of an axis. These kernels
/// drop about half of them at its start, which this does to the images.
fn centre_windows(
    cx: &Context,
    x: Value,
    filter: Value,
    strides: &[usize],
    padding: &Padding,
) -> Result<Value> {
    let minus = |a, b| cx.binary(a, Binary::Sub, b);
    let sides = cx.sizes(x, [1, 2])?;
    let window = cx.sizes(filter, [0, 1])?;
    let remainder = |pixels| cx.binary(pixels, Binary::FloorMod, cx.ints(strides.iter().copied())?);
    let one = cx.int(1);

    let shared = if *padding == Padding::Valid {
        // The first pixel that is left over always goes at the end.
        minus(remainder(minus(sides, window)?)?, one)?
    } else {
        minus(remainder(minus(sides, one)?)?, minus(window, one)?)?
    };
    let dropped =
        cx.binary(cx.binary(shared, Binary::Maximum, cx.int(0))?, Binary::Div, cx.int(2))?;
    let whole_axis = cx.ints([0])?;
    let start = cx.concat(&[whole_axis, dropped, whole_axis], 0)?;
    cx.add(View::Slice, &[x, start, cx.ints([-1; RANK_2D])?])
}
