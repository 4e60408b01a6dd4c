//! The special functions of statistics and physics, in float64.
//!
//! The values come from the crates `xsf`, which has SciPy's algorithms, and `libm`. At poles and
//! outside a function's domain they are TensorFlow's, which differ from both.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, stop};

use crate::elements::room;
use crate::{HostKernel, parallel};

/// A rough time for one element.
const NANOS_PER_ELEMENT: usize = 50;

/// A run that is cancelled ends within this many elements.
const ELEMENTS_PER_CHECK: usize = 256;

/// Applies a function of this module to each element, on the session's threads.
///
/// Inputs: its float64 arguments, all of one shape. Output: float64.
#[derive(Clone, Copy)]
pub enum Elementwise {
    /// A function of one argument.
    Unary(fn(f64) -> f64),
    /// A function of two.
    Binary(fn(f64, f64) -> f64),
    /// A function of three.
    Ternary(fn(f64, f64, f64) -> f64),
}

impl HostKernel for Elementwise {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs[0].shape.clone()])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let arguments = Vec::from_iter(inputs.iter().map(Tensor::data::<f64>));
        let value_at = |at: usize| match self {
            Self::Unary(function) => function(arguments[0][at]),
            Self::Binary(function) => function(arguments[0][at], arguments[1][at]),
            Self::Ternary(function) => {
                function(arguments[0][at], arguments[1][at], arguments[2][at])
            }
        };
        let mut output = Tensor::zeros(DType::F64, inputs[0].shape())?;
        let nanos = output.len().saturating_mul(NANOS_PER_ELEMENT);
        let parts = parallel::map_ranges(environment.workers, output.len(), nanos, |range| {
            let mut values = room(range.len())?;
            for start in range.clone().step_by(ELEMENTS_PER_CHECK) {
                stop::check()?;
                values.extend((start..range.end).take(ELEMENTS_PER_CHECK).map(value_at));
            }
            Ok(values)
        })?;
        for (slot, value) in output.data_mut().iter_mut().zip(parts.into_iter().flatten()) {
            *slot = value;
        }
        Ok(vec![output])
    }
}

/// Defines functions of one argument, each from a library's and the values that replace its own.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($x:ident) = $library:expr $(, if $edge:expr => $value:expr)*;)+) => {$(
        $(#[$doc])*
        pub fn $name($x: f64) -> f64 {
            $(if $edge {
                return $value;
            })*
            $library
        }
    )+};
}

functions! {
    /// The modified Bessel function of the first kind, of order 0.
    bessel_i0(x) = xsf::bessel_i0(x), if x.is_infinite() => f64::NAN;
    /// The same of order 1.
    bessel_i1(x) = xsf::bessel_i1(x), if x.is_infinite() => f64::NAN;
    /// `exp(−|x|) I₀(x)`.
    bessel_i0e(x) = xsf::bessel_i0e(x);
    /// `exp(−|x|) I₁(x)`.
    bessel_i1e(x) = xsf::bessel_i1e(x);
    /// The Bessel function of the first kind, of order 0.
    bessel_j0(x) = libm::j0(x), if !x.is_finite() => f64::NAN;
    /// The same of order 1.
    bessel_j1(x) = libm::j1(x), if !x.is_finite() => f64::NAN;
    /// The modified Bessel function of the second kind, of order 0.
    bessel_k0(x) = xsf::bessel_k0(x), if x <= 0.0 => f64::INFINITY;
    /// The same of order 1.
    bessel_k1(x) = xsf::bessel_k1(x), if x <= 0.0 => f64::INFINITY;
    /// `exp(x) K₀(x)`.
    bessel_k0e(x) = xsf::bessel_k0e(x), if x <= 0.0 => f64::INFINITY;
    /// `exp(x) K₁(x)`.
    bessel_k1e(x) = xsf::bessel_k1e(x), if x <= 0.0 => f64::INFINITY;
    /// The Bessel function of the second kind, of order 0.
    bessel_y0(x) = libm::y0(x), if x <= 0.0 => f64::NEG_INFINITY, if !x.is_finite() => f64::NAN;
    /// The same of order 1.
    bessel_y1(x) = libm::y1(x), if x <= 0.0 => f64::NEG_INFINITY, if !x.is_finite() => f64::NAN;
    /// Dawson's integral.
    dawson(x) = xsf::dawsn(x);
    /// The exponential integral Ei, of numbers that are not negative.
    exponential_integral(x) = xsf::expi(x), if x < 0.0 || !x.is_finite() => f64::NAN;
    /// Fresnel's integral of `sin(π t² / 2)`.
    fresnel_sin(x) = xsf::fresnel(x).0;
    /// Fresnel's integral of `cos(π t² / 2)`.
    fresnel_cos(x) = xsf::fresnel(x).1;
    /// Spence's function: the dilogarithm of `1 − x`.
    spence(x) = xsf::spence(x), if x < 0.0 || !x.is_finite() => f64::NAN;
}

/// The regularised lower incomplete gamma function `P(a, x)`.
pub fn lower_gamma(a: f64, x: f64) -> f64 {
    if x == 0.0 {
        0.0
    } else if !(a > 0.0 && x > 0.0) {
        f64::NAN
    } else if a.is_infinite() {
        0.0
    } else {
        xsf::gammainc(a, x)
    }
}

/// The regularised upper incomplete gamma function `Q(a, x) = 1 − P(a, x)`.
pub fn upper_gamma(a: f64, x: f64) -> f64 {
    if !(a > 0.0 && x >= 0.0) {
        f64::NAN
    } else if x.is_infinite() {
        0.0
    } else {
        xsf::gammaincc(a, x)
    }
}

/// The regularised incomplete beta function `Iₓ(a, b)`.
pub fn incomplete_beta(a: f64, b: f64, x: f64) -> f64 {
    // An x of NaN is not outside, since a parameter of zero decides before it.
    let is_outside = [a, b, x, 1.0 - x].into_iter().any(|margin| margin < 0.0);
    if is_outside || (a == 0.0 && b == 0.0) {
        f64::NAN
    } else if a == 0.0 || b == 0.0 {
        // The whole distribution lies at one end.
        f64::from(a == 0.0)
    } else if x == 0.0 || x == 1.0 {
        x
    } else if [a, b, x].into_iter().all(f64::is_finite) {
        xsf::betainc(a, b, x)
    } else {
        f64::NAN
    }
}

/// Hurwitz's zeta function: the sum of `(q + k)⁻ˣ` for k from 0 on.
pub fn zeta(x: f64, q: f64) -> f64 {
    if x == 1.0 {
        f64::INFINITY
    } else if x < 1.0 || x.is_nan() || q.is_nan() {
        f64::NAN
    } else if q <= 0.0 && q == q.floor() {
        // The limits from the two sides of a pole agree only for an even power.
        let is_even = x / 2.0 == (x / 2.0).floor();
        if is_even { f64::INFINITY } else { f64::NAN }
    } else {
        xsf::zeta(x, q)
    }
}

/// The derivative of the digamma function of this order, which must be a natural number.
pub fn polygamma(order: f64, x: f64) -> f64 {
    if order < 0.0 || order != order.floor() {
        return f64::NAN;
    }
    if order == 0.0 {
        let is_pole = x <= 0.0 && x == x.floor();
        return if is_pole { f64::NAN } else { xsf::digamma(x) };
    }
    let sign = if order % 2.0 == 0.0 { -1.0 } else { 1.0 };
    sign * libm::tgamma(order + 1.0) * zeta(order + 1.0, x)
}
