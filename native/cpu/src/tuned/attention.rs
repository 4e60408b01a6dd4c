//! Attention: `softmax(q × kᵀ × scale + mask) × v`.
//!
//! A task takes a block of one head's queries through all three stages, so its scores stay in the
//! cache and the whole matrix of scores never exists.
//!
//! For each head, q is `[queries, depth]`, k is `[keys, depth]` and v is `[keys, width]`.

use std::ops::Range;

use bytemuck::cast_slice;
use tenon_core::op::{Attention, AttentionGeometry, Heads};

use super::epilogue::Target;
use super::product::{Factors, Gemm, Layout, Left, MULTIPLY_ADDS_PER_NANO, Operands, Parallelism};
use super::{Routines, Site, Work, even_part, floats};
use crate::scratch::{LINE, Scratch};
use crate::simd::prefetch;

/// About how many scores a block has, which is 128 KB of them.
const SCORES_PER_BLOCK: usize = 32 << 10;

/// The fewest queries that a block should have. Each block copies the keys and the values into the
/// matrix product's packed layout anew, and fewer queries would not repay that.
const MIN_BLOCK_QUERIES: usize = 48;

/// The softmax takes about as long for a score as so many multiply-adds.
const SOFTMAX_COST: usize = 24;

/// So many rows of scores go through the mask and the softmax together, in the first-level cache.
const SOFTMAX_ROWS: usize = 8;

/// The plan for one shape.
struct AttentionPlan {
    geometry: AttentionGeometry,
    scale: f32,
    blocks_per_head: usize,
    full_block: BlockProducts,
    /// A head's last block may have fewer queries.
    last_block: BlockProducts,
}

/// The two products for a block of so many queries.
struct BlockProducts {
    queries: usize,
    queries_by_keys: Gemm,
    scores_by_values: Gemm,
}

pub(super) fn specialize(attention: Attention, site: Site) -> Option<Work> {
    let geometry = attention.geometry(site.inputs, site.output);
    let AttentionGeometry { queries, keys, depth, width, .. } = geometry;
    let scale = attention.scale;
    // The softmax and mask kernels need a positive scale, and a mask with an element for each key.
    let mask_repeats =
        geometry.mask.as_ref().is_some_and(|mask| mask.column_stride == 0 && keys > 1);
    if scale <= 0.0 || mask_repeats {
        return None;
    }

    let heads = geometry.output.starts.count();
    let blocks_for_cache = queries.div_ceil(MIN_BLOCK_QUERIES.max(SCORES_PER_BLOCK / keys));
    let blocks_for_threads =
        (2 * site.threads).div_ceil(heads).min(queries.div_ceil(MIN_BLOCK_QUERIES));
    let block_queries = queries.div_ceil(blocks_for_cache.max(blocks_for_threads));
    let blocks_per_head = queries.div_ceil(block_queries);
    let last_queries = queries - (blocks_per_head - 1) * block_queries;

    let factors = site.factors(attention.precision)?;
    let plan = AttentionPlan {
        full_block: BlockProducts::new(&geometry, block_queries, &factors)?,
        last_block: BlockProducts::new(&geometry, last_queries, &factors)?,
        geometry,
        scale,
        blocks_per_head,
    };
    let cost_per_score = depth + width + SOFTMAX_COST;
    let nanos = (heads * queries * keys).saturating_mul(cost_per_score) / MULTIPLY_ADDS_PER_NANO;

    site.work(move |machine, inputs, output| {
        let target = Target::at(output.as_mut_ptr().cast());
        machine.threads.for_each(heads * blocks_per_head, nanos, |task| {
            // SAFETY: the geometry is that of these tensors, and each task runs once.
            unsafe { plan.run_task(&machine.routines, task, inputs, &target) };
        });
    })
}

impl BlockProducts {
    fn new(geometry: &AttentionGeometry, queries: usize, factors: &Factors) -> Option<Self> {
        let AttentionGeometry { keys, depth, width, ref q, ref k, ref v, ref output, .. } =
            *geometry;
        // Nothing is packed in advance, and each product runs on its task's thread.
        let plan = |left_stride, right| {
            let left = Left::RowMajor { stride: left_stride };
            Gemm::new(factors, left, queries, right, &[], Parallelism::NONE)
        };
        let transposed_keys =
            Layout { column_stride: k.row_stride, ..Layout::column_major(1, depth, keys) };
        let values = Layout { row_stride: v.row_stride, ..Layout::row_major(1, keys, width) };
        Some(Self {
            queries,
            queries_by_keys: plan(q.row_stride, transposed_keys)?,
            scores_by_values: plan(keys, values)?.with_output_stride(output.row_stride),
        })
    }
}

impl AttentionPlan {
    /// Computes one block of one head. The inputs are q, k, v and perhaps the mask.
    ///
    /// Safety: the tensors have the planned shapes, and no other thread runs the same task.
    #[inline]
    unsafe fn run_task(&self, routines: &Routines, task: usize, inputs: &[&[u8]], target: &Target) {
        let AttentionGeometry {
            keys, depth, width, ref q, ref k, ref v, ref mask, ref output, ..
        } = self.geometry;
        let head = task / self.blocks_per_head;
        let block = task % self.blocks_per_head;
        let first_query = block * self.full_block.queries;
        let is_last = block + 1 == self.blocks_per_head;
        let products = if is_last { &self.last_block } else { &self.full_block };
        let offset =
            |heads: &Heads, row: usize| heads.starts.offset_at(head) + row * heads.row_stride;

        let from = |input: usize, heads, row| &floats(inputs[input])[offset(heads, row)..];

        let mut scratch = Scratch::new();
        let scores = scratch.floats(products.queries * keys);
        let operands =
            Operands::new(cast_slice(from(0, q, first_query)), cast_slice(from(1, k, 0)), 0);
        let scores_target = Target::at(scores.as_mut_ptr());
        // SAFETY: the caller guarantees the shapes, and the scores are this thread's.
        unsafe { products.queries_by_keys.run(&operands, &scores_target) };

        let values = from(2, v, 0);
        let next_head = (is_last && head + 1 < output.starts.count()).then(|| {
            [(0, q), (1, k)]
                .map(|(input, heads)| &floats(inputs[input])[heads.starts.offset_at(head + 1)..])
        });
        let kernels = &routines.vector.rows;
        let blocks = products.queries.div_ceil(SOFTMAX_ROWS);
        for (index, rows) in scores.chunks_mut(SOFTMAX_ROWS * keys).enumerate() {
            // A head's rows lie far apart, where the CPU does not prefetch them by itself.
            let own_queries = even_part(products.queries, blocks, index);
            let own_keys = even_part(keys, blocks, index);
            prefetch_rows(values, v.row_stride, own_keys.clone(), width);
            if let Some([next_queries, next_keys]) = next_head {
                prefetch_rows(next_queries, q.row_stride, own_queries, depth);
                prefetch_rows(next_keys, k.row_stride, own_keys, depth);
            }

            // Whichever kernel comes first applies the scale.
            if let Some(mask) = mask {
                let mask_rows = from(3, mask, first_query + index * SOFTMAX_ROWS);
                (kernels.scale_and_mask)(rows, keys, self.scale, mask_rows, mask.row_stride);
                (kernels.softmax)(rows, keys, 1.0);
            } else {
                (kernels.softmax)(rows, keys, self.scale);
            }
        }

        let operands =
            Operands::new(cast_slice(scores), cast_slice(values), offset(output, first_query));
        // SAFETY: the caller guarantees the shapes, and each task has its own rows of the output.
        unsafe { products.scores_by_values.run(&operands, target) };
    }
}

#[inline]
fn prefetch_rows(matrix: &[f32], stride: usize, rows: Range<usize>, width: usize) {
    for row in rows {
        for column in (0..width).step_by(LINE) {
            prefetch(matrix.as_ptr().wrapping_add(row * stride + column));
        }
    }
}
