//! Scaled dot-product attention.

use super::common_dtype;
use super::matmul::{Matrices, stack};
use crate::{DType, Fact, Result, Strided, ensure};

/// (q, k, v) and an optional mask: `softmax(q × kᵀ × scale + mask) × v`.
///
/// The shapes are `[…, queries, depth]`, `[…, keys, depth]` and `[…, keys, width]`, with leading
/// axes that broadcast. The mask broadcasts against the scores, `[…, queries, keys]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attention {
    /// What multiplies the scores.
    pub scale: f32,
    /// Whether q, k, v and the result have their last leading axis, the heads, after their rows:
    /// `[…, queries, heads, depth]`, as a projection leaves them.
    pub interleaved: bool,
}

/// A batch of attention heads.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct AttentionGeometry {
    pub queries: usize,
    pub keys: usize,
    pub depth: usize,
    pub width: usize,
    pub q: Heads,
    pub k: Heads,
    pub v: Heads,
    pub mask: Option<Heads>,
    pub output: Heads,
}

/// Where a tensor has the matrix of each head.
#[derive(Clone, Debug)]
pub struct Heads {
    /// Where each starts.
    pub starts: Strided,
    /// From one row to the next: zero if there is just one, which then serves for all.
    pub row_stride: usize,
    /// From one column to the next: 1, or zero if there is just one.
    pub column_stride: usize,
}

impl Attention {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let dtype = common_dtype(inputs, DType::is_float)?;
        let matrices = |input: usize| Matrices::of(&self.swap_heads(inputs[input])?, false);
        let (q, k, v) = (matrices(0)?, matrices(1)?, matrices(2)?);
        ensure!(q.columns.merge(k.columns).is_some(), "the queries and the keys differ in depth");
        ensure!(k.rows.merge(v.rows).is_some(), "the keys and the values differ in number");
        let mut scores = Fact::new(dtype, stack(&q.batch.broadcast(&k.batch)?, q.rows, k.rows));
        if let Some(mask) = inputs.get(3) {
            scores.shape = scores.shape.broadcast(&mask.shape)?;
        }
        let scores = Matrices::of(&scores, false)?;
        ensure!(scores.columns.merge(k.rows).is_some(), "the mask is wider than the keys are many");
        let shape = stack(&scores.batch.broadcast(&v.batch)?, scores.rows, v.columns);
        self.swap_heads(&Fact::new(dtype, shape))
    }

    /// From the op's layout to the one with the heads before the rows, and back.
    fn swap_heads(&self, x: &Fact) -> Result<Fact> {
        let mut shape = x.shape.clone();
        if let (true, Some(rank)) = (self.interleaved, x.rank()) {
            ensure!(rank >= 3, "an input of shape {shape} has no heads");
            shape.dims_mut().swap(rank - 3, rank - 2);
        }
        Ok(x.with_shape(shape))
    }

    /// The heads to compute.
    pub fn geometry(&self, inputs: &[&Fact], output: &Fact) -> AttentionGeometry {
        let rank = output.sizes().len();
        let walk = |x: &Fact, interleaved: bool| {
            // Leading ones give a mask of rank 0 or 1 its two axes.
            let padded = [&vec![1; rank - x.sizes().len()], &*x.sizes()].concat();
            let mut walk = Strided::broadcast(&padded, &padded);
            if interleaved {
                walk.sizes.swap(rank - 3, rank - 2);
                walk.strides.swap(rank - 3, rank - 2);
            }
            walk
        };
        let [q, k, v, output] =
            [inputs[0], inputs[1], inputs[2], output].map(|x| walk(x, self.interleaved));
        let heads = |walk: &Strided| Heads {
            starts: Strided {
                sizes: output.sizes[..rank - 2].to_vec(),
                ..walk.select(0..rank - 2)
            }
            .coalesced(),
            row_stride: walk.strides[rank - 2] as usize,
            column_stride: walk.strides[rank - 1] as usize,
        };
        AttentionGeometry {
            queries: output.sizes[rank - 2],
            keys: k.sizes[rank - 2],
            depth: k.sizes[rank - 1],
            width: output.sizes[rank - 1],
            q: heads(&q),
            k: heads(&k),
            v: heads(&v),
            mask: inputs.get(3).map(|mask| heads(&walk(mask, false))),
            output: heads(&output),
        }
    }
}
