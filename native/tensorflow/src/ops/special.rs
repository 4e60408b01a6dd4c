//! Special functions, and other rare functions of floats that run on the host.

use tenon_core::{DType, Error, Result, Shape, Value};
use tenon_host::math::{CumulativeLogSumExp, NextAfter};
use tenon_host::special::Elementwise::{Binary, Ternary, Unary};
use tenon_host::special::{self, Elementwise};

use super::Rule::One;
use super::Table;
use super::compose::broadcast_shapes;
use crate::lower::Context;

pub const OPS: Table = &[
    ("BesselI0", One(|cx| apply(cx, Unary(special::bessel_i0)))),
    ("BesselI0e", One(|cx| apply(cx, Unary(special::bessel_i0e)))),
    ("BesselI1", One(|cx| apply(cx, Unary(special::bessel_i1)))),
    ("BesselI1e", One(|cx| apply(cx, Unary(special::bessel_i1e)))),
    ("BesselJ0", One(|cx| apply(cx, Unary(special::bessel_j0)))),
    ("BesselJ1", One(|cx| apply(cx, Unary(special::bessel_j1)))),
    ("BesselK0", One(|cx| apply(cx, Unary(special::bessel_k0)))),
    ("BesselK0e", One(|cx| apply(cx, Unary(special::bessel_k0e)))),
    ("BesselK1", One(|cx| apply(cx, Unary(special::bessel_k1)))),
    ("BesselK1e", One(|cx| apply(cx, Unary(special::bessel_k1e)))),
    ("BesselY0", One(|cx| apply(cx, Unary(special::bessel_y0)))),
    ("BesselY1", One(|cx| apply(cx, Unary(special::bessel_y1)))),
    ("Betainc", One(|cx| apply(cx, Ternary(special::incomplete_beta)))),
    ("CumulativeLogsumexp", One(cumulative_log_sum_exp)),
    ("Dawsn", One(|cx| apply(cx, Unary(special::dawson)))),
    ("Expint", One(|cx| apply(cx, Unary(special::exponential_integral)))),
    ("FresnelCos", One(|cx| apply(cx, Unary(special::fresnel_cos)))),
    ("FresnelSin", One(|cx| apply(cx, Unary(special::fresnel_sin)))),
    ("Igamma", One(|cx| apply(cx, Binary(special::lower_gamma)))),
    ("Igammac", One(|cx| apply(cx, Binary(special::upper_gamma)))),
    ("NextAfter", One(next_after)),
    ("Polygamma", One(|cx| apply(cx, Binary(special::polygamma)))),
    ("Spence", One(|cx| apply(cx, Unary(special::spence)))),
    ("Zeta", One(|cx| apply(cx, Binary(special::zeta)))),
];

/// Computes a function in float64.
fn apply(cx: &Context, function: Elementwise) -> Result<Value> {
    let arguments = broadcast_inputs(cx, DType::F64)?;
    let results = cx.on_host_with(function, &arguments, vec![DType::F64])?;
    cx.cast(results[0], cx.output_dtype()?)
}

fn next_after(cx: &Context) -> Result<Value> {
    let dtype = cx.output_dtype()?;
    if !matches!(dtype, DType::F32 | DType::F64) {
        return Err(Error::undefined_for(dtype));
    }
    cx.fill_on_host_with(NextAfter, &broadcast_inputs(cx, dtype)?, dtype)
}

fn cumulative_log_sum_exp(cx: &Context) -> Result<Value> {
    let [x, axis] = cx.inputs()?;
    let kernel =
        CumulativeLogSumExp { exclusive: cx.attr("exclusive")?, reverse: cx.attr("reverse")? };
    let inputs = [cx.cast(x, DType::F64)?, cx.ensure(axis, Shape::SCALAR)?];
    cx.cast(cx.fill_on_host_with(kernel, &inputs, DType::F64)?, cx.output_dtype()?)
}

/// The node's inputs in one type, and in the shape that they all broadcast to.
fn broadcast_inputs(cx: &Context, dtype: DType) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    if let [only] = inputs[..] {
        return Ok(vec![cx.cast(only, dtype)?]);
    }
    let mut shape = cx.shape(inputs[0])?;
    for &input in &inputs[1..] {
        shape = broadcast_shapes(cx, shape, cx.shape(input)?)?;
    }
    inputs.into_iter().map(|input| cx.broadcast(cx.cast(input, dtype)?, shape)).collect()
}
