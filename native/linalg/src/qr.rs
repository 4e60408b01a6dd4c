//! QR factors.

use faer::{Mat, MatRef};

use crate::scalar::Scalar;

/// The unitary Q and the upper triangular R of `A = Q R`. Q is square if `is_full`.
pub fn qr<T: Scalar>(a: MatRef<T>, is_full: bool) -> [Mat<T>; 2] {
    let factors = a.qr();
    let mut q = if is_full { factors.compute_Q() } else { factors.compute_thin_Q() };
    let thin_r = factors.thin_R();
    let mut r = Mat::zeros(q.ncols(), a.ncols());
    r.subrows_mut(0, thin_r.nrows()).copy_from(thin_r);

    // TensorFlow's R has a real diagonal, so Q takes over each element's phase.
    for step in 0..thin_r.nrows() {
        let diagonal = r[(step, step)];
        if diagonal.im() != 0.0 {
            let real = T::from_real(diagonal.abs().copysign(diagonal.re()));
            let phase = diagonal.over(real);
            q.col_mut(step).iter_mut().for_each(|element| *element = *element * phase);
            r.row_mut(step).iter_mut().for_each(|element| *element = element.over(phase));
            r[(step, step)] = real;
        }
    }
    [q, r]
}
