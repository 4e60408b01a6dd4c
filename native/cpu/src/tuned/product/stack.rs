//! Many small products in a row, each with constant weights of its own.

use std::ops::Range;
use std::sync::Arc;

use super::pack::{Packed, Panels};
use super::tile::{Segment, Strip, Tiles, UNROLL};
use crate::tuned::finish::Target;

/// Weights of more floats than this do not stay in a core's cache.
const CACHED_FLOATS: usize = 128 << 10;

/// The packed matrices of one tensor, for a caller that shares out and blocks the work itself.
pub(in crate::tuned) struct Stack {
    weights: Arc<Packed>,
    panels: Panels,
    lanes: usize,
    tile_rows: usize,
}

/// Matrices, and how far apart they and their rows are.
type Matrices<T> = (T, [usize; 2]);

impl Stack {
    pub fn new(tiles: &Tiles, weights: Arc<Packed>) -> Self {
        let panels = Panels::new(tiles, weights.layout.columns);
        Self {
            weights,
            panels,
            lanes: tiles.lanes,
            tile_rows: tiles.rows(panels.width / tiles.lanes),
        }
    }

    pub fn gains(&self) -> &[f32] {
        &self.weights.gains
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    pub fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    pub fn panels(&self) -> usize {
        self.panels.count
    }

    pub fn columns(&self, panels: Range<usize>) -> Range<usize> {
        self.panels.columns(panels)
    }

    /// Multiplies so many rows of each left matrix by some panels of its weights. The results' rows
    /// are filled to whole vectors.
    pub fn multiply(
        &self,
        tiles: &Tiles,
        rows: usize,
        panels: Range<usize>,
        (left, left_strides): Matrices<&[f32]>,
        (results, strides): Matrices<&mut [f32]>,
    ) {
        let (count, depth) = (self.weights.layout.matrices, self.weights.layout.depth());
        let (width, last_width) = (self.panels.width, self.panels.width_of(panels.end - 1));
        let whole = panels.len() - usize::from(last_width < width);
        let end =
            |strides: [usize; 2], len| (count - 1) * strides[0] + (rows - 1) * strides[1] + len;
        assert!(end(left_strides, depth) <= left.len() && panels.end <= self.panels.count);
        assert!(end(strides, (panels.len() - 1) * width + last_width) <= results.len());

        let (weights, matrix_len) = (self.weights.panels.data::<f32>(), depth * self.panels.padded);
        // A tile can fetch only a part of the next matrix, so large ones get enough tiles for all.
        let least_tiles = if weights.len() > CACHED_FLOATS { UNROLL.min(rows / 4) } else { 1 };
        let (target, tile_count) =
            (&Target::plain(results), rows.div_ceil(self.tile_rows).max(least_tiles));
        let (least_rows, taller) = (rows / tile_count, rows % tile_count);
        // Each tile fetches its share of the next matrix.
        let share = (depth * width).div_ceil(tile_count);
        let ahead_step = (size_of::<f32>() * width * UNROLL).div_ceil(tile_count.max(UNROLL));
        for matrix in 0..count {
            let (first_panel, mut row) =
                (&weights[matrix * matrix_len + panels.start * depth * width..], 0);
            for tile in 0..tile_count {
                let height = least_rows + usize::from(tile < taller);
                let start =
                    |strides: [usize; 2], index| matrix * strides[0] + (row + index) * strides[1];
                let rows =
                    std::array::from_fn(|i| left.as_ptr().wrapping_add(start(left_strides, i)));
                let mut strip = Strip {
                    segments: &[Segment { rows, start: 0, len: depth }],
                    panel: first_panel.as_ptr(),
                    panel_stride: depth * width,
                    panels: whole,
                    lanes: self.lanes,
                    target,
                    rows: &std::array::from_fn(|i| start(strides, i)),
                    column: 0,
                    ahead: (matrix_len + tile * share) as isize,
                    ahead_step,
                };
                // SAFETY: the assertions cover the left matrices, the panels and the results.
                unsafe {
                    if whole > 0 {
                        tiles.kernel(height, width)(&strip);
                    }
                    if whole < panels.len() {
                        strip.panel = first_panel[whole * depth * width..].as_ptr();
                        (strip.column, strip.panels) = (whole * width, 1);
                        tiles.kernel(height, last_width)(&strip);
                    }
                }
                row += height;
            }
        }
    }
}
