//! Eigenvalues and eigenvectors of any square matrix.

use nalgebra::DMatrix;
use tenon_core::{Complex64, Result, ensure, stop};

use super::scalar::{
    Precision, Scalar, all_finite, largest, norm, sort_columns, subtract_multiple,
};
use super::schur::Schur;

/// An eigenvector is scaled down when an element passes this, so that the next cannot overflow.
const MAX_GROWTH: f64 = 1e100;

/// The eigenvalues, and the eigenvectors as columns of length 1. Those have no rows if they are not
/// wanted.
///
/// As in TensorFlow, the values of a matrix whose type is real are in the order of its Schur form,
/// and those of a complex one ascend in magnitude.
pub fn eigen(
    a: DMatrix<Complex64>,
    is_real: bool,
    has_vectors: bool,
    precision: Precision,
) -> Result<[DMatrix<Complex64>; 2]> {
    ensure!(all_finite(&a), "a matrix that is not finite has no eigenvalues");
    let size = a.nrows();
    let schur = Schur::new(a, precision)?;
    let mut values = DMatrix::from_fn(size, 1, |row, _| schur.t[(row, row)]);
    let mut vectors = if has_vectors { eigenvectors(&schur)? } else { DMatrix::zeros(0, size) };

    if !is_real {
        sort_columns(values.as_mut_slice(), |value| -value.norm(), &mut [&mut vectors]);
    } else if has_vectors {
        fix_phases(&mut vectors, &schur);
    }
    Ok([values, vectors])
}

/// Finds each eigenvector of T by back substitution, from a 1 on the diagonal.
fn eigenvectors(Schur { q, t, .. }: &Schur) -> Result<DMatrix<Complex64>> {
    let size = t.nrows();
    // This stands in for the gap between equal eigenvalues.
    let least_gap = (f64::EPSILON * largest(t.as_slice())).max(f64::MIN_POSITIVE);
    let mut vectors = DMatrix::<Complex64>::identity(size, size);
    for (last, mut x) in vectors.column_iter_mut().enumerate() {
        stop::check()?;
        let x = x.as_mut_slice();
        for row in (0..=last).rev() {
            if row < last {
                let gap = t[(last, last)] - t[(row, row)];
                let gap = if gap.norm() < least_gap { (-least_gap).into() } else { gap };
                x[row] = x[row].over(gap);
            }
            let magnitude = x[row].norm();
            if magnitude > MAX_GROWTH {
                x.iter_mut().for_each(|element| *element /= magnitude);
            }
            let found = x[row];
            subtract_multiple(&mut x[..row], -found, t.column(row).as_slice());
        }
        let length = norm(x);
        x.iter_mut().for_each(|element| *element /= length);
    }
    Ok(q * &vectors)
}

/// Gives a real matrix's eigenvectors TensorFlow's phases. Those of a conjugate pair are conjugate,
/// and the first points along i in the last direction of their real Schur block. All others are
/// real.
fn fix_phases(vectors: &mut DMatrix<Complex64>, schur: &Schur) {
    let mut is_paired = vec![false; vectors.ncols()];
    for &(first, rotation) in &schur.splits {
        if schur.t[(first, first)].im != 0.0 {
            let turn = Complex64::I * rotation.sin.phase().conj();
            let (mut upper, mut lower) = vectors.columns_range_pair_mut(first, first + 1);
            upper *= turn;
            lower.zip_apply(&upper, |slot, element| *slot = element.conj());
            is_paired[first..][..2].fill(true);
        }
    }
    for (mut vector, is_paired) in vectors.column_iter_mut().zip(is_paired) {
        if !is_paired {
            // Among equal eigenvalues a vector can come out complex. Either part would then do.
            let parts = [vector.map(|element| element.re), vector.map(|element| element.im)];
            let larger = &parts[usize::from(parts[1].norm() > parts[0].norm())];
            vector.copy_from(&larger.normalize().map(Complex64::from));
        }
    }
}
