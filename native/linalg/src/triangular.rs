//! Triangular systems, and the Cholesky factor.

use faer::{Mat, MatRef, Side};

use crate::scalar::Scalar;

/// The part of a matrix that is read: the diagonal, and what is below it or above it.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Triangle {
    Lower,
    Upper,
}

/// The X of `A X = B`, or of `Aᴴ X = B`. A zero on the diagonal gives infinities or NaN.
pub fn solve<T: Scalar>(a: MatRef<T>, triangle: Triangle, adjoint: bool, mut b: Mat<T>) -> Mat<T> {
    match (triangle, adjoint) {
        (Triangle::Lower, false) => a.solve_lower_triangular_in_place(&mut b),
        (Triangle::Upper, false) => a.solve_upper_triangular_in_place(&mut b),
        (Triangle::Lower, true) => a.adjoint().solve_upper_triangular_in_place(&mut b),
        (Triangle::Upper, true) => a.adjoint().solve_lower_triangular_in_place(&mut b),
    }
    b
}

/// The lower triangular L of `A = L Lᴴ`, from A's lower triangle. That of a matrix that is not
/// positive definite is NaN.
pub fn cholesky<T: Scalar>(a: MatRef<T>) -> Mat<T> {
    let undefined = |row, column| if row >= column { T::NAN } else { T::zero() };
    match a.llt(Side::Lower) {
        Ok(factor) => factor.L().to_owned(),
        Err(_) => Mat::from_fn(a.nrows(), a.ncols(), undefined),
    }
}
