//! Transcendental functions of vectors.
//!
//! An error is given in *units* of 2⁻²³ times the exact result, or times the least normal float if
//! that is larger. The bounds hold with and without fused multiply-add. NaN gives NaN, and an
//! infinity gives what TensorFlow's formula does. The polynomials are minimax fits.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use super::Vector;

/// A sum with this is rounded to an integer, which its low bits hold as a biased exponent.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// ln 2 in two parts, the first so short that its product with any exponent is exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// The coefficients start at the highest power.
#[inline(always)]
fn polynomial<V: Vector, const N: usize>(x: V, coefficients: [f32; N]) -> V {
    let mut sum = V::splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, V::splat(coefficient));
    }
    sum
}

/// Splits x into `n ln 2 + r` with |r| ≤ ½ ln 2, and returns `n + ROUNDER` and r.
#[inline(always)]
fn split_ln_2<V: Vector>(x: V) -> (V, V) {
    let rounded = x.mul_add(V::splat(LOG2_E), V::splat(ROUNDER));
    let n = rounded + -ROUNDER;
    (rounded, n.mul_add(V::splat(-LN_2_PARTS[1]), n.mul_add(V::splat(-LN_2_PARTS[0]), x)))
}

/// eʳ for |r| ≤ ½ ln 2.
#[inline(always)]
fn exp_near_zero<V: Vector>(r: V) -> V {
    polynomial(r, [0.008_290_291, 0.041_898_116, 0.166_676_37, 0.499_991_48, 0.999_999_7, 1.0])
}

/// eˣ within 2 units.
#[inline(always)]
pub fn exp<V: Vector>(x: V) -> V {
    let (rounded, r) = split_ln_2(x.clamp(-105.0, 89.0));
    // 2ⁿ may be no float even though the result is, so it comes in two halves.
    let half = (rounded + -ROUNDER).mul_add(V::splat(0.5), V::splat(ROUNDER));
    let rest = rounded - half + ROUNDER;
    exp_near_zero(r) * half.shift_into_exponent() * rest.shift_into_exponent()
}

/// A faster [`exp`] for x ≤ 0, which gives zero in place of results below the least normal float.
#[inline(always)]
pub fn exp_of_negative<V: Vector>(x: V) -> V {
    let (rounded, r) = split_ln_2(x.at_least(V::splat(-88.0)));
    exp_near_zero(r) * rounded.shift_into_exponent()
}

/// eˣ − 1 for x ≤ 88, within 2 units.
#[inline(always)]
fn expm1<V: Vector>(x: V) -> V {
    let (rounded, r) = split_ln_2(x.at_least(V::splat(-88.0)));
    let curve = [0.001_388_252_4, 0.008_366_541, 0.041_667_2, 0.166_665_43, 0.499_999_97];
    let power = rounded.shift_into_exponent();
    polynomial(r, curve).mul_add(r * r, r).mul_add(power, power + -1.0)
}

/// 1 + e⁻ˣ, infinite a little early: where its reciprocal is no normal float.
#[inline(always)]
fn logistic_divisor<V: Vector>(x: V) -> V {
    let (rounded, r) = split_ln_2(x.clamp(-89.0, 87.0).negated());
    exp_near_zero(r).mul_add(rounded.shift_into_exponent(), V::splat(1.0))
}

/// 1 / (1 + e⁻ˣ) within 3 units; zero from x = −88.4 down.
#[inline(always)]
pub fn sigmoid<V: Vector>(x: V) -> V {
    V::splat(1.0) / logistic_divisor(x)
}

/// x × sigmoid(x) within 3 units; zero from x = −88.4 down.
#[inline(always)]
pub fn swish<V: Vector>(x: V) -> V {
    x / logistic_divisor(x)
}

/// tanh x within 3 units.
#[inline(always)]
pub fn tanh<V: Vector>(x: V) -> V {
    let less_one = expm1(x.abs() * -2.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

/// x if positive, else eˣ − 1, within 2 units.
#[inline(always)]
pub fn elu<V: Vector>(x: V) -> V {
    x.if_less(V::zero(), expm1(x), x)
}

/// The scaled [`elu`], within 3 units.
#[inline(always)]
pub fn selu<V: Vector>(x: V) -> V {
    x.if_less(V::zero(), expm1(x) * 1.758_099_3, x * 1.050_701)
}

/// ln erfc(a) for a ≥ 0: close while erfc(a) counts beside 1, and falling ever faster after that.
#[inline(always)]
fn ln_erfc<V: Vector>(a: V) -> V {
    #[allow(clippy::approx_constant)]
    let curve = [
        -4.065_038e-5,
        3.805_671_3e-4,
        -1.250_483_1e-3,
        -2.075_259_3e-4,
        0.019_323_053,
        -0.102_814_9,
        -0.636_616_4,
        -1.128_379_2,
    ];
    a * polynomial(a, curve)
}

/// erf x within 3 units.
#[inline(always)]
pub fn erf<V: Vector>(x: V) -> V {
    expm1(ln_erfc(x.abs())).copysign(x)
}

/// erfc x within `4 + x²` units; zero where it is below the least normal float.
#[inline(always)]
pub fn erfc<V: Vector>(x: V) -> V {
    let curve = [
        0.011_981_63,
        -0.067_731_15,
        0.046_486_75,
        0.097_373_33,
        -0.102_963_38,
        -0.172_022_52,
        0.145_743_61,
        0.558_943_03,
        0.687_160_9,
        0.510_791_36,
    ];
    let t = V::splat(2.0) / (x.abs() + 2.0);
    let tail = polynomial(t + -0.5, curve) * t * exp_of_negative((x * x).negated());
    x.if_less(V::zero(), V::splat(2.0) - tail, tail)
}

/// x (1 + erf(x / √2)) / 2, within 2 units of x.
#[inline(always)]
pub fn gelu<V: Vector>(x: V) -> V {
    let tail = exp_of_negative(ln_erfc(x.abs() * FRAC_1_SQRT_2) + -LN_2);
    x * x.if_less(V::zero(), tail, V::splat(1.0) - tail)
}

/// x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2, within 2 units of x.
#[inline(always)]
pub fn gelu_tanh<V: Vector>(x: V) -> V {
    const SLOPE: f32 = 1.595_769_2;
    x / logistic_divisor(x * polynomial(x * x, [SLOPE * 0.044_715, SLOPE]))
}

/// ln(1 + x) for −½ ≤ x ≤ 1, by the series of 2 atanh(x / (2 + x)).
#[inline(always)]
fn ln_near_one<V: Vector>(x: V) -> V {
    let s = x / (x + 2.0);
    let series = [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0];
    polynomial(s * s, series).mul_add(s * s, x.negated()).mul_add(s, x)
}

/// ln(1 + eˣ) within 3 units.
#[inline(always)]
pub fn softplus<V: Vector>(x: V) -> V {
    x.at_least(V::zero()) + ln_near_one(exp(x.abs().negated()))
}

/// ln x within 2 units.
#[inline(always)]
pub fn ln<V: Vector>(x: V) -> V {
    const MANTISSA_RANGE: f32 = 8_388_608.0;
    let (least, one, infinity) =
        (V::splat(f32::MIN_POSITIVE), V::splat(1.0), V::splat(f32::INFINITY));
    let normal = x.if_less(least, x * MANTISSA_RANGE, x);
    let bias = x.if_less(least, V::splat(-150.0), V::splat(-127.0));
    let power = normal.and(infinity);
    let exponent = power.bits_as_number().mul_add(V::splat(1.0 / MANTISSA_RANGE), bias);
    let mantissa = normal.xor(power).xor(one);
    let exponent = mantissa.if_less(V::splat(SQRT_2), exponent, exponent + 1.0);
    let mantissa = mantissa.if_less(V::splat(SQRT_2), mantissa, mantissa * 0.5);
    let low = exponent.mul_add(V::splat(LN_2_PARTS[1]), ln_near_one(mantissa + -1.0));
    let ordinary = x.if_less(infinity, exponent.mul_add(V::splat(LN_2_PARTS[0]), low), x);
    let undefined = x.if_equal(V::zero(), infinity.negated(), V::splat(f32::NAN));
    V::zero().if_less(x, ordinary, undefined)
}
