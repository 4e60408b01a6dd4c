//! Givens rotations, which mix two rows or two columns.

use nalgebra::DMatrix;

use super::scalar::{Scalar, norm};

/// The unitary matrix G with the columns `(cos, sin)` and `(−conj(sin), conj(cos))`.
#[derive(Clone, Copy)]
pub struct Rotation<T> {
    pub cos: T,
    pub sin: T,
}

impl<T: Scalar> Rotation<T> {
    /// The rotation whose first column points along `(x, y)`, and the length of that vector. So
    /// `Gᴴ` turns the vector into `(length, 0)`.
    pub fn towards(x: T, y: T) -> (Self, f64) {
        let length = norm(&[x, y]);
        if length == 0.0 {
            return (Self { cos: T::one(), sin: T::zero() }, length);
        }
        (Self { cos: x.unscale(length), sin: y.unscale(length) }, length)
    }

    /// The row `(x, y)` times G.
    #[inline]
    pub fn turn(self, x: T, y: T) -> (T, T) {
        (x * self.cos + y * self.sin, y * self.cos.conjugate() - x * self.sin.conjugate())
    }

    /// Replaces M with `M G`, where G acts on two different columns.
    pub fn turn_columns(self, matrix: &mut DMatrix<T>, first: usize, second: usize) {
        let (mut xs, mut ys) = matrix.columns_range_pair_mut(first, second);
        for (x, y) in xs.as_mut_slice().iter_mut().zip(ys.as_mut_slice()) {
            (*x, *y) = self.turn(*x, *y);
        }
    }

    /// Replaces M with `Gᴴ M`, where G acts on two different rows.
    pub fn turn_rows(self, matrix: &mut DMatrix<T>, first: usize, second: usize) {
        let conjugate = Self { cos: self.cos.conjugate(), sin: self.sin.conjugate() };
        let rows = matrix.nrows();
        for column in matrix.as_mut_slice().chunks_exact_mut(rows) {
            (column[first], column[second]) = conjugate.turn(column[first], column[second]);
        }
    }
}

impl Rotation<f64> {
    /// The same rotation, for matrices that may be complex.
    pub fn cast<T: Scalar>(self) -> Rotation<T> {
        Rotation { cos: T::from_real(self.cos), sin: T::from_real(self.sin) }
    }

    /// This rotation followed by another.
    pub fn then(self, other: Self) -> Self {
        Self {
            cos: self.cos * other.cos - self.sin * other.sin,
            sin: self.sin * other.cos + self.cos * other.sin,
        }
    }
}
