//! Matrices that are given as a few of their diagonals, each as a row of `bands`. The element of a
//! diagonal that lies in the matrix's row i is in column i, so some at the ends are not read.

use faer::perm::swap_rows_idx;
use faer::{Mat, MatRef};
use tenon_core::{Result, ensure, stop};

use crate::scalar::{Precision, Scalar, undefined};
use crate::triangular::Triangle;

/// The X of `A X = B`, or of `Aᴴ X = B`, for a triangular A. Its diagonals are in their order from
/// the top, so the main one is the first of a lower triangle and the last of an upper one.
pub fn solve_triangular<T: Scalar>(
    bands: MatRef<T>,
    triangle: Triangle,
    adjoint: bool,
    mut b: Mat<T>,
) -> Result<Mat<T>> {
    let (band_count, size) = bands.shape();
    let is_upper = triangle == Triangle::Upper;
    let main = if is_upper { band_count - 1 } else { 0 };
    ensure!(!bands.row(main).iter().any(T::is_zero), "the matrix is not invertible");

    let stored = |row: usize, column: usize| bands[(main + row - column, row)];
    let element =
        |row, column| if adjoint { stored(column, row).conj() } else { stored(row, column) };
    let goes_up = is_upper != adjoint;
    for system in 0..b.ncols() {
        stop::check()?;
        let x = b.col_as_slice_mut(system);
        for step in 0..size {
            let row = if goes_up { size - 1 - step } else { step };
            let reach = step.min(band_count - 1);
            let known = if goes_up { row + 1..row + 1 + reach } else { row - reach..row };
            let rest = known.fold(x[row], |rest, column| rest - element(row, column) * x[column]);
            x[row] = rest.over(element(row, row));
        }
    }
    Ok(b)
}

/// `A X` for a tridiagonal A, whose diagonals are each a matrix of one row.
pub fn multiply_tridiagonal<T: Scalar>(
    [above, main, below]: [MatRef<T>; 3],
    x: MatRef<T>,
) -> Mat<T> {
    Mat::from_fn(x.nrows(), x.ncols(), |row, column| {
        let mut sum = main[(0, row)] * x[(row, column)];
        if row > 0 {
            sum += below[(0, row)] * x[(row - 1, column)];
        }
        if row + 1 < x.nrows() {
            sum += above[(0, row)] * x[(row + 1, column)];
        }
        sum
    })
}

/// How a tridiagonal system is solved.
#[derive(Clone, Copy, PartialEq)]
pub enum Pivoting {
    /// The rows keep their order, which is Thomas's algorithm.
    None,
    /// Each pivot is the larger of its two candidates.
    Partial,
    /// As `Partial`, and a pivot of zero is replaced by a tiny one, as inverse iteration needs.
    Perturbed,
}

/// The X of `A X = B` for a tridiagonal A, by Gaussian elimination. It is NaN if a pivot is zero.
pub fn solve_tridiagonal<T: Scalar>(
    bands: MatRef<T>,
    mut b: Mat<T>,
    pivoting: Pivoting,
    precision: Precision,
) -> Mat<T> {
    let size = bands.ncols();
    let above = |row: usize| if row + 1 < size { bands[(0, row)] } else { T::zero() };

    // Each row of the triangular factor is three elements, from the diagonal on.
    let mut factor = Vec::with_capacity(size);
    let mut upper = [bands[(1, 0)], above(0), T::zero()];
    for row in 1..size {
        let mut lower = [bands[(2, row)], bands[(1, row)], above(row)];
        if pivoting != Pivoting::None && lower[0].abs() > upper[0].abs() {
            std::mem::swap(&mut upper, &mut lower);
            swap_rows_idx(b.as_mut(), row - 1, row);
        }
        let multiplier = if upper[0].is_zero() { T::zero() } else { lower[0].over(upper[0]) };
        for mut x in b.col_iter_mut() {
            let earlier = x[row - 1];
            x[row] -= multiplier * earlier;
        }
        factor.push(upper);
        upper = [lower[1] - multiplier * upper[1], lower[2] - multiplier * upper[2], T::zero()];
    }
    factor.push(upper);

    if factor.iter().any(|row| row[0].is_zero()) {
        if pivoting != Pivoting::Perturbed {
            return undefined(size, b.ncols());
        }
        let largest = factor.as_flattened().iter().map(|x| x.abs()).fold(0.0, f64::max);
        let tiny = (precision.epsilon * largest).max(precision.min_positive);
        factor
            .iter_mut()
            .filter(|row| row[0].is_zero())
            .for_each(|row| row[0] = T::from_real(tiny));
    }
    for x in b.col_iter_mut() {
        let mut later = [T::zero(); 2];
        for (slot, row) in x.iter_mut().zip(&factor).rev() {
            *slot = (*slot - row[1] * later[0] - row[2] * later[1]).over(row[0]);
            later = [*slot, later[0]];
        }
    }
    b
}
