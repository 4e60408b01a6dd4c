//! The sizes that a product is cut into: panels for the registers, blocks for the cache, and tasks
//! for the threads. These choices affect speed, and results only through the order of rounding.
//!
//! A product multiplies a *left* matrix of `rows × depth` by a *right* one of `depth × columns`. A
//! *panel* is a few vectors of the right matrix's columns, and a *block* is some panels over part
//! of the depth. A *tile* is the results of a few left rows and one panel, which stay in registers,
//! and a *strip* is the tiles of the same rows across a block. A *step* is one vector multiply-add
//! for each vector of a tile, and takes 32 bits of the depth.

use std::ops::Range;

use super::kernels::TileKernels;
use super::tile::Word;
use crate::simd::cache_bytes;
use crate::threads::MIN_SHARED_NANOS;

/// About how many multiply-adds a core does in a nanosecond of a large product.
pub(in crate::tuned) const MULTIPLY_ADDS_PER_NANO: usize = 48;

/// The most steps in a block of a right matrix that fits the cache as a whole.
pub(super) const MAX_BLOCK_STEPS: usize = 2048;

/// The most steps in a block of a larger one.
const MAX_SPLIT_BLOCK_STEPS: usize = 512;

/// A block's steps are a multiple of this, so that it spans whole cache lines of the left rows.
const BLOCK_STEPS_UNIT: usize = 16;

/// A block takes this part of the cache. The next block, the left rows and the results take the
/// rest.
const BLOCKS_PER_CACHE: usize = 4;

const MAX_ROWS_PER_TASK: usize = 256;

/// A task that packs its own block needs so many strips to make up for that.
const MIN_STRIPS_PER_PACKING: usize = 8;

/// With so many tasks for each thread, one more or less no longer matters.
const AMPLE_TASKS_PER_THREAD: usize = 8;

/// How the columns of a right matrix divide into panels.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    pub count: usize,
    /// The columns of each panel but the last.
    pub width: usize,
    /// The most rows of a tile of that width.
    pub tile_rows: usize,
    columns: usize,
    /// The matrix's columns, rounded up to whole vectors.
    pub padded_columns: usize,
}

impl Panels {
    pub fn new(tiles: &TileKernels, columns: usize) -> Self {
        let vectors = best_panel_vectors(tiles, columns.div_ceil(tiles.lanes));
        let width = vectors * tiles.lanes;
        Self {
            count: columns.div_ceil(width),
            width,
            tile_rows: tiles.max_rows(vectors),
            columns,
            padded_columns: columns.next_multiple_of(tiles.lanes),
        }
    }

    /// The matrix's columns that some panels cover.
    #[inline]
    pub fn columns(&self, panels: Range<usize>) -> Range<usize> {
        panels.start * self.width..self.columns.min(panels.end * self.width)
    }

    /// The width of one panel, with its padding.
    #[inline]
    pub fn width_of(&self, panel: usize) -> usize {
        self.width.min(self.padded_columns - panel * self.width)
    }
}

/// The width in vectors of the panels that cover a row of `total` vectors soonest.
fn best_panel_vectors(tiles: &TileKernels, total: usize) -> usize {
    /// Costs are scaled by this, so that dividing them by any tile's 1 to 8 rows is exact.
    const MULTIPLE_OF_ALL_TILE_ROWS: usize = 3 * 5 * 7 * 8;

    let time_per_row = |vectors: usize| {
        let rows = tiles.max_rows(vectors);
        let mut half_cycles = total / vectors * half_cycles_per_step(rows, vectors);
        if !total.is_multiple_of(vectors) {
            half_cycles += half_cycles_per_step(rows, total % vectors);
        }
        half_cycles * MULTIPLE_OF_ALL_TILE_ROWS / rows
    };
    // Loads are counted in units of four lanes, and a broadcast as one unit.
    let loads_per_multiply_add = |vectors: usize| {
        let rows = tiles.max_rows(vectors);
        (rows + vectors * tiles.lanes / 4) * MULTIPLE_OF_ALL_TILE_ROWS / (rows * vectors)
    };

    let widths = 1..=tiles.max_vectors().min(total);
    widths.min_by_key(|&width| (time_per_row(width), loads_per_multiply_add(width))).unwrap_or(1)
}

/// The time of one step of a tile, on a core that does two multiply-adds and two loads in a cycle.
fn half_cycles_per_step(rows: usize, vectors: usize) -> usize {
    /// The loop's own work, which competes with the loads.
    const LOOP_OVERHEAD: usize = 2;
    /// A multiply-add's result is ready after four or five cycles, which is about 9 half cycles.
    const LATENCY: usize = 9;

    let multiply_adds = rows * vectors;
    let loads = rows + vectors;
    multiply_adds.max(loads + LOOP_OVERHEAD).max(LATENCY)
}

/// How many products of one shape run together, and on how many threads.
#[derive(Clone, Copy)]
pub(in crate::tuned) struct Parallelism {
    pub batch: usize,
    pub threads: usize,
}

impl Parallelism {
    /// One product on one thread.
    pub const NONE: Self = Self { batch: 1, threads: 1 };
}

/// How one product is cut up. A task is one block of rows times one block of panels, over the whole
/// depth, which it goes through a block at a time.
pub(super) struct Blocking {
    pub row_blocks: usize,
    pub panel_blocks: usize,
    /// The steps of each block but the last.
    pub block_steps: usize,
}

impl Blocking {
    /// Chooses the largest blocks that fit the cache.
    pub fn for_cache(rows: usize, steps: usize, panels: &Panels) -> Self {
        let block_len = cache_bytes() / BLOCKS_PER_CACHE / size_of::<Word>();
        // With no next block to prefetch, there is room for one of twice the size.
        let fits_whole = steps * panels.padded_columns <= 2 * block_len;

        let max_steps = if fits_whole { MAX_BLOCK_STEPS } else { MAX_SPLIT_BLOCK_STEPS };
        let depth_blocks = steps.div_ceil(max_steps);
        let block_steps = steps.div_ceil(depth_blocks).next_multiple_of(BLOCK_STEPS_UNIT);
        let block_panels =
            if fits_whole { panels.count } else { block_len / (block_steps * panels.width) };

        Self {
            row_blocks: rows.div_ceil(MAX_ROWS_PER_TASK),
            panel_blocks: panels.count.div_ceil(block_panels.max(1)),
            block_steps,
        }
    }

    /// Cuts the product further, until its tasks divide evenly enough among the threads.
    pub fn split_for_threads(
        &mut self,
        rows: usize,
        steps: usize,
        panels: &Panels,
        is_prepacked: bool,
        Parallelism { batch, threads }: Parallelism,
    ) {
        if threads == 1 || estimate_nanos(batch, rows, steps, panels) < MIN_SHARED_NANOS {
            return;
        }
        let is_balanced = |tasks: usize| {
            tasks >= AMPLE_TASKS_PER_THREAD * threads
                || (tasks >= 2 * threads && tasks.is_multiple_of(threads))
        };

        // Threads split the weights if those are most of the data. Otherwise they split the rows,
        // as the ops before and after do, so that each finds its data in its own cache.
        let is_mostly_weights = steps * panels.columns > rows * (steps + panels.columns);
        let prefers_panels = is_mostly_weights || rows < 2 * panels.tile_rows;
        let min_strips = if is_prepacked { 1 } else { MIN_STRIPS_PER_PACKING };
        let max_row_blocks = rows.div_ceil(min_strips * panels.tile_rows);

        while !is_balanced(batch * self.tasks()) {
            let can_split_rows = self.row_blocks < max_row_blocks;
            let can_split_panels = self.panel_blocks < panels.count;
            if can_split_panels && (prefers_panels || !can_split_rows) {
                self.panel_blocks += 1;
            } else if can_split_rows {
                self.row_blocks += 1;
            } else {
                break;
            }
        }
    }

    #[inline]
    pub fn tasks(&self) -> usize {
        self.row_blocks * self.panel_blocks
    }
}

/// About how many nanoseconds one thread needs for a batch of products.
#[inline]
pub(super) fn estimate_nanos(batch: usize, rows: usize, steps: usize, panels: &Panels) -> usize {
    /// Fewer rows are no faster, since reading the weights takes as long.
    const MIN_ROWS: usize = 3;
    let weights = steps * panels.padded_columns;
    (batch * rows.max(MIN_ROWS)).saturating_mul(weights) / MULTIPLY_ADDS_PER_NANO
}
