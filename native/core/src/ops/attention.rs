//! Scaled dot-product attention.
//!
//! An op's comment starts with its inputs, in parentheses. Its `infer` is its shape rule, which
//! works on `Fact`s: what is known of a value's type, shape and elements.

use super::matmul::{Matrices, batch_of_matrices};
use super::{Precision, common_dtype};
use crate::{DType, Fact, Result, Strided, ensure};

/// (q, k, v) and an optional mask: `softmax(q × kᵀ × scale + mask) × v`.
///
/// The shapes are `[…, queries, depth]`, `[…, keys, depth]` and `[…, keys, width]`, with leading
/// axes that broadcast. The mask broadcasts against the scores, `[…, queries, keys]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attention {
    /// What multiplies the scores.
    pub scale: f32,
    /// Whether q, k, v and the result have the axis of their heads after that of their rows, as in
    /// `[…, queries, heads, depth]`. A projection leaves them so, and no transpose is then needed.
    pub interleaved: bool,
    /// What float32 operands may be rounded to.
    pub precision: Precision,
}

/// The sizes of a batch of attention heads, and where each tensor has their matrices.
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
    /// The offset at which each head's matrix starts, as a strided walk over the leading axes.
    pub starts: Strided,
    /// The distance between rows. It is zero if there is just one, which is then broadcast.
    pub row_stride: usize,
    /// The distance between columns. It is 1, or zero if there is just one.
    pub column_stride: usize,
}

impl Attention {
    /// Attention that rounds nothing.
    pub const fn new(scale: f32, interleaved: bool) -> Self {
        Self { scale, interleaved, precision: Precision::Float32 }
    }

    pub(crate) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let dtype = common_dtype(inputs, DType::is_float)?;
        let matrices = |input: usize| Matrices::of(&self.swap_heads(inputs[input])?, false);
        let q = matrices(0)?;
        let k = matrices(1)?;
        let v = matrices(2)?;
        // `merge` gives `None` only for two sizes that are known to differ.
        ensure!(q.columns.merge(k.columns).is_some(), "the queries and the keys differ in depth");
        ensure!(k.rows.merge(v.rows).is_some(), "the keys and the values differ in number");

        let mut scores =
            Fact::new(dtype, batch_of_matrices(&q.batch.broadcast(&k.batch)?, q.rows, k.rows));
        if let Some(mask) = inputs.get(3) {
            scores.shape = scores.shape.broadcast(&mask.shape)?;
        }
        let scores = Matrices::of(&scores, false)?;
        ensure!(scores.columns.merge(k.rows).is_some(), "the mask is wider than the keys are many");

        let shape = batch_of_matrices(&scores.batch.broadcast(&v.batch)?, scores.rows, v.columns);
        self.swap_heads(&Fact::new(dtype, shape))
    }

    /// Converts between the op's layout and the one with the heads before the rows, either way.
    fn swap_heads(&self, x: &Fact) -> Result<Fact> {
        let mut shape = x.shape.clone();
        if self.interleaved
            && let Some(rank) = x.rank()
        {
            ensure!(rank >= 3, "an input of shape {shape} has no heads");
            shape.dims_mut().swap(rank - 3, rank - 2);
        }
        Ok(x.with_shape(shape))
    }

    /// The heads to compute.
    pub fn geometry(&self, inputs: &[&Fact], output: &Fact) -> AttentionGeometry {
        let rank = output.sizes().len();
        let [q, k, v, output] = [inputs[0], inputs[1], inputs[2], output]
            .map(|x| walk_by_heads(x, rank, self.interleaved));
        let mask = inputs.get(3).map(|mask| walk_by_heads(mask, rank, false));

        let batch = &output.sizes[..rank - 2];
        AttentionGeometry {
            queries: output.sizes[rank - 2],
            keys: k.sizes[rank - 2],
            depth: k.sizes[rank - 1],
            width: output.sizes[rank - 1],
            q: Heads::new(&q, batch),
            k: Heads::new(&k, batch),
            v: Heads::new(&v, batch),
            mask: mask.map(|mask| Heads::new(&mask, batch)),
            output: Heads::new(&output, batch),
        }
    }
}

/// The walk over a tensor as `[…, heads, rows, columns]`, with a stride of zero on axes of size 1.
fn walk_by_heads(x: &Fact, rank: usize, is_interleaved: bool) -> Strided {
    // Leading ones bring it to the result's rank, which gives a mask of rank 0 or 1 its two axes.
    let sizes = x.sizes();
    let padded = [&vec![1; rank - sizes.len()], &*sizes].concat();
    let mut walk = Strided::broadcast(&padded, &padded);
    if is_interleaved {
        walk.sizes.swap(rank - 3, rank - 2);
        walk.strides.swap(rank - 3, rank - 2);
    }
    walk
}

impl Heads {
    /// The matrices in the last two axes of a walk, whose other axes broadcast to `batch`.
    fn new(walk: &Strided, batch: &[usize]) -> Self {
        let row_axis = batch.len();
        let starts = Strided { sizes: batch.to_vec(), ..walk.select(0..row_axis) };
        Self {
            starts: starts.coalesced(),
            row_stride: walk.strides[row_axis] as usize,
            column_stride: walk.strides[row_axis + 1] as usize,
        }
    }
}
