//! The general kernel of `Unary` ops: element-wise functions of one tensor.
//!
//! Each kind of element type has a *table*, such as `on_integers`: a function that maps an op to
//! its loop over a slice (a `Map`), or to `None` if those types do not have the op.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tenon_core::op::Unary;
use tenon_core::{Bool, Complex32, Complex64, DType, Element, Launch, Result, dispatch};

use super::KernelContext;
use super::complex::{self, Complex};
use super::elementwise::{Map, launch_map, map};
use super::number::{Float, Integer, maximum, minimum};

/// The estimated cost of an element for a short formula, and for a call into the maths library. A
/// *step* is a simple operation such as an addition. The cost decides how many threads work.
const FORMULA_STEPS: usize = 2;
const LIBRARY_CALL_STEPS: usize = 32;

/// From here on `tan` and `tanh` of a complex number have reached their limits, and their formulas
/// would soon overflow.
const TANH_SATURATION: f64 = 100.0;

pub(super) fn specialize(op: Unary, context: KernelContext) -> Result<Launch> {
    match context.dtype() {
        DType::F32 => floats::<f32>(op, context),
        DType::F64 => floats::<f64>(op, context),
        // The only unary op on booleans is their negation.
        DType::Bool => launch_map(map(|x: Bool| Bool::from(!x.get())), 1, context),
        DType::Complex64 => apply(on_complex::<Complex32>(op), LIBRARY_CALL_STEPS, context),
        DType::Complex128 => apply(on_complex::<Complex64>(op), LIBRARY_CALL_STEPS, context),
        dtype => dispatch!(
            dtype, integers, T => apply(on_integers::<T>(op), 1, context),
            _ => Err(context.unsupported())
        ),
    }
}

/// The launch of a function from a table, or the error for an op that the table lacks.
fn apply<T: Element>(
    function: Option<Map<T>>,
    steps: usize,
    context: KernelContext,
) -> Result<Launch> {
    launch_map(function.ok_or_else(|| context.unsupported())?, steps, context)
}

fn floats<T: Float>(op: Unary, context: KernelContext) -> Result<Launch> {
    let predicate: Map<T, Bool> = match op {
        Unary::IsFinite => map(|x: T| x.is_finite().into()),
        Unary::IsInf => map(|x: T| x.is_infinite().into()),
        Unary::IsNan => map(|x: T| x.is_nan().into()),
        _ => {
            return match arithmetic::<T>(op) {
                Some(function) => launch_map(function, FORMULA_STEPS, context),
                None => apply(transcendental::<T>(op), LIBRARY_CALL_STEPS, context),
            };
        }
    };
    launch_map(predicate, 1, context)
}

/// The function, if it is one from floats to floats.
pub(crate) fn on_floats<T: Float>(op: Unary) -> Option<Map<T>> {
    arithmetic(op).or_else(|| transcendental(op))
}

/// The functions that are a few operations in the type itself.
fn arithmetic<T: Float>(op: Unary) -> Option<Map<T>> {
    let relu6 = |x: T| minimum(maximum(x, T::ZERO), T::of(6.0));
    Some(match op {
        Unary::Abs => map(T::abs),
        Unary::Ceil => map(T::ceil),
        Unary::Conj => map(|x| x),
        Unary::Floor => map(T::floor),
        Unary::HardSwish => map(move |x: T| x * relu6(x + T::of(3.0)) / T::of(6.0)),
        Unary::LeakyRelu(slope) => {
            map(move |x: T| if x > T::ZERO { x } else { x * T::of(slope.into()) })
        }
        Unary::Neg => map(T::neg),
        Unary::Reciprocal => map(T::recip),
        Unary::Relu => map(|x| maximum(x, T::ZERO)),
        Unary::Relu6 => map(relu6),
        Unary::Round => map(|x: T| T::of(x.as_().round_ties_even())),
        Unary::Rsqrt => map(|x: T| x.sqrt().recip()),
        Unary::Sign => map(|x: T| if x == T::ZERO { T::ZERO } else { x.signum() }),
        Unary::Softsign => map(|x: T| x / (x.abs() + T::ONE)),
        Unary::Sqrt => map(T::sqrt),
        Unary::Square => map(|x: T| x * x),
        _ => return None,
    })
}

/// The functions that call the maths library. They are computed in float64, so that float32 results
/// are right to about the last bit.
fn transcendental<T: Float>(op: Unary) -> Option<Map<T>> {
    const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
    const SELU_SLOPE: f64 = 1.758_099_340_847_376_8;
    const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    let function: fn(f64) -> f64 = match op {
        Unary::Acos => f64::acos,
        Unary::Acosh => libm::acosh,
        Unary::Asin => f64::asin,
        Unary::Asinh => libm::asinh,
        Unary::Atan => f64::atan,
        Unary::Atanh => libm::atanh,
        Unary::Cos => f64::cos,
        Unary::Cosh => f64::cosh,
        Unary::Elu => |x| if x < 0.0 { x.exp_m1() } else { x },
        Unary::Erf => libm::erf,
        Unary::Erfc => libm::erfc,
        Unary::Exp => f64::exp,
        Unary::Expm1 => f64::exp_m1,
        Unary::Gelu => |x| 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        Unary::GeluTanh => |x| x * sigmoid(2.0 * SQRT_2_OVER_PI * (x + 0.044715 * x * x * x)),
        Unary::Log => f64::ln,
        Unary::Log1p => f64::ln_1p,
        Unary::Selu => |x| if x < 0.0 { SELU_SLOPE * x.exp_m1() } else { SELU_SCALE * x },
        Unary::Sigmoid => sigmoid,
        Unary::Sin => f64::sin,
        Unary::Sinh => f64::sinh,
        Unary::Softplus => |x| maximum(x, 0.0) + (-x.abs()).exp().ln_1p(),
        Unary::Swish => |x| x * sigmoid(x),
        Unary::Tan => f64::tan,
        Unary::Tanh => f64::tanh,
        _ => return None,
    };
    Some(map(move |x: T| T::of(function(x.as_()))))
}

fn sigmoid(x: f64) -> f64 {
    (1.0 + (-x).exp()).recip()
}

fn on_integers<T: Integer>(op: Unary) -> Option<Map<T>> {
    Some(match op {
        Unary::Abs => map(|x: T| if x < T::zero() { x.wrapping_neg() } else { x }),
        Unary::Conj | Unary::Round => map(|x| x),
        Unary::Invert => map(T::not),
        Unary::Neg => map(|x: T| x.wrapping_neg()),
        Unary::Relu => map(|x: T| x.max(T::zero())),
        Unary::Relu6 => {
            let six = T::from(6)?;
            map(move |x: T| x.max(T::zero()).min(six))
        }
        // `!0` is −1, written so that it also compiles for unsigned types.
        Unary::Sign => map(|x: T| if x < T::zero() { !T::zero() } else { x.min(T::one()) }),
        Unary::Square => map(|x: T| x.wrapping_mul(&x)),
        _ => return None,
    })
}

/// The table for complex numbers, which are computed in double precision.
fn on_complex<T: Complex>(op: Unary) -> Option<Map<T>> {
    let function: fn(Complex64) -> Complex64 = match op {
        Unary::Acos => complex::acos,
        Unary::Acosh => complex::acosh,
        Unary::Asin => complex::asin,
        Unary::Asinh => complex::asinh,
        Unary::Atan => complex::atan,
        Unary::Atanh => complex::atanh,
        Unary::Conj => |z| z.conj(),
        Unary::Cos => Complex64::cos,
        Unary::Cosh => Complex64::cosh,
        Unary::Exp => Complex64::exp,
        Unary::Expm1 => complex::exp_m1,
        Unary::Log => Complex64::ln,
        Unary::Log1p => complex::ln_1p,
        Unary::Neg => |z| -z,
        Unary::Reciprocal => complex::reciprocal,
        Unary::Rsqrt => |z| complex::reciprocal(z.sqrt()),
        Unary::Sigmoid => complex::sigmoid,
        Unary::Sign => |z| if z == Complex64::ZERO { z } else { z / z.norm() },
        Unary::Sin => Complex64::sin,
        Unary::Sinh => Complex64::sinh,
        Unary::Sqrt => Complex64::sqrt,
        Unary::Square => |z| z * z,
        Unary::Tan => |z| Complex64::new(z.re, z.im.clamp(-TANH_SATURATION, TANH_SATURATION)).tan(),
        Unary::Tanh => {
            |z| Complex64::new(z.re.clamp(-TANH_SATURATION, TANH_SATURATION), z.im).tanh()
        }
        _ => return None,
    };
    Some(map(move |z: T| T::narrow(function(z.widen()))))
}
