//! The elements that the routines compute with, and small helpers for matrices of them.

use faer::traits::ComplexField;
use faer::{Mat, MatRef};
use num_complex::ComplexFloat;
use tenon_core::{Complex64, DType, Element};

/// float64 or complex128.
pub trait Scalar:
    ComplexField<Real = f64> + ComplexFloat<Real = f64> + From<f64> + Element + Copy
{
    /// Not a number, in every part.
    const NAN: Self;

    /// The quotient, even where the square of a complex divisor would overflow or vanish.
    fn over(self, divisor: Self) -> Self;

    /// Drops the imaginary part if this type has none.
    fn from_complex(z: Complex64) -> Self;

    fn to_complex(self) -> Complex64 {
        Complex64::new(self.re(), self.im())
    }

    fn from_real(real: f64) -> Self {
        real.into()
    }

    /// The number of magnitude 1 in the same direction, which for zero is zero.
    fn sign(self) -> Self {
        if self.is_zero() { self } else { self.over(self.abs().into()) }
    }
}

impl Scalar for f64 {
    const NAN: Self = f64::NAN;

    #[inline]
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }

    fn from_complex(z: Complex64) -> Self {
        z.re
    }
}

impl Scalar for Complex64 {
    const NAN: Self = Self::new(f64::NAN, f64::NAN);

    #[inline]
    fn over(self, divisor: Self) -> Self {
        if divisor.norm_sqr().is_normal() { self / divisor } else { self.fdiv(divisor) }
    }

    fn from_complex(z: Complex64) -> Self {
        z
    }
}

/// The limits of the type that a model keeps its matrices in. They decide what counts as zero.
#[derive(Clone, Copy)]
pub struct Precision {
    pub(crate) epsilon: f64,
    pub(crate) min_positive: f64,
    /// A pivot below this share of the terms that gave it is only their rounding in float64. For
    /// float32 there is room for a wide margin, since its own digits end long before.
    pub(crate) pivot_noise: f64,
}

impl Precision {
    /// That of float64 for it and for complex128, and otherwise that of float32.
    pub fn of(dtype: DType) -> Self {
        if dtype.real_part() == DType::F64 {
            Self { epsilon: f64::EPSILON, min_positive: f64::MIN_POSITIVE, pivot_noise: 1e-14 }
        } else {
            Self {
                epsilon: f32::EPSILON.into(),
                min_positive: f32::MIN_POSITIVE.into(),
                pivot_noise: 1e-11,
            }
        }
    }
}

/// The matrix of a function of each element.
pub fn map<T: Copy, U>(a: MatRef<T>, function: impl Fn(T) -> U) -> Mat<U> {
    Mat::from_fn(a.nrows(), a.ncols(), |row, column| function(a[(row, column)]))
}

/// A matrix of NaN.
pub fn undefined<T: Scalar>(rows: usize, columns: usize) -> Mat<T> {
    Mat::full(rows, columns, T::NAN)
}

/// A finite matrix divided by its largest part, so that no square overflows; and that divisor.
pub fn normalised<T: Scalar>(a: MatRef<T>) -> (Mat<T>, f64) {
    let largest = a.norm_max();
    let scale = if largest == 0.0 { 1.0 } else { largest };
    (map(a, |element| element.over(scale.into())), scale)
}

/// Numbers as a matrix of one column.
pub fn column_of<T: Copy>(values: impl Iterator<Item = T>) -> Mat<T> {
    let values = Vec::from_iter(values);
    Mat::from_fn(values.len(), 1, |row, _| values[row])
}
