//! Matrix products.
//!
//! An op's comment starts with its inputs, in parentheses. Its `infer` is its shape rule, which
//! works on `Fact`s: what is known of a value's type, shape and elements.

use super::{Epilogue, Precision, common_dtype};
use crate::{DType, Dim, Fact, Result, Shape, Strided, ensure, refuse};

/// (a, b, epilogue…): the products of the matrices in the last two axes. Leading axes broadcast.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MatMul {
    /// Whether a's matrices are stored as `[k, m]`.
    pub transpose_a: bool,
    /// Whether b's matrices are stored as `[n, k]`.
    pub transpose_b: bool,
    /// The scale, bias, residual and activation that are applied before the result is stored.
    pub epilogue: Epilogue,
    /// What float32 operands may be rounded to.
    pub precision: Precision,
}

/// A batch of `[m, k] × [k, n]` products, whose results are stored one after another.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct MatMulGeometry {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// Where each product's left matrix starts in a.
    pub a_starts: Strided,
    /// Where each product's right matrix starts in b.
    pub b_starts: Strided,
}

impl MatMul {
    pub(crate) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let dtype = common_dtype(&inputs[..2], DType::is_number)?;
        let a = Matrices::of(inputs[0], self.transpose_a)?;
        let b = Matrices::of(inputs[1], self.transpose_b)?;
        ensure!(
            a.columns.merge(b.rows).is_some(),
            "cannot multiply a matrix of {} columns by one of {} rows",
            a.columns,
            b.rows
        );
        let result =
            Fact::new(dtype, batch_of_matrices(&a.batch.broadcast(&b.batch)?, a.rows, b.columns));
        self.epilogue.check(inputs, &result)?;
        Ok(result)
    }

    /// The products to compute. Left matrices that share one right matrix are merged into a tall
    /// one.
    pub fn geometry(&self, inputs: &[&Fact], output: &Fact) -> MatMulGeometry {
        let a = inputs[0].sizes();
        let b = inputs[1].sizes();
        let output = output.sizes();
        let (batch, &[m, n]) = output.split_last_chunk().expect("a product has two axes");
        let k = a[a.len() - 1 - usize::from(self.transpose_a)];

        let has_one_right_matrix = b[..b.len() - 2].iter().all(|&size| size == 1);
        if has_one_right_matrix && !self.transpose_a {
            let m = m * batch.iter().product::<usize>();
            let single = Strided::contiguous(&[1]);
            return MatMulGeometry { m, k, n, a_starts: single.clone(), b_starts: single };
        }

        let mut starts = [matrix_starts(&a, batch), matrix_starts(&b, batch)];
        Strided::coalesce(&mut starts);
        let [a_starts, b_starts] = starts;
        MatMulGeometry { m, k, n, a_starts, b_starts }
    }
}

/// A value seen as a batch of matrices.
pub(super) struct Matrices {
    pub batch: Shape,
    pub rows: Dim,
    pub columns: Dim,
}

impl Matrices {
    /// The matrices in the last two axes of x, which may be stored transposed.
    pub fn of(x: &Fact, transposed: bool) -> Result<Self> {
        let Some(dims) = x.dims() else {
            return Ok(Self { batch: Shape::UNKNOWN, rows: Dim::UNKNOWN, columns: Dim::UNKNOWN });
        };
        let Some((batch, &[rows, columns])) = dims.split_last_chunk() else {
            refuse!("a matrix needs two axes, but an input has shape {}", x.shape);
        };

        let mut matrices = Self { batch: batch.into(), rows, columns };
        if transposed {
            std::mem::swap(&mut matrices.rows, &mut matrices.columns);
        }
        Ok(matrices)
    }
}

/// The shape of a batch of matrices.
pub(super) fn batch_of_matrices(batch: &Shape, rows: Dim, columns: Dim) -> Shape {
    batch.dims().map_or(Shape::UNKNOWN, |batch| [batch, &[rows, columns]].concat().into())
}

/// Where each matrix of a tensor starts, when its leading axes are broadcast to `batch`.
fn matrix_starts(sizes: &[usize], batch: &[usize]) -> Strided {
    let whole = [batch, &sizes[sizes.len() - 2..]].concat();
    Strided::broadcast(sizes, &whole).select(0..batch.len())
}
