//! Attention, a block of one head's queries at a time, so that the scores stay in the cache.

use std::cell::RefCell;

use tenon_core::op::{Attention, AttentionGeometry, Heads};

use super::finish::Target;
use super::product::{Layout, Left, Operands, Product};
use super::scratch::Scratch;
use super::{Site, Work};

/// About how many scores a block has.
const SCORES: usize = 32 << 10;

/// Each block packs the keys and the values anew, which so many queries make up for.
const LEAST_QUERIES: usize = 48;

thread_local! {
    pub(super) static WORKSPACE: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) };
}

pub(super) fn specialize(attention: Attention, site: Site) -> Option<Work> {
    let AttentionGeometry { queries, keys, depth, width, q, k, v, mask, output: result } =
        attention.geometry(site.inputs, site.output);
    let scale = attention.scale;
    if scale <= 0.0 || mask.as_ref().is_some_and(|mask| mask.column_stride == 0 && keys > 1) {
        return None;
    }
    let (heads, threads) = (result.starts.count(), site.threads);
    let wanted = queries.div_ceil(LEAST_QUERIES.max(SCORES / keys));
    let for_threads = (2 * threads).div_ceil(heads).min(queries.div_ceil(LEAST_QUERIES));
    let block_rows = queries.div_ceil(wanted.max(for_threads));
    let blocks = queries.div_ceil(block_rows);

    let tiles = &site.machine.routines.tiles;
    let products = [block_rows, queries - (blocks - 1) * block_rows].map(|rows| {
        let plan = |stride, size, strides, result_stride| {
            let right = Layout { strides, ..Layout::dense(1, size, false) };
            Product::new(tiles, (Left::Rows(stride), rows), right, &[], [1, 1])
                .with_row_stride(result_stride)
        };
        let scoring = plan(q.row_stride, [depth, keys], [1, k.row_stride], keys);
        (rows, scoring, plan(keys, [keys, width], [v.row_stride, 1], result.row_stride))
    });
    let nanos = (heads * queries * keys).saturating_mul(depth + width + 24) / 48;
    site.work(move |machine, inputs, output| {
        let (routines, target) = (&machine.routines, Target::plain(output));
        machine.threads.for_each(heads * blocks, nanos, |task| {
            let (head, first) = (task / blocks, task % blocks * block_rows);
            let (rows, scoring, mixing) = &products[usize::from(task % blocks == blocks - 1)];
            let matrix = |input: usize, heads: &Heads, row: usize| {
                &inputs[input][heads.starts.offset_at(head) + row * heads.row_stride..]
            };
            WORKSPACE.with_borrow_mut(|scratch| {
                let scores = scratch.floats(rows * keys);
                let operands = Operands::plain(matrix(0, &q, first), matrix(1, &k, 0), 0);
                // SAFETY: the geometry is that of these tensors, and the scores are this thread's.
                unsafe { scoring.run(&routines.tiles, operands, &Target::plain(scores)) };
                if let Some(mask) = &mask {
                    (routines.rows.mask)(
                        scores,
                        keys,
                        scale,
                        matrix(3, mask, first),
                        mask.row_stride,
                    );
                }
                (routines.rows.softmax)(scores, keys, if mask.is_some() { 1.0 } else { scale });
                let row = result.starts.offset_at(head) + first * result.row_stride;
                let operands = Operands::plain(scores, matrix(2, &v, 0), row);
                // SAFETY: as above, and each task has its own rows of the output.
                unsafe { mixing.run(&routines.tiles, operands, &target) };
            });
        });
    })
}
