//! Pooling, resizing, and non-maximum suppression of boxes.

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{sqrt, square};

use super::Table;
use super::activation::{activate, fused_activation};
use super::conv::{STRIDES_2D, padding_attr, spatial_attr};
use crate::graph::Context;
use crate::graph::Rule::{Many, One};
use crate::graph::quantize::{Grid, MAX_GUARD_BITS};

pub const OPERATORS: Table = &[
    ("AVERAGE_POOL_2D", One(average_pool)),
    ("L2_POOL_2D", One(|cx| activate(cx, sqrt(pool(cx, "AvgPool", square(cx.real(0)?))?)))),
    ("MAX_POOL_2D", One(|cx| activate(cx, pool(cx, "MaxPool", cx.real_in_output(0)?)?))),
    ("NON_MAX_SUPPRESSION_V4", Many(|cx| suppress(cx, "NonMaxSuppressionV4"))),
    ("NON_MAX_SUPPRESSION_V5", Many(|cx| suppress(cx, "NonMaxSuppressionV5"))),
    ("RESIZE_BILINEAR", One(|cx| average(cx, |x| resize(cx, "ResizeBilinear", x)))),
    ("RESIZE_NEAREST_NEIGHBOR", One(|cx| resize(cx, "ResizeNearestNeighbor", cx.stored(0)?))),
];

fn pool<'a>(cx: &Context<'a>, op: &str, x: Expr<'a>) -> Result<Expr<'a>> {
    let attrs = [
        padding_attr(cx)?,
        ("ksize", spatial_attr(cx, &["filter_height", "filter_width"])?),
        ("strides", spatial_attr(cx, STRIDES_2D)?),
    ];
    Ok(cx.builder.op(op, &[x], &attrs))
}

fn resize<'a>(cx: &Context<'a>, op: &str, x: Expr<'a>) -> Result<Expr<'a>> {
    let attrs = [cx.flag_attr("align_corners")?, cx.flag_attr("half_pixel_centers")?];
    Ok(cx.builder.op(op, &[x, cx.stored(1)?.flatten()], &attrs))
}

fn average_pool<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let y = average(cx, |x| pool(cx, "AvgPool", x))?;
    if fused_activation(cx)? == "NONE" {
        return Ok(y);
    }
    activate(cx, Grid::of(cx.output(0)?).map_or(y, |grid| grid.dequantize(y)))
}

/// Takes weighted averages of the input. Those of integers are often ties, so it matters that LiteRT
/// averages the levels themselves, and rounds away from zero.
fn average<'a>(cx: &Context<'a>, op: impl Fn(Expr<'a>) -> Result<Expr<'a>>) -> Result<Expr<'a>> {
    let dtype = cx.input(0)?.dtype()?;
    if !dtype.is_integer() {
        return op(cx.real(0)?);
    }
    let levels = Grid { guard_bits: vec![MAX_GUARD_BITS], ..Grid::symmetric(vec![1.0], dtype) };
    Ok(levels.quantize(op(levels.dequantize(cx.stored(0)?))?))
}

/// The inputs are the boxes, their scores, and then scalars. The results are always padded.
fn suppress<'a>(cx: &Context<'a>, op: &str) -> Result<Vec<Expr<'a>>> {
    let mut inputs = cx.all(Context::stored)?;
    inputs.iter_mut().skip(2).for_each(|input| *input = cx.as_scalar(*input));
    Ok(cx.builder.op(op, &inputs, &[("pad_to_max_output_size", true.into())]).outputs())
}
