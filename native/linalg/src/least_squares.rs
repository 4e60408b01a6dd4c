//! The X that minimises `‖A X − B‖`, and the shortest such X if there are many.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Side};
use tenon_core::{Result, refuse};

use crate::scalar::{Precision, Scalar};
use crate::svd::{SingularVectors, svd};

/// By the normal equations, with `regularizer × ‖X‖²` added to what is minimised. They are fast,
/// but square the condition number, and without a regularizer they need A to have full rank.
pub fn by_normal_equations<T: Scalar>(a: MatRef<T>, b: Mat<T>, regularizer: f64) -> Result<Mat<T>> {
    let solve = |mut gram: Mat<T>, mut b: Mat<T>| {
        for row in 0..gram.nrows() {
            gram[(row, row)] += T::from_real(regularizer);
        }
        let Ok(factor) = gram.llt(Side::Lower) else {
            refuse!(
                "the matrix is rank deficient or ill-conditioned; \
                 set fast to false, or give a larger l2_regularizer"
            );
        };
        factor.solve_in_place(&mut b);
        Ok(b)
    };
    if a.nrows() >= a.ncols() {
        solve(a.adjoint() * a, a.adjoint() * b)
    } else {
        Ok(a.adjoint() * solve(a * a.adjoint(), b)?)
    }
}

/// By the singular values, which suits any rank. Those that are only rounding count as zero.
pub fn by_singular_values<T: Scalar>(
    a: MatRef<T>,
    b: Mat<T>,
    precision: Precision,
) -> Result<Mat<T>> {
    let [values, u, v] = svd(a, SingularVectors::Thin)?;
    let values = values.col_as_slice(0);
    let noise = values[0].re() * precision.epsilon * values.len() as f64;

    let mut shares = u.adjoint() * b;
    for (row, &value) in shares.row_iter_mut().zip(values) {
        for share in row.iter_mut() {
            *share = if value.re() <= noise { T::zero() } else { share.over(value) };
        }
    }
    Ok(v * shares)
}
