//! The Cholesky factor: the lower triangular L of `A = L Lᴴ`.

use nalgebra::{DMatrix, DMatrixViewMut};
use tenon_core::{Result, stop};

use super::scalar::{Scalar, subtract_multiple};
use super::triangular::MAX_UNBLOCKED;

/// The factor, or `None` if A is not positive definite. Only its lower triangle is read.
pub fn cholesky<T: Scalar>(mut a: DMatrix<T>) -> Result<Option<DMatrix<T>>> {
    let is_definite = factor(a.as_view_mut())?;
    a.fill_upper_triangle(T::zero(), 1);
    Ok(is_definite.then_some(a))
}

/// Factors a panel that starts on the diagonal, and tells whether all its pivots are positive.
fn factor<T: Scalar>(mut panel: DMatrixViewMut<T>) -> Result<bool> {
    let width = panel.ncols();
    if width <= MAX_UNBLOCKED {
        return Ok(eliminate(panel));
    }
    stop::check()?;
    let half = width / 2;
    let (mut left, mut right) = panel.columns_range_pair_mut(..half, half..);
    if !factor(left.as_view_mut())? {
        return Ok(false);
    }
    let mut rest = right.rows_range_mut(half..);
    let across = left.rows_range(half..width).adjoint();
    rest.gemm(-T::one(), &left.rows_range(half..), &across, T::one());
    factor(rest)
}

/// [`factor`], one column at a time.
fn eliminate<T: Scalar>(mut panel: DMatrixViewMut<T>) -> bool {
    for step in 0..panel.ncols() {
        let pivot = panel[(step, step)].real();
        if pivot <= 0.0 {
            return false;
        }
        let root = pivot.sqrt();
        let (mut column, mut later) = panel.columns_range_pair_mut(step, step + 1..);
        let column = column.as_mut_slice();
        column[step] = T::from_real(root);
        column[step + 1..].iter_mut().for_each(|element| *element = element.unscale(root));
        for (row, mut other) in (step + 1..).zip(later.column_iter_mut()) {
            let factor = column[row].conjugate();
            subtract_multiple(&mut other.as_mut_slice()[row..], factor, &column[row..]);
        }
    }
    true
}
