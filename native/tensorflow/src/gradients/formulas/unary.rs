//! The gradients of element-wise ops with one input. For `y = op(x)`, a formula gives dx from x, y
//! and dy, the gradient of y.
//!
//! A function such as `tanh_grad` adds one of TensorFlow's fused ops, here `TanhGrad`, which
//! computes such a dx in one step.

use std::f64::consts::{FRAC_2_SQRT_PI, TAU};

use super::Rule::{self, AllInputs, NoGradient, PerInput, SameShape, Unary};
use super::{Backward, Expr, Table};
use crate::expr::math::*;

pub const OPS: Table = &[
    ("Abs", Unary(|x, y, dy| dy * sign(x))),
    ("Acos", Unary(|x, y, dy| -dy / sqrt(1.0 - square(x)))),
    ("Acosh", Unary(|x, y, dy| dy / sinh(y))),
    ("Asin", Unary(|x, y, dy| dy / sqrt(1.0 - square(x)))),
    ("Asinh", Unary(|x, y, dy| dy / cosh(y))),
    ("Atan", Unary(|x, y, dy| dy / (1.0 + square(x)))),
    ("Atanh", Unary(|x, y, dy| dy / (1.0 - square(x)))),
    ("Cast", Unary(|x, y, dy| dy.cast_like(x))),
    ("Ceil", NoGradient),
    ("Cos", Unary(|x, y, dy| -dy * sin(x))),
    ("Cosh", Unary(|x, y, dy| dy * sinh(x))),
    ("Elu", Unary(|x, y, dy| elu_grad(dy, y))),
    ("Erf", Unary(|x, y, dy| dy * exp(-square(x)) * FRAC_2_SQRT_PI)),
    ("Erfc", Unary(|x, y, dy| dy * exp(-square(x)) * -FRAC_2_SQRT_PI)),
    ("Erfinv", Unary(|x, y, dy| dy * exp(square(y)) / FRAC_2_SQRT_PI)),
    ("Exp", Unary(|x, y, dy| dy * y)),
    ("Expm1", Unary(|x, y, dy| dy * exp(x))),
    ("Floor", NoGradient),
    ("Inv", Unary(|x, y, dy| reciprocal_grad(y, dy))),
    ("LeakyRelu", PerInput(&[|cx| cx.op_with_same_attrs("LeakyReluGrad", &[cx.dy, cx.x])])),
    ("Lgamma", Unary(|x, y, dy| dy * digamma(x))),
    ("Log", Unary(|x, y, dy| dy / x)),
    ("Log1p", Unary(|x, y, dy| dy / (1.0 + x))),
    ("Ndtri", Unary(|x, y, dy| dy * exp(square(y) * 0.5) * TAU.sqrt())),
    ("Neg", Unary(|x, y, dy| -dy)),
    ("QuantizeAndDequantize", STRAIGHT_THROUGH),
    ("QuantizeAndDequantizeV2", STRAIGHT_THROUGH),
    ("QuantizeAndDequantizeV3", STRAIGHT_THROUGH),
    ("QuantizeAndDequantizeV4", AllInputs(straight_through_in_range)),
    ("Reciprocal", Unary(|x, y, dy| reciprocal_grad(y, dy))),
    ("Relu", Unary(|x, y, dy| relu_grad(dy, y))),
    ("Relu6", Unary(|x, y, dy| relu6_grad(dy, y))),
    ("Rint", NoGradient),
    ("Round", NoGradient),
    ("Rsqrt", Unary(|x, y, dy| rsqrt_grad(y, dy))),
    ("Selu", Unary(|x, y, dy| selu_grad(dy, y))),
    ("Sigmoid", Unary(|x, y, dy| sigmoid_grad(y, dy))),
    ("Sign", NoGradient),
    ("Sin", Unary(|x, y, dy| dy * cos(x))),
    ("Sinh", Unary(|x, y, dy| dy * cosh(x))),
    ("Softplus", Unary(|x, y, dy| dy * sigmoid(x))),
    ("Softsign", Unary(|x, y, dy| dy / square(1.0 + abs(x)))),
    ("Sqrt", Unary(|x, y, dy| sqrt_grad(y, dy))),
    ("Square", Unary(|x, y, dy| dy * (x * 2.0))),
    ("Tan", Unary(|x, y, dy| dy / square(cos(x)))),
    ("Tanh", Unary(|x, y, dy| tanh_grad(y, dy))),
];

/// Rounding has no useful derivative, so training takes it for the identity.
const STRAIGHT_THROUGH: Rule = Unary(|x, y, dy| dy);

/// As [`STRAIGHT_THROUGH`], but only where x lies between the bounds that follow it.
fn straight_through_in_range<'a>(cx: &Backward<'a>) -> Vec<Expr<'a>> {
    let inputs = [cx.dy, cx.x, cx.input(1), cx.input(2)];
    cx.op_with_same_attrs("QuantizeAndDequantizeV4Grad", &inputs).outputs()
}

/// The gradients of the fused gradients, whose own formulas are listed in `math`.
///
/// Such an op computes dx from y and dy, and ddx is the gradient of that dx. A formula names the
/// op's two inputs in the op's own order, and there is a formula for each of them in turn, as far
/// as it gets a gradient. The op is linear in dy, so the gradient of dy is the same op with ddx in
/// place of dy.
pub const SECOND_ORDER: Table = &[
    (
        "EluGrad",
        SameShape(&[
            |dy, y, dx, ddx| elu_grad(ddx, y),
            |dy, y, dx, ddx| select(less(y, 0.0), ddx * dy, 0.0),
        ]),
    ),
    ("LeakyReluGrad", PerInput(&[|cx| cx.reapply(cx.dy)])),
    (
        "ReciprocalGrad",
        SameShape(&[
            |y, dy, dx, ddx| ddx * dy * y * -2.0,
            |y, dy, dx, ddx| reciprocal_grad(y, ddx),
        ]),
    ),
    ("Relu6Grad", SameShape(&[|dy, y, dx, ddx| relu6_grad(ddx, y)])),
    ("ReluGrad", SameShape(&[|dy, y, dx, ddx| relu_grad(ddx, y)])),
    (
        "RsqrtGrad",
        SameShape(&[
            |y, dy, dx, ddx| ddx * dy * square(y) * -1.5,
            |y, dy, dx, ddx| rsqrt_grad(y, ddx),
        ]),
    ),
    (
        "SeluGrad",
        SameShape(&[
            |dy, y, dx, ddx| selu_grad(ddx, y),
            |dy, y, dx, ddx| select(less(y, 0.0), ddx * dy, 0.0),
        ]),
    ),
    (
        "SigmoidGrad",
        SameShape(&[
            |y, dy, dx, ddx| ddx * dy * (1.0 - y * 2.0),
            |y, dy, dx, ddx| sigmoid_grad(y, ddx),
        ]),
    ),
    ("SqrtGrad", SameShape(&[|y, dy, dx, ddx| -ddx * dx / y, |y, dy, dx, ddx| sqrt_grad(y, ddx)])),
    (
        "TanhGrad",
        SameShape(&[|y, dy, dx, ddx| ddx * dy * y * -2.0, |y, dy, dx, ddx| tanh_grad(y, ddx)]),
    ),
];
