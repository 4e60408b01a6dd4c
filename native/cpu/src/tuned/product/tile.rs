//! The micro-kernel: a few rows of the left matrix, read where they lie, times packed panels.
//!
//! The left matrix is `rows × depth`, and a *panel* is `W` vectors of the right matrix's columns,
//! stored in the order in which they are read. A *tile* is `R` rows of `W` vectors of sums, which
//! stay in registers. Each *step* along the depth loads `W` vectors from the panel, broadcasts a
//! word of each left row, and does `R × W` multiply-adds. A *word* is 32 bits of elements.
//!
//! A *strip* is a row of tiles: the same left rows times one panel after another. The right matrix
//! is also called the *weights*, since in a model it usually is.

// Sums stay in registers only if they are indexed by loops that the compiler unrolls completely.
#![allow(clippy::needless_range_loop)]

use crate::scratch::LINE_BYTES;
use crate::simd::{Arithmetic, Dot, FloatSink, MAX_TILE_ROWS, Sink, Source, Vector, prefetch};
use crate::tuned::epilogue::Target;

/// The steps in one iteration of the inner loop.
pub(super) const UNROLL: usize = 4;

/// The bits of a word, in the type that vectors load and store.
pub(super) type Word = f32;

/// Where each of a tile's left rows has its elements, of whichever type.
pub(super) type RowPointers = [*const u8; MAX_TILE_ROWS];

/// A part of the depth over which each of a tile's left rows is contiguous in memory.
///
/// It is counted in elements. The micro-kernel takes only segments of whole words.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub rows: RowPointers,
    /// Where the part begins, counted from the first row of the panels.
    pub start: usize,
    pub len: usize,
}

/// The arguments of the micro-kernel: the same left rows times several panels of one width, and
/// then perhaps the rows after them.
pub(super) struct Strip<'a> {
    /// The left rows, in contiguous parts. Any depth that they leave out counts as zeros.
    pub segments: &'a [Segment],
    pub repeats: Repeats,
    pub first_panel: *const Word,
    pub panel_stride: usize,
    pub panel_count: usize,
    /// The lanes in use in each panel's last vector.
    pub last_lanes: usize,
    /// What the integer sums of each column start from, from the first panel's on; or null for
    /// zero.
    pub initial_sums: *const Word,
    pub target: &'a Target<'a>,
    pub output_rows: &'a [usize; MAX_TILE_ROWS],
    /// The target's column for the first panel.
    pub output_column: usize,
    /// Where the bare sums go in place of the target, if anywhere.
    pub staging: Option<Staging>,
    /// The distance in words from each panel to later weights, which are prefetched meanwhile.
    pub prefetch_offset: isize,
    /// How many words further on the next strip starts to prefetch.
    pub prefetch_share: usize,
    /// How many bytes the prefetching advances in one iteration of the inner loop.
    pub prefetch_stride: usize,
}

impl Strip<'_> {
    /// Moves on past so many panels of this width.
    #[inline(always)]
    pub fn skip_panels(&mut self, count: usize, width: usize) {
        let columns = count * width;
        self.first_panel = self.first_panel.wrapping_add(count * self.panel_stride);
        self.output_column += columns;
        if !self.initial_sums.is_null() {
            self.initial_sums = self.initial_sums.wrapping_add(columns);
        }
        if let Some(staging) = &mut self.staging {
            staging.sums = staging.sums.wrapping_add(columns);
        }
    }
}

/// Strips that differ only in where they lie. With a short depth, a call for each would take as
/// long as its products.
#[derive(Clone, Copy)]
pub(super) struct Repeats {
    pub count: usize,
    /// How many bytes further on each next strip's left rows are.
    pub left_bytes: usize,
    /// How many elements further on its results are.
    pub results: usize,
}

impl Repeats {
    pub const ONCE: Self = Self { count: 1, left_bytes: 0, results: 0 };
}

/// A matrix for the bare sums of one strip, whose rows have room for whole vectors.
#[derive(Clone, Copy)]
pub(super) struct Staging {
    /// The first panel's first sum.
    pub sums: *mut Word,
    pub stride: usize,
    /// Whether the matrix holds partial sums, which are added.
    pub resumes: bool,
    /// Whether integer sums are stored as floats.
    pub converts: bool,
}

/// The [`Strip::prefetch_stride`] if so many strips use the same panels.
///
/// They share the prefetching of the later weights, so each advances `1 / strips` as fast as it
/// reads. An iteration reads `UNROLL` steps but prefetches at most one, so with fewer strips than
/// that, some weights are not prefetched.
#[inline]
pub(super) fn prefetch_stride(panel_width: usize, strips: usize) -> usize {
    (size_of::<Word>() * panel_width * UNROLL).div_ceil(strips.max(UNROLL))
}

/// Safety: all that the strip points to exists, for the kernel's number of rows and width.
pub(super) type TileKernel = unsafe fn(&Strip);

/// One tile of the strips.
#[derive(Clone, Copy)]
struct Tile {
    /// Which of the repeated strips it is in.
    strip: usize,
    panel: *const Word,
    /// Its first column, counted from the first panel's.
    column: usize,
}

/// A [`TileKernel`] for `R` rows of `W` vectors. The sink stores the arithmetic's own narrow type.
pub(super) unsafe fn multiply_strips<D, S, const R: usize, const W: usize>(strip: &Strip)
where
    D: Dot,
    S: Sink<Register = D::Register>,
{
    D::enable(
        #[inline(always)]
        // SAFETY: the caller guarantees that the panels, the segments and the results exist.
        move || unsafe {
            let is_float32 = const { matches!(D::ARITHMETIC, Arithmetic::Float32) };
            for repeat in 0..strip.repeats.count {
                let mut rows = [0; R];
                for row in 0..R {
                    rows[row] = strip.output_rows[row] + repeat * strip.repeats.results;
                }
                for index in 0..strip.panel_count {
                    let panel = strip.first_panel.add(index * strip.panel_stride);
                    let tile =
                        Tile { strip: repeat, panel, column: index * W * D::Register::LANES };
                    if is_float32 {
                        prefetch_results::<S, f32, R, W>(strip, tile, &rows);
                        let sums = sum_tile::<D, R, W>(strip, tile);
                        store::<S, f32, R, W>(strip, tile, &rows, sums);
                    } else {
                        multiply_narrow_tile::<D, S, R, W>(strip, tile, &rows);
                    }
                }
            }
        },
    );
}

/// Computes a tile of bfloat16 or int8, and stages it or stores it. Safety: as for [`TileKernel`].
#[inline(always)]
unsafe fn multiply_narrow_tile<D, S, const R: usize, const W: usize>(
    strip: &Strip,
    tile: Tile,
    rows: &[usize; R],
) where
    D: Dot,
    S: Sink<Register = D::Register>,
{
    let is_narrow = strip.target.is_narrow();
    if is_narrow {
        prefetch_results::<S, S::Residual, R, W>(strip, tile, rows);
    } else {
        prefetch_results::<FloatSink<D::Register>, S::Residual, R, W>(strip, tile, rows);
    }

    // SAFETY: the caller guarantees the operands, the results, and the staging's whole vectors.
    unsafe {
        let mut sums = sum_tile::<D, R, W>(strip, tile);
        macro_rules! for_each_sum {
            (|$sum:ident $(, $slot:ident in $staging:ident)?| $body:expr) => {
                for row in 0..R {
                    for vector in 0..W {
                        let $sum = &mut sums[row][vector];
                        $(
                            let column = tile.column + vector * D::Register::LANES;
                            let $slot = $staging.sums.add(row * $staging.stride + column);
                        )?
                        $body;
                    }
                }
            };
        }

        if let Some(staging) = strip.staging.filter(|staging| staging.resumes) {
            for_each_sum!(|sum, slot in staging| *sum = D::add(*sum, Vector::load(slot)));
        }
        if S::Element::IS_LEVEL && strip.staging.is_none_or(|staging| staging.converts) {
            for_each_sum!(|sum| *sum = sum.bits_as_number());
        }

        if let Some(staging) = strip.staging {
            for_each_sum!(|sum, slot in staging| sum.store(slot));
        } else if S::Element::IS_LEVEL || is_narrow {
            store::<S, S::Residual, R, W>(strip, tile, rows, sums);
        } else {
            store::<FloatSink<D::Register>, S::Residual, R, W>(strip, tile, rows, sums);
        }
    }
}

#[inline(always)]
fn prefetch_results<S: Sink, T: Source, const R: usize, const W: usize>(
    strip: &Strip,
    tile: Tile,
    rows: &[usize; R],
) {
    for row in rows {
        let offset = row + strip.output_column + tile.column;
        strip.target.prefetch::<S, T>(offset, W * S::Register::LANES);
    }
}

/// Stores a tile through the epilogue. Safety: as for [`TileKernel`].
#[inline(always)]
unsafe fn store<S: Sink, T: Source, const R: usize, const W: usize>(
    strip: &Strip,
    tile: Tile,
    rows: &[usize; R],
    sums: [[S::Register; W]; R],
) {
    let Strip { target, last_lanes, .. } = *strip;
    let column = strip.output_column + tile.column;
    // SAFETY: the caller guarantees the results.
    unsafe {
        if last_lanes == S::Register::LANES {
            target.store_as::<S, T, R, W>(sums, rows, column, S::Register::LANES);
        } else {
            // A reference to the sums themselves would keep them out of the registers.
            let copy = sums;
            target.store_ragged::<S, T>(copy.as_flattened(), W, rows, column, last_lanes);
        }
    }
}

/// How many independent copies of its sums a tile takes turns with, if it has so many vectors of
/// sums. With too few in all, each multiply-add would wait for the one before it.
const fn accumulator_sets<D: Dot>(sum_count: usize) -> usize {
    // Two units work at once, and a multiply-add of bfloat16 takes six cycles instead of four.
    let needed = if matches!(D::ARITHMETIC, Arithmetic::BFloat16) { 12 } else { 5 };
    if sum_count >= needed {
        1
    } else if 2 * sum_count >= needed {
        2
    } else {
        4
    }
}

/// Multiplies the strip's left rows by one panel.
///
/// Safety: each segment's rows are readable, and the panel has the rows that the segment covers.
#[inline(always)]
unsafe fn sum_tile<D: Dot, const R: usize, const W: usize>(
    strip: &Strip,
    tile: Tile,
) -> [[D::Register; W]; R] {
    let per_word = const { D::ARITHMETIC.per_word() };
    let step_words = W * D::Register::LANES;
    let sets = const { accumulator_sets::<D>(R * W) };
    let mut sums = [[[D::Register::zero(); W]; R]; UNROLL];
    if const { matches!(D::ARITHMETIC, Arithmetic::Int8) } && !strip.initial_sums.is_null() {
        for vector in 0..W {
            let column = tile.column + vector * D::Register::LANES;
            // SAFETY: there is a sum for each column of the panels.
            let initial = unsafe { Vector::load(strip.initial_sums.add(column)) };
            for row in 0..R {
                sums[0][row][vector] = initial;
            }
        }
    }

    let panel = tile.panel;
    let left_shift = tile.strip * strip.repeats.left_bytes;
    let mut ahead = panel
        .wrapping_offset(strip.prefetch_offset)
        .wrapping_add(tile.strip * strip.prefetch_share);
    let ahead_stride = strip.prefetch_stride;
    for segment in strip.segments {
        // SAFETY: `at` stays within the segment, and `weights` at the step of the panel that has
        // it.
        unsafe {
            let Segment { mut rows, start, len } = *segment;
            for row in 0..R {
                rows[row] = rows[row].add(left_shift);
            }
            let steps = len / per_word;
            let mut weights = panel.add(start / per_word * step_words);
            let mut at = 0;

            while at < steps - steps % UNROLL {
                for line in 0..(step_words * size_of::<Word>()).div_ceil(LINE_BYTES) {
                    prefetch(ahead.wrapping_byte_add(line * LINE_BYTES));
                }
                ahead = ahead.wrapping_byte_add(ahead_stride);
                const { assert!(UNROLL == 4, "the steps below are written out") };
                step::<D, R, W>(&mut sums[0], &rows, at, &mut weights);
                step::<D, R, W>(&mut sums[1 % sets], &rows, at + 1, &mut weights);
                step::<D, R, W>(&mut sums[2 % sets], &rows, at + 2, &mut weights);
                step::<D, R, W>(&mut sums[3 % sets], &rows, at + 3, &mut weights);
                at += UNROLL;
            }
            for _ in 0..steps % UNROLL {
                step::<D, R, W>(&mut sums[0], &rows, at, &mut weights);
                at += 1;
            }
        }
    }

    for set in 1..sets {
        for row in 0..R {
            for vector in 0..W {
                sums[0][row][vector] = D::add(sums[0][row][vector], sums[set][row][vector]);
            }
        }
    }
    sums[0]
}

/// Does one step, for each row's word `at`, and moves `weights` to the next step.
///
/// Safety: the rows have that word, and the panel has the step.
#[inline(always)]
unsafe fn step<D: Dot, const R: usize, const W: usize>(
    sums: &mut [[D::Register; W]; R],
    rows: &RowPointers,
    at: usize,
    weights: &mut *const Word,
) {
    let lanes = D::Register::LANES;
    // SAFETY: the caller guarantees these words.
    unsafe {
        let mut right = [D::right(Vector::load(*weights)); W];
        for vector in 1..W {
            right[vector] = D::right(Vector::load(weights.add(vector * lanes)));
        }
        *weights = weights.add(W * lanes);

        for row in 0..R {
            let left = D::left(Vector::splat(rows[row].cast::<Word>().add(at).read_unaligned()));
            for vector in 0..W {
                sums[row][vector] = D::multiply_add(left, right[vector], sums[row][vector]);
            }
        }
    }
}
