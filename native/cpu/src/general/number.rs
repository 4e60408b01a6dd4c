//! The types that arithmetic is compiled for, and the traits that kernels know them by.

use std::fmt::Display;
use std::ops::{Add, Mul};

use num_traits::{
    AsPrimitive, ConstOne, ConstZero, PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub,
};
use tenon_core::{Complex32, Complex64, DType, Element};

/// The type that arithmetic on `dtype` is done in: a [`Number`] that holds all its values. Integer
/// results wrap around as they are narrowed again.
pub(super) fn computed_as(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::Bool | DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
        DType::U32 => DType::I64,
        other => other,
    }
}

/// `by_type!(types, function(a, b; context))` calls `function::<T>(a, b, context)`, with the
/// context's type as `T`. The types are `numbers`, `reals` or a list, and any other is an error.
macro_rules! by_type {
    (numbers, $($rest:tt)+) => {
        by_type!([f32, f64, i32, i64, u64, tenon_core::Complex32, tenon_core::Complex64], $($rest)+)
    };
    (reals, $($rest:tt)+) => {
        by_type!([f32, f64, i32, i64, u64], $($rest)+)
    };
    ($types:tt, $function:ident($($argument:expr),*; $context:ident)) => {
        tenon_core::dispatch!(
            $context.dtype(), $types, T => $function::<T>($($argument,)* $context),
            _ => Err($context.unsupported())
        )
    };
}

pub(super) use by_type;

/// What can be summed and multiplied. Integers wrap around.
pub(crate) trait Number: Element + Copy + ConstZero + ConstOne {
    /// What long sums are kept in. It is wider for 32-bit types, so that a mean neither drifts nor
    /// overflows.
    type Sum: Copy + Send + Sync + ConstZero + 'static;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn widen(self) -> Self::Sum;
    fn add_sums(a: Self::Sum, b: Self::Sum) -> Self::Sum;
    /// Divides a sum by a count. Integers round towards zero, and a count of zero is taken as one.
    fn divide_sum(sum: Self::Sum, count: usize) -> Self;
}

/// A [`Number`] with an order.
pub(crate) trait Real: Number + PartialOrd {
    /// No value is lower, so for floats it is −∞.
    const LOWEST: Self;
    /// The lowest finite value, from which TensorFlow's max pooling starts.
    const LOWEST_FINITE: Self;
    /// No value is higher, so for floats it is +∞.
    const HIGHEST: Self;
}

/// Implements [`Number`] from a type for sums, and a function for each operation.
macro_rules! impl_number {
    ($number:ty {
        Sum: $sum:ty, plus: $plus:expr, times: $times:expr, widen: $widen:expr, divide_sum: $divide:expr,
    }) => {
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
            fn divide_sum(sum: $sum, count: usize) -> Self {
                $divide(sum, count)
            }
        }
    };
}

impl_number!(f32 {
    Sum: f64,
    plus: Add::add,
    times: Mul::mul,
    widen: f64::from,
    divide_sum: |sum, count| (sum / count as f64) as f32,
});

impl_number!(f64 {
    Sum: f64,
    plus: Add::add,
    times: Mul::mul,
    widen: f64::from,
    divide_sum: |sum, count| sum / count as f64,
});

impl_number!(i32 {
    Sum: i64,
    plus: wrapping_add,
    times: wrapping_mul,
    widen: i64::from,
    divide_sum: |sum, count| i64::divide_sum(sum, count) as i32,
});

impl_number!(i64 {
    Sum: i64,
    plus: wrapping_add,
    times: wrapping_mul,
    widen: i64::from,
    divide_sum: |sum, count: usize| sum / count.max(1) as i64,
});

impl_number!(u64 {
    Sum: u64,
    plus: wrapping_add,
    times: wrapping_mul,
    widen: u64::from,
    divide_sum: |sum, count: usize| sum / count.max(1) as u64,
});

impl_number!(Complex32 {
    Sum: Complex64,
    plus: Add::add,
    times: Mul::mul,
    widen: widen_complex,
    divide_sum: |sum, count| narrow_complex(sum / count as f64),
});

impl_number!(Complex64 {
    Sum: Complex64,
    plus: Add::add,
    times: Mul::mul,
    widen: Complex64::from,
    divide_sum: |sum, count| sum / count as f64,
});

/// Implements [`Real`] from the names of the constants at both ends of each type.
macro_rules! impl_real {
    ($($real:ident: $lowest:ident..=$highest:ident),+) => {$(
        impl Real for $real {
            const LOWEST: Self = $real::$lowest;
            const LOWEST_FINITE: Self = $real::MIN;
            const HIGHEST: Self = $real::$highest;
        }
    )+};
}

impl_real!(
    f32: NEG_INFINITY..=INFINITY, f64: NEG_INFINITY..=INFINITY,
    i32: MIN..=MAX, i64: MIN..=MAX, u64: MIN..=MAX
);

/// float32 or float64.
pub(crate) trait Float: Real + num_traits::Float + AsPrimitive<f64> {
    /// Rounds a float64 to this type.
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
