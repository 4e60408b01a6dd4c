//! Functions of one element.

use tenon_core::op::{Binary, Reshape, Unary};
use tenon_core::{DType, Fact, Op, Result, Tensor, Value};

use super::Rule::One;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Abs", One(|cx| cx.direct(Unary::Abs))),
    ("Acos", One(|cx| cx.direct(Unary::Acos))),
    ("Acosh", One(|cx| cx.direct(Unary::Acosh))),
    ("Asin", One(|cx| cx.direct(Unary::Asin))),
    ("Asinh", One(|cx| cx.direct(Unary::Asinh))),
    ("Atan", One(|cx| cx.direct(Unary::Atan))),
    ("Atanh", One(|cx| cx.direct(Unary::Atanh))),
    ("Cast", One(cast)),
    ("Ceil", One(|cx| cx.direct(Unary::Ceil))),
    ("Cos", One(|cx| cx.direct(Unary::Cos))),
    ("Cosh", One(|cx| cx.direct(Unary::Cosh))),
    ("Elu", One(|cx| cx.direct(Unary::Elu))),
    ("Erf", One(|cx| cx.direct(Unary::Erf))),
    ("Erfc", One(|cx| cx.direct(Unary::Erfc))),
    ("Exp", One(|cx| cx.direct(Unary::Exp))),
    ("Expm1", One(|cx| cx.direct(Unary::Expm1))),
    ("Floor", One(|cx| cx.direct(Unary::Floor))),
    ("Inv", One(|cx| cx.direct(Unary::Reciprocal))),
    ("Invert", One(|cx| cx.direct(Unary::Invert))),
    ("IsFinite", One(|cx| cx.direct(Unary::IsFinite))),
    ("IsInf", One(|cx| cx.direct(Unary::IsInf))),
    ("IsNan", One(|cx| cx.direct(Unary::IsNan))),
    ("LeakyRelu", One(|cx| cx.direct(Unary::LeakyRelu(cx.attr("alpha")?)))),
    ("Lgamma", One(log_gamma)),
    ("Log", One(|cx| cx.direct(Unary::Log))),
    ("Log1p", One(|cx| cx.direct(Unary::Log1p))),
    ("LogicalNot", One(|cx| cx.direct(Unary::LogicalNot))),
    ("Neg", One(|cx| cx.direct(Unary::Neg))),
    ("Reciprocal", One(|cx| cx.direct(Unary::Reciprocal))),
    ("Relu", One(|cx| cx.direct(Unary::Relu))),
    ("Relu6", One(|cx| cx.direct(Unary::Relu6))),
    ("Rint", One(|cx| cx.direct(Unary::Round))),
    ("Round", One(|cx| cx.direct(Unary::Round))),
    ("Rsqrt", One(|cx| cx.direct(Unary::Rsqrt))),
    ("Selu", One(|cx| cx.direct(Unary::Selu))),
    ("Sigmoid", One(|cx| cx.direct(Unary::Sigmoid))),
    ("Sign", One(|cx| cx.direct(Unary::Sign))),
    ("Sin", One(|cx| cx.direct(Unary::Sin))),
    ("Sinh", One(|cx| cx.direct(Unary::Sinh))),
    ("Softplus", One(|cx| cx.direct(Unary::Softplus))),
    ("Softsign", One(|cx| cx.direct(Unary::Softsign))),
    ("Sqrt", One(|cx| cx.direct(Unary::Sqrt))),
    ("Square", One(|cx| cx.direct(Unary::Square))),
    ("Tan", One(|cx| cx.direct(Unary::Tan))),
    ("Tanh", One(|cx| cx.direct(Unary::Tanh))),
];

fn log_gamma(cx: &Context) -> Result<Value> {
    let x = cx.cast(cx.input(0)?, DType::F64)?;
    let rule = |inputs: &[&Fact]| Ok(inputs[0].shape.clone());
    let logarithms = cx.filled(&[x], DType::F64, rule, |inputs, output| {
        let pairs = output.data_mut::<f64>().iter_mut().zip(inputs[0].data());
        pairs.for_each(|(y, &x)| *y = libm::lgamma(x));
        Ok(())
    })?;
    cx.cast(logarithms, cx.output_dtype()?)
}

fn cast(cx: &Context) -> Result<Value> {
    let (x, to) = (cx.input(0)?, cx.output_dtype()?);
    cx.add(Op::Cast(to), &[if cx.attr("Truncate")? { truncate(cx, x, to)? } else { x }])
}

/// Clears the bits of the significand that the narrower type lacks, so that nothing rounds up.
fn truncate(cx: &Context, x: Value, to: DType) -> Result<Value> {
    // TensorFlow truncates between these types only.
    let (integer, lost_bits) = match (cx.dtype(x), to) {
        (DType::F64, DType::F32 | DType::Complex64) => (DType::I64, 29),
        (DType::F64, DType::F16) => (DType::I64, 42),
        (DType::F32, DType::F16) => (DType::I32, 13),
        (DType::F32, DType::BF16) => (DType::I32, 16),
        (DType::Complex64, DType::F16) => return truncate(cx, cx.cast(x, DType::F32)?, to),
        _ => return Ok(x),
    };
    let mask = cx.constant(Tensor::from_ints(integer, &[], &[-1 << lost_bits])?);
    let bits = cx.binary(cx.add(Reshape::Bitcast(integer), &[x])?, Binary::BitwiseAnd, mask)?;
    let truncated = cx.add(Reshape::Bitcast(cx.dtype(x)), &[bits])?;
    // A NaN that loses all of its set bits would turn into an infinity.
    cx.add(Op::Select, &[cx.add(Unary::IsNan, &[x])?, x, truncated])
}
