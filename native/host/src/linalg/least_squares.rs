//! The X that minimises `‖A X − B‖`, and the shortest such X if there are many.

use nalgebra::DMatrix;
use tenon_core::{Result, refuse, stop};

use super::cholesky::cholesky;
use super::qr::{Qr, resized};
use super::scalar::{Precision, Scalar};
use super::triangular::{self, Triangle};

/// By the normal equations, with `regularizer × ‖X‖²` added to what is minimised. They are fast,
/// but square the condition number, and without a regularizer they need A to have full rank.
pub fn by_normal_equations<T: Scalar>(
    a: &DMatrix<T>,
    b: DMatrix<T>,
    regularizer: f64,
) -> Result<DMatrix<T>> {
    let solve = |mut gram: DMatrix<T>, b| {
        for row in 0..gram.nrows() {
            gram[(row, row)] += T::from_real(regularizer);
        }
        let Some(l) = cholesky(gram)? else {
            refuse!(
                "the matrix is rank deficient or ill-conditioned; \
                 set fast to false, or give a larger l2_regularizer"
            );
        };
        let y = triangular::solve(&l, Triangle::Lower, false, b)?;
        triangular::solve(&l, Triangle::Lower, true, y)
    };
    let adjoint = a.adjoint();
    if a.nrows() >= a.ncols() {
        solve(&adjoint * a, &adjoint * &b)
    } else {
        Ok(&adjoint * &solve(a * &adjoint, b)?)
    }
}

/// By a complete orthogonal decomposition, which suits any rank.
pub fn by_orthogonal_factors<T: Scalar>(
    a: DMatrix<T>,
    mut b: DMatrix<T>,
    precision: Precision,
) -> Result<DMatrix<T>> {
    let unknowns = a.ncols();
    let systems = b.ncols();
    let qr = Qr::pivoted(a)?;
    let steps = qr.reflectors.len();
    let pivot = |step: usize| qr.r[(step, step)].modulus();
    let noise = pivot(0) * precision.epsilon * steps as f64;
    let rank = (0..steps).take_while(|&step| pivot(step) > noise).count();

    // This leaves `R X = C` with `rank` equations.
    for reflector in &qr.reflectors[..rank] {
        stop::check()?;
        reflector.apply(&mut b, 0..systems);
    }
    let c = resized(&b, rank, systems, T::zero());
    let r = resized(&qr.r, rank, unknowns, T::zero());
    if rank == unknowns {
        return Ok(qr.p_times(&triangular::solve(&r, Triangle::Upper, false, c)?));
    }

    // The shortest solution lies in the span of the rows, of which a second QR gives a basis.
    let rows = Qr::new(r.adjoint())?;
    let y = triangular::solve(&resized(&rows.r, rank, rank, T::zero()), Triangle::Upper, true, c)?;
    Ok(qr.p_times(&rows.q_times(resized(&y, unknowns, systems, T::zero()))?))
}
