//! Functions of a square matrix. Each gives NaN for a matrix that is not finite.

use nalgebra::DMatrix;
use tenon_core::{Complex64, Result, stop};

use super::scalar::{Precision, Scalar, all_finite, subtract_multiple};
use super::schur::Schur;
use super::triangular::{self, Triangle};

/// For a norm of at most 1, later terms of the exponential's series are below rounding: 1 / 19!.
const EXPONENTIAL_TERMS: usize = 18;

/// The logarithm's series starts this near to the identity. Each term is then 49 times smaller than
/// the one before, so those after the tenth are below rounding.
const LOGARITHM_RADIUS: f64 = 0.25;
const LOGARITHM_TERMS: usize = 10;

/// Each square root about halves the distance to the identity, unless the matrix is singular.
const MAX_SQUARE_ROOTS: i32 = 200;

/// By Taylor's series for `A / 2ᵏ`, whose sum is then squared k times.
pub fn exponential<T: Scalar>(mut a: DMatrix<T>) -> Result<DMatrix<T>> {
    let norm = one_norm(&a);
    if !all_finite(&a) || !norm.is_finite() {
        return Ok(undefined(a));
    }
    let squarings = norm.log2().ceil().max(0.0) as i32;
    a.scale_mut(0.5f64.powi(squarings));

    let identity = DMatrix::identity(a.nrows(), a.nrows());
    let mut sum = identity.clone();
    for term in (1..=EXPONENTIAL_TERMS).rev() {
        stop::check()?;
        sum = (&a * &sum).unscale(term as f64) + &identity;
    }
    for _ in 0..squarings {
        stop::check()?;
        sum = &sum * &sum;
    }
    Ok(sum)
}

/// The principal square root. That of a real matrix with a negative eigenvalue is not real, and so
/// is NaN if `is_real`.
pub fn square_root(
    a: DMatrix<Complex64>,
    is_real: bool,
    precision: Precision,
) -> Result<DMatrix<Complex64>> {
    if !all_finite(&a) {
        return Ok(undefined(a));
    }
    let Schur { q, t, .. } = Schur::new(a, precision)?;
    if is_real && t.diagonal().iter().any(|value| value.im == 0.0 && value.re < 0.0) {
        return Ok(undefined(t));
    }
    Ok(&(&q * &triangular_root(t)?) * &q.adjoint())
}

/// The principal logarithm. Square roots bring the Schur form T near the identity, where
/// `ln T = 2 atanh((T − I) / (T + I))` has a series that converges fast.
pub fn logarithm(a: DMatrix<Complex64>, precision: Precision) -> Result<DMatrix<Complex64>> {
    if !all_finite(&a) {
        return Ok(undefined(a));
    }
    let Schur { q, mut t, .. } = Schur::new(a, precision)?;
    let eigenvalues = t.diagonal();
    let identity = DMatrix::identity(t.nrows(), t.nrows());
    let mut roots = 0;
    while one_norm(&(&t - &identity)) > LOGARITHM_RADIUS {
        if roots == MAX_SQUARE_ROOTS || eigenvalues.as_slice().contains(&Complex64::ZERO) {
            return Ok(undefined(t));
        }
        t = triangular_root(t)?;
        roots += 1;
    }

    let mut power = triangular::solve(&(&t + &identity), Triangle::Upper, false, &t - &identity)?;
    let square = &power * &power;
    let mut sum = power.clone();
    for term in 1..LOGARITHM_TERMS {
        stop::check()?;
        power = &power * &square;
        sum += power.unscale((2 * term + 1) as f64);
    }
    sum.scale_mut(2f64.powi(roots + 1));
    // The roots have cost the diagonal some digits, but it is known.
    sum.set_diagonal(&eigenvalues.map(Complex64::ln));
    Ok(&(&q * &sum) * &q.adjoint())
}

/// The upper triangular R of `R R = T`, one column at a time from the diagonal up.
fn triangular_root(mut t: DMatrix<Complex64>) -> Result<DMatrix<Complex64>> {
    for last in 0..t.ncols() {
        stop::check()?;
        let (done, mut column) = t.columns_range_pair_mut(..last, last);
        let column = column.as_mut_slice();
        column[last] = column[last].sqrt();
        for row in (0..last).rev() {
            let found = column[row].over(done[(row, row)] + column[last]);
            column[row] = found;
            subtract_multiple(&mut column[..row], found, done.column(row).as_slice());
        }
    }
    Ok(t)
}

/// The largest sum of magnitudes in a column.
fn one_norm<T: Scalar>(a: &DMatrix<T>) -> f64 {
    a.column_iter().map(|column| column.lp_norm(1)).fold(0.0, f64::max)
}

fn undefined<T: Scalar>(mut matrix: DMatrix<T>) -> DMatrix<T> {
    matrix.fill(T::NAN);
    matrix
}
