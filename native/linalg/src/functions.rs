//! Functions of a square matrix. Each gives NaN for a matrix that is not finite.

use faer::{Mat, MatRef, Scale};
use tenon_core::{Complex64, Result, stop};

use crate::scalar::{Precision, Scalar, map, undefined};
use crate::schur::Schur;
use crate::triangular::{self, Triangle};

/// For a norm of at most 1, later terms of the exponential's series are below rounding: 1 / 19!.
const EXPONENTIAL_TERMS: usize = 18;

/// The logarithm's series starts this near to the identity. Each term is then 49 times smaller than
/// the one before, so those after the tenth are below rounding.
const LOGARITHM_RADIUS: f64 = 0.25;
const LOGARITHM_TERMS: usize = 10;

/// Each square root about halves the distance to the identity, unless the matrix is singular.
const MAX_SQUARE_ROOTS: i32 = 200;

/// By Taylor's series for `A / 2ᵏ`, whose sum is then squared k times.
pub fn exponential<T: Scalar>(a: MatRef<T>) -> Result<Mat<T>> {
    let size = a.nrows();
    let norm = one_norm(a);
    if !a.is_all_finite() || !norm.is_finite() {
        return Ok(undefined(size, size));
    }
    let squarings = norm.log2().ceil().max(0.0) as i32;
    let a = times(a, 0.5f64.powi(squarings));

    let identity = Mat::<T>::identity(size, size);
    let mut sum = identity.clone();
    for term in (1..=EXPONENTIAL_TERMS).rev() {
        stop::check()?;
        sum = times((&a * &sum).as_ref(), 1.0 / term as f64) + &identity;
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
    a: MatRef<Complex64>,
    is_real: bool,
    precision: Precision,
) -> Result<Mat<Complex64>> {
    let size = a.nrows();
    if !a.is_all_finite() {
        return Ok(undefined(size, size));
    }
    let schur = Schur::new(a)?;
    let root = schur.restore(&triangular_root(schur.t.clone())?);
    // A zero eigenvalue that rounding has made negative leaves an imaginary part of up to this.
    let noise = (size as f64 * precision.epsilon).sqrt() * root.norm_l2();
    let is_complex = map(root.as_ref(), |z| z.im).norm_l2() > noise;
    Ok(if is_real && is_complex { undefined(size, size) } else { root })
}

/// The principal logarithm. Square roots bring the Schur form T near the identity, where
/// `ln T = 2 atanh((T − I) / (T + I))` has a series that converges fast.
pub fn logarithm(a: MatRef<Complex64>) -> Result<Mat<Complex64>> {
    let size = a.nrows();
    if !a.is_all_finite() {
        return Ok(undefined(size, size));
    }
    let schur = Schur::new(a)?;
    let eigenvalues = Vec::from_iter(schur.t.diagonal().column_vector().iter().copied());
    let identity = Mat::<Complex64>::identity(size, size);
    let mut t = schur.t.clone();
    let mut roots = 0;
    while one_norm((&t - &identity).as_ref()) > LOGARITHM_RADIUS {
        if roots == MAX_SQUARE_ROOTS || eigenvalues.contains(&Complex64::ZERO) {
            return Ok(undefined(size, size));
        }
        t = triangular_root(t)?;
        roots += 1;
    }

    let denominator = &t + &identity;
    let mut power = triangular::solve(denominator.as_ref(), Triangle::Upper, false, t - identity);
    let square = &power * &power;
    let mut sum = power.clone();
    for term in 1..LOGARITHM_TERMS {
        stop::check()?;
        power = &power * &square;
        sum += times(power.as_ref(), 1.0 / (2 * term + 1) as f64);
    }
    let mut logarithm = times(sum.as_ref(), 2f64.powi(roots + 1));
    // The roots have cost the diagonal some digits, but it is known.
    for (row, value) in eigenvalues.into_iter().enumerate() {
        logarithm[(row, row)] = value.ln();
    }
    Ok(schur.restore(&logarithm))
}

/// The upper triangular R of `R R = T`, one column at a time from the diagonal up.
fn triangular_root(mut t: Mat<Complex64>) -> Result<Mat<Complex64>> {
    for last in 0..t.ncols() {
        stop::check()?;
        let mut column = t.col_as_slice(last).to_vec();
        column[last] = column[last].sqrt();
        for row in (0..last).rev() {
            // Where two eigenvalues are zero, a zero above them needs no division.
            if column[row] != Complex64::ZERO {
                column[row] = column[row].over(t[(row, row)] + column[last]);
            }
            let found = column[row];
            for (slot, above) in column[..row].iter_mut().zip(t.col_as_slice(row)) {
                *slot -= found * above;
            }
        }
        t.col_as_slice_mut(last).copy_from_slice(&column);
    }
    Ok(t)
}

fn times<T: Scalar>(a: MatRef<T>, factor: f64) -> Mat<T> {
    a * Scale(T::from_real(factor))
}

/// The largest sum of magnitudes in a column.
fn one_norm<T: Scalar>(a: MatRef<T>) -> f64 {
    a.col_iter().map(|column| column.iter().map(|x| x.abs()).sum()).fold(0.0, f64::max)
}
