//! Eigenvalues and eigenvectors. The vectors are columns of length 1.

use std::cmp::Ordering;

use faer::linalg::solvers::EvdError;
use faer::{Mat, MatRef, Side};
use tenon_core::{Complex64, Error, Result, ensure, error};

use crate::scalar::{Scalar, column_of, map, normalised};
use crate::schur::Schur;

/// An eigenvector is scaled down when an element passes this, so that the next cannot overflow.
const MAX_GROWTH: f64 = 1e100;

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
    let (values, vectors) = if eigen.U().is_all_finite() {
        (Vec::from_iter(eigen.S().column_vector().iter().copied()), eigen.U().to_owned())
    } else {
        // faer's vectors overflow if one eigenvalue repeats often and has few vectors.
        by_back_substitution(&Schur::new(a.as_ref())?)
    };

    let size = a.nrows();
    let mut order = Vec::from_iter(0..size);
    order.sort_by(|&first, &second| values[first].norm().total_cmp(&values[second].norm()));
    let lengths = Vec::from_iter(vectors.col_iter().map(|vector| vector.norm_l2()));
    let element = |row, place: usize| vectors[(row, order[place])] / lengths[order[place]];
    let sorted_values = order.iter().map(|&position| values[position] * scale);
    Ok([column_of(sorted_values), Mat::from_fn(size, size, element)])
}

/// The eigenvalues and vectors of a matrix whose largest element is about 1. Each vector of T is
/// found from a 1 on the diagonal upwards.
fn by_back_substitution(Schur { q, t }: &Schur) -> (Vec<Complex64>, Mat<Complex64>) {
    let size = t.nrows();
    let values = Vec::from_iter((0..size).map(|row| t[(row, row)]));
    let mut vectors = Mat::<Complex64>::identity(size, size);
    for last in 0..size {
        let x = vectors.col_as_slice_mut(last);
        for row in (0..=last).rev() {
            if row < last {
                let gap = values[last] - values[row];
                x[row] =
                    x[row].over(if gap.norm() < f64::EPSILON { f64::EPSILON.into() } else { gap });
            }
            let magnitude = x[row].norm();
            if magnitude > MAX_GROWTH {
                x.iter_mut().for_each(|element| *element /= magnitude);
            }
            let found = x[row];
            for (slot, above) in x[..row].iter_mut().zip(t.col_as_slice(row)) {
                *slot += found * above;
            }
        }
    }
    (values, q * vectors)
}
