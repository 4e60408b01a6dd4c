//! Gaussian elimination with partial pivoting, and the solutions and determinants that it gives.

use faer::linalg::solvers::{DenseSolveCore, PartialPivLu, Solve};
use faer::{Mat, MatRef};
use tenon_core::{Result, ensure};

use crate::scalar::{Precision, Scalar, column_of};

/// `P A = L U`, for a square A.
pub struct Lu<T: Scalar> {
    factors: PartialPivLu<T>,
    is_singular: bool,
}

impl<T: Scalar> Lu<T> {
    /// Factors any matrix, even a singular one.
    pub fn new(a: MatRef<T>, precision: Precision) -> Self {
        let factors = a.partial_piv_lu();
        Self { is_singular: has_lost_pivot(factors.L(), factors.U(), precision), factors }
    }

    /// Factors a matrix, and refuses it if it is singular.
    pub fn of_invertible(a: MatRef<T>, precision: Precision) -> Result<Self> {
        let lu = Self::new(a, precision);
        ensure!(!lu.is_singular, "the matrix is not invertible");
        Ok(lu)
    }

    /// U, and below it L without its diagonal of ones; and for each of their rows, that of A.
    pub fn packed(&self) -> [Mat<T>; 2] {
        let size = self.size();
        let factor = |row, column| if row > column { self.factors.L() } else { self.factors.U() };
        let factors = Mat::from_fn(size, size, |row, column| factor(row, column)[(row, column)]);
        [factors, column_of(self.row_order().iter().map(|&row| T::from_real(row as f64)))]
    }

    /// The X of `A X = B`.
    pub fn solve(&self, mut b: Mat<T>) -> Mat<T> {
        self.factors.solve_in_place(&mut b);
        b
    }

    pub fn inverse(&self) -> Mat<T> {
        self.factors.inverse()
    }

    pub fn determinant(&self) -> T {
        let product = self.pivots().fold(self.permutation_sign(), |product, pivot| product * pivot);
        if product.abs().is_normal() && !self.is_singular {
            return product;
        }
        // The product may have left the range of floats only on its way.
        let (sign, logarithm) = self.log_determinant();
        sign * T::from_real(logarithm.exp())
    }

    /// The determinant's sign, which for a singular matrix is zero, and the logarithm of its
    /// magnitude.
    pub fn log_determinant(&self) -> (T, f64) {
        if self.is_singular {
            return (T::zero(), f64::NEG_INFINITY);
        }
        let sign = self.pivots().fold(self.permutation_sign(), |sign, pivot| sign * pivot.sign());
        (sign, self.pivots().fold(0.0, |sum, pivot| sum + pivot.abs().ln()))
    }

    fn size(&self) -> usize {
        self.factors.U().nrows()
    }

    fn pivots(&self) -> impl Iterator<Item = T> {
        self.factors.U().diagonal().column_vector().iter().copied()
    }

    fn row_order(&self) -> &[usize] {
        self.factors.P().arrays().0
    }

    /// −1 if it takes an odd number of swaps to put the rows back, and otherwise 1.
    fn permutation_sign(&self) -> T {
        let mut order = self.row_order().to_vec();
        let mut sign = T::one();
        for row in 0..order.len() {
            while order[row] != row {
                let home = order[row];
                order.swap(row, home);
                sign = -sign;
            }
        }
        sign
    }
}

/// Whether a pivot is zero, or no more than the rounding of the sum that gave it.
///
/// TensorFlow looks only for zeros. But where its sums cancel exactly, as for two equal rows,
/// faer's fused multiply-adds leave noise. The bound is for each pivot by itself, so it does not
/// depend on how rows and columns are scaled.
fn has_lost_pivot<T: Scalar>(l: MatRef<T>, u: MatRef<T>, precision: Precision) -> bool {
    (0..u.nrows()).any(|step| {
        let term = |earlier| l[(step, earlier)].l1_norm() * u[(earlier, step)].l1_norm();
        let noise = precision.pivot_noise * (0..step).map(term).sum::<f64>();
        noise.is_finite() && u[(step, step)].l1_norm() <= noise
    })
}
