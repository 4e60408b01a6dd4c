//! Eigenvalues and eigenvectors. The vectors are columns of length 1.

use std::cmp::Ordering;

use faer::linalg::solvers::EvdError;
use faer::{Mat, MatRef, Side};
use tenon_core::{Complex64, Error, Result, ensure, error};

use crate::scalar::{Scalar, column_of, map, normalised};

const NOT_FINITE: &str = "a matrix that is not finite has no eigenvalues";

fn failed(_: EvdError) -> Error {
    error!(InvalidArgument, "the eigenvalues do not converge")
}

/// The values of a Hermitian matrix in ascending order, and the vectors if they are wanted. Only
/// its lower triangle is read.
pub fn hermitian_eigen<T: Scalar>(a: MatRef<T>, has_vectors: bool) -> Result<[Mat<T>; 2]> {
    let element = |row: usize, column: usize| match row.cmp(&column) {
        Ordering::Greater => a[(row, column)],
        Ordering::Equal => T::from_real(a[(row, column)].re()),
        Ordering::Less => T::zero(),
    };
    let lower = Mat::from_fn(a.nrows(), a.ncols(), element);
    ensure!(lower.is_all_finite(), "{NOT_FINITE}");

    let (lower, scale) = normalised(lower.as_ref());
    let unscaled = |value: f64| T::from_real(value * scale);
    if !has_vectors {
        let values = lower.self_adjoint_eigenvalues(Side::Lower).map_err(failed)?;
        return Ok([column_of(values.into_iter().map(unscaled)), Mat::new()]);
    }
    let eigen = lower.self_adjoint_eigen(Side::Lower).map_err(failed)?;
    let values = eigen.S().column_vector().iter().map(|value| unscaled(value.re()));
    Ok([column_of(values), eigen.U().to_owned()])
}

/// The values of any square matrix in ascending order of magnitude, and the vectors. If `is_real`,
/// those that are not real come in exactly conjugate pairs.
pub fn eigen(a: MatRef<Complex64>, is_real: bool) -> Result<[Mat<Complex64>; 2]> {
    ensure!(a.is_all_finite(), "{NOT_FINITE}");
    let (a, scale) = normalised(a);
    let eigen = if is_real { map(a.as_ref(), |z| z.re).eigen() } else { a.eigen() };
    let eigen = eigen.map_err(failed)?;
    let values = eigen.S();
    let vectors = eigen.U();

    let size = a.nrows();
    let mut order = Vec::from_iter(0..size);
    order.sort_by(|&first, &second| values[first].norm().total_cmp(&values[second].norm()));
    let lengths = Vec::from_iter(vectors.col_iter().map(|vector| vector.norm_l2()));
    let element = |row, place: usize| vectors[(row, order[place])] / lengths[order[place]];
    let sorted_values = order.iter().map(|&position| values[position] * scale);
    Ok([column_of(sorted_values), Mat::from_fn(size, size, element)])
}
