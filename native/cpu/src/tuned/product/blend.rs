//! Packing float32 matrices that are linear combinations of the stored ones.
//!
//! Winograd's transform of a filter is such a *blend* of its nine taps. Blending a few rows at a
//! time, straight into the panels, means that the transformed filter is never stored a second time.
//! Panels are the groups of columns in which the matrix product reads its right operand. The stored
//! matrices have a row for each input channel and a column for each output channel.

use std::ops::Range;

use tenon_core::{Result, Tensor};

use super::kernels::TileKernels;
use super::layout::Layout;
use super::pack::{Packed, pack_panel, step_runs};
use crate::fused::ChannelShares;
use crate::scratch::LINE;
use crate::threads::Threads;

/// What a kernel needs to know of the stored matrices, to judge the rounding error of their blends.
pub(in crate::tuned) struct BlendStatistics {
    /// How much each row counts in the results, from 0 to 1: its mean share of a column's squared
    /// weights, relative to the largest. Zeros follow, up to a whole cache line, so that whole
    /// vectors can be read.
    pub row_gains: Vec<f32>,
    /// Whether some element is zero in one stored matrix but not in all. Blending fills such a zero
    /// in, so an input that it would have cancelled leaves a rounding error.
    pub has_isolated_zeros: bool,
}

impl BlendStatistics {
    fn new(stored: &[f32], layout: &Layout) -> Self {
        let shares = ChannelShares::new(stored, [layout.rows_per_tap, layout.columns]);
        let mut row_gains = shares.gains();
        row_gains.resize(layout.rows_per_tap.next_multiple_of(LINE), 0.0);

        let stride = layout.matrix_stride;
        let is_nonzero_anywhere =
            |at: usize| stored[at % stride..].iter().step_by(stride).any(|&weight| weight != 0.0);
        let has_isolated_zeros =
            stored.iter().enumerate().any(|(at, &weight)| weight == 0.0 && is_nonzero_anywhere(at));
        Self { row_gains, has_isolated_zeros }
    }
}

/// Packs the matrices of a row-major layout with blends, one for each task.
pub(super) fn pack_blended(
    source: &Tensor,
    layout: &Layout,
    tiles: &TileKernels,
    threads: &Threads,
) -> Result<Packed> {
    let stored = source.data::<f32>();
    let mut packed = Packed::zeroed(source, layout.clone(), tiles)?;
    let Packed { panels, steps, .. } = packed;
    let panel_len = packed.panel_len();
    let matrix_len = packed.matrix_len();
    // A word takes about a nanosecond.
    let nanos = packed.words().len();

    threads.for_each_chunk(packed.words_mut(), matrix_len, nanos, |start, matrix| {
        let mut blended = Vec::new();
        for steps in step_runs(steps) {
            let rows = layout.rows_of(steps.clone(), tiles.arithmetic);
            blend_rows(stored, layout, start / matrix_len, rows.clone(), &mut blended);
            for (panel, target) in matrix.chunks_mut(panel_len).enumerate() {
                let target = &mut target[steps.start * panels.width_of(panel)..];
                pack_panel(
                    tiles,
                    bytemuck::cast_slice(&blended),
                    layout,
                    0..rows.len(),
                    &panels,
                    panel,
                    target,
                );
            }
        }
    });
    packed.statistics = Some(BlendStatistics::new(stored, layout));
    Ok(packed)
}

/// Replaces the contents of `sums` by some rows of one blended matrix.
fn blend_rows(
    stored: &[f32],
    layout: &Layout,
    matrix: usize,
    rows: Range<usize>,
    sums: &mut Vec<f32>,
) {
    sums.clear();
    sums.resize(rows.len() * layout.columns, 0.0);
    for (terms, &factor) in stored.chunks(layout.matrix_stride).zip(&layout.blends[matrix]) {
        // A layout keeps its factors as bits, so that it can be hashed.
        let factor = f32::from_bits(factor);
        if factor != 0.0 {
            for (sum, term) in sums.iter_mut().zip(&terms[rows.start * layout.columns..]) {
                *sum += term * factor;
            }
        }
    }
}
