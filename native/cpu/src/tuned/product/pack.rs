//! Packing: copying a right matrix into the panels that the micro-kernel reads in order.
//!
//! In `a × b`, the *right* matrix is `b`, and its *depth* is its number of rows. A *panel* is a few
//! vectors of its columns. All panels of a matrix have one width, except that the last may be
//! narrower. A panel is a row-major matrix of words, with a row for each *step* of the
//! micro-kernel.

use std::ops::Range;

use tenon_core::{DType, Result, Tensor};

use super::blend::BlendStatistics;
use super::blocking::Panels;
use super::interleave::PanelSource;
use super::kernels::TileKernels;
use super::layout::Layout;
use super::tile::Word;
use crate::simd::Arithmetic;
use crate::threads::Threads;

/// So many steps are packed into all of a task's panels while their rows are in the cache.
const STEPS_AT_A_TIME: usize = 32;

const MAX_PANELS_PER_TASK: usize = 16;

/// Constant right matrices, each as its panels one after another.
pub(in crate::tuned) struct Packed {
    pub(super) layout: Layout,
    pub(super) panels: Panels,
    /// The rows of a panel.
    pub(super) steps: usize,
    words: Tensor,
    /// Present only for a filter that was transformed for Winograd's method as it was packed.
    pub statistics: Option<BlendStatistics>,
    /// For int8, the sum of each column of each matrix, with the columns that pad its last vector.
    pub(super) column_sums: Vec<i32>,
    /// Keeps the source alive. `WeightCache` identifies it by its address, which no other tensor
    /// may therefore get.
    _source: Tensor,
}

impl Packed {
    /// Packs the matrices of `source`, whose layout has no blends.
    pub fn new(
        source: &Tensor,
        layout: Layout,
        tiles: &TileKernels,
        threads: &Threads,
    ) -> Result<Self> {
        let mut packed = Self::zeroed(source, layout.clone(), tiles)?;
        let Self { panels, steps, .. } = packed;
        let panel_len = packed.panel_len();
        let matrix_len = packed.matrix_len();
        let task_len = panel_len * MAX_PANELS_PER_TASK.min(panels.count.div_ceil(threads.count()));
        // A word takes about a nanosecond.
        let nanos = matrix_len;

        for (index, target) in packed.words_mut().chunks_mut(matrix_len).enumerate() {
            let matrix = &source.bytes()[index * layout.matrix_stride * source.dtype().width()..];
            threads.for_each_chunk(target, task_len, nanos, |start, chunk| {
                for steps in step_runs(steps) {
                    for (target, panel) in chunk.chunks_mut(panel_len).zip(start / panel_len..) {
                        let target = &mut target[steps.start * panels.width_of(panel)..];
                        let rows = layout.rows_of(steps.clone(), tiles.arithmetic);
                        pack_panel(tiles, matrix, &layout, rows, &panels, panel, target);
                    }
                }
            });
        }
        if tiles.arithmetic == Arithmetic::Int8 {
            packed.column_sums = packed.sum_columns();
        }
        Ok(packed)
    }

    /// Allocates the panels, without filling them.
    pub(super) fn zeroed(source: &Tensor, layout: Layout, tiles: &TileKernels) -> Result<Self> {
        let panels = Panels::new(tiles, layout.columns);
        let steps = layout.steps(tiles.arithmetic);
        Ok(Self {
            words: Tensor::zeros(DType::F32, &[layout.matrices, steps, panels.padded_columns])?,
            layout,
            panels,
            steps,
            statistics: None,
            column_sums: Vec::new(),
            _source: source.clone(),
        })
    }

    fn sum_columns(&self) -> Vec<i32> {
        let mut sums = vec![0i32; self.layout.matrices * self.panels.padded_columns];
        let matrices = self.words().chunks(self.matrix_len());
        for (matrix, sums) in matrices.zip(sums.chunks_mut(self.panels.padded_columns)) {
            for (panel, sums) in
                matrix.chunks(self.panel_len()).zip(sums.chunks_mut(self.panels.width))
            {
                for step in panel.chunks(sums.len()) {
                    for (sum, word) in sums.iter_mut().zip(step) {
                        let bytes = word.to_le_bytes().map(|byte| i32::from(byte as i8));
                        *sum = sum.wrapping_add(bytes.iter().sum());
                    }
                }
            }
        }
        sums
    }

    #[inline]
    pub(super) fn words(&self) -> &[Word] {
        self.words.data()
    }

    pub(super) fn words_mut(&mut self) -> &mut [Word] {
        self.words.data_mut()
    }

    /// The words of a panel of full width.
    #[inline]
    pub(super) fn panel_len(&self) -> usize {
        self.steps * self.panels.width
    }

    /// The words of all the panels of one matrix.
    #[inline]
    pub(super) fn matrix_len(&self) -> usize {
        self.steps * self.panels.padded_columns
    }
}

/// Cuts so many steps into the runs that are packed at a time.
pub(super) fn step_runs(steps: usize) -> impl Iterator<Item = Range<usize>> {
    (0..steps).step_by(STEPS_AT_A_TIME).map(move |start| start..steps.min(start + STEPS_AT_A_TIME))
}

/// Packs some rows of one of a matrix's panels to the start of `target`. The rows begin a step.
pub(super) fn pack_panel(
    tiles: &TileKernels,
    matrix: &[u8],
    layout: &Layout,
    rows: Range<usize>,
    panels: &Panels,
    panel: usize,
    target: &mut [Word],
) {
    let columns = panels.columns(panel..panel + 1);
    let source = PanelSource { matrix, layout, rows, columns, width: panels.width_of(panel) };
    (tiles.pack_panel)(&source, target);
}
