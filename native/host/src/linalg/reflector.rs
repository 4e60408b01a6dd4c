//! Householder reflections, which clear a column below some element.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use tenon_core::{Result, stop};

use super::scalar::{Scalar, norm, subtract_multiple};

/// The unitary matrix `H = I − τ v vᴴ`, which acts on some neighbouring rows.
pub struct Reflector<T: Scalar> {
    /// The first of those rows.
    start: usize,
    vector: DVector<T>,
    tau: T,
}

impl<T: Scalar> Reflector<T> {
    /// The reflector that turns x, which begins at row `start`, into a real number followed by
    /// zeros. It leaves that result in x.
    ///
    /// The signs are those of TensorFlow and LAPACK: the result is opposite to the first element,
    /// so that nothing cancels, unless x has that form already.
    pub fn clearing(x: &mut [T], start: usize) -> Self {
        let mut vector = DVector::from_column_slice(x);
        let head = x[0];
        if head.imaginary() == 0.0 && x[1..].iter().all(T::is_zero) {
            return Self { start, vector, tau: T::zero() };
        }
        let result = if head.real() >= 0.0 { -norm(x) } else { norm(x) };
        let difference = head - T::from_real(result);
        vector.apply(|element| *element = element.over(difference));
        vector[0] = T::one();

        x.fill(T::zero());
        x[0] = T::from_real(result);
        Self { start, vector, tau: -difference.conjugate().unscale(result) }
    }

    /// [`Self::clearing`] for these rows of one column.
    pub fn clearing_column(matrix: &mut DMatrix<T>, rows: Range<usize>, column: usize) -> Self {
        Self::clearing(&mut matrix.column_mut(column).as_mut_slice()[rows.clone()], rows.start)
    }

    /// Replaces these columns of M with those of `H M`.
    pub fn apply(&self, matrix: &mut DMatrix<T>, columns: Range<usize>) {
        self.apply_with(self.tau, matrix, columns);
    }

    /// Replaces these columns of M with those of `Hᴴ M`, which undoes [`Self::apply`].
    pub fn undo(&self, matrix: &mut DMatrix<T>, columns: Range<usize>) {
        self.apply_with(self.tau.conjugate(), matrix, columns);
    }

    fn apply_with(&self, tau: T, matrix: &mut DMatrix<T>, columns: Range<usize>) {
        if tau.is_zero() {
            return;
        }
        for column in columns {
            let mut part = matrix.view_range_mut(self.span(), column);
            let factor = tau * self.vector.dotc(&part);
            subtract_multiple(part.as_mut_slice(), factor, self.vector.as_slice());
        }
    }

    /// Replaces these rows of M with those of `M Hᴴ`.
    pub fn apply_on_right(&self, matrix: &mut DMatrix<T>, rows: Range<usize>) {
        if self.tau.is_zero() {
            return;
        }
        let mut block = matrix.view_range_mut(rows, self.span());
        let mut product = DVector::zeros(block.nrows());
        product.gemv(T::one(), &block, &self.vector, T::zero());
        block.gerc(-self.tau.conjugate(), &product, &self.vector, T::one());
    }

    /// Replaces the block of a Hermitian M that it acts on with that of `H M Hᴴ`. Only the lower
    /// triangle is read and written.
    pub fn apply_on_both_sides(&self, matrix: &mut DMatrix<T>) {
        if self.tau.is_zero() {
            return;
        }
        // The result is `M − w vᴴ − v wᴴ`.
        let v = &self.vector;
        let mut block = matrix.view_range_mut(self.span(), self.span());
        let mut w = DVector::zeros(v.len());
        w.hegemv(self.tau.conjugate(), &block, v, T::zero());
        let correction = (self.tau * v.dotc(&w)).scale(0.5);
        subtract_multiple(w.as_mut_slice(), correction, v.as_slice());
        block.hegerc(-T::one(), &w, v, T::one());
        block.hegerc(-T::one(), v, &w, T::one());
    }

    fn span(&self) -> Range<usize> {
        self.start..self.start + self.vector.len()
    }
}

/// The first columns of `H₁ᴴ H₂ᴴ …`, for reflectors of which each starts below the one before.
pub fn accumulate<T: Scalar>(
    reflectors: &[Reflector<T>],
    rows: usize,
    columns: usize,
) -> Result<DMatrix<T>> {
    // Applied to the identity from the last on, each changes only a corner.
    let mut product = DMatrix::identity(rows, columns);
    for reflector in reflectors.iter().rev() {
        stop::check()?;
        reflector.undo(&mut product, reflector.start..columns);
    }
    Ok(product)
}
