//! Triangular systems.
//!
//! Like the LU and Cholesky factors, they are solved by halving the matrix, which leaves nearly all
//! the arithmetic to matrix products.

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut};
use tenon_core::{Result, stop};

use super::scalar::{Scalar, subtract_multiple};

/// Up to this many columns, plain loops are faster than halving.
pub const MAX_UNBLOCKED: usize = 12;

/// The part of a matrix that is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Triangle {
    /// The diagonal and what is below it.
    Lower,
    /// What is below the diagonal, with ones in place of that.
    UnitLower,
    /// The diagonal and what is above it.
    Upper,
}

/// The X of `A X = B`, or of `Aᴴ X = B`. A zero on the diagonal gives infinities or NaN.
pub fn solve<T: Scalar>(
    a: &DMatrix<T>,
    triangle: Triangle,
    adjoint: bool,
    mut b: DMatrix<T>,
) -> Result<DMatrix<T>> {
    if adjoint {
        let opposite = if triangle == Triangle::Upper { Triangle::Lower } else { Triangle::Upper };
        return solve(&a.adjoint(), opposite, false, b);
    }
    solve_in_place(a.as_view(), triangle, b.as_view_mut())?;
    Ok(b)
}

/// Replaces B with the X of `A X = B`.
pub fn solve_in_place<T: Scalar>(
    a: DMatrixView<T>,
    triangle: Triangle,
    mut b: DMatrixViewMut<T>,
) -> Result<()> {
    let size = a.nrows();
    if size <= MAX_UNBLOCKED {
        substitute(a, triangle, b);
        return Ok(());
    }
    stop::check()?;
    let (top, bottom) = (0..size / 2, size / 2..size);
    let (first, second) = if triangle == Triangle::Upper { (bottom, top) } else { (top, bottom) };
    let (mut known, mut rest) = b.rows_range_pair_mut(first.clone(), second.clone());
    solve_in_place(a.view_range(first.clone(), first.clone()), triangle, known.as_view_mut())?;
    rest.gemm(-T::one(), &a.view_range(second.clone(), first), &known, T::one());
    solve_in_place(a.view_range(second.clone(), second), triangle, rest)
}

/// Finds one row of X after another, and takes its share out of the rows that are left.
fn substitute<T: Scalar>(a: DMatrixView<T>, triangle: Triangle, mut b: DMatrixViewMut<T>) {
    let size = a.nrows();
    for step in 0..size {
        let row = if triangle == Triangle::Upper { size - 1 - step } else { step };
        let left = if triangle == Triangle::Upper { 0..row } else { row + 1..size };
        let column = a.column(row);
        let factors = &column.as_slice()[left.clone()];
        for mut x in b.column_iter_mut() {
            let x = x.as_mut_slice();
            if triangle != Triangle::UnitLower {
                x[row] = x[row].over(column[row]);
            }
            let found = x[row];
            subtract_multiple(&mut x[left.clone()], found, factors);
        }
    }
}

/// Whether a triangular matrix with this diagonal has an inverse. As in TensorFlow, a NaN counts
/// against that only in the first place.
pub fn is_invertible<T: Scalar>(diagonal: impl Iterator<Item = T>) -> bool {
    let least =
        diagonal.map(T::norm1).reduce(|least, next| if next < least { next } else { least });
    least.is_none_or(|least| least > 0.0)
}
