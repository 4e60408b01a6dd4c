//! Linear algebra, which [`tenon_linalg`] computes in float64 or complex128.
//!
//! The ops whose names start with `Batch` are those of TensorFlow before 1.0.

use tenon_core::{DType, Error, Result, Shape, Value, ensure, refuse};
use tenon_linalg::{Batched, Pivoting, Precision, Routine, SingularVectors, Triangle};

use super::Rule::Many;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("BandedTriangularSolve", Many(banded_solve)),
    ("BatchCholesky", Many(|cx| apply(cx, Routine::Cholesky))),
    ("BatchMatrixDeterminant", Many(|cx| apply(cx, Routine::Determinant))),
    ("BatchMatrixInverse", Many(inverse)),
    ("BatchMatrixSolve", Many(solve)),
    ("BatchMatrixSolveLs", Many(least_squares)),
    ("BatchMatrixTriangularSolve", Many(triangular_solve)),
    ("BatchSelfAdjointEig", Many(|cx| apply(cx, Routine::StackedHermitianEigen))),
    ("BatchSelfAdjointEigV2", Many(hermitian_eigen)),
    ("BatchSvd", Many(svd)),
    ("Cholesky", Many(|cx| apply(cx, Routine::Cholesky))),
    ("Eig", Many(eigen)),
    ("LogMatrixDeterminant", Many(|cx| apply(cx, Routine::LogDeterminant))),
    ("Lu", Many(|cx| apply(cx, Routine::Lu))),
    ("MatrixDeterminant", Many(|cx| apply(cx, Routine::Determinant))),
    ("MatrixExponential", Many(|cx| apply(cx, Routine::Exponential))),
    ("MatrixInverse", Many(inverse)),
    ("MatrixLogarithm", Many(|cx| apply(cx, Routine::Logarithm))),
    ("MatrixSolve", Many(solve)),
    ("MatrixSolveLs", Many(least_squares)),
    ("MatrixSquareRoot", Many(|cx| apply(cx, Routine::SquareRoot))),
    ("MatrixTriangularSolve", Many(triangular_solve)),
    ("Qr", Many(|cx| apply(cx, Routine::Qr { full_matrices: cx.attr("full_matrices")? }))),
    ("SelfAdjointEig", Many(|cx| apply(cx, Routine::StackedHermitianEigen))),
    ("SelfAdjointEigV2", Many(hermitian_eigen)),
    ("Svd", Many(svd)),
    ("TridiagonalMatMul", Many(|cx| apply(cx, Routine::TridiagonalProduct))),
    ("TridiagonalSolve", Many(tridiagonal_solve)),
];

/// Runs a routine on the node's inputs, and gives all of the node's outputs.
fn apply(cx: &Context, routine: Routine) -> Result<Vec<Value>> {
    let mut inputs = cx.all_inputs()?;
    let dtype = cx.dtype(inputs[0]);
    if !dtype.is_float() && !dtype.is_complex() {
        return Err(Error::undefined_for(dtype));
    }
    let is_complex = dtype.is_complex() || cx.output_dtype()?.is_complex();
    let wide = if is_complex { DType::Complex128 } else { DType::F64 };
    let (matrices, settings) = inputs.split_at_mut(routine.matrix_count());
    for matrix in matrices {
        *matrix = cx.cast(*matrix, wide)?;
    }
    for setting in settings {
        *setting = cx.ensure(*setting, Shape::SCALAR)?;
    }

    let kernel = Batched { routine, precision: Precision::of(dtype) };
    let results = cx.on_host_with(kernel, &inputs, vec![wide; cx.output_count()])?;
    // Vectors that a node does not ask for are still outputs of it, and TensorFlow gives scalars.
    let output = |(position, dtype)| match results.get(position) {
        Some(&result) => cx.cast(result, dtype),
        None => cx.zero(dtype),
    };
    cx.output_dtypes()?.into_iter().enumerate().map(output).collect()
}

fn inverse(cx: &Context) -> Result<Vec<Value>> {
    apply(cx, Routine::Inverse { adjoint: cx.attr("adjoint")? })
}

fn solve(cx: &Context) -> Result<Vec<Value>> {
    apply(cx, Routine::Solve { adjoint: cx.attr("adjoint")? })
}

fn triangle(cx: &Context) -> Result<Triangle> {
    Ok(if cx.attr("lower")? { Triangle::Lower } else { Triangle::Upper })
}

fn triangular_solve(cx: &Context) -> Result<Vec<Value>> {
    apply(cx, Routine::TriangularSolve { triangle: triangle(cx)?, adjoint: cx.attr("adjoint")? })
}

fn banded_solve(cx: &Context) -> Result<Vec<Value>> {
    apply(cx, Routine::BandedSolve { triangle: triangle(cx)?, adjoint: cx.attr("adjoint")? })
}

fn tridiagonal_solve(cx: &Context) -> Result<Vec<Value>> {
    let pivoting = match (cx.attr("partial_pivoting")?, cx.attr("perturb_singular")?) {
        (false, false) => Pivoting::None,
        (true, false) => Pivoting::Partial,
        (true, true) => Pivoting::Perturbed,
        (false, true) => refuse!("perturb_singular needs partial_pivoting"),
    };
    apply(cx, Routine::TridiagonalSolve(pivoting))
}

fn least_squares(cx: &Context) -> Result<Vec<Value>> {
    apply(cx, Routine::LeastSquares { fast: cx.attr("fast")? })
}

fn svd(cx: &Context) -> Result<Vec<Value>> {
    let vectors = match (cx.attr("compute_uv")?, cx.attr("full_matrices")?) {
        (false, _) => SingularVectors::None,
        (true, false) => SingularVectors::Thin,
        (true, true) => SingularVectors::Full,
    };
    apply(cx, Routine::Svd(vectors))
}

fn hermitian_eigen(cx: &Context) -> Result<Vec<Value>> {
    apply(cx, Routine::HermitianEigen { has_vectors: cx.attr("compute_v")? })
}

fn eigen(cx: &Context) -> Result<Vec<Value>> {
    ensure!(cx.output_dtype()?.is_complex(), "eigenvalues must have a complex type");
    let is_real = !cx.dtype(cx.input(0)?).is_complex();
    apply(cx, Routine::Eigen { is_real, has_vectors: cx.attr("compute_v")? })
}
