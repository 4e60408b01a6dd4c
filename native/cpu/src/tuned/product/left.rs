//! The left matrix of a product: where each tile finds its rows, and where their results go.
//!
//! In `a × b`, the *left* matrix is `a`, and its *depth* is its number of columns. The inner loop
//! computes a *tile* of a few rows at a time. It reads them through *segments*, each of which has a
//! pointer for every row to a contiguous part of the depth.

use std::array;
use std::ops::Range;

use bytemuck::cast_slice;

use super::layout::Layout;
use super::tile::{Repeats, Segment};
use super::windows::{WindowCursor, Windows};
use crate::scratch::Scratch;
use crate::simd::MAX_TILE_ROWS;

/// How a tensor holds the left matrix.
pub(in crate::tuned) enum Left {
    /// The rows are contiguous, and so far apart.
    RowMajor { stride: usize },
    /// The columns are contiguous, and so far apart. Only float32 is stored so.
    ColumnMajor { stride: usize },
    /// Each row is what one window of a convolution covers.
    Windows(Box<Windows>),
}

impl Left {
    /// A number of elements that divides the start and the length of every segment.
    pub(super) fn segment_unit(&self, right: &Layout) -> usize {
        match self {
            Self::Windows(windows) => windows.tap_len(),
            _ => right.depth(),
        }
    }
}

/// The left side of one tile. It is rewritten for each tile in turn.
pub(super) struct LeftTile<'a> {
    pub segments: &'a mut Vec<Segment>,
    /// Where each row's results start in the output.
    pub output_rows: [usize; MAX_TILE_ROWS],
    /// A copy of the rows, for a matrix in which they are not contiguous.
    transposed: Scratch,
}

impl<'a> LeftTile<'a> {
    #[inline]
    pub fn new(segments: &'a mut Vec<Segment>) -> Self {
        Self { segments, output_rows: [0; MAX_TILE_ROWS], transposed: Scratch::new() }
    }
}

/// Goes down the rows of a left matrix a tile at a time, over part of its depth.
pub(super) struct LeftCursor<'a> {
    left: &'a Left,
    matrix: &'a [u8],
    /// The bytes of an element.
    width: usize,
    depth: Range<usize>,
    /// Where the results of the matrix's first row start in the output.
    output_start: usize,
    output_stride: usize,
    /// The next row of a plain matrix.
    row: usize,
    /// The next row of windows.
    window: WindowCursor,
}

impl<'a> LeftCursor<'a> {
    /// Starts at this row.
    #[inline]
    pub fn new(
        left: &'a Left,
        matrix: &'a [u8],
        width: usize,
        row: usize,
        depth: Range<usize>,
    ) -> Self {
        let window = match left {
            Left::Windows(windows) => windows.cursor_at(row),
            _ => WindowCursor::default(),
        };
        Self { left, matrix, width, depth, output_start: 0, output_stride: 0, row, window }
    }

    /// Says where the matrix's results start in the output, and how far apart their rows are.
    #[inline]
    pub fn with_output(self, output_start: usize, output_stride: usize) -> Self {
        Self { output_start, output_stride, ..self }
    }

    /// Describes the next `height` rows in `tile`, which must hold what the last call left there.
    /// It moves on past up to `max_count` such tiles, if they differ only in where they lie.
    #[inline(always)]
    pub fn next_tiles(&mut self, height: usize, max_count: usize, tile: &mut LeftTile) -> Repeats {
        let len = self.depth.len();
        match *self.left {
            Left::RowMajor { stride } => {
                let first =
                    self.matrix[(self.row * stride + self.depth.start) * self.width..].as_ptr();
                self.take_contiguous_rows(first, stride, height, tile);
                self.row += (max_count - 1) * height;
                let left_bytes = height * stride * self.width;
                Repeats { count: max_count, left_bytes, results: height * self.output_stride }
            }
            Left::ColumnMajor { stride } => {
                let source = &cast_slice(self.matrix)[self.depth.start * stride + self.row..];
                let copy = tile.transposed.floats(height * len);
                transpose(source, stride, height, copy);
                self.take_contiguous_rows(copy.as_ptr().cast(), len, height, tile);
                Repeats::ONCE
            }
            Left::Windows(ref windows) => {
                // Moving the last tile's pointers along is cheaper than finding each window anew.
                if !windows.try_slide(&mut self.window, height, tile) {
                    let start = self.output_start;
                    windows.locate(&mut self.window, self.matrix, &self.depth, start, height, tile);
                }
                windows.repeat(&mut self.window, height, max_count)
            }
        }
    }

    /// Makes a tile of a single segment, whose rows are `stride` apart.
    #[inline(always)]
    fn take_contiguous_rows(
        &mut self,
        first: *const u8,
        stride: usize,
        height: usize,
        tile: &mut LeftTile,
    ) {
        let rows = array::from_fn(|row| first.wrapping_add(row * stride * self.width));
        tile.segments.clear();
        tile.segments.push(Segment { rows, start: 0, len: self.depth.len() });
        tile.output_rows =
            array::from_fn(|row| self.output_start + (self.row + row) * self.output_stride);
        self.row += height;
    }
}

/// Fills a row-major matrix of a few rows from a column-major one, four columns at a time.
fn transpose(source: &[f32], source_stride: usize, rows: usize, target: &mut [f32]) {
    let columns = target.len() / rows;
    let source_column = |column: usize| &source[column * source_stride..][..rows];
    let quads_end = columns - columns % 4;

    for column in (0..quads_end).step_by(4) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|i| source_column(column + i));
        for (row, slots) in (0..rows).zip(target.chunks_mut(columns)) {
            slots[column..][..4].copy_from_slice(&[a[row], b[row], c[row], d[row]]);
        }
    }
    for column in quads_end..columns {
        for (slots, &x) in target.chunks_mut(columns).zip(source_column(column)) {
            slots[column] = x;
        }
    }
}
