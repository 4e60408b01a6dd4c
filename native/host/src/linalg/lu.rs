//! Gaussian elimination with partial pivoting, and the solutions and determinants that it gives.

use nalgebra::{DMatrix, DMatrixViewMut};
use tenon_core::{Result, ensure, stop};

use super::scalar::{Scalar, position_of_largest, subtract_multiple};
use super::triangular::{self, MAX_UNBLOCKED, Triangle};

/// `P A = L U`, for a square A.
pub struct Lu<T: Scalar> {
    /// U, and below it L without its diagonal of ones.
    pub factors: DMatrix<T>,
    /// P, as how far below each row the one lies that it is swapped with, in turn.
    swaps: Vec<usize>,
}

impl<T: Scalar> Lu<T> {
    /// Factors any matrix, even a singular one.
    pub fn new(mut a: DMatrix<T>) -> Result<Self> {
        let mut swaps = vec![0; a.nrows()];
        factor(a.as_view_mut(), &mut swaps)?;
        Ok(Self { factors: a, swaps })
    }

    /// Factors a matrix, and refuses it if a pivot is exactly zero.
    pub fn of_invertible(a: DMatrix<T>) -> Result<Self> {
        let lu = Self::new(a)?;
        ensure!(triangular::is_invertible(lu.pivots()), "the matrix is not invertible");
        Ok(lu)
    }

    /// For each row of `L U`, which row of A it is.
    pub fn row_order(&self) -> DMatrix<T> {
        let mut order = DMatrix::from_fn(self.swaps.len(), 1, |row, _| T::from_real(row as f64));
        swap_rows(order.as_view_mut(), &self.swaps);
        order
    }

    /// The X of `A X = B`.
    pub fn solve(&self, mut b: DMatrix<T>) -> Result<DMatrix<T>> {
        swap_rows(b.as_view_mut(), &self.swaps);
        let y = triangular::solve(&self.factors, Triangle::UnitLower, false, b)?;
        triangular::solve(&self.factors, Triangle::Upper, false, y)
    }

    pub fn determinant(&self) -> T {
        let product = self.pivots().fold(self.permutation_sign(), |product, pivot| product * pivot);
        if product.modulus().is_normal() {
            return product;
        }
        // The product may have left the range of floats only on its way.
        let (sign, logarithm) = self.log_determinant();
        sign.scale(logarithm.exp())
    }

    /// The determinant's sign, which for a singular matrix is zero, and the logarithm of its
    /// magnitude.
    pub fn log_determinant(&self) -> (T, f64) {
        let sign_of = |pivot: T| if pivot.is_zero() { pivot } else { pivot.signum() };
        let sign = self.pivots().fold(self.permutation_sign(), |sign, pivot| sign * sign_of(pivot));
        (sign, self.pivots().fold(0.0, |sum, pivot| sum + pivot.modulus().ln()))
    }

    fn pivots(&self) -> impl Iterator<Item = T> {
        (0..self.swaps.len()).map(|row| self.factors[(row, row)])
    }

    fn permutation_sign(&self) -> T {
        let swap_count = self.swaps.iter().filter(|&&distance| distance > 0).count();
        if swap_count % 2 == 0 { T::one() } else { -T::one() }
    }
}

/// Factors a panel, which has at least as many rows as columns, and a swap for each column.
fn factor<T: Scalar>(mut panel: DMatrixViewMut<T>, swaps: &mut [usize]) -> Result<()> {
    if swaps.len() <= MAX_UNBLOCKED {
        eliminate(panel, swaps);
        return Ok(());
    }
    stop::check()?;
    let half = swaps.len() / 2;
    let (left_swaps, right_swaps) = swaps.split_at_mut(half);
    let (mut left, mut right) = panel.columns_range_pair_mut(..half, half..);
    factor(left.as_view_mut(), left_swaps)?;

    swap_rows(right.as_view_mut(), left_swaps);
    let (mut top, mut bottom) = right.rows_range_pair_mut(..half, half..);
    triangular::solve_in_place(left.rows_range(..half), Triangle::UnitLower, top.as_view_mut())?;
    bottom.gemm(-T::one(), &left.rows_range(half..), &top, T::one());

    factor(bottom, right_swaps)?;
    swap_rows(left.rows_range_mut(half..), right_swaps);
    Ok(())
}

/// [`factor`], one column at a time.
fn eliminate<T: Scalar>(mut panel: DMatrixViewMut<T>, swaps: &mut [usize]) {
    for (step, distance) in swaps.iter_mut().enumerate() {
        let candidates = panel.view_range(step.., step);
        *distance = position_of_largest(candidates.as_slice().iter().map(|x| x.modulus()));
        panel.swap_rows(step, step + *distance);
        let pivot = panel[(step, step)];
        if pivot.is_zero() {
            continue;
        }

        let (mut column, mut later) = panel.columns_range_pair_mut(step, step + 1..);
        let multipliers = &mut column.as_mut_slice()[step + 1..];
        multipliers.iter_mut().for_each(|element| *element = element.over(pivot));
        for mut other in later.column_iter_mut() {
            let factor = other[step];
            subtract_multiple(&mut other.as_mut_slice()[step + 1..], factor, multipliers);
        }
    }
}

fn swap_rows<T: Scalar>(mut matrix: DMatrixViewMut<T>, swaps: &[usize]) {
    for mut column in matrix.column_iter_mut() {
        let column = column.as_mut_slice();
        for (row, distance) in swaps.iter().enumerate() {
            column.swap(row, row + distance);
        }
    }
}
