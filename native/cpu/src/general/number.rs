//! The types that arithmetic is compiled for.

use std::fmt::Display;
use std::ops::{Add, Mul};

use num_complex::Complex64;
use num_traits::{
    AsPrimitive, ConstOne, ConstZero, PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub,
};
use tenon_core::{Complex32, DType, Element};

/// The [`Number`] that holds every value of a type. Integers wrap as they are narrowed again.
pub(super) fn computed_as(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::Bool | DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
        DType::U32 => DType::I64,
        other => other,
    }
}

/// Calls a function that is generic over a [`Number`], or a [`Real`], for a site's type.
macro_rules! by_type {
    (numbers, $($rest:tt)+) => {
        by_type!([f32, f64, i32, i64, u64, tenon_core::Complex32], $($rest)+)
    };
    (reals, $($rest:tt)+) => {
        by_type!([f32, f64, i32, i64, u64], $($rest)+)
    };
    ($types:tt, $function:ident($($argument:expr),*; $site:ident)) => {
        tenon_core::dispatch!(
            $site.dtype(), $types, T => $function::<T>($($argument,)* $site),
            _ => Err($site.unsupported())
        )
    };
}

pub(super) use by_type;

/// What can be summed and multiplied. Integers wrap around.
pub(crate) trait Number: Element + Copy + ConstZero + ConstOne {
    /// What long sums are kept in.
    type Sum: Copy + Send + Sync + ConstZero + 'static;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn widen(self) -> Self::Sum;
    fn add_sums(a: Self::Sum, b: Self::Sum) -> Self::Sum;
    /// A sum divided by a count. For integers, it rounds towards zero and no count gives zero.
    fn share(sum: Self::Sum, count: usize) -> Self;
}

/// A [`Number`] with an order.
pub(crate) trait Real: Number + PartialOrd {
    const LOWEST: Self;
    const LOWEST_FINITE: Self;
    const HIGHEST: Self;
}

macro_rules! numbers {
    ($($number:ty: $sum:ty, $plus:expr, $times:expr, $widen:expr, $share:expr;)+) => {$(
        impl Number for $number {
            type Sum = $sum;

            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline]
            fn widen(self) -> $sum {
                $widen(self)
            }

            #[inline]
            fn add_sums(a: $sum, b: $sum) -> $sum {
                $plus(a, b)
            }

            #[inline]
            fn share(sum: $sum, count: usize) -> Self {
                $share(sum, count)
            }
        }
    )+};
}

numbers! {
    f32: f64, Add::add, Mul::mul, f64::from, |sum, count| (sum / count as f64) as f32;
    f64: f64, Add::add, Mul::mul, f64::from, |sum, count| sum / count as f64;
    i32: i64, wrapping_add, wrapping_mul, i64::from, |sum, count| i64::share(sum, count) as i32;
    i64: i64, wrapping_add, wrapping_mul, i64::from, |sum, count: usize| sum / count.max(1) as i64;
    u64: u64, wrapping_add, wrapping_mul, u64::from, |sum, count: usize| sum / count.max(1) as u64;
    Complex32: Complex64, Add::add, Mul::mul, widen_complex,
        |sum, count| narrow_complex(sum / count as f64);
}

macro_rules! reals {
    ($($real:ident: $lowest:ident..=$highest:ident),+) => {$(
        impl Real for $real {
            const LOWEST: Self = $real::$lowest;
            const LOWEST_FINITE: Self = $real::MIN;
            const HIGHEST: Self = $real::$highest;
        }
    )+};
}

reals!(
    f32: NEG_INFINITY..=INFINITY, f64: NEG_INFINITY..=INFINITY,
    i32: MIN..=MAX, i64: MIN..=MAX, u64: MIN..=MAX
);

/// float32 or float64.
pub(crate) trait Float: Real + num_traits::Float + AsPrimitive<f64> {
    /// The nearest value.
    fn of(value: f64) -> Self;
}

impl Float for f32 {
    #[inline]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline]
    fn of(value: f64) -> Self {
        value
    }
}

/// An integer of any width.
pub(super) trait Integer:
    Element + Display + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg
{
}

impl<T> Integer for T where
    T: Element + Display + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg
{
}

#[inline]
pub(super) fn wrapping_add<T: Integer>(a: T, b: T) -> T {
    a.wrapping_add(&b)
}

#[inline]
pub(super) fn wrapping_mul<T: Integer>(a: T, b: T) -> T {
    a.wrapping_mul(&b)
}

/// The larger one, or NaN if either is.
#[inline]
#[allow(clippy::eq_op)]
pub(super) fn maximum<T: PartialOrd>(a: T, b: T) -> T {
    if a < b || b != b { b } else { a }
}

/// The smaller one, or NaN if either is.
#[inline]
#[allow(clippy::eq_op)]
pub(super) fn minimum<T: PartialOrd>(a: T, b: T) -> T {
    if b < a || b != b { b } else { a }
}

pub(super) fn widen_complex(z: Complex32) -> Complex64 {
    Complex64::new(z.re.into(), z.im.into())
}

pub(super) fn narrow_complex(z: Complex64) -> Complex32 {
    Complex32::new(z.re as f32, z.im as f32)
}
