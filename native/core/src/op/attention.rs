//! Scaled dot-product attention.

use super::common_dtype;
use super::matmul::{Matrices, matrix_starts, stack};
use crate::{DType, Fact, Result, Strided, ensure};

/// (q, k, v) and an optional mask: `softmax(q × kᵀ × scale + mask) × v`.
///
/// The shapes are `[…, queries, depth]`, `[…, keys, depth]` and `[…, keys, width]`, with leading
/// axes that broadcast. The mask broadcasts against the scores, `[…, queries, keys]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attention {
    /// What multiplies the scores.
    pub scale: f32,
}

/// A batch of attention heads, whose results are stored one after another.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct AttentionGeometry {
    pub queries: usize,
    pub keys: usize,
    pub depth: usize,
    pub width: usize,
    /// Where each head starts in q, k, v and, if there is one, the mask.
    pub starts: Vec<Strided>,
    /// From one query to the next in q: zero if a mask with more rows repeats the only one.
    pub query_stride: usize,
    /// From one query and from one key to the next in the mask: zero where it broadcasts.
    pub mask_strides: [usize; 2],
}

impl Attention {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let dtype = common_dtype(inputs, DType::is_float)?;
        let matrices = |input: usize| Matrices::of(inputs[input], false);
        let (q, k, v) = (matrices(0)?, matrices(1)?, matrices(2)?);
        ensure!(q.columns.merge(k.columns).is_some(), "the queries and the keys differ in depth");
        ensure!(k.rows.merge(v.rows).is_some(), "the keys and the values differ in number");
        let mut scores = Fact::new(dtype, stack(&q.batch.broadcast(&k.batch)?, q.rows, k.rows));
        if let Some(mask) = inputs.get(3) {
            scores.shape = scores.shape.broadcast(&mask.shape)?;
        }
        let scores = Matrices::of(&scores, false)?;
        ensure!(scores.columns.merge(k.rows).is_some(), "the mask is wider than the keys are many");
        Ok(Fact::new(dtype, stack(&scores.batch.broadcast(&v.batch)?, scores.rows, v.columns)))
    }

    /// The heads to compute.
    pub fn geometry(inputs: &[&Fact], output: &Fact) -> AttentionGeometry {
        let output = output.sizes();
        let (batch, &[queries, width]) = output.split_last_chunk().expect("a result has two axes");
        // Leading ones give a mask of rank 0 or 1 its two axes.
        let padded = |input: &&Fact| {
            [&vec![1; output.len() - input.sizes().len()], &*input.sizes()].concat()
        };
        let sizes: Vec<Vec<usize>> = inputs.iter().map(padded).collect();
        let matrix = |input: usize| (sizes[input][batch.len()], sizes[input][batch.len() + 1]);
        let strides =
            |(rows, columns)| [if rows == 1 { 0 } else { columns }, usize::from(columns != 1)];

        let mut starts: Vec<_> = sizes.iter().map(|sizes| matrix_starts(sizes, batch)).collect();
        Strided::coalesce(&mut starts);
        let (keys, depth) = matrix(1);
        let query_stride = strides(matrix(0))[0];
        let mask_strides = if inputs.len() > 3 { strides(matrix(3)) } else { [0, 0] };
        AttentionGeometry { queries, keys, depth, width, starts, query_stride, mask_strides }
    }
}
