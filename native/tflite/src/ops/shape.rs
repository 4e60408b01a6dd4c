//! Operators that make, join, pad and rearrange tensors. Quantised elements stay integers.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{concat, equal, maximum, range, stack, transpose, zeros_like};

use super::Table;
use super::activation::fused_activation;
use crate::graph::Context;
use crate::graph::Rule::{Many, One, Stored};
use crate::graph::quantize::Grid;
use crate::schema;

pub const OPERATORS: Table = &[
    ("BATCH_TO_SPACE_ND", Stored("BatchToSpaceND")),
    ("BROADCAST_ARGS", Stored("BroadcastArgs")),
    ("BROADCAST_TO", Stored("BroadcastTo")),
    ("CONCATENATION", One(concatenate)),
    ("DEPTH_TO_SPACE", One(|cx| cx.on_stored("DepthToSpace", &[cx.int_attr("block_size")?]))),
    ("EXPAND_DIMS", One(|cx| Ok(cx.stored(0)?.binary("ExpandDims", cx.scalar(1)?)))),
    ("FILL", One(|cx| Ok(cx.builder.op("Fill", &[cx.stored(0)?, cx.scalar(1)?], &[])))),
    ("MATRIX_DIAG", Stored("MatrixDiag")),
    ("MATRIX_SET_DIAG", Stored("MatrixSetDiag")),
    ("MIRROR_PAD", One(mirror_pad)),
    ("PACK", One(|cx| cx.on_stored("Pack", &[cx.int_attr("axis")?]))),
    ("PAD", One(pad)),
    ("PADV2", One(pad)),
    ("RANGE", One(|cx| Ok(cx.builder.op("Range", &cx.all(Context::scalar)?, &[])))),
    ("RANK", Stored("Rank")),
    ("RESHAPE", One(reshape)),
    ("REVERSE_SEQUENCE", One(reverse_sequence)),
    ("REVERSE_V2", One(|cx| Ok(cx.stored(0)?.binary("ReverseV2", cx.stored(1)?.flatten())))),
    ("SHAPE", One(|cx| cx.on_stored("Shape", &[("out_type", cx.output(0)?.dtype()?.into())]))),
    ("SPACE_TO_BATCH_ND", One(space_to_batch)),
    ("SPACE_TO_DEPTH", One(|cx| cx.on_stored("SpaceToDepth", &[cx.int_attr("block_size")?]))),
    ("SPLIT", Many(|cx| split(cx, "Split", &[cx.scalar(0)?, cx.stored(1)?]))),
    ("SPLIT_V", Many(|cx| split(cx, "SplitV", &[cx.stored(0)?, cx.stored(1)?, cx.scalar(2)?]))),
    ("SQUEEZE", One(squeeze)),
    ("TILE", Stored("Tile")),
    ("TRANSPOSE", One(permute)),
    ("UNPACK", Many(unpack)),
    ("ZEROS_LIKE", Stored("ZerosLike")),
];

/// Splits a value into equal parts along an axis.
pub fn split_evenly(x: Expr, count: usize, axis: i64) -> Vec<Expr> {
    let attrs = [("num_split", (count as i64).into())];
    let parts = x.builder.op("Split", &[x.builder.int(axis), x], &attrs);
    (0..count).map(|index| parts.output(index)).collect()
}

/// Appends zeros along an axis, until it has at least this size.
pub fn pad_to<'a>(x: Expr<'a>, axis: i64, size: Expr<'a>) -> Expr<'a> {
    let builder = x.builder;
    let axis = builder.int(axis).axes_of(x);
    let missing = maximum(size - x.size(axis), 0.0);
    let after = equal(range(x.rank()), axis).cast(DType::I32) * missing;
    x.binary("Pad", stack(&[zeros_like(after), after], 1))
}

fn concatenate<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    ensure!(fused_activation(cx)? == "NONE", "it cannot have an activation");
    ensure!(cx.has(0), "it has nothing to join");
    Ok(concat(&cx.all(on_output_grid)?, cx.options.int("axis")?))
}

/// An input, quantised anew if the output has another scale or zero point.
fn on_output_grid<'a>(cx: &Context<'a>, position: usize) -> Result<Expr<'a>> {
    match (&cx.input(position)?.quantization, Grid::of(cx.output(0)?)) {
        (Some(own), Some(grid)) if *own != grid.quantization && own.scales.len() == 1 => {
            Ok(grid.quantize(cx.real(position)?))
        }
        _ => cx.stored(position),
    }
}

/// The shape is the second input if that is a vector of integers, and else an option.
fn reshape<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = cx.stored(0)?;
    if cx.has(1) && cx.rank(1)? == 1 && cx.input(1)?.dtype()?.is_index() {
        return Ok(x.reshape(cx.stored(1)?));
    }
    let sizes = match &cx.options.ints("new_shape")?[..] {
        // Files for microcontrollers may state the shape only in the output's tensor.
        [] => cx.output(0)?.sizes.iter().map(|&size| size as i64).collect(),
        // This is how the first converter wrote a scalar's shape.
        [0] => Vec::new(),
        sizes => sizes.to_vec(),
    };
    Ok(x.reshape(cx.builder.ints(&sizes)))
}

fn squeeze<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let axes = cx.options.ints("squeeze_dims")?;
    cx.on_stored("Squeeze", &[("squeeze_dims", axes.into_iter().collect())])
}

/// LiteRT's axes may count from the end.
fn permute<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = cx.stored(0)?;
    let mut order = cx.stored(1)?;
    if let Some(axes) = order.known_axes_of(x) {
        order = cx.builder.ints(&Vec::from_iter(axes.into_iter().map(|axis| axis as i64)));
    }
    Ok(transpose(x, order))
}

fn pad<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let filler = match cx.optional(2, Context::scalar)? {
        Some(filler) => Some(filler),
        None => quantized_zero(cx)?,
    };
    let x = cx.stored(0)?;
    let paddings = cx.stored(1)?;
    Ok(match filler {
        Some(filler) => cx.builder.op("PadV2", &[x, paddings, filler], &[]),
        None => x.binary("Pad", paddings),
    })
}

/// The level that stands for zero in the output, if that is quantised.
fn quantized_zero<'a>(cx: &Context<'a>) -> Result<Option<Expr<'a>>> {
    let zero = |grid: Grid| cx.builder.scalar(grid.dtype, grid.quantization.zero_points[0] as f64);
    Ok(Grid::of(cx.output(0)?).map(zero))
}

fn mirror_pad<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let mode = cx.options.choice("mode", schema::MIRROR_PAD_MODE)?;
    cx.on_stored("MirrorPad", &[("mode", mode.into())])
}

/// TensorFlow's op pads with the integer 0, so a quantised input is padded beforehand.
fn space_to_batch<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let Some(filler) = quantized_zero(cx)? else { return cx.on_stored("SpaceToBatchND", &[]) };
    let paddings = cx.stored(2)?.cast(DType::I32);
    // These are for the spatial axes. The batch and the channels each get a row of zeros.
    let no_padding = cx.builder.ints(&[0, 0]).expand_dims(0);
    let all_paddings = concat(&[no_padding, paddings, no_padding], 0);
    let padded = cx.builder.op("PadV2", &[cx.stored(0)?, all_paddings, filler], &[]);
    Ok(cx.builder.op("SpaceToBatchND", &[padded, cx.stored(1)?, zeros_like(paddings)], &[]))
}

fn reverse_sequence<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    cx.on_stored("ReverseSequence", &[cx.int_attr("seq_dim")?, cx.int_attr("batch_dim")?])
}

fn split<'a>(cx: &Context<'a>, op: &str, inputs: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
    let count = cx.operator.outputs.len() as i64;
    Ok(cx.builder.op(op, inputs, &[("num_split", count.into())]).outputs())
}

fn unpack<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let count = cx.operator.outputs.len() as i64;
    Ok(cx.on_stored("Unpack", &[("num", count.into()), cx.int_attr("axis")?])?.outputs())
}
