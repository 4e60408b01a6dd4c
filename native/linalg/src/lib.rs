//! Linear algebra. The last two axes of an input are a matrix, and the others a batch.
//!
//! [`Batched`] is the one host kernel, which applies a [`Routine`] to each matrix. It computes in
//! float64 or complex128. The crate faer decomposes the matrices, and this one adds what
//! TensorFlow's ops promise for those that are singular, empty or not finite.
//!
//! It is apart from `tenon_host` since faer is slow to compile.
//!
//! | Module | Its job |
//! |---|---|
//! | `routine`, `batch` | what each routine takes and gives, and the loop over a batch |
//! | `scalar` | the two types of element |
//! | `triangular`, `lu`, `banded` | linear systems and determinants |
//! | `qr`, `least_squares` | orthogonal factors, and systems that are not square |
//! | `svd`, `eigen` | singular values and eigenvalues |
//! | `schur`, `functions` | the square root, exponential and logarithm of a matrix |

#![forbid(unsafe_code)]

mod banded;
mod batch;
mod eigen;
mod functions;
mod least_squares;
mod lu;
mod qr;
mod routine;
mod scalar;
mod schur;
mod svd;
mod triangular;

pub use banded::Pivoting;
pub use batch::Batched;
pub use routine::Routine;
pub use scalar::Precision;
pub use svd::SingularVectors;
pub use triangular::Triangle;
