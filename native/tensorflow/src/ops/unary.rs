//! The lowering rules of element-wise ops with one input. `cx.direct` adds one of core's ops on the
//! node's own input.

use tenon_core::op::{Binary, Gather, Reduction, Reshape, Unary};
use tenon_core::{DType, Op, Result, Tensor, Value, bf16, f16};
use tenon_host::math::SpecialFunction::{self, Digamma, InverseErf, LogGamma, NormalQuantile};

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
    ("Digamma", One(|cx| special(cx, Digamma))),
    ("Elu", One(|cx| cx.direct(Unary::Elu))),
    ("Erf", One(|cx| cx.direct(Unary::Erf))),
    ("Erfc", One(|cx| cx.direct(Unary::Erfc))),
    ("Erfinv", One(|cx| special(cx, InverseErf))),
    ("Exp", One(|cx| cx.direct(Unary::Exp))),
    ("Expm1", One(|cx| cx.direct(Unary::Expm1))),
    ("Floor", One(|cx| cx.direct(Unary::Floor))),
    ("Inv", One(|cx| cx.direct(Unary::Reciprocal))),
    ("Invert", One(|cx| cx.direct(Unary::Invert))),
    ("IsFinite", One(|cx| cx.direct(Unary::IsFinite))),
    ("IsInf", One(|cx| cx.direct(Unary::IsInf))),
    ("IsNan", One(|cx| cx.direct(Unary::IsNan))),
    ("LeakyRelu", One(|cx| cx.direct(Unary::LeakyRelu(cx.attr("alpha")?)))),
    ("Lgamma", One(|cx| special(cx, LogGamma))),
    ("Log", One(|cx| cx.direct(Unary::Log))),
    ("Log1p", One(|cx| cx.direct(Unary::Log1p))),
    ("LogicalNot", One(|cx| cx.direct(Unary::LogicalNot))),
    ("Ndtri", One(|cx| special(cx, NormalQuantile))),
    ("Neg", One(|cx| cx.direct(Unary::Neg))),
    ("PopulationCount", One(population_count)),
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

fn special(cx: &Context, function: SpecialFunction) -> Result<Value> {
    let x = cx.cast(cx.input(0)?, DType::F64)?;
    let y = cx.fill_on_host_with(function, &[x], DType::F64)?;
    cx.cast(y, cx.output_dtype()?)
}

/// The number of set bits in each element: the sum over its bytes, which are looked up in a table.
fn population_count(cx: &Context) -> Result<Value> {
    let x = cx.input(0)?;
    let bytes = cx.add(Reshape::Bitcast(DType::U8), &[x])?;
    let bytes = cx.reshape(bytes, cx.ints([-1, cx.dtype(x).width() as i64])?)?;
    let table = cx.ints((0..=u8::MAX).map(u8::count_ones))?;
    let counts = cx.add(Gather::default(), &[table, cx.cast(bytes, DType::I32)?, cx.int(0)])?;
    let counts = cx.reshape(cx.reduce(Reduction::Sum, counts, [1])?, cx.shape(x)?)?;
    cx.cast(counts, DType::U8)
}

fn cast(cx: &Context) -> Result<Value> {
    let mut x = cx.input(0)?;
    let to = cx.output_dtype()?;
    if cx.attr("Truncate")? {
        x = truncate(cx, x, to)?;
    }
    cx.add(Op::Cast(to), &[x])
}

/// Clears the bits of the significand that the narrower type lacks, so that nothing rounds up.
fn truncate(cx: &Context, x: Value, to: DType) -> Result<Value> {
    let from = cx.dtype(x);
    // TensorFlow truncates between these types only.
    let lost_bits = match (from, to) {
        (DType::F64, DType::F32 | DType::Complex64) => f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS,
        (DType::F64, DType::F16) => f64::MANTISSA_DIGITS - f16::MANTISSA_DIGITS,
        (DType::F32, DType::F16) => f32::MANTISSA_DIGITS - f16::MANTISSA_DIGITS,
        (DType::F32, DType::BF16) => f32::MANTISSA_DIGITS - bf16::MANTISSA_DIGITS,
        (DType::Complex128, DType::Complex64) => {
            let parts = cx.add(Reshape::Bitcast(DType::F64), &[x])?;
            return cx.add(Reshape::Bitcast(from), &[truncate(cx, parts, DType::F32)?]);
        }
        (DType::Complex64 | DType::Complex128, DType::F16) | (DType::Complex128, DType::F32) => {
            return truncate(cx, cx.cast(x, from.real_part())?, to);
        }
        _ => return Ok(x),
    };

    let bits_dtype = if from == DType::F64 { DType::I64 } else { DType::I32 };
    let mask = cx.constant(Tensor::from_ints(bits_dtype, &[], &[-1 << lost_bits])?);
    let bits = cx.add(Reshape::Bitcast(bits_dtype), &[x])?;
    let kept_bits = cx.binary(bits, Binary::BitwiseAnd, mask)?;
    let truncated = cx.add(Reshape::Bitcast(from), &[kept_bits])?;

    // A NaN that loses all of its set bits would turn into an infinity.
    let is_nan = cx.add(Unary::IsNan, &[x])?;
    cx.add(Op::Select, &[is_nan, x, truncated])
}
