//! Many small products in a row, each with constant weights of its own.
//!
//! Winograd's method needs these. It blocks the work and shares it among the threads itself, so
//! unlike `Gemm` this has only the loops over matrices and strips.
//!
//! The weights are packed into *panels* of a few vectors of columns. A *tile* is the results of a
//! few left rows and one panel, and a *strip* is the tiles of the same rows for several panels,
//! which one call of the micro-kernel computes.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use super::blend::BlendStatistics;
use super::kernels::TileKernels;
use super::pack::Packed;
use super::tile::{Repeats, Segment, Strip, UNROLL, Word, prefetch_stride};
use crate::tuned::epilogue::Target;

/// Weights of more words than this, which is 512 KB, do not stay in a core's cache.
const MAX_CACHED_WORDS: usize = 128 << 10;

/// Strips are not made lower than this just to prefetch more.
const MIN_PREFETCHING_HEIGHT: usize = 4;

/// Where a buffer has the rows of several matrices.
#[derive(Clone, Copy)]
pub(in crate::tuned) struct BatchStrides {
    pub matrix: usize,
    pub row: usize,
}

impl BatchStrides {
    #[inline]
    fn offset(self, matrix: usize, row: usize) -> usize {
        matrix * self.matrix + row * self.row
    }
}

/// The products with each of the matrices of some packed weights.
pub(in crate::tuned) struct BatchedGemm {
    tiles: Arc<TileKernels>,
    weights: Arc<Packed>,
}

impl BatchedGemm {
    pub fn new(tiles: Arc<TileKernels>, weights: Arc<Packed>) -> Self {
        Self { tiles, weights }
    }

    /// What was measured of the filter before Winograd's transform, for the search for outliers.
    pub fn statistics(&self) -> &BlendStatistics {
        self.weights.statistics.as_ref().expect("the layout has blends")
    }

    /// The most rows of a tile.
    pub fn tile_rows(&self) -> usize {
        self.weights.panels.tile_rows
    }

    pub fn panel_count(&self) -> usize {
        self.weights.panels.count
    }

    /// The columns that some panels cover.
    pub fn columns(&self, panels: Range<usize>) -> Range<usize> {
        self.weights.panels.columns(panels)
    }

    /// Multiplies so many rows of each left matrix by some panels of its weights. The rows of the
    /// results start with the first of those panels, and are filled up to whole vectors.
    /// The left matrices and their strides are in words.
    pub fn multiply(
        &self,
        rows: usize,
        panels: Range<usize>,
        left: &[Word],
        left_strides: BatchStrides,
        results: &mut [f32],
        result_strides: BatchStrides,
    ) {
        let Self { tiles, weights } = self;
        let matrices = weights.layout.matrices;
        let steps = weights.steps;
        let depth = steps * tiles.arithmetic.per_word();
        let width = weights.panels.width;
        let last_width = weights.panels.width_of(panels.end - 1);
        let whole_panels = panels.len() - usize::from(last_width < width);

        let result_row_len = (panels.len() - 1) * width + last_width;
        assert!(panels.end <= weights.panels.count);
        assert!(left_strides.offset(matrices - 1, rows - 1) + steps <= left.len());
        assert!(result_strides.offset(matrices - 1, rows - 1) + result_row_len <= results.len());

        // Each strip prefetches its share of the next matrix. A strip can prefetch at most
        // `1 / UNROLL` of it, so weights that come from main memory get `UNROLL` strips if the rows
        // suffice.
        let words = weights.words();
        let mut strips = rows.div_ceil(self.tile_rows());
        if words.len() > MAX_CACHED_WORDS {
            strips = strips.max(UNROLL.min(rows / MIN_PREFETCHING_HEIGHT));
        }
        let min_height = rows / strips;
        let taller_strips = rows % strips;
        let matrix_len = weights.matrix_len();
        let panel_len = weights.panel_len();
        let share = panel_len.div_ceil(strips);
        let prefetch_stride = prefetch_stride(width, strips);

        let target = &Target::at(results.as_mut_ptr());
        for matrix in 0..matrices {
            let first_panel = &words[matrix * matrix_len + panels.start * panel_len..];
            let mut row = 0;
            for (height, count) in
                [(min_height + 1, taller_strips), (min_height, strips - taller_strips)]
            {
                if count == 0 {
                    continue;
                }
                let earlier_strips = if height > min_height { 0 } else { taller_strips };
                let left_row = |i| left.as_ptr().wrapping_add(left_strides.offset(matrix, row + i));
                let rows = array::from_fn(|i| left_row(i).cast());
                let mut strip = Strip {
                    segments: &[Segment { rows, start: 0, len: depth }],
                    first_panel: first_panel.as_ptr(),
                    panel_stride: panel_len,
                    panel_count: whole_panels,
                    last_lanes: tiles.lanes,
                    target,
                    output_rows: &array::from_fn(|i| result_strides.offset(matrix, row + i)),
                    output_column: 0,
                    staging: None,
                    initial_sums: std::ptr::null(),
                    repeats: Repeats {
                        count,
                        left_bytes: height * left_strides.row * size_of::<Word>(),
                        results: height * result_strides.row,
                    },
                    prefetch_share: share,
                    prefetch_offset: (matrix_len + earlier_strips * share) as isize,
                    prefetch_stride,
                };

                // SAFETY: the assertions cover the left matrices, the panels and the results.
                unsafe {
                    if whole_panels > 0 {
                        tiles.kernel(height, width)(&strip);
                    }
                    // A narrower last panel needs the kernel for its own width.
                    if whole_panels < panels.len() {
                        strip.first_panel = first_panel[whole_panels * panel_len..].as_ptr();
                        strip.panel_count = 1;
                        strip.output_column = whole_panels * width;
                        tiles.kernel(height, last_width)(&strip);
                    }
                }
                row += count * height;
            }
        }
    }
}
