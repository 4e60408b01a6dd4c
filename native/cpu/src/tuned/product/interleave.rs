//! Copies part of a right matrix into a panel, in the words of each arithmetic.
//!
//! A *panel* is a few vectors of the matrix's columns. It has a row of *words* for each step of the
//! micro-kernel, and a word holds one, two or four consecutive elements of a column.

use std::array;
use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::layout::Layout;
use super::tile::Word;
use crate::simd::{MAX_LANES, Register};

/// The widest panel has 4 vectors of 16 lanes.
const MAX_PANEL_WIDTH: usize = 64;

/// A column of a column-major matrix is converted so many words at a time.
const RUN_WORDS: usize = 16;

/// The part of a matrix that goes into one panel.
pub(super) struct PanelSource<'a> {
    /// The tensor's bytes, from this matrix on.
    pub matrix: &'a [u8],
    pub layout: &'a Layout,
    /// The matrix's rows. The first begins a word.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The panel's width, which rounds the columns up to whole vectors.
    pub width: usize,
}

/// Fills the start of a panel. Zeros fill the last vector of each row, and the last word.
pub(super) type PackPanel = fn(&PanelSource, panel: &mut [Word]);

pub(super) fn pack_floats<V: Register>(source: &PanelSource, panel: &mut [Word]) {
    let PanelSource { layout, ref rows, ref columns, width, .. } = *source;
    let matrix: &[f32] = cast_slice(source.matrix);

    // The layout's strides hold only within a tap, so each iteration copies the rows of one.
    let mut row = rows.start;
    while row < rows.end {
        let count = layout.rows_left_in_tap(row).min(rows.end - row);
        let from = &matrix[layout.offset(row, columns.start)..];
        let to = &mut panel[(row - rows.start) * width..];
        if layout.column_stride == 1 {
            copy_rows::<V>(from, layout.row_stride, [count, columns.len()], to, width);
        } else {
            transpose::<V>(from, layout.column_stride, [count, columns.len()], to, width);
        }
        row += count;
    }
}

pub(super) fn pack_bfloat16<V: Register>(source: &PanelSource, panel: &mut [Word]) {
    V::enable(
        #[inline(always)]
        || {
            pack_words::<V, _, _>(source, panel, |[low, high]: [f32; 2]| {
                rounded(low) >> 16 | rounded(high)
            })
        },
    );
}

pub(super) fn pack_int8<V: Register>(source: &PanelSource, panel: &mut [Word]) {
    V::enable(
        #[inline(always)]
        || pack_words::<V, _, _>(source, panel, u32::from_le_bytes),
    );
}

/// The bits of the nearest bfloat16, in the upper half. Unlike `bf16::from_f32` it has no branch,
/// so loops over it are vectorised.
#[inline(always)]
fn rounded(x: f32) -> u32 {
    const LOWER_HALF: u32 = 0xffff;
    let bits = if x.is_nan() { f32::NAN.to_bits() } else { x.to_bits() };
    // Adding the lowest bit that stays takes a tie to the even neighbour.
    (bits + (LOWER_HALF >> 1) + (bits >> 16 & 1)) & !LOWER_HALF
}

/// A [`PackPanel`] for words that a function makes of `N` elements.
#[inline(always)]
fn pack_words<V: Register, T: Pod, const N: usize>(
    source: &PanelSource,
    panel: &mut [Word],
    word: impl Fn([T; N]) -> u32,
) {
    let PanelSource { layout, ref rows, ref columns, width, .. } = *source;
    let matrix: &[T] = cast_slice(source.matrix);
    let steps = rows.len().div_ceil(N);
    let panel: &mut [u32] = cast_slice_mut(&mut panel[..steps * width]);
    if columns.len() < width {
        panel.fill(0);
    }

    let mut step = 0;
    while step < steps {
        let row = rows.start + step * N;
        let slots = &mut panel[step * width..];
        let whole_words = layout.rows_left_in_tap(row).min(rows.end - row) / N;
        let offset = layout.offset(row, columns.start);

        if whole_words == 0 {
            // This word spans two taps, or the end of the matrix.
            for (slot, column) in slots.iter_mut().zip(columns.clone()) {
                *slot = word(array::from_fn(|index| match row + index {
                    row if row < rows.end => matrix[layout.offset(row, column)],
                    _ => T::zeroed(),
                }));
            }
            step += 1;
        } else if layout.column_stride == 1 {
            let slots = &mut slots[..columns.len()];
            let lines: [&[T]; N] = array::from_fn(|index| {
                &matrix[offset + index * layout.row_stride..][..slots.len()]
            });
            for (column, slot) in slots.iter_mut().enumerate() {
                *slot = word(array::from_fn(|index| lines[index][column]));
            }
            step += 1;
        } else {
            let count = whole_words.min(RUN_WORDS);
            let mut runs = [0; RUN_WORDS * MAX_PANEL_WIDTH];
            for (column, run) in runs.chunks_mut(RUN_WORDS).take(columns.len()).enumerate() {
                let elements = &matrix[offset + column * layout.column_stride..][..count * N];
                for (slot, &elements) in run.iter_mut().zip(elements.as_chunks::<N>().0) {
                    *slot = word(elements);
                }
            }
            transpose::<V>(
                cast_slice(&runs),
                RUN_WORDS,
                [count, columns.len()],
                cast_slice_mut(slots),
                width,
            );
            step += count;
        }
    }
}

/// Copies a row-major matrix to one whose rows are filled up to whole vectors with zeros.
fn copy_rows<V: Register>(
    source: &[Word],
    source_stride: usize,
    [rows, columns]: [usize; 2],
    target: &mut [Word],
    target_stride: usize,
) {
    V::enable(
        #[inline(always)]
        move || {
            for row in 0..rows {
                let from = &source[row * source_stride..][..columns];
                let to = &mut target[row * target_stride..][..target_stride];
                for (from, to) in from.chunks(V::LANES).zip(to.chunks_exact_mut(V::LANES)) {
                    V::zero().read(from).write(to);
                }
            }
        },
    );
}

/// Like [`copy_rows`], for a column-major matrix. It takes a square of vectors at a time.
#[allow(clippy::needless_range_loop)]
fn transpose<V: Register>(
    source: &[Word],
    source_stride: usize,
    [rows, columns]: [usize; 2],
    target: &mut [Word],
    target_stride: usize,
) {
    V::enable(
        #[inline(always)]
        move || {
            for first_column in (0..columns).step_by(V::LANES) {
                for first_row in (0..rows).step_by(V::LANES) {
                    let mut square = [V::zero(); MAX_LANES];
                    for index in 0..V::LANES {
                        let column = first_column + index;
                        if column < columns {
                            square[index] =
                                V::zero().read(&source[column * source_stride..][first_row..rows]);
                        }
                    }
                    swap_corners::<V, 1>(&mut square);
                    swap_corners::<V, 2>(&mut square);
                    swap_corners::<V, 4>(&mut square);
                    swap_corners::<V, 8>(&mut square);
                    for index in 0..V::LANES {
                        let row = first_row + index;
                        if row < rows {
                            square[index].write(
                                &mut target[row * target_stride + first_column..][..V::LANES],
                            );
                        }
                    }
                }
            }
        },
    );
}

/// In each block of `2 × SIDE` squared, swaps the upper right quarter with the lower left one.
/// Doing so for all powers of two transposes the square.
#[inline(always)]
fn swap_corners<V: Register, const SIDE: usize>(square: &mut [V; MAX_LANES]) {
    if SIDE >= V::LANES {
        return;
    }
    let half_of_lane: [f32; MAX_LANES] = array::from_fn(|lane| (lane & SIDE) as f32);
    let half = V::zero().read(&half_of_lane);
    for index in 0..V::LANES {
        if index & SIDE == 0 {
            let upper = square[index];
            let lower = square[index + SIDE];
            square[index] = half.if_equal(V::zero(), upper, lower.exchange_lanes(SIDE));
            square[index + SIDE] = half.if_equal(V::zero(), upper.exchange_lanes(SIDE), lower);
        }
    }
}
