//! Decompositions of matrices. The last two axes of an input are a matrix, and the others a batch.

use nalgebra::{DMatrix, DMatrixView, DVector, Dyn, Reflection, U1, Unit, VecStorage};
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, refuse};

use crate::HostKernel;
use crate::elements::room;

/// Factors each matrix into Q, whose columns are orthonormal, and an upper triangular R.
///
/// Input: float64 `[..., m, n]`. Outputs: Q `[..., m, k]` and R `[..., k, n]`.
///
/// The signs are those of TensorFlow and LAPACK. nalgebra's own `QR` makes the diagonal of R
/// positive and has no square Q for a tall matrix, so its reflections are applied here one by one.
pub struct Qr {
    /// Whether k is m, which makes Q square. Otherwise it is the lesser of m and n.
    pub full_matrices: bool,
}

impl HostKernel for Qr {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let Some(dims) = inputs[0].dims() else { return Ok(vec![Shape::UNKNOWN; 2]) };
        let &[ref batch @ .., rows, columns] = dims else {
            refuse!("the input must have two axes or more, not {}", dims.len());
        };
        let inner = match rows.size().zip(columns.size()) {
            _ if self.full_matrices => rows,
            Some((rows, columns)) => rows.min(columns).into(),
            None => Dim::UNKNOWN,
        };
        Ok(vec![
            [batch, &[rows, inner]].concat().into(),
            [batch, &[inner, columns]].concat().into(),
        ])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let x = &inputs[0];
        let &[ref batch @ .., rows, columns] = x.shape() else {
            unreachable!("the shape rule checked the rank")
        };
        let inner = if self.full_matrices { rows } else { rows.min(columns) };
        let mut all_q = Tensor::zeros(DType::F64, &[batch, &[rows, inner]].concat())?;
        let mut all_r = Tensor::zeros(DType::F64, &[batch, &[inner, columns]].concat())?;
        if all_q.is_empty() {
            return Ok(vec![all_q, all_r]);
        }

        for item in 0..batch.iter().product() {
            let elements = &x.data::<f64>()[item * rows * columns..];
            let mut r = matrix(rows, columns, |row, column| elements[row * columns + column])?;
            let reflections = triangulate(&mut r);

            // Applied to the identity from the last on, each reflection changes only a corner.
            let mut q = matrix(rows, inner, |row, column| f64::from(row == column))?;
            for (start, reflection) in reflections.iter().rev() {
                reflection.reflect(&mut q.view_range_mut(*start.., *start..));
            }
            store(q.as_view(), item, &mut all_q);
            store(r.rows(0, inner), item, &mut all_r);
        }
        Ok(vec![all_q, all_r])
    }
}

type Householder = Reflection<f64, Dyn, VecStorage<f64, Dyn, U1>>;

/// Clears a matrix below its diagonal by Householder reflections, and gives each with the first row
/// that it changes. A column that is clear already gets none.
fn triangulate(matrix: &mut DMatrix<f64>) -> Vec<(usize, Householder)> {
    let mut reflections = Vec::new();
    for start in 0..matrix.nrows().min(matrix.ncols()) {
        let mut axis: DVector<f64> = matrix.view_range(start.., start).into_owned();
        if axis.iter().skip(1).all(|&element| element == 0.0) {
            continue;
        }
        // This keeps the squares in the norm from overflowing or vanishing.
        let scale = axis.amax();
        axis /= scale;

        // The diagonal takes the opposite sign to its present one, so that nothing cancels.
        let diagonal = if axis[0] >= 0.0 { -axis.norm() } else { axis.norm() };
        axis[0] -= diagonal;
        let reflection = Reflection::new(Unit::new_normalize(axis), 0.0);
        reflection.reflect(&mut matrix.view_range_mut(start.., start + 1..));
        matrix.view_range_mut(start.., start).fill(0.0);
        matrix[(start, start)] = diagonal * scale;
        reflections.push((start, reflection));
    }
    reflections
}

/// A matrix of `element(row, column)`, allocated within the session's memory limit.
fn matrix(
    rows: usize,
    columns: usize,
    element: impl Fn(usize, usize) -> f64,
) -> Result<DMatrix<f64>> {
    let mut by_column = room(rows * columns)?;
    for column in 0..columns {
        by_column.extend((0..rows).map(|row| element(row, column)));
    }
    Ok(DMatrix::from_vec(rows, columns, by_column))
}

/// Writes a matrix as one item of a row-major batch.
fn store(matrix: DMatrixView<f64>, item: usize, batch: &mut Tensor) {
    let slots = &mut batch.data_mut::<f64>()[item * matrix.len()..][..matrix.len()];
    for (position, slot) in slots.iter_mut().enumerate() {
        *slot = matrix[(position / matrix.ncols(), position % matrix.ncols())];
    }
}
