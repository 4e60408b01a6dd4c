//! Linear algebra. The last two axes of an input are a matrix, and the others a batch.
//!
//! [`Batched`] is the one kernel, which applies a [`Routine`] to each matrix. It computes in
//! float64 or complex128.
//!
//! nalgebra supplies the matrices and their products, but not the decompositions. Its SVD is
//! inaccurate for matrices of low rank, and its Schur form does not converge for some as plain as
//! a cyclic permutation. Its LU and Cholesky factors are not blocked, and its vectors have other
//! signs than TensorFlow's. The algorithms here are those of Golub and Van Loan's *Matrix
//! Computations*.
//!
//! | Module | Its job |
//! |---|---|
//! | `routine`, `batch` | what each routine takes and gives, and the loop over a batch |
//! | `scalar`, `reflector`, `rotation` | the two types of element, and the unitary building blocks |
//! | `triangular`, `lu`, `cholesky`, `banded` | linear systems and determinants |
//! | `qr`, `least_squares` | orthogonal factors, and systems that are not square |
//! | `svd`, `jacobi`, `bidiagonal` | singular values, of small matrices and of large ones |
//! | `hermitian`, `schur`, `eigen` | eigenvalues and eigenvectors |
//! | `functions` | the square root, exponential and logarithm of a matrix |

mod banded;
mod batch;
mod bidiagonal;
mod cholesky;
mod eigen;
mod functions;
mod hermitian;
mod jacobi;
mod least_squares;
mod lu;
mod qr;
mod reflector;
mod rotation;
mod routine;
mod scalar;
mod schur;
mod svd;
#[cfg(test)]
mod tests;
mod triangular;

pub use banded::Pivoting;
pub use batch::Batched;
pub use routine::Routine;
pub use scalar::Precision;
pub use svd::SingularVectors;
pub use triangular::Triangle;
