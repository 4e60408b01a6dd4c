//! The strips of a product whose micro-kernel *stages* bare sums in the cache. Once those are
//! complete, they get the epilogue on their way to the output. `finish` says when that is needed.

use std::ops::Range;

use super::gemm::{Gemm, Operands, PackedBlock};
use super::tile::{Staging, Strip, Word};
use crate::scratch::Scratch;
use crate::simd::MAX_TILE_ROWS;
use crate::tuned::finish::StagedRows;

/// A strip is staged so many panels at a time, which keeps its sums in the first-level cache.
const PANELS_AT_A_TIME: usize = 4;

/// What a task keeps between its strips and its blocks.
pub(super) struct StagedTask {
    /// The task's first row.
    first_row: usize,
    /// Whether the depth has several blocks. The staging then holds the sums of the whole task.
    keeps_all_sums: bool,
    stride: usize,
    sums_len: usize,
    sums: Scratch,
    /// The sum of each left row's levels so far, if the weights have a zero point.
    row_sums: Vec<i32>,
}

impl StagedTask {
    #[inline]
    pub fn new(gemm: &Gemm, rows: &Range<usize>, panels: &Range<usize>) -> Self {
        let keeps_all_sums = gemm.blocking.block_steps < gemm.steps;
        let staged_panels = if keeps_all_sums { panels.len() } else { PANELS_AT_A_TIME };
        let stride = (staged_panels * gemm.panels.width).min(gemm.panels.padded_columns);
        let sums_rows = gemm.factors.right_zero_point != 0;
        Self {
            first_row: rows.start,
            keeps_all_sums,
            stride,
            sums_len: stride * if keeps_all_sums { rows.len() } else { MAX_TILE_ROWS },
            sums: Scratch::new(),
            row_sums: vec![0; if sums_rows { rows.len() } else { 0 }],
        }
    }

    /// Multiplies a strip, which has these `rows` of the left matrix, by a block.
    ///
    /// Safety: the strip and the block describe operands of the planned shapes, and no other thread
    /// has their results.
    #[inline]
    pub unsafe fn multiply(
        &mut self,
        gemm: &Gemm,
        operands: &Operands,
        block: &PackedBlock,
        strip: &mut Strip,
        rows: Range<usize>,
    ) {
        let tiles = &*gemm.factors.tiles;
        let height = rows.len();
        let row_in_task = rows.start - self.first_row;
        let first_row = rows.start;
        if let Some(levels) = tiles.levels {
            for (row, sum) in self.row_sums.iter_mut().skip(row_in_task).take(height).enumerate() {
                // SAFETY: the caller guarantees the segments.
                *sum = sum.wrapping_add(unsafe { (levels.sum_row)(strip.segments, row) });
            }
        }

        let is_first = block.steps.start == 0;
        let is_last = block.steps.end == gemm.steps;
        let all_sums = self.sums.floats(self.sums_len).as_mut_ptr();
        for first_panel in block.panels.clone().step_by(PANELS_AT_A_TIME) {
            let panels = first_panel..block.panels.end.min(first_panel + PANELS_AT_A_TIME);
            let columns = gemm.panels.columns(panels.clone());
            let results =
                operands.output_column + columns.start..operands.output_column + columns.end;
            let rows = &strip.output_rows[..height];
            let column_in_task = (first_panel - block.panels.start) * gemm.panels.width;
            let offset =
                if self.keeps_all_sums { row_in_task * self.stride + column_in_task } else { 0 };
            let sums = all_sums.wrapping_add(offset);
            let padded_column = operands.right_matrix * gemm.panels.padded_columns + columns.start;
            let terms = gemm.zero_points.as_ref().and_then(|it| it.column_terms(padded_column));
            let converts = is_last && terms.is_none();
            strip.staging =
                Some(Staging { sums, stride: self.stride, resumes: !is_first, converts });

            // SAFETY: the caller guarantees the operands and the results, and the staging has room
            // for these rows and panels.
            unsafe {
                gemm.multiply_panels(strip, height, block, panels);
                if !is_last {
                    continue;
                }
                if let Some((terms, levels)) = terms.zip(tiles.levels) {
                    for row in 0..height {
                        let (factor, scale) = match gemm.grid_of_row(operands, first_row + row) {
                            Some(grid) => (grid.zero_point, grid.scale),
                            None => (self.row_sums[row_in_task + row], 1.0),
                        };
                        let sums: *mut Word = sums.add(row * self.stride);
                        let sums = std::slice::from_raw_parts_mut(sums, columns.len());
                        (levels.correct)(sums, terms, factor, scale);
                    }
                }
                strip.target.finish(&StagedRows {
                    sums,
                    stride: self.stride,
                    rows,
                    columns: results,
                });
            }
        }
    }
}
