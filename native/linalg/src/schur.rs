//! The Schur form of a square matrix.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::ComputeEigenvectors;
use faer::linalg::gevd::GeneralizedSchurParams;
use faer::linalg::gevd::gen_hessenberg::{generalized_hessenberg, generalized_hessenberg_scratch};
use faer::linalg::gevd::qz_cplx::{hessenberg_to_qz, hessenberg_to_qz_scratch};
use faer::{Auto, Col, Mat, MatRef, Par};
use tenon_core::Complex64;

use crate::scalar::normalised;

/// `A = Q T Qᴴ`, where Q is unitary and T is upper triangular, with the eigenvalues on its diagonal.
pub struct Schur {
    pub q: Mat<Complex64>,
    pub t: Mat<Complex64>,
}

impl Schur {
    /// The form of a finite matrix.
    ///
    /// faer offers only that of a pair, `A = Q S Zᴴ` and `B = Q D Zᴴ`. With the identity for B, D
    /// is unitary as well as triangular, and so is diagonal. T is then `S D⁻¹`.
    pub fn new(a: MatRef<Complex64>) -> Self {
        let size = a.nrows();
        let (mut s, scale) = normalised(a);
        let mut d = Mat::identity(size, size);
        let mut q = Mat::identity(size, size);

        let reduction = Auto::<Complex64>::auto();
        let iteration: GeneralizedSchurParams = Auto::<Complex64>::auto();
        let reduction_memory = generalized_hessenberg_scratch::<Complex64>(size, reduction);
        let iteration_memory = hessenberg_to_qz_scratch::<Complex64>(size, Par::Seq, iteration);
        let mut memory = MemBuffer::new(reduction_memory.or(iteration_memory));
        let stack = MemStack::new(&mut memory);

        generalized_hessenberg(
            s.as_mut(),
            d.as_mut(),
            Some(q.as_mut()),
            None,
            Par::Seq,
            stack,
            reduction,
        );
        let [mut numerators, mut denominators] = [Col::zeros(size), Col::zeros(size)];
        hessenberg_to_qz(
            s.as_mut(),
            d.as_mut(),
            Some(q.as_mut()),
            None,
            numerators.as_mut(),
            denominators.as_mut(),
            ComputeEigenvectors::Yes,
            Par::Seq,
            iteration,
            stack,
        );

        let element = |row, column| match row > column {
            true => Complex64::ZERO,
            false => s[(row, column)] / d[(column, column)] * scale,
        };
        Self { t: Mat::from_fn(size, size, element), q }
    }

    /// `Q F Qᴴ`: a function of A, given the same function F of T.
    pub fn restore(&self, f: &Mat<Complex64>) -> Mat<Complex64> {
        &self.q * f * self.q.adjoint()
    }
}
