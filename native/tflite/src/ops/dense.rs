//! Matrix products.

use tenon_core::{DType, Result, ensure, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::stack;

use super::Table;
use super::weights::{Operands, sum_scales};
use crate::graph::Context;
use crate::graph::Rule::One;
use crate::schema;

pub const OPERATORS: Table =
    &[("BATCH_MATMUL", One(batch_matmul)), ("FULLY_CONNECTED", One(fully_connected))];

/// `x × weightsᵀ`, since TFLite's weights are `[outputs, inputs]`.
pub fn times_transposed<'a>(x: Expr<'a>, weights: Expr<'a>) -> Expr<'a> {
    x.builder.op("BatchMatMulV2", &[x, weights], &[("adj_y", true.into())])
}

/// The input is read as rows of the weights' width, whatever its shape. With `keep_num_dims` its
/// last axis is that wide, and the others stay.
fn fully_connected<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    const BIAS: usize = 2;
    let format =
        cx.options.choice("weights_format", schema::FULLY_CONNECTED_OPTIONS_WEIGHTS_FORMAT)?;
    if format != "DEFAULT" {
        return Err(error!(Unimplemented, "its weights are in the format {format}"));
    }
    let operands = Operands::FIRST;
    let weights = operands.weights(cx)?;
    ensure!(weights.known_rank().is_none_or(|rank| rank == 2), "its weights must have 2 axes");
    let width = cx.size(operands.weights, 1)?;

    let mut x = cx.stored(operands.input)?;
    let is_matrix = match (x.fact().dims(), width.known_ints().as_deref()) {
        (Some(&[_, last]), Some(&[width])) => last.known() == Some(width),
        _ => false,
    };
    let keeps_axes = cx.options.flag("keep_num_dims")?;
    let stays_vector = keeps_axes && cx.rank(operands.input)? == 1;
    if stays_vector || !(is_matrix || keeps_axes) {
        x = x.reshape(stack(&[cx.builder.int(-1), width], 0));
    }
    let x = operands.round_rows(cx, cx.as_real(operands.input, x)?)?;
    let y = times_transposed(x, weights);
    let y = operands.finish(cx, y, BIAS)?;
    Ok(if stays_vector { y.flatten() } else { y })
}

fn batch_matmul<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let operands = Operands::FIRST;
    let attrs = [cx.flag_attr("adj_x")?, cx.flag_attr("adj_y")?];
    if cx.output(0)?.dtype()? == DType::I32 {
        // This kernel multiplies the plain integers, whatever their scales and zero points.
        let factors = [cx.stored(0)?, cx.stored(1)?].map(|factor| factor.cast(DType::I32));
        return Ok(cx.builder.op("BatchMatMulV2", &factors, &attrs));
    }

    let summed_axis = if cx.options.flag("adj_x")? { -2 } else { -1 };
    let is_asymmetric = cx.options.flag("asymmetric_quantize_inputs")?;
    let x = operands.round_along(cx, cx.real(operands.input)?, &[summed_axis], is_asymmetric)?;
    let y = cx.builder.op("BatchMatMulV2", &[x, operands.weights(cx)?], &attrs);
    Ok(cx.rescale(y, &sum_scales(cx, operands.weights, cx.scale(operands.input))))
}
