//! The gradients of element-wise ops with two or more inputs.
//!
//! A `Binary` rule is for `z = f(x, y)`, and its two formulas give dx and then dy. The other rules
//! have a formula for each input that can have a gradient, in which `cx.x` is the first such input
//! and `cx.dy` is the gradient of the output. `Binary` and `Broadcasting` then sum each gradient
//! down to its input's shape.

use super::Rule::{self, AllInputs, Binary, Broadcasting, NoGradient, PerInput};
use super::{Backward, Expr, Table};
use crate::expr::math::*;

pub const OPS: Table = &[
    ("Add", ADD),
    ("AddN", AllInputs(|cx| vec![cx.dy; cx.inputs().len()])),
    ("AddV2", ADD),
    ("Atan2", ATAN2),
    ("BiasAdd", PerInput(&[|cx| cx.dy, |cx| cx.op_with_same_attrs("BiasAddGrad", &[cx.dy])])),
    ("BiasAddGrad", PerInput(&[|cx| cx.op_with_same_attrs("BiasAdd", &[zeros_like(cx.x), cx.dy])])),
    ("BiasAddV1", PerInput(&[|cx| cx.dy, |cx| cx.dy.unary("BiasAddGrad")])),
    ("ClipByValue", CLIP),
    ("Div", DIV),
    ("DivNoNan", Binary(|x, y, z, dz| div_no_nan(dz, y), |x, y, z, dz| dz * div_no_nan(-z, y))),
    ("FloorDiv", NoGradient),
    ("FloorMod", Binary(|x, y, z, dz| dz, |x, y, z, dz| -dz * floor_div(x, y))),
    ("Maximum", MAXIMUM),
    ("Minimum", MINIMUM),
    ("Mod", TRUNCATE_MOD),
    ("Mul", Binary(|x, y, z, dz| dz * y, |x, y, z, dz| dz * x)),
    ("MulNoNan", Binary(|x, y, z, dz| mul_no_nan(dz, y), |x, y, z, dz| mul_no_nan(x, dz))),
    ("Pow", POW),
    ("RealDiv", DIV),
    ("Select", SELECT),
    ("SelectV2", SELECT_V2),
    ("SquaredDifference", SQUARED_DIFFERENCE),
    ("Sub", Binary(|x, y, z, dz| dz, |x, y, z, dz| -dz)),
    ("TruncateDiv", NoGradient),
    ("TruncateMod", TRUNCATE_MOD),
    ("Xdivy", XDIVY),
    ("Xlog1py", Binary(|x, y, z, dz| dz * log1p(y), |x, y, z, dz| dz * xdivy(x, y + 1.0))),
    ("Xlogy", Binary(|x, y, z, dz| dz * log(y), |x, y, z, dz| dz * xdivy(x, y))),
];

const ADD: Rule = Binary(|x, y, z, dz| dz, |x, y, z, dz| dz);

const DIV: Rule = Binary(|x, y, z, dz| dz / y, |x, y, z, dz| dz * (-z / y));

/// z = atan(x / y).
const ATAN2: Rule = Binary(
    |x, y, z, dz| dz / (square(x) + square(y)) * y,
    |x, y, z, dz| -(dz / (square(x) + square(y))) * x,
);

/// In a tie, x gets the whole gradient.
const MAXIMUM: Rule = Binary(
    |x, y, z, dz| select(greater_equal(x, y), dz, 0.0),
    |x, y, z, dz| zero_where(greater_equal(x, y), dz),
);

/// In a tie, x gets the whole gradient.
const MINIMUM: Rule = Binary(
    |x, y, z, dz| select(less_equal(x, y), dz, 0.0),
    |x, y, z, dz| zero_where(less_equal(x, y), dz),
);

/// z = x - q y for an integer q. So the derivative for y is -q, which is (z - x) / y.
const TRUNCATE_MOD: Rule = Binary(|x, y, z, dz| dz, |x, y, z, dz| dz * round((z - x) / y));

/// Where x has no logarithm, 1 takes its place, so that dy is zero.
const POW: Rule = Binary(
    |x, y, z, dz| dz * y * pow(x, y - 1.0),
    |x, y, z, dz| dz * z * log(select(greater(x, 0.0), x, 1.0)),
);

const SQUARED_DIFFERENCE: Rule =
    Binary(|x, y, z, dz| dz * 2.0 * (x - y), |x, y, z, dz| -(dz * 2.0 * (x - y)));

/// z = x / y, or zero where x is zero. As in TensorFlow, such an x gets no gradient.
const XDIVY: Rule = Binary(
    |x, y, z, dz| dz * xdivy(not_equal(x, 0.0).cast_like(x), y),
    |x, y, z, dz| dz * xdivy(-x, square(y)),
);

/// The inputs are x, the lower bound and the upper bound. The one that is chosen gets the gradient.
const CLIP: Rule = Broadcasting(&[
    |cx| zero_where(logical_or(is_below_bound(cx), is_above_bound(cx)), cx.dy),
    |cx| select(is_below_bound(cx), cx.dy, 0.0),
    |cx| select(is_above_bound(cx), cx.dy, 0.0),
]);

fn is_below_bound<'a>(cx: &Backward<'a>) -> Expr<'a> {
    less(cx.x, cx.input(1))
}

fn is_above_bound<'a>(cx: &Backward<'a>) -> Expr<'a> {
    greater(cx.x, cx.input(2))
}

/// The first input is the condition. In this older op it may pick whole rows, so the gradient must
/// use the same op.
const SELECT: Rule = PerInput(&[
    |cx| cx.op("Select", &[cx.input(0), cx.dy, zeros_like(cx.dy)], &[]),
    |cx| cx.op("Select", &[cx.input(0), zeros_like(cx.dy), cx.dy], &[]),
]);

const SELECT_V2: Rule =
    Broadcasting(&[|cx| select(cx.input(0), cx.dy, 0.0), |cx| zero_where(cx.input(0), cx.dy)]);
