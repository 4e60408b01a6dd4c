//! The singular value decomposition `A = U diag(S) Vᴴ`.

use nalgebra::DMatrix;
use tenon_core::Result;

use super::qr::{Qr, resized};
use super::scalar::{Precision, Scalar, all_finite, column_of, normalise, sort_columns};
use super::{bidiagonal, jacobi};

/// Up to this size TensorFlow uses Jacobi's method, so the same method gives its signs.
const MAX_JACOBI_SIZE: usize = 15;

/// Which singular vectors are wanted, of a matrix with m rows and n columns.
#[derive(Clone, Copy, PartialEq)]
pub enum SingularVectors {
    /// Neither U nor V.
    None,
    /// As many as there are values, which is the lesser of m and n.
    Thin,
    /// All m of U, and all n of V.
    Full,
}

/// S in descending order, then U and V if they are wanted. All are NaN unless A is finite.
pub fn svd<T: Scalar>(
    mut a: DMatrix<T>,
    vectors: SingularVectors,
    precision: Precision,
) -> Result<Vec<DMatrix<T>>> {
    let (rows, columns) = a.shape();
    let count = rows.min(columns);
    let has_vectors = vectors != SingularVectors::None;
    let width = |height| if vectors == SingularVectors::Full { height } else { count };
    if !all_finite(&a) {
        let shapes = [(count, 1), (rows, width(rows)), (columns, width(columns))];
        let wanted = shapes.into_iter().take(if has_vectors { shapes.len() } else { 1 });
        return Ok(wanted.map(|(m, n)| DMatrix::from_element(m, n, T::NAN)).collect());
    }

    // A tall matrix has the singular values of its square R, and a wide one those of its adjoint.
    let scale = normalise(&mut a);
    let is_wide = rows < columns;
    let (square, qr) = if rows == columns {
        (a, None)
    } else {
        let qr = Qr::pivoted(if is_wide { a.adjoint() } else { a })?;
        let r = resized(&qr.r, count, count, T::zero());
        (if is_wide { r.adjoint() } else { r }, Some(qr))
    };
    let (diagonal, [mut u, mut v]) = if count <= MAX_JACOBI_SIZE {
        jacobi::diagonalise(square, has_vectors, precision)?
    } else {
        bidiagonal::diagonalise(square, has_vectors)?
    };

    let mut values = Vec::from_iter(diagonal.iter().map(|element| element.modulus() * scale));
    for (mut vector, element) in u.column_iter_mut().zip(diagonal) {
        vector *= element.phase();
    }
    sort_columns(&mut values, |value| value, &mut [&mut u, &mut v]);
    if !has_vectors {
        return Ok(vec![column_of(&values)]);
    }
    if let Some(qr) = qr {
        let (long, short) = if is_wide { (&mut v, &mut u) } else { (&mut u, &mut v) };
        let height = rows.max(columns);
        *long = qr.q_times(resized(long, height, width(height), T::one()))?;
        *short = qr.p_times(short);
    }
    Ok(vec![column_of(&values), u, v])
}
