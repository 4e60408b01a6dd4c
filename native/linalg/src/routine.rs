//! The routines: the shapes that each takes and gives, and the functions that compute it.

use faer::{Mat, MatRef};
use tenon_core::{Dim, Result, ensure, error};

use crate::banded::{self, Pivoting};
use crate::eigen::{eigen, hermitian_eigen};
use crate::lu::Lu;
use crate::qr::qr;
use crate::scalar::{Precision, Scalar, map};
use crate::svd::{SingularVectors, svd};
use crate::triangular::{self, Triangle};
use crate::{functions, least_squares};

/// What is computed for each matrix A of a batch. A is `[n, n]` unless it says otherwise. The
/// solvers take a second matrix B with as many rows, and give the X of `A X = B`.
///
/// With `adjoint`, the conjugate transpose of A takes its place.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Routine {
    /// The lower triangular L of `A = L Lᴴ`. It is NaN if A is not positive definite.
    Cholesky,
    /// A scalar.
    Determinant,
    /// Two scalars: the determinant's sign, and the logarithm of its magnitude.
    LogDeterminant,
    /// L and U in one matrix, and for each row of their product the number of its row in A.
    Lu,
    /// The inverse. Like `Lu` and `Solve`, it refuses a singular matrix.
    Inverse { adjoint: bool },
    /// A solver.
    Solve { adjoint: bool },
    /// A solver that reads one triangle of A. The batches broadcast.
    TriangularSolve { triangle: Triangle, adjoint: bool },
    /// The same for a triangle that is given as `[k, n]`: its k diagonals from the top.
    BandedSolve { triangle: Triangle, adjoint: bool },
    /// A solver for a matrix that is given as `[3, n]`: its three diagonals from the top.
    TridiagonalSolve(Pivoting),
    /// The product of three diagonals from the top, each `[1, n]`, and a matrix of n rows.
    TridiagonalProduct,
    /// A solver for an `[m, n]` that minimises the error. `fast` chooses the normal equations,
    /// which heed a third input: a float64 scalar that weighs the squared norm of X.
    LeastSquares { fast: bool },
    /// Q `[m, k]` and R `[k, n]` of an `[m, n]`. k is m if `full_matrices`, or else the lesser size.
    Qr { full_matrices: bool },
    /// The singular values of an `[m, n]`, and perhaps U and V.
    Svd(SingularVectors),
    /// The eigenvalues of a Hermitian matrix, and perhaps its eigenvectors as columns.
    HermitianEigen { has_vectors: bool },
    /// The same as one `[n + 1, n]`: a row of the values, above the vectors.
    StackedHermitianEigen,
    /// The same as `HermitianEigen` for any complex128 matrix. `is_real` says that it was cast from
    /// a real type.
    Eigen { is_real: bool, has_vectors: bool },
    /// The principal square root.
    SquareRoot,
    /// The exponential.
    Exponential,
    /// The principal logarithm of a complex128 matrix.
    Logarithm,
}

impl Routine {
    /// How many of the inputs are batches of matrices. They come first.
    pub fn matrix_count(self) -> usize {
        match self {
            Self::Solve { .. }
            | Self::TriangularSolve { .. }
            | Self::BandedSolve { .. }
            | Self::TridiagonalSolve(_)
            | Self::LeastSquares { .. } => 2,
            Self::TridiagonalProduct => 4,
            _ => 1,
        }
    }

    pub(crate) fn broadcasts(self) -> bool {
        matches!(self, Self::TriangularSolve { .. } | Self::BandedSolve { .. })
    }

    /// Checks the rows and columns of the inputs, and gives the axes of each output that follow the
    /// batch's.
    pub(crate) fn shapes(self, inputs: &[[Dim; 2]]) -> Result<Vec<Vec<Dim>>> {
        let equal = |a: Dim, b: Dim, what: &str| {
            a.merge(b).ok_or_else(|| error!(InvalidArgument, "{what}, but {a} is not {b}"))
        };
        let [rows, columns] = inputs[0];
        let [last_rows, last_columns] = inputs[inputs.len() - 1];
        let square = || equal(rows, columns, "the matrix must be square");
        let equations = |count| equal(count, last_rows, "the matrices must have as many rows");
        let lesser = match rows.size().zip(columns.size()) {
            Some((rows, columns)) => rows.min(columns).into(),
            None => Dim::UNKNOWN,
        };

        Ok(match self {
            Self::Cholesky
            | Self::Inverse { .. }
            | Self::SquareRoot
            | Self::Exponential
            | Self::Logarithm => vec![vec![square()?; 2]],
            Self::Determinant => square().map(|_| vec![vec![]])?,
            Self::LogDeterminant => square().map(|_| vec![vec![]; 2])?,
            Self::Lu => vec![vec![square()?; 2], vec![square()?]],
            Self::Solve { .. } | Self::TriangularSolve { .. } => {
                vec![vec![equations(square()?)?, last_columns]]
            }
            Self::BandedSolve { .. } => {
                ensure!(rows.size() != Some(0), "the matrix must have at least one diagonal");
                vec![vec![equations(columns)?, last_columns]]
            }
            Self::TridiagonalSolve(_) => {
                equal(rows, 3.into(), "there must be three diagonals")?;
                vec![vec![equations(columns)?, last_columns]]
            }
            Self::TridiagonalProduct => {
                for &[rows, columns] in &inputs[..3] {
                    equal(rows, 1.into(), "each diagonal must be one row")?;
                    equations(columns)?;
                }
                vec![vec![last_rows, last_columns]]
            }
            Self::LeastSquares { .. } => {
                equations(rows).map(|_| vec![vec![columns, last_columns]])?
            }
            Self::Qr { full_matrices } => {
                let inner = if full_matrices { rows } else { lesser };
                vec![vec![rows, inner], vec![inner, columns]]
            }
            Self::Svd(SingularVectors::None) => vec![vec![lesser]],
            Self::Svd(SingularVectors::Thin) => {
                vec![vec![lesser], vec![rows, lesser], vec![columns, lesser]]
            }
            Self::Svd(SingularVectors::Full) => vec![vec![lesser], vec![rows; 2], vec![columns; 2]],
            Self::HermitianEigen { has_vectors } | Self::Eigen { has_vectors, .. } => {
                let size = square()?;
                if has_vectors { vec![vec![size], vec![size; 2]] } else { vec![vec![size]] }
            }
            Self::StackedHermitianEigen => {
                let size = square()?;
                vec![vec![size.size().map_or(Dim::UNKNOWN, |size| (size + 1).into()), size]]
            }
        })
    }

    /// The outputs for one item of a batch, of which at least one has elements. A vector is a
    /// column, and what follows the outputs of [`Self::shapes`] means nothing.
    pub(crate) fn apply<T: Scalar>(
        self,
        inputs: &[MatRef<T>],
        regularizer: f64,
        precision: Precision,
    ) -> Result<Vec<Mat<T>>> {
        let a = inputs[0];
        let (rows, columns) = a.shape();
        let b = || inputs[1].to_owned();
        let scalar = |value| Mat::full(1, 1, value);
        let factor = |adjoint| match adjoint {
            true => Lu::of_invertible(a.adjoint().to_owned().as_ref(), precision),
            false => Lu::of_invertible(a, precision),
        };
        let complex = || map(a, T::to_complex);
        let own_type = |result: Mat<_>| map(result.as_ref(), T::from_complex);

        Ok(match self {
            Self::Cholesky => vec![triangular::cholesky(a)],
            Self::Determinant => vec![scalar(Lu::new(a, precision).determinant())],
            Self::LogDeterminant => {
                let (sign, logarithm) = Lu::new(a, precision).log_determinant();
                vec![scalar(sign), scalar(T::from_real(logarithm))]
            }
            Self::Lu => factor(false)?.packed().into(),
            Self::Inverse { adjoint } => vec![factor(adjoint)?.inverse()],
            Self::Solve { adjoint } => vec![factor(adjoint)?.solve(b())],
            Self::TriangularSolve { triangle, adjoint } => {
                vec![triangular::solve(a, triangle, adjoint, b())]
            }
            Self::BandedSolve { triangle, adjoint } => {
                vec![banded::solve_triangular(a, triangle, adjoint, b())?]
            }
            Self::TridiagonalSolve(pivoting) => {
                vec![banded::solve_tridiagonal(a, b(), pivoting, precision)]
            }
            Self::TridiagonalProduct => {
                vec![banded::multiply_tridiagonal([a, inputs[1], inputs[2]], inputs[3])]
            }
            // With no equations, the shortest solution is zero.
            Self::LeastSquares { .. } if rows == 0 => vec![Mat::zeros(columns, inputs[1].ncols())],
            Self::LeastSquares { fast: true } => {
                vec![least_squares::by_normal_equations(a, b(), regularizer)?]
            }
            Self::LeastSquares { fast: false } => {
                vec![least_squares::by_singular_values(a, b(), precision)?]
            }
            Self::Qr { full_matrices } => qr(a, full_matrices).into(),
            Self::Svd(vectors) => svd(a, vectors)?.into(),
            Self::HermitianEigen { has_vectors } => hermitian_eigen(a, has_vectors)?.into(),
            Self::StackedHermitianEigen => {
                let [values, vectors] = hermitian_eigen(a, true)?;
                let element = |row: usize, column: usize| match row {
                    0 => values[(column, 0)],
                    _ => vectors[(row - 1, column)],
                };
                vec![Mat::from_fn(rows + 1, rows, element)]
            }
            Self::Eigen { is_real, .. } => eigen(complex().as_ref(), is_real)?.map(own_type).into(),
            Self::SquareRoot => {
                let is_real = !T::DTYPE.is_complex();
                vec![own_type(functions::square_root(complex().as_ref(), is_real, precision)?)]
            }
            Self::Exponential => vec![functions::exponential(a)?],
            Self::Logarithm => vec![own_type(functions::logarithm(complex().as_ref())?)],
        })
    }
}
