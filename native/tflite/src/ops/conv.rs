//! Convolutions. Images have their channels last, as in TensorFlow, but a 2D filter is
//! `[output channels, height, width, input channels]`.

use tenon_core::{Result, ensure};
use tenon_tensorflow::Attr;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{stack, transpose};

use super::Table;
use super::weights::Operands;
use crate::graph::Context;
use crate::graph::Rule::One;
use crate::schema;

pub const OPERATORS: Table = &[
    ("CONV_2D", One(conv_2d)),
    ("CONV_3D", One(conv_3d)),
    ("CONV_3D_TRANSPOSE", One(transposed_3d)),
    ("DEPTHWISE_CONV_2D", One(depthwise)),
    ("TRANSPOSE_CONV", One(transposed_2d)),
];

pub const STRIDES_2D: &[&str] = &["stride_h", "stride_w"];
const STRIDES_3D: &[&str] = &["stride_d", "stride_h", "stride_w"];
const DILATIONS_2D: &[&str] = &["dilation_h_factor", "dilation_w_factor"];
const DILATIONS_3D: &[&str] = &["dilation_d_factor", "dilation_h_factor", "dilation_w_factor"];

/// A hybrid kernel rounds each image of a batch with one scale.
const IMAGE_AXES: &[i64] = &[1, 2, 3];

const BIAS: usize = 2;
/// A transposed convolution's inputs are its result's shape, the filter, the images and the bias.
const TRANSPOSED: Operands = Operands { input: 2, weights: 1 };
const TRANSPOSED_BIAS: usize = 3;

/// Options for the spatial axes as an attribute for all axes, with 1 for the batch and the
/// channels.
pub fn spatial_attr(cx: &Context, options: &[&str]) -> Result<Attr> {
    let sizes: Vec<i64> = options.iter().map(|name| cx.options.int(name)).collect::<Result<_>>()?;
    Ok([1].into_iter().chain(sizes).chain([1]).collect())
}

pub fn padding_attr(cx: &Context) -> Result<(&'static str, Attr)> {
    Ok(("padding", cx.options.choice("padding", schema::PADDING)?.into()))
}

/// A filter as `Conv2DBackpropInput` takes it: `[height, width, output channels, input channels]`.
pub fn transposed_filter(filter: Expr) -> Expr {
    transpose(filter, filter.builder.ints(&[1, 2, 0, 3]))
}

fn geometry(
    cx: &Context,
    strides: &[&str],
    dilations: &[&str],
) -> Result<[(&'static str, Attr); 3]> {
    Ok([
        padding_attr(cx)?,
        ("strides", spatial_attr(cx, strides)?),
        ("dilations", spatial_attr(cx, dilations)?),
    ])
}

fn conv_2d<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let operands = Operands::FIRST;
    // Only the hybrid kernel for a scale per channel gives its input a zero point.
    let quantization = cx.input(operands.weights)?.quantization.as_ref();
    let is_per_channel =
        quantization.is_some_and(|it| it.scales.iter().any(|&s| s != it.scales[0]));
    let x = operands.round_along(cx, cx.real(operands.input)?, IMAGE_AXES, is_per_channel)?;

    let filter = transpose(operands.weights(cx)?, cx.builder.ints(&[1, 2, 3, 0]));
    let y = cx.builder.op("Conv2D", &[x, filter], &geometry(cx, STRIDES_2D, DILATIONS_2D)?);
    operands.finish(cx, y, BIAS)
}

/// The filter is `[1, height, width, output channels]`. Converters have not always set the option
/// `depth_multiplier` rightly, so that follows from the shapes.
fn depthwise<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let operands = Operands::FIRST;
    let channels = cx.size(operands.input, 3)?;
    let [_, height, width, outputs] = cx.sizes(operands.weights)?;
    if let Some(&[channels]) = channels.known_ints().as_deref() {
        let divides = channels > 0 && outputs % channels == 0;
        ensure!(divides, "its {outputs} filters are no multiple of the {channels} input channels");
    }

    // LiteRT rounds this input in a dynamic-range model, which here would only cost time and
    // accuracy.
    let x = cx.real(operands.input)?;
    let [height, width, multiplier] = [height, width, -1].map(|size| cx.builder.int(size));
    let filter_shape = stack(&[height, width, channels, multiplier], 0);
    let filter = operands.weights(cx)?.reshape(filter_shape);
    let attrs = geometry(cx, STRIDES_2D, DILATIONS_2D)?;
    let y = cx.builder.op("DepthwiseConv2dNative", &[x, filter], &attrs);
    operands.finish(cx, y, BIAS)
}

fn transposed_2d<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    // Given only a height and a width, the op takes the batch from the images, where it may be
    // open.
    let sizes = cx.stored(0)?.gather(cx.builder.ints(&[1, 2]));
    let filter = transposed_filter(TRANSPOSED.weights(cx)?);
    let x = TRANSPOSED.round_along(cx, cx.real(TRANSPOSED.input)?, IMAGE_AXES, true)?;
    let attrs = [padding_attr(cx)?, ("strides", spatial_attr(cx, STRIDES_2D)?)];
    let y = cx.builder.op("Conv2DBackpropInput", &[sizes, filter, x], &attrs);
    TRANSPOSED.finish(cx, y, TRANSPOSED_BIAS)
}

/// 3D filters have TensorFlow's layout.
fn conv_3d<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let attrs = geometry(cx, STRIDES_3D, DILATIONS_3D)?;
    let y = cx.builder.op("Conv3D", &[cx.real(0)?, cx.real(1)?], &attrs);
    Operands::FIRST.finish(cx, y, BIAS)
}

fn transposed_3d<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let inputs = [cx.stored(0)?, cx.real(TRANSPOSED.weights)?, cx.real(TRANSPOSED.input)?];
    let attrs = geometry(cx, STRIDES_3D, DILATIONS_3D)?;
    let y = cx.builder.op("Conv3DBackpropInputV2", &inputs, &attrs);
    TRANSPOSED.finish(cx, y, TRANSPOSED_BIAS)
}
