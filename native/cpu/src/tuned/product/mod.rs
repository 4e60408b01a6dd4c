//! Matrix products, for `MatMul`, convolution and attention alike.
//!
//! The right matrix is taken a block at a time, small enough for a core's second-level cache. The
//! left one passes by a tile's rows at a time, read in place, and meets each panel of the block.
//! Meanwhile the next block is fetched, so weights that come from memory cost no time of their own.

mod dots;
mod left;
mod pack;
mod stack;
mod tile;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

pub(super) use dots::{Dots, dots};
use left::{Cursor, Tile};
pub(super) use left::{Left, Slide, Windows};
use pack::Panels;
pub(super) use pack::{Layout, Packed, WeightCache};
pub(super) use stack::Stack;
pub(super) use tile::Tiles;
use tile::{Strip, UNROLL};

use super::finish::Target;
use super::scratch::{LINE, Scratch};
use super::{Machine, even_part};
use crate::threads::LEAST_SHARED_NANOS;

/// The most rows of the right matrix in a block.
const MOST_DEPTH: usize = 2048;

/// The rows in a block of a right matrix that is too large for the cache.
const BLOCK_DEPTH: usize = 512;

/// The vectors in such a block: CPUs with wider vectors have larger caches.
const BLOCK_VECTORS: usize = 4096;

/// The most rows of the left matrix in a task.
const TASK_ROWS: usize = 256;

thread_local! {
    /// A tile's left side, and a block of a right matrix that is not constant.
    static WORKSPACE: RefCell<(Tile, Scratch)> = const { RefCell::new((Tile::EMPTY, Scratch::EMPTY)) };
}

pub(super) fn hand_in_scratch() {
    WORKSPACE.with_borrow_mut(|(tile, scratch)| {
        tile.copy.hand_in();
        scratch.hand_in();
    });
}

/// The plan for products of one shape, cut into tasks: blocks of rows times blocks of panels.
pub(super) struct Product {
    left: Left,
    rows: usize,
    layout: Layout,
    packed: Option<Arc<Packed>>,
    panels: Panels,
    tile_rows: usize,
    row_blocks: usize,
    panel_blocks: usize,
    /// The depth of each block but the last.
    block_depth: usize,
    /// From one row's results to the next one's, unless the rows are windows.
    row_stride: usize,
}

/// One product of a batch.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    /// The tensor from the left matrix on.
    pub left: &'a [f32],
    /// The tensor with the right matrices, and which of them.
    pub right: &'a [f32],
    pub matrix: usize,
    /// The target's row and column for the first result.
    pub row: usize,
    pub column: usize,
}

impl<'a> Operands<'a> {
    /// The first matrices of these tensors, with results from this row of the target on.
    #[inline]
    pub fn plain(left: &'a [f32], right: &'a [f32], row: usize) -> Self {
        Self { left, right, matrix: 0, row, column: 0 }
    }
}

impl Product {
    /// Plans for `threads` that share `batch` products. Uses the `weights` that have the layout.
    pub fn new(
        tiles: &Tiles,
        (left, rows): (Left, usize),
        layout: Layout,
        weights: &[Arc<Packed>],
        [batch, threads]: [usize; 2],
    ) -> Self {
        let packed = weights.iter().find(|packed| packed.layout == layout).cloned();
        let (panels, depth) = (Panels::new(tiles, layout.columns), layout.depth().max(1));
        let tile_rows = tiles.rows(panels.width / tiles.lanes);

        let block = BLOCK_VECTORS * tiles.lanes.max(8);
        let fits_whole = depth * panels.padded <= 2 * block;
        let most_depth = if fits_whole { MOST_DEPTH } else { BLOCK_DEPTH };
        let block_depth = depth.div_ceil(depth.div_ceil(most_depth)).next_multiple_of(LINE);
        let block_panels =
            if fits_whole { panels.count } else { block / (block_depth * panels.width) };
        let mut panel_blocks = panels.count.div_ceil(block_panels.max(1));
        let mut row_blocks = rows.div_ceil(TASK_ROWS);

        // Threads split the weights if those outweigh the rest. Else they split the rows, as the
        // ops before and after do, and each finds its data in its own cache.
        let weighs_most = depth * layout.columns > rows * (depth + layout.columns);
        let splits_panels = weighs_most || rows < 2 * tile_rows;
        let most_row_blocks =
            rows.div_ceil(if packed.is_some() { tile_rows } else { 8 * tile_rows });
        let nanos = estimate(batch, rows, depth * panels.padded);
        let sharers = if nanos >= LEAST_SHARED_NANOS { threads } else { 1 };
        let is_balanced = |tasks: usize| {
            sharers == 1
                || tasks >= 8 * sharers
                || (tasks >= 2 * sharers && tasks.is_multiple_of(sharers))
        };
        while !is_balanced(batch * row_blocks * panel_blocks) {
            let (rows_left, panels_left) =
                (row_blocks < most_row_blocks, panel_blocks < panels.count);
            match (rows_left, panels_left) {
                (false, false) => break,
                (_, true) if splits_panels || !rows_left => panel_blocks += 1,
                _ => row_blocks += 1,
            }
        }
        Self {
            row_stride: layout.columns,
            left,
            rows,
            layout,
            packed,
            panels,
            tile_rows,
            row_blocks,
            panel_blocks,
            block_depth,
        }
    }

    /// The same product, with its rows of results so far apart.
    pub fn with_row_stride(self, row_stride: usize) -> Self {
        Self { row_stride, ..self }
    }

    /// Computes a batch of products on all threads.
    ///
    /// Safety: the operands have the planned shapes, and their results are distinct places of the
    /// target.
    #[inline]
    pub unsafe fn run_batch<'a>(
        &self,
        machine: &Machine,
        batch: usize,
        operands: impl Fn(usize) -> Operands<'a> + Sync,
        target: &Target,
    ) {
        let tasks = self.row_blocks * self.panel_blocks;
        let nanos = estimate(batch, self.rows, self.layout.depth() * self.panels.padded);
        machine.threads.for_each(batch * tasks, nanos, |task| {
            let (index, task) = if batch == 1 { (0, task) } else { (task / tasks, task % tasks) };
            // SAFETY: the caller's promise, and each task has results of its own.
            unsafe { self.run_task(&machine.routines.tiles, operands(index), task, target) };
        });
    }

    /// Computes one product on this thread. Safety: as for [`Self::run_batch`].
    pub unsafe fn run(&self, tiles: &Tiles, operands: Operands, target: &Target) {
        for task in 0..self.row_blocks * self.panel_blocks {
            // SAFETY: the caller's promise.
            unsafe { self.run_task(tiles, operands, task, target) };
        }
    }

    unsafe fn run_task(&self, tiles: &Tiles, operands: Operands, task: usize, target: &Target) {
        let (row_block, panel_block) = (task / self.panel_blocks, task % self.panel_blocks);
        let rows = even_part(self.rows, self.row_blocks, row_block);
        let panels = even_part(self.panels.count, self.panel_blocks, panel_block);
        let columns = self.panels.columns(panels.clone());
        let tile_count = rows.len().div_ceil(self.tile_rows);
        let (depth, width) = (self.layout.depth(), self.panels.width);
        let whole_panels = columns.len() / width;
        let last_width = self.panels.width_of(panels.end - 1);

        WORKSPACE.with_borrow_mut(|(tile, scratch)| {
            let mut start = 0;
            loop {
                let part = start..depth.min(start + self.block_depth);
                let target = &target.for_part(part.start == 0, part.end == depth);
                let block = self.block(operands, panels.clone(), part.clone(), scratch);
                // Each tile fetches its share of the next block, if a line for each turn will do.
                let ahead = block.next.filter(|_| tile_count >= UNROLL / 2);
                let share = ahead.map_or(0, |_| (part.len() * width).div_ceil(tile_count));
                let ahead_step = ahead.map_or(0, |_| {
                    (size_of::<f32>() * width * UNROLL).div_ceil(tile_count.max(UNROLL))
                });
                let output = [operands.row, self.row_stride];
                let mut cursor =
                    Cursor::new(&self.left, operands.left, rows.start, part.clone(), output);
                let (least_rows, taller) = (rows.len() / tile_count, rows.len() % tile_count);
                for index in 0..tile_count {
                    let count = least_rows + usize::from(index < taller);
                    cursor.next(count, tile);
                    let mut strip = Strip {
                        segments: &tile.segments,
                        panel: block.first,
                        panel_stride: block.stride,
                        panels: whole_panels,
                        lanes: tiles.lanes,
                        target,
                        rows: &tile.outputs,
                        column: operands.column + columns.start,
                        ahead: ahead.unwrap_or(0) + (index * share) as isize,
                        ahead_step,
                    };
                    // SAFETY: the cursor and the block describe operands of the planned shapes.
                    unsafe {
                        if whole_panels > 0 {
                            tiles.kernel(count, width)(&strip);
                        }
                        if whole_panels < panels.len() {
                            strip.column += whole_panels * width;
                            (strip.panel, strip.panels) = (block.last, 1);
                            strip.lanes -= self.panels.padded - self.layout.columns;
                            tiles.kernel(count, last_width)(&strip);
                        }
                        let first = operands.column + columns.start;
                        target.activate(&tile.outputs[..count], first..first + columns.len());
                    }
                }
                start = part.end;
                if start == depth {
                    break;
                }
            }
        });
    }

    /// Finds some rows of some panels, or packs them if the right matrix is not constant.
    #[inline]
    fn block(
        &self,
        operands: Operands,
        panels: Range<usize>,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Block {
        let (depth, width, last) = (self.layout.depth(), self.panels.width, panels.end - 1);
        let Some(packed) = &self.packed else {
            let stride = rows.len() * width;
            let block = scratch.floats(panels.len() * stride);
            let matrix = &operands.right[operands.matrix * self.layout.matrix_stride..];
            for (index, panel) in panels.clone().enumerate() {
                let (columns, width) =
                    (self.panels.columns(panel..panel + 1), self.panels.width_of(panel));
                self.layout.pack(
                    matrix,
                    rows.clone(),
                    columns,
                    width,
                    &mut block[index * stride..],
                );
            }
            let last = block[(panels.len() - 1) * stride..].as_ptr();
            return Block { first: block.as_ptr(), stride, last, next: None };
        };
        let matrix = &packed.panels.data::<f32>()[operands.matrix * depth * self.panels.padded..];
        let stride = depth * width;
        let start = |panel: usize, row: usize| panel * stride + row * self.panels.width_of(panel);
        let first = start(panels.start, rows.start);
        let next = if rows.end < depth {
            start(panels.start, rows.end)
        } else {
            start(if panels.end < self.panels.count { panels.end } else { 0 }, 0)
        };
        Block {
            first: matrix[first..].as_ptr(),
            stride,
            last: matrix[start(last, rows.start)..].as_ptr(),
            next: (next != first).then_some(next as isize - first as isize),
        }
    }
}

/// About how many nanoseconds one thread needs. Few rows take as long as reading the weights.
#[inline]
fn estimate(batch: usize, rows: usize, weights: usize) -> usize {
    (batch * rows.max(3)).saturating_mul(weights) / 48
}

/// Some rows of some panels.
struct Block {
    first: *const f32,
    /// From one panel to the next, but for the last, which may be narrower.
    stride: usize,
    last: *const f32,
    /// From this block to the one that is likely to follow it.
    next: Option<isize>,
}
