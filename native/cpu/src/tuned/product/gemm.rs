//! The general matrix product: the loops over tasks, blocks and strips around the micro-kernel.
//!
//! A product multiplies a *left* matrix of `rows × depth` by a *right* one of `depth × columns`.
//! The right matrix is *packed* into *panels* of a few vectors of columns. A *block* is some panels
//! over part of the depth, and fits the cache. A *tile* is the results of a few left rows and one
//! panel, and a *strip* is the tiles of the same rows across a block. A *task* is what one thread
//! takes at a time: some rows times some panels. A *step* is 32 bits of the depth.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::blocking::{Blocking, Panels, Parallelism, estimate_nanos};
use super::factors::Factors;
use super::gather::Gather;
use super::layout::Layout;
use super::left::{Left, LeftCursor, LeftTile};
use super::levels::ZeroPoints;
use super::pack::{Packed, pack_panel};
use super::staged::StagedTask;
use super::tile::{Segment, Strip, UNROLL, Word, prefetch_stride};
use crate::fused::Grid;
use crate::scratch::Scratch;
use crate::simd::{Arithmetic, MAX_TILE_ROWS};
use crate::threads::Threads;
use crate::tuned::codec::Quantizer;
use crate::tuned::epilogue::{PreparedEpilogue, Target};
use crate::tuned::even_part;

/// With fewer strips, prefetching would cover less than half of the next block, and is left out.
const MIN_STRIPS_TO_PREFETCH: usize = UNROLL / 2;

/// Repeated strips have at most about so many results, if an activation is to find them in the
/// first-level cache.
const MAX_RESULTS_BEFORE_ACTIVATION: usize = 4096;

thread_local! {
    /// The pointers to the contiguous parts of the present tile's left rows. The vector is kept so
    /// that a task does not allocate.
    static SEGMENTS: RefCell<Vec<Segment>> = const { RefCell::new(Vec::new()) };
}

/// The plan for products of one shape.
pub(in crate::tuned) struct Gemm {
    pub(super) factors: Factors,
    left: Left,
    pub(super) rows: usize,
    /// The depth, in steps.
    pub(super) steps: usize,
    layout: Layout,
    /// The right matrices, if they are constant.
    packed: Option<Arc<Packed>>,
    pub(super) panels: Panels,
    pub(super) blocking: Blocking,
    gather: Option<Gather>,
    /// Whether the micro-kernel stages its sums, instead of storing results.
    is_staged: bool,
    pub(super) zero_points: Option<ZeroPoints>,
    /// The distance between rows of the output. A convolution's `Left::Windows` does not use it.
    output_stride: usize,
}

/// The data of one product.
pub(in crate::tuned) struct Operands<'a> {
    /// The left tensor, from this product's matrix on.
    pub left: &'a [u8],
    /// What [`Factors::ranges`] has found. Each grid serves an equal share of the rows.
    pub ranges: &'a [Grid],
    /// The whole right tensor, and the index of this product's matrix in it.
    pub right: &'a [u8],
    pub right_matrix: usize,
    /// Where the first result goes.
    pub output_row: usize,
    pub output_column: usize,
}

impl<'a> Operands<'a> {
    /// The first matrices of two tensors, with results from this offset of the output on.
    #[inline]
    pub fn new(left: &'a [u8], right: &'a [u8], output_row: usize) -> Self {
        Self { left, ranges: &[], right, right_matrix: 0, output_row, output_column: 0 }
    }
}

/// Some panels over part of the depth, in packed form.
pub(super) struct PackedBlock {
    pub panels: Range<usize>,
    pub steps: Range<usize>,
    first_panel: *const Word,
    panel_stride: usize,
    /// The start of the last panel. If that is narrower, `panel_stride` does not lead to it, since
    /// its rows are shorter.
    last_panel: *const Word,
    /// The distance to the block that is likely to be needed next.
    next_block: Option<isize>,
}

impl Gemm {
    /// Plans a product with `rows` left rows. It uses one of the `weights` if that has the layout,
    /// and otherwise packs the right matrix in each launch, which it declines to do for int8.
    pub fn new(
        factors: &Factors,
        mut left: Left,
        rows: usize,
        layout: Layout,
        weights: &[Arc<Packed>],
        parallelism: Parallelism,
    ) -> Option<Self> {
        let arithmetic = factors.arithmetic();
        let packed = weights.iter().find(|packed| packed.layout == layout).cloned();
        let panels = Panels::new(&factors.tiles, layout.columns);
        let steps = layout.steps(arithmetic);

        // The depth is zero where no filter tap reaches some results of a transposed convolution.
        // Those still get the bias and the activation.
        let zero_points = match &packed {
            _ if arithmetic != Arithmetic::Int8 || steps == 0 => None,
            Some(packed) => Some(ZeroPoints::new(factors.left, factors.right_zero_point, packed)),
            None => return None,
        };
        let mut blocking = Blocking::for_cache(rows, steps.max(1), &panels);
        blocking.split_for_threads(rows, steps.max(1), &panels, packed.is_some(), parallelism);

        let gather = Gather::needed(arithmetic, factors.left, left.segment_unit(&layout));
        if let Left::Windows(windows) = &mut left {
            windows.set_encoding(factors.left, gather.is_some());
        }
        Some(Self {
            factors: factors.clone(),
            left,
            rows,
            steps,
            output_stride: layout.columns,
            layout,
            packed,
            panels,
            blocking,
            gather,
            is_staged: false,
            zero_points,
        })
    }

    /// The same product, for the targets of this epilogue. Without one they must be float32, and
    /// the arithmetic no int8.
    pub fn with_epilogue(self, epilogue: &PreparedEpilogue) -> Self {
        let arithmetic = self.factors.arithmetic();
        let has_partial_sums = self.blocking.block_steps < self.steps;
        let corrects_rows = self.zero_points.as_ref().is_some_and(ZeroPoints::differ_by_row);
        let is_direct = match arithmetic {
            Arithmetic::Int8 => !epilogue.is_float32() && !has_partial_sums && !corrects_rows,
            _ => epilogue.is_float32() || !has_partial_sums,
        };
        Self { is_staged: !(is_direct && epilogue.is_stored_directly(arithmetic)), ..self }
    }

    /// The same product, for an output whose rows are so far apart.
    pub fn with_output_stride(self, output_stride: usize) -> Self {
        Self { output_stride, ..self }
    }

    /// Computes a batch of products on all threads. `operands` gives those of each.
    ///
    /// # Safety
    /// The operands have the planned shapes. Their results lie in the output and do not overlap.
    #[inline]
    pub unsafe fn run_batch<'a>(
        &self,
        threads: &Threads,
        batch: usize,
        operands: impl Fn(usize) -> Operands<'a> + Sync,
        target: &Target,
    ) {
        let tasks = self.blocking.tasks();
        let nanos = estimate_nanos(batch, self.rows, self.steps, &self.panels);
        threads.for_each(batch * tasks, nanos, |index| {
            // A single product, which is the usual case, is spared the division.
            let product = if batch == 1 { 0 } else { index / tasks };
            let task = index - product * tasks;
            // SAFETY: the caller guarantees the shapes, and each task has results of its own.
            unsafe { self.run_task(&operands(product), task, target) };
        });
    }

    /// Computes one product on this thread.
    ///
    /// # Safety
    /// As for [`Self::run_batch`].
    pub unsafe fn run(&self, operands: &Operands, target: &Target) {
        for task in 0..self.blocking.tasks() {
            // SAFETY: the caller guarantees the shapes.
            unsafe { self.run_task(operands, task, target) };
        }
    }

    /// Safety: as for [`Self::run_batch`], and no other thread runs the same task.
    unsafe fn run_task(&self, operands: &Operands, task: usize, target: &Target) {
        let Blocking { row_blocks, panel_blocks, block_steps } = self.blocking;
        let rows = even_part(self.rows, row_blocks, task / panel_blocks);
        let panels = even_part(self.panels.count, panel_blocks, task % panel_blocks);
        let mut staged = self.is_staged.then(|| StagedTask::new(self, &rows, &panels));

        SEGMENTS.with_borrow_mut(|segments| {
            let mut tile = LeftTile::new(segments);
            let mut scratch = Scratch::new();

            // Even a depth of zero has one block, which stores the epilogue of zeros.
            let mut start = 0;
            loop {
                let end = self.steps.min(start + block_steps);
                let target = if self.is_staged {
                    *target
                } else {
                    target.for_depth_block(start == 0, end == self.steps)
                };
                let block = match &self.packed {
                    Some(packed) => self.find_block(packed, operands, panels.clone(), start..end),
                    None => self.pack_block(operands, panels.clone(), start..end, &mut scratch),
                };
                // SAFETY: the caller guarantees the shapes, and the block's memory is still there.
                unsafe {
                    self.multiply_block(
                        operands,
                        &rows,
                        &block,
                        &mut tile,
                        staged.as_mut(),
                        &target,
                    )
                };

                if end == self.steps {
                    break;
                }
                start = end;
            }
        });
    }

    /// Multiplies some left rows by a block, a strip at a time.
    ///
    /// Safety: as for [`Self::run_task`], and the block's pointers are valid.
    #[inline(always)]
    unsafe fn multiply_block(
        &self,
        operands: &Operands,
        rows: &Range<usize>,
        block: &PackedBlock,
        tile: &mut LeftTile,
        mut staged: Option<&mut StagedTask>,
        target: &Target,
    ) {
        let width = self.panels.width;
        let columns = self.panels.columns(block.panels.clone());
        let first_column = operands.output_column + columns.start;

        // The strips' heights differ by at most one, so that none is too low to be efficient.
        let strips = rows.len().div_ceil(self.panels.tile_rows);
        let min_height = rows.len() / strips;
        let taller_strips = rows.len() % strips;

        // Each strip prefetches its share of the next block. Otherwise it aims at its own panels.
        let next_block = if strips >= MIN_STRIPS_TO_PREFETCH { block.next_block } else { None };
        let share = next_block.map_or(0, |_| (block.steps.len() * width).div_ceil(strips));
        let prefetch_stride = next_block.map_or(0, |_| prefetch_stride(width, strips));

        let depth = self.layout.rows_of(block.steps.clone(), self.factors.arithmetic());
        let element_width = self.factors.left.width();
        let mut cursor =
            LeftCursor::new(&self.left, operands.left, element_width, rows.start, depth)
                .with_output(operands.output_row, self.output_stride);
        let activated_strips = MAX_RESULTS_BEFORE_ACTIVATION / (min_height * columns.len());
        let max_repeats = match target.activation {
            _ if self.is_staged || self.gather.is_some() => 1,
            Some(_) => activated_strips.max(1),
            None => strips,
        };
        let padded_column = operands.right_matrix * self.panels.padded_columns + columns.start;
        let zero_points = self.zero_points.as_ref().filter(|_| block.steps.start == 0);
        let initial_sums = zero_points.map_or(std::ptr::null(), |it| it.initial(padded_column));

        let mut gathered_rows = Scratch::new();
        let mut row = rows.start;
        let mut index = 0;
        while index < strips {
            let is_taller = index < taller_strips;
            let height = min_height + usize::from(is_taller);
            let of_this_height = if is_taller { taller_strips } else { strips } - index;
            let repeats = cursor.next_tiles(height, of_this_height.min(max_repeats), tile);

            let gathered;
            let mut segments = &tile.segments[..];
            if let Some(gather) = self.gather {
                let grids = (row..row + height).map_while(|row| self.grid_of_row(operands, row));
                let quantizers: SmallVec<[_; MAX_TILE_ROWS]> = grids.map(Quantizer::new).collect();
                let size = [height, block.steps.len()];
                let tiles = &self.factors.tiles;
                // SAFETY: the cursor's segments are readable, and it lists those in the padding
                // too.
                gathered = [unsafe {
                    gather.apply(tiles, segments, size, &quantizers, &mut gathered_rows)
                }];
                segments = &gathered;
            }

            let mut strip = Strip {
                segments,
                repeats,
                first_panel: block.first_panel,
                panel_stride: block.panel_stride,
                panel_count: 0,
                last_lanes: self.factors.tiles.lanes,
                initial_sums,
                target,
                output_rows: &tile.output_rows,
                output_column: first_column,
                staging: None,
                prefetch_offset: next_block.unwrap_or(0) + (index * share) as isize,
                prefetch_share: share,
                prefetch_stride,
            };
            // SAFETY: the cursor and the block describe operands of the planned shapes.
            unsafe {
                if let Some(staged) = &mut staged {
                    staged.multiply(self, operands, block, &mut strip, row..row + height);
                } else {
                    self.multiply_panels(&mut strip, height, block, block.panels.clone());
                    let columns = first_column..first_column + columns.len();
                    target.activate_repeated(
                        &tile.output_rows[..height],
                        columns,
                        repeats.count,
                        repeats.results,
                    );
                }
            }
            row += repeats.count * height;
            index += repeats.count;
        }
    }

    /// The grid of a left row, if it has a dynamic range.
    #[inline]
    pub(super) fn grid_of_row(&self, operands: &Operands, row: usize) -> Option<Grid> {
        let rows_per_range = self.rows.checked_div(operands.ranges.len())?;
        Some(operands.ranges[row / rows_per_range])
    }

    /// Runs the micro-kernel for some of a block's panels. The strip must be at the first of them,
    /// and is left at the one after them.
    ///
    /// Safety: the strip's rows and results exist for these panels.
    #[inline(always)]
    pub(super) unsafe fn multiply_panels(
        &self,
        strip: &mut Strip,
        height: usize,
        block: &PackedBlock,
        panels: Range<usize>,
    ) {
        let tiles = &self.factors.tiles;
        let width = self.panels.width;
        let is_last_incomplete = panels.end * width > self.layout.columns;
        let whole_panels = panels.len() - usize::from(is_last_incomplete);

        // SAFETY: the caller guarantees the strip, and the block has these panels.
        unsafe {
            if whole_panels > 0 {
                strip.panel_count = whole_panels;
                tiles.kernel(height, width)(strip);
                strip.skip_panels(whole_panels, width);
            }
            // An incomplete last panel needs the kernel for its own width.
            if is_last_incomplete {
                strip.first_panel = block.last_panel;
                strip.panel_count = 1;
                strip.last_lanes -= self.panels.padded_columns - self.layout.columns;
                tiles.kernel(height, self.panels.width_of(panels.end - 1))(strip);
            }
        }
    }

    /// Locates a block in weights that were packed in advance.
    #[inline]
    fn find_block(
        &self,
        packed: &Packed,
        operands: &Operands,
        panels: Range<usize>,
        steps: Range<usize>,
    ) -> PackedBlock {
        let matrix = &packed.words()[operands.right_matrix * packed.matrix_len()..];
        let panel_stride = packed.panel_len();
        let offset =
            |panel: usize, step: usize| panel * panel_stride + step * self.panels.width_of(panel);

        // Blocks are needed down the depth, then across the panels, then again for further rows.
        let first = offset(panels.start, steps.start);
        let next = if steps.end < self.steps {
            offset(panels.start, steps.end)
        } else if panels.end < self.panels.count {
            offset(panels.end, 0)
        } else {
            0
        };

        PackedBlock {
            first_panel: matrix[first..].as_ptr(),
            panel_stride,
            last_panel: matrix[offset(panels.end - 1, steps.start)..].as_ptr(),
            next_block: (next != first).then_some(next as isize - first as isize),
            panels,
            steps,
        }
    }

    /// Packs a block of float32 into `scratch`, where it is valid until the next use of that.
    #[inline]
    fn pack_block(
        &self,
        operands: &Operands,
        panels: Range<usize>,
        steps: Range<usize>,
        scratch: &mut Scratch,
    ) -> PackedBlock {
        let tiles = &self.factors.tiles;
        let rows = self.layout.rows_of(steps.clone(), tiles.arithmetic);
        let panel_stride = steps.len() * self.panels.width;
        let block = scratch.floats(panels.len() * panel_stride);
        if !rows.is_empty() {
            let matrix_bytes = self.layout.matrix_stride * size_of::<f32>();
            let matrix = &operands.right[operands.right_matrix * matrix_bytes..];
            for (panel, target) in panels.clone().zip(block.chunks_mut(panel_stride)) {
                pack_panel(tiles, matrix, &self.layout, rows.clone(), &self.panels, panel, target);
            }
        }

        PackedBlock {
            first_panel: block.as_ptr(),
            panel_stride,
            last_panel: block[(panels.len() - 1) * panel_stride..].as_ptr(),
            next_block: None,
            panels,
            steps,
        }
    }
}
