//! QR factors.

use faer::{Col, Mat, MatMut, MatRef};

use crate::scalar::Scalar;

/// The unitary Q and the upper triangular R of `A = Q R`. Q is square if `is_full`.
pub fn qr<T: Scalar>(a: MatRef<T>, is_full: bool) -> [Mat<T>; 2] {
    let steps = a.nrows().min(a.ncols());
    let inner = if is_full { a.nrows() } else { steps };
    let factors = a.qr();
    // faer passes over a column that all but depends on the earlier ones, and moves the later ones
    // up. That leaves a zero on the diagonal even of a matrix of full rank.
    let has_skipped = factors.thin_R().diagonal().column_vector().iter().any(T::is_zero);
    let [mut q, triangle] = match (has_skipped, is_full) {
        (true, _) => by_plain_reflections(a, inner),
        (false, true) => [factors.compute_Q(), factors.thin_R().to_owned()],
        (false, false) => [factors.compute_thin_Q(), factors.thin_R().to_owned()],
    };
    let mut r = Mat::zeros(inner, a.ncols());
    r.subrows_mut(0, steps).copy_from(triangle.subrows(0, steps));

    // TensorFlow's R has a real diagonal, so Q takes over each element's phase.
    for step in 0..steps {
        let diagonal = r[(step, step)];
        if diagonal.im() != 0.0 {
            let real = T::from_real(diagonal.abs().copysign(diagonal.re()));
            let phase = diagonal.over(real);
            q.col_mut(step).iter_mut().for_each(|element| *element *= phase);
            r.row_mut(step).iter_mut().for_each(|element| *element = element.over(phase));
            r[(step, step)] = real;
        }
    }
    [q, r]
}

/// The first `inner` columns of Q, and R in the shape of A, by a Householder reflection for each
/// column that is not yet zero below the diagonal.
fn by_plain_reflections<T: Scalar>(a: MatRef<T>, inner: usize) -> [Mat<T>; 2] {
    let mut r = a.to_owned();
    let mut axes = Vec::new();
    for step in 0..a.nrows().min(a.ncols()) {
        let mut axis = r.get(step.., step).to_owned();
        if axis.iter().skip(1).all(T::is_zero) {
            continue;
        }
        // The diagonal points away from where it does now, so that nothing cancels.
        let direction = if axis[0].is_zero() { T::one() } else { axis[0].sign() };
        let diagonal = -direction * T::from_real(axis.norm_l2());
        axis[0] -= diagonal;
        let length = T::from_real(axis.norm_l2());
        axis.iter_mut().for_each(|element| *element = element.over(length));

        reflect(&axis, r.get_mut(step.., step + 1..));
        r.get_mut(step.., step).fill(T::zero());
        r[(step, step)] = diagonal;
        axes.push((step, axis));
    }

    let mut q = Mat::identity(a.nrows(), inner);
    for (step, axis) in axes.iter().rev() {
        reflect(axis, q.get_mut(*step.., *step..));
    }
    [q, r]
}

/// Reverses each column's share along an axis of length 1.
fn reflect<T: Scalar>(axis: &Col<T>, matrix: MatMut<T>) {
    for column in matrix.col_iter_mut() {
        let products = axis.iter().zip(column.as_ref().iter()).map(|(&a, &x)| a.conj() * x);
        let share = products.fold(T::zero(), |sum, product| sum + product);
        for (element, &along) in column.iter_mut().zip(axis.iter()) {
            *element -= (share + share) * along;
        }
    }
}
