//! The elements that the routines compute with, and small helpers for matrices of them.

use nalgebra::{ComplexField, DMatrix};
use tenon_core::{Complex64, DType, Element};

/// float64 or complex128.
pub trait Scalar: ComplexField<RealField = f64> + Element + Copy {
    /// Not a number, in every part.
    const NAN: Self;

    /// The quotient, even where the square of a complex divisor would overflow or vanish.
    fn over(self, divisor: Self) -> Self;

    /// Drops the imaginary part if this type has none.
    fn from_complex(z: Complex64) -> Self;

    fn to_complex(self) -> Complex64 {
        Complex64::new(self.real(), self.imaginary())
    }

    /// The number of magnitude 1 in the same direction, which for zero is 1.
    fn phase(self) -> Self {
        if self.is_zero() { Self::one() } else { self.unscale(self.modulus()) }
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
    pub(super) epsilon: f64,
    pub(super) min_positive: f64,
}

impl Precision {
    /// That of float64 for it and for complex128, and otherwise that of float32.
    pub fn of(dtype: DType) -> Self {
        if dtype.real_part() == DType::F64 {
            Self { epsilon: f64::EPSILON, min_positive: f64::MIN_POSITIVE }
        } else {
            Self { epsilon: f32::EPSILON.into(), min_positive: f32::MIN_POSITIVE.into() }
        }
    }
}

/// An iteration that takes more steps than this for each eigenvalue or singular value has failed.
/// Two or three are usual.
pub const MAX_STEPS_PER_VALUE: usize = 60;

/// The largest magnitude, or zero if there is none. NaN is passed over.
pub fn largest<T: Scalar>(elements: &[T]) -> f64 {
    elements.iter().map(|element| element.modulus()).fold(0.0, f64::max)
}

pub fn all_finite<T: Scalar>(matrix: &DMatrix<T>) -> bool {
    matrix.as_slice().iter().all(T::is_finite)
}

/// Divides a matrix by its largest magnitude, so that no square overflows, and returns that.
pub fn normalise<T: Scalar>(matrix: &mut DMatrix<T>) -> f64 {
    let largest = largest(matrix.as_slice());
    let scale = if largest == 0.0 { 1.0 } else { largest };
    matrix.unscale_mut(scale);
    scale
}

/// The Euclidean norm, even where the squares would overflow or vanish.
pub fn norm<T: Scalar>(elements: &[T]) -> f64 {
    /// Above this sum, squares that have vanished do not matter.
    const MIN_SAFE_SUM: f64 = f64::MIN_POSITIVE / f64::EPSILON;

    let sum: f64 = elements.iter().map(|element| element.modulus_squared()).sum();
    if (MIN_SAFE_SUM..f64::INFINITY).contains(&sum) {
        return sum.sqrt();
    }
    elements.iter().fold(0.0, |norm, element| element.modulus().hypot(norm))
}

/// `target −= factor × source`.
#[inline]
pub fn subtract_multiple<T: Scalar>(target: &mut [T], factor: T, source: &[T]) {
    for (slot, &element) in target.iter_mut().zip(source) {
        *slot -= factor * element;
    }
}

/// The position of the first of the largest keys, or zero if there are none.
pub fn position_of_largest(keys: impl Iterator<Item = f64>) -> usize {
    let larger = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    keys.enumerate().reduce(larger).map_or(0, |(position, _)| position)
}

/// Sorts values from the largest key down, and the columns of some matrices with them. It selects
/// and swaps, which leaves equal values in TensorFlow's order.
pub fn sort_columns<V: Copy, T: Scalar>(
    values: &mut [V],
    key: fn(V) -> f64,
    matrices: &mut [&mut DMatrix<T>],
) {
    for first in 0..values.len() {
        let chosen = first + position_of_largest(values[first..].iter().copied().map(key));
        values.swap(first, chosen);
        for matrix in matrices.iter_mut() {
            matrix.swap_columns(first, chosen);
        }
    }
}

/// Real numbers as a matrix of one column.
pub fn column_of<T: Scalar>(values: &[f64]) -> DMatrix<T> {
    DMatrix::from_iterator(values.len(), 1, values.iter().copied().map(T::from_real))
}
