//! Operators that compute each element from those at the same position.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{abs, complex_to_real, erf, minimum, relu, relu6, tanh};

use super::Table;
use super::activation::activate;
use crate::graph::Context;
use crate::graph::Rule::{One, Real, Stored};
use crate::graph::quantize::{Grid, clip};

pub const OPERATORS: Table = &[
    ("ABS", One(|cx| rescaled(cx, abs))),
    ("ADD", One(|cx| arithmetic(cx, "AddV2"))),
    ("ADD_N", Real("AddN")),
    ("ATAN2", Real("Atan2")),
    ("BITCAST", One(|cx| cx.on_stored("Bitcast", &[("type", cx.output(0)?.dtype()?.into())]))),
    ("BITWISE_XOR", Stored("BitwiseXor")),
    ("BUCKETIZE", One(bucketize)),
    ("CAST", One(|cx| Ok(cx.stored(0)?.cast(cx.output(0)?.dtype()?)))),
    ("CEIL", Real("Ceil")),
    ("COMPLEX_ABS", One(|cx| Ok(complex_to_real("ComplexAbs", cx.stored(0)?)))),
    ("COS", Real("Cos")),
    // A sparse constant is dense once it is read.
    ("DENSIFY", One(|cx| cx.stored(0))),
    ("DEQUANTIZE", One(|cx| cx.real(0))),
    ("DIV", One(|cx| arithmetic(cx, "Div"))),
    ("ELU", Real("Elu")),
    ("EQUAL", Real("Equal")),
    ("EXP", Real("Exp")),
    ("FAKE_QUANT", One(fake_quant)),
    ("FLOOR", Real("Floor")),
    ("FLOOR_DIV", Real("FloorDiv")),
    ("FLOOR_MOD", Real("FloorMod")),
    ("GELU", One(gelu)),
    ("GREATER", Real("Greater")),
    ("GREATER_EQUAL", Real("GreaterEqual")),
    ("HARD_SWISH", One(|cx| cx.real(0).map(|x| x * relu6(x + 3.0) * (1.0 / 6.0)))),
    ("IMAG", One(|cx| Ok(complex_to_real("Imag", cx.stored(0)?)))),
    ("LEAKY_RELU", One(leaky_relu)),
    ("LESS", Real("Less")),
    ("LESS_EQUAL", Real("LessEqual")),
    ("LOG", Real("Log")),
    ("LOGICAL_AND", Stored("LogicalAnd")),
    ("LOGICAL_NOT", Stored("LogicalNot")),
    ("LOGICAL_OR", Stored("LogicalOr")),
    ("LOGISTIC", Real("Sigmoid")),
    ("MAXIMUM", One(|cx| choose(cx, "Maximum"))),
    ("MINIMUM", One(|cx| choose(cx, "Minimum"))),
    ("MUL", One(multiply)),
    ("NEG", Real("Neg")),
    ("NOT_EQUAL", Real("NotEqual")),
    ("POW", Real("Pow")),
    ("PRELU", One(|cx| Ok(two_slopes(cx, cx.real(0)?, cx.real(1)?, cx.scale(1))))),
    ("QUANTIZE", One(quantize)),
    ("REAL", One(|cx| Ok(complex_to_real("Real", cx.stored(0)?)))),
    ("RELU", One(|cx| rescaled(cx, relu))),
    ("RELU6", One(|cx| rescaled(cx, relu6))),
    ("RELU_0_TO_1", One(|cx| rescaled(cx, |x| clip(x, 0.0, 1.0)))),
    ("RELU_N1_TO_1", One(|cx| rescaled(cx, |x| clip(x, -1.0, 1.0)))),
    ("RIGHT_SHIFT", Stored("RightShift")),
    ("ROUND", Real("Round")),
    ("RSQRT", Real("Rsqrt")),
    ("SELECT", One(select)),
    ("SELECT_V2", Stored("SelectV2")),
    ("SIGN", Real("Sign")),
    ("SIN", Real("Sin")),
    ("SQRT", Real("Sqrt")),
    ("SQUARE", Real("Square")),
    ("SQUARED_DIFFERENCE", Real("SquaredDifference")),
    ("SUB", One(|cx| arithmetic(cx, "Sub"))),
    ("TANH", Real("Tanh")),
];

/// The coefficient of x³ in the approximation of GELU by tanh.
const GELU_CUBIC: f64 = 0.044715;

fn arithmetic<'a>(cx: &Context<'a>, op: &str) -> Result<Expr<'a>> {
    activate(cx, cx.real(0)?.binary(op, cx.real(1)?))
}

fn choose<'a>(cx: &Context<'a>, op: &str) -> Result<Expr<'a>> {
    Ok(cx.real_in_output(0)?.binary(op, cx.real_in_output(1)?))
}

/// This alone heeds the scale of an int32 input.
fn quantize<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = match Grid::of(cx.input(0)?) {
        Some(grid) => grid.dequantize(cx.stored(0)?),
        None => cx.real(0)?,
    };
    Ok(cx.rescale(x, cx.scale(0).as_slice()))
}

fn multiply<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let product_scale = cx.scale(0).zip(cx.scale(1)).map(|(a, b)| a * b);
    Ok(cx.rescale(arithmetic(cx, "Mul")?, product_scale.as_slice()))
}

/// A function whose integer kernel only rescales the input's levels.
fn rescaled<'a>(cx: &Context<'a>, function: fn(Expr<'a>) -> Expr<'a>) -> Result<Expr<'a>> {
    Ok(cx.rescale(function(cx.real(0)?), cx.scale(0).as_slice()))
}

fn gelu<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = cx.real(0)?;
    let gate = if cx.options.flag("approximate")? {
        tanh((x + x * x * x * GELU_CUBIC) * FRAC_2_PI.sqrt())
    } else {
        erf(x * FRAC_1_SQRT_2)
    };
    Ok(x * 0.5 * (gate + 1.0))
}

fn leaky_relu<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = cx.real(0)?;
    let alpha = cx.options.float("alpha")?;
    if cx.scale(0).is_some() {
        return Ok(two_slopes(cx, x, x.scalar(alpha.into()), Some(alpha.abs())));
    }
    Ok(cx.builder.op("LeakyRelu", &[x], &[("alpha", alpha.into())]))
}

/// x where it is positive, and else `x × slope`. An integer kernel rescales each side by itself.
fn two_slopes<'a>(
    cx: &Context<'a>,
    x: Expr<'a>,
    slope: Expr<'a>,
    slope_scale: Option<f32>,
) -> Expr<'a> {
    let negative = minimum(x, 0.0) * slope;
    let negative_scale = cx.scale(0).zip(slope_scale).map(|(a, b)| a * b);
    let negative =
        cx.rescaled_grid(negative_scale.as_slice()).map_or(negative, |it| it.snap(negative));
    cx.rescale(relu(x) + negative, cx.scale(0).as_slice())
}

/// A condition that is a vector has an element for each row of the choices.
fn select<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let chooses_rows = cx.rank(0)? == 1 && cx.rank(1)? > 1;
    cx.on_stored(if chooses_rows { "Select" } else { "SelectV2" }, &[])
}

fn bucketize<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let boundaries = cx.options.numbers::<f32>("boundaries")?;
    cx.on_stored("Bucketize", &[("boundaries", boundaries.into_iter().collect())])
}

fn fake_quant<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let attrs = [
        ("min", cx.options.float("min")?.into()),
        ("max", cx.options.float("max")?.into()),
        cx.int_attr("num_bits")?,
        cx.flag_attr("narrow_range")?,
    ];
    cx.on_stored("FakeQuantWithMinMaxArgs", &attrs)
}
