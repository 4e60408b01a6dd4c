//! Where a tensor holds the right matrices of a product, before they are packed. In `a × b`, the
//! *right* matrix is `b`. Packing copies it into the order in which the inner loop reads it.

use std::ops::Range;

use crate::simd::Arithmetic;

/// The addresses of some matrices within a tensor.
///
/// The rows come in runs of `rows_per_tap`, so that a transposed convolution can pick some of its
/// filter's taps. A plain matrix is a single run. Row `r` of run `t` of matrix `m` has column `c`
/// at `m × matrix_stride + tap_offsets[t] + r × row_stride + c × column_stride`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::tuned) struct Layout {
    pub matrices: usize,
    pub matrix_stride: usize,
    pub tap_offsets: Vec<usize>,
    pub rows_per_tap: usize,
    pub columns: usize,
    /// This or `column_stride` is 1.
    pub row_stride: usize,
    pub column_stride: usize,
    /// It is empty except for Winograd's transform of a filter. There, matrix `m` is not stored,
    /// but is a linear combination of the stored ones with the factors `blends[m]`. Those are the
    /// bits of floats, so that a layout can be hashed.
    pub blends: Vec<Vec<u32>>,
}

impl Layout {
    /// Matrices that follow each other, each stored row by row.
    pub fn row_major(matrices: usize, rows: usize, columns: usize) -> Self {
        Self {
            matrices,
            matrix_stride: rows * columns,
            tap_offsets: vec![0],
            rows_per_tap: rows,
            columns,
            row_stride: columns,
            column_stride: 1,
            blends: Vec::new(),
        }
    }

    /// Matrices that follow each other, each stored column by column.
    pub fn column_major(matrices: usize, rows: usize, columns: usize) -> Self {
        Self { row_stride: 1, column_stride: rows, ..Self::row_major(matrices, rows, columns) }
    }

    /// The rows of a matrix.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.tap_offsets.len() * self.rows_per_tap
    }

    /// The micro-kernel's steps down a matrix. Each takes one word of a column.
    #[inline]
    pub(super) fn steps(&self, arithmetic: Arithmetic) -> usize {
        self.depth().div_ceil(arithmetic.per_word())
    }

    /// The rows that some steps take.
    #[inline]
    pub(super) fn rows_of(&self, steps: Range<usize>, arithmetic: Arithmetic) -> Range<usize> {
        let per_word = arithmetic.per_word();
        steps.start * per_word..self.depth().min(steps.end * per_word)
    }

    /// Where an element lies, counted from the start of its matrix.
    #[inline]
    pub(super) fn offset(&self, row: usize, column: usize) -> usize {
        let first_row = self.tap_offsets[row / self.rows_per_tap];
        first_row + row % self.rows_per_tap * self.row_stride + column * self.column_stride
    }

    /// How many rows from this one on are evenly spaced.
    #[inline]
    pub(super) fn rows_left_in_tap(&self, row: usize) -> usize {
        self.rows_per_tap - row % self.rows_per_tap
    }
}
