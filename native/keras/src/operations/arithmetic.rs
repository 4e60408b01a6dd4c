//! Arithmetic on each element, and conversions between types.

use std::f64::consts::{LN_2, LN_10, PI};

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    abs, complex_to_real, div_no_nan, equal, exp, floor, less, log, log1p, maximum, minimum, pow,
    round, select, sign, sin, sqrt, square,
};

use super::operands::Operands;
use super::promotion::to_float;
use super::table::Formula::{Binary, FloatFunction, FloatPair, FloatUnary, One, Pair, Unary};
use super::table::{Table, row};
use crate::formulas::{float_max, is_nan, saturate};

/// The parameters of a function of two tensors.
pub const TWO: &str = "x1|x x2|y";

pub const TABLE: Table = &[
    row("Abs Absolute tf.abs", "x", One(|it| it.first().map(absolute))),
    row("Add tf.add tf.__operators__.add", TWO, Binary("AddV2")),
    row("Arccos tf.acos", "x", FloatUnary("Acos")),
    row("Arccosh tf.acosh", "x", FloatUnary("Acosh")),
    row("Arcsin tf.asin", "x", FloatUnary("Asin")),
    row("Arcsinh tf.asinh", "x", FloatUnary("Asinh")),
    row("Arctan tf.atan", "x", FloatUnary("Atan")),
    row("Arctan2 tf.atan2", "x1|y x2|x", FloatPair(|y, x| y.binary("Atan2", x))),
    row("Arctanh tf.atanh", "x", FloatUnary("Atanh")),
    row("Array Cast tf.cast", "x dtype", One(convert)),
    row("Cbrt", "x", FloatFunction(|x| sign(x) * pow(abs(x), 1.0 / 3.0))),
    row("Ceil tf.ceil", "x", FloatUnary("Ceil")),
    row("Clip tf.clip_by_value", "x|t x_min|clip_value_min x_max|clip_value_max", One(clip)),
    row(
        "ConvertToTensor tf.convert_to_tensor",
        "x|value dtype ~dtype_hint ~sparse ~ragged",
        One(convert),
    ),
    row("Copy tf.identity", "x|input", One(|it| it.first())),
    row("Copysign", TWO, FloatPair(|x, y| select(has_sign_bit(y), -abs(x), abs(x)))),
    row("Cos tf.cos", "x", FloatUnary("Cos")),
    row("Cosh tf.cosh", "x", FloatUnary("Cosh")),
    row("Deg2rad", "x", FloatFunction(|x| x * (PI / 180.0))),
    row("Divide TrueDivide tf.divide tf.truediv tf.realdiv", TWO, One(divide)),
    row("DivideNoNan tf.divide_no_nan", TWO, FloatPair(|x, y| div_no_nan(x, y))),
    row("Erf tf.erf", "x", FloatUnary("Erf")),
    row("Erfc tf.erfc", "x", FloatUnary("Erfc")),
    row("Exp tf.exp", "x", FloatUnary("Exp")),
    row("Exp2", "x", FloatFunction(|x| pow(x.scalar(2.0), x))),
    row("Expm1 tf.expm1", "x", FloatUnary("Expm1")),
    row("Fabs", "x", FloatUnary("Abs")),
    row("FloatPower", TWO, FloatPair(|x, y| pow(x, y))),
    row("Floor tf.floor", "x", FloatUnary("Floor")),
    row("FloorDivide tf.floordiv tf.floor_div", TWO, Binary("FloorDiv")),
    row("Fmax", TWO, Pair(|x, y| maximum(select(is_nan(x), y, x), select(is_nan(y), x, y)))),
    row("Fmin", TWO, Pair(|x, y| minimum(select(is_nan(x), y, x), select(is_nan(y), x, y)))),
    row("Fmod tf.truncatemod", TWO, Binary("TruncateMod")),
    row("Heaviside", TWO, FloatPair(|x, y| select(equal(x, 0.0), y, maximum(sign(x), 0.0)))),
    row("Hypot", TWO, FloatPair(hypotenuse)),
    row("Ldexp", TWO, FloatPair(|x, y| x * pow(x.scalar(2.0), y))),
    row("Lgamma tf.lgamma", "x", FloatUnary("Lgamma")),
    row("Log tf.log", "x", FloatUnary("Log")),
    row("Log10", "x", FloatFunction(|x| log(x) / LN_10)),
    row("Log1p tf.log1p", "x", FloatUnary("Log1p")),
    row("Log2", "x", FloatFunction(|x| log(x) / LN_2)),
    row("Logaddexp", TWO, FloatPair(log_add_exp)),
    row("Logaddexp2", TWO, FloatPair(|x, y| log_add_exp(x * LN_2, y * LN_2) / LN_2)),
    row("Maximum tf.maximum", TWO, Binary("Maximum")),
    row("Minimum tf.minimum", TWO, Binary("Minimum")),
    row("Mod tf.floormod", TWO, Binary("FloorMod")),
    row("Multiply tf.multiply", TWO, Pair(multiply)),
    row("NanToNum", "x nan posinf neginf", One(nan_to_num)),
    row("Negative tf.negative", "x", Unary("Neg")),
    row("Power tf.pow", TWO, Binary("Pow")),
    row("Rad2deg", "x", FloatFunction(|x| x * (180.0 / PI))),
    row("Reciprocal tf.reciprocal", "x", FloatUnary("Reciprocal")),
    row("Round tf.round tf.rint", "x decimals", One(round_to_decimals)),
    row("Rsqrt tf.rsqrt", "x", FloatUnary("Rsqrt")),
    row("SaturateCast tf.dtypes.saturate_cast", "x|value dtype", One(saturate_cast)),
    row("Sign tf.sign", "x", Unary("Sign")),
    row("Sin tf.sin", "x", FloatUnary("Sin")),
    row("Sinc", "x", FloatFunction(sinc)),
    row("Sinh tf.sinh", "x", FloatUnary("Sinh")),
    row("Sqrt tf.sqrt", "x", FloatUnary("Sqrt")),
    row("Square tf.square", "x", Unary("Square")),
    row("StopGradient tf.stop_gradient", "variable|input", Unary("StopGradient")),
    row("Subtract tf.subtract", TWO, Binary("Sub")),
    row("Tan tf.tan", "x", FloatUnary("Tan")),
    row("Tanh tf.tanh", "x", FloatUnary("Tanh")),
    row("Trunc", "x", One(|it| it.first().map(truncate))),
    row("tf.add_n", "inputs", One(|it| Ok(it.builder.op("AddN", &it.list("inputs")?, &[])))),
    row("tf.multiply_no_nan", TWO, Binary("MulNoNan")),
    row("tf.scalar_mul", "scalar x", Binary("Mul")),
    row("tf.squared_difference", TWO, Binary("SquaredDifference")),
    row("tf.xdivy", TWO, Binary("Xdivy")),
    row("tf.xlog1py", TWO, Binary("Xlog1py")),
    row("tf.xlogy", TWO, Binary("Xlogy")),
];

/// Whether each float is negative, or is -0, whose reciprocal is.
pub fn has_sign_bit(x: Expr) -> Expr {
    less(minimum(x, 1.0 / x), 0.0)
}

fn absolute(x: Expr) -> Expr {
    match x.dtype() {
        dtype if dtype.is_complex() => complex_to_real("ComplexAbs", x),
        dtype if dtype.is_float() || dtype.is_signed_integer() => abs(x),
        _ => x,
    }
}

fn multiply<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    x.binary(if x.dtype() == DType::Bool { "LogicalAnd" } else { "Mul" }, y)
}

fn divide<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    // Keras divides int32 as float32, and TensorFlow as float64.
    let is_wide = !operands.is_keras() && x.dtype() == DType::I32;
    let x = if is_wide { x.cast(DType::F64) } else { to_float(x) };
    // A constant divisor may not fit the integer type, as in `uint8 / 256`.
    Ok(x / operands.like("x2", x)?.unwrap_or(y))
}

fn clip<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let x = operands.like("x_max", x)?.map_or(x, |high| minimum(x, high));
    Ok(operands.like("x_min", x)?.map_or(x, |low| maximum(x, low)))
}

/// The longer side is taken out of the root, so that no square overflows.
fn hypotenuse<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let longer = maximum(abs(x), abs(y));
    longer * sqrt(1.0 + square(div_no_nan(minimum(abs(x), abs(y)), longer)))
}

fn log_add_exp<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    // The difference of two equal infinities is NaN.
    select(is_nan(x - y), x + y, maximum(x, y) + log1p(exp(-abs(x - y))))
}

fn sinc(x: Expr) -> Expr {
    select(equal(x, 0.0), x.scalar(1.0), sin(x * PI) / (x * PI))
}

fn truncate(x: Expr) -> Expr {
    if x.dtype().is_float() { select(less(x, 0.0), x.unary("Ceil"), floor(x)) } else { x }
}

fn nan_to_num<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    if !x.dtype().is_float() {
        return Ok(x);
    }
    let greatest = float_max(x.dtype());
    let high = operands.like_or("posinf", x, greatest)?;
    let low = operands.like_or("neginf", x, -greatest)?;
    let finite = select(x.unary("IsInf"), select(less(x, 0.0), low, high), x);
    Ok(select(is_nan(x), operands.like_or("nan", x, 0.0)?, finite))
}

fn round_to_decimals<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    Ok(match operands.int_or("decimals", 0)? {
        0.. if !x.dtype().is_float() => x,
        0 => round(x),
        decimals => {
            let factor = 10f64.powi(decimals as i32);
            (round(to_float(x) * factor) / factor).cast_like(x)
        }
    })
}

fn convert<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    operands.optional("dtype")?.map_or_else(|| operands.first(), |dtype| operands.typed("x", dtype))
}

fn saturate_cast<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    Ok(saturate(operands.first()?, operands.required("dtype")?))
}
