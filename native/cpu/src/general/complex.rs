//! Functions of complex numbers whose plain formulas, which `num-complex` uses, overflow or cancel
//! in double precision.

use tenon_core::{Complex32, Complex64};

use super::number::{Number, narrow_complex};

/// complex64 or complex128.
pub(super) trait Complex: Number<Sum = Complex64> + num_traits::NumOps {
    /// Rounds to this type.
    fn narrow(z: Complex64) -> Self;
}

impl Complex for Complex32 {
    #[inline]
    fn narrow(z: Complex64) -> Self {
        narrow_complex(z)
    }
}

impl Complex for Complex64 {
    #[inline]
    fn narrow(z: Complex64) -> Self {
        z
    }
}

/// `x / y` by Smith's method, which never squares a part of y.
pub(super) fn divide(x: Complex64, y: Complex64) -> Complex64 {
    if y == Complex64::ZERO {
        // Each part that is not zero becomes infinite, as a real number would.
        x / y.re
    } else if y.re.abs() >= y.im.abs() {
        let ratio = y.im / y.re;
        Complex64::new(x.re + x.im * ratio, x.im - x.re * ratio) / (y.re + y.im * ratio)
    } else {
        let ratio = y.re / y.im;
        Complex64::new(x.re * ratio + x.im, x.im * ratio - x.re) / (y.re * ratio + y.im)
    }
}

pub(super) fn reciprocal(z: Complex64) -> Complex64 {
    divide(Complex64::ONE, z)
}

/// `1 / (1 + exp(−z))`, with no exponential that could overflow.
pub(super) fn sigmoid(z: Complex64) -> Complex64 {
    if z.re < 0.0 { divide(z.exp(), z.exp() + 1.0) } else { reciprocal((-z).exp() + 1.0) }
}

/// `exp(z) − 1`, with `cos y − 1` written as `−2 sin²(y / 2)`.
pub(super) fn exp_m1(z: Complex64) -> Complex64 {
    let real = z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2);
    Complex64::new(real, z.re.exp() * z.im.sin())
}

/// `ln(1 + z)`. Near zero it takes `|1 + z|² − 1` from the parts of z.
pub(super) fn ln_1p(z: Complex64) -> Complex64 {
    if z.l1_norm() < 0.5 {
        let excess = z.re * (2.0 + z.re) + z.im * z.im;
        Complex64::new(excess.ln_1p() / 2.0, z.im.atan2(1.0 + z.re))
    } else {
        (z + 1.0).ln()
    }
}

/// `√(1 − z)` and `√(1 + z)`, from which Kahan's formulas give the inverse sine and cosine. The
/// sign of an imaginary zero is kept, since it chooses the side of a branch cut.
fn roots_around_one(z: Complex64) -> (Complex64, Complex64) {
    ((-z + 1.0).sqrt(), (z + 1.0).sqrt())
}

pub(super) fn asin(z: Complex64) -> Complex64 {
    let (below, above) = roots_around_one(z);
    Complex64::new(z.re.atan2((below * above).re), libm::asinh((below.conj() * above).im))
}

pub(super) fn acos(z: Complex64) -> Complex64 {
    let (below, above) = roots_around_one(z);
    Complex64::new(2.0 * below.re.atan2(above.re), libm::asinh((above.conj() * below).im))
}

pub(super) fn acosh(z: Complex64) -> Complex64 {
    let (below, above) = ((z - 1.0).sqrt(), (z + 1.0).sqrt());
    Complex64::new(libm::asinh((below.conj() * above).re), 2.0 * below.im.atan2(above.re))
}

pub(super) fn atanh(z: Complex64) -> Complex64 {
    (ln_1p(z) - ln_1p(-z)) / 2.0
}

pub(super) fn asinh(z: Complex64) -> Complex64 {
    mirrored(asin(mirrored(z)))
}

pub(super) fn atan(z: Complex64) -> Complex64 {
    mirrored(atanh(mirrored(z)))
}

/// Swaps the parts. On both sides of an odd function, that turns it into its hyperbolic twin.
fn mirrored(z: Complex64) -> Complex64 {
    Complex64::new(z.im, z.re)
}

#[test]
fn a_division_by_zero_is_infinite() {
    let quotient = divide(Complex64::new(1.0, -2.0), Complex64::ZERO);
    assert_eq!(quotient, Complex64::new(f64::INFINITY, f64::NEG_INFINITY));
}
