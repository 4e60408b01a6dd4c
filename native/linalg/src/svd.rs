//! The singular value decomposition `A = U diag(S) Vᴴ`.

use faer::linalg::solvers::SvdError;
use faer::{Mat, MatRef};
use tenon_core::{Result, error};

use crate::scalar::{Scalar, column_of, normalised, undefined};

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

/// S in descending order, then U and V. Those two mean nothing if they are not wanted. All are NaN
/// unless A is finite.
pub fn svd<T: Scalar>(a: MatRef<T>, vectors: SingularVectors) -> Result<[Mat<T>; 3]> {
    let (rows, columns) = a.shape();
    let count = rows.min(columns);
    let width = |height| match vectors {
        SingularVectors::None => 0,
        SingularVectors::Thin => count,
        SingularVectors::Full => height,
    };
    if !a.is_all_finite() {
        let [u, v] = [rows, columns].map(|height| undefined(height, width(height)));
        return Ok([undefined(count, 1), u, v]);
    }
    if count == 0 {
        let [u, v] = [rows, columns].map(|height| Mat::identity(height, width(height)));
        return Ok([Mat::new(), u, v]);
    }

    let (a, scale) = normalised(a);
    let unscaled = |value: f64| T::from_real(value * scale);
    let failed = |_: SvdError| error!(InvalidArgument, "the singular values do not converge");
    if vectors == SingularVectors::None {
        let values = a.singular_values().map_err(failed)?;
        return Ok([column_of(values.into_iter().map(unscaled)), Mat::new(), Mat::new()]);
    }
    let svd = if vectors == SingularVectors::Full { a.svd() } else { a.thin_svd() };
    let svd = svd.map_err(failed)?;
    let values = svd.S().column_vector().iter().map(|value| unscaled(value.re()));
    Ok([column_of(values), svd.U().to_owned(), svd.V().to_owned()])
}
