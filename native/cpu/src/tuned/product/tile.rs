//! The micro-kernel: a few rows of the left matrix, read where they lie, times packed panels.

use crate::simd::{Compiled, Vector, prefetch};
use crate::tuned::finish::Target;
use crate::tuned::scratch::LINE;

/// No tile has more rows.
pub(super) const MOST_ROWS: usize = 8;

/// Steps along the depth in one turn of the inner loop.
pub(super) const UNROLL: usize = 4;

/// A stretch of the depth over which each of a tile's left rows is contiguous.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// Where each row has its `len` elements.
    pub rows: [*const f32; MOST_ROWS],
    /// The first row of the panels that it multiplies.
    pub start: usize,
    pub len: usize,
}

/// Tiles side by side: the same left rows times several panels of one width.
pub(super) struct Strip<'a> {
    /// Whatever depth they leave out counts as zero.
    pub segments: &'a [Segment],
    /// The first panel: rows of whole vectors.
    pub panel: *const f32,
    pub panel_stride: usize,
    pub panels: usize,
    /// The lanes in use in each panel's last vector.
    pub lanes: usize,
    pub target: &'a Target<'a>,
    /// The target's rows.
    pub rows: &'a [usize; MOST_ROWS],
    /// The target's column for the first panel.
    pub column: usize,
    /// From each panel to weights that are needed later, to be fetched meanwhile.
    pub ahead: isize,
    /// How many bytes that fetching advances in one turn of the inner loop.
    pub ahead_step: usize,
}

/// Safety: all that the strip points to exists, for the tile's rows and width.
type Multiply = unsafe fn(&Strip);

/// The micro-kernels of one instruction set.
pub(in crate::tuned) struct Tiles {
    pub lanes: usize,
    /// For each width in vectors, from one on, the kernel for each number of rows.
    by_width: Vec<Vec<Multiply>>,
}

impl Compiled for Tiles {
    fn compile<V: Vector>() -> Self {
        macro_rules! of_width {
            ($width:literal) => { of_width!($width: 1 2 3 4 5 6 7 8) };
            ($width:literal: $($rows:literal)+) => {{
                let mut kernels: Vec<Multiply> = Vec::new();
                $(if const { $rows <= V::TILE_ROWS[$width - 1] } {
                    kernels.push(multiply::<V, $rows, $width>);
                })+
                kernels
            }};
        }
        let mut by_width = vec![of_width!(1), of_width!(2), of_width!(3), of_width!(4)];
        by_width.retain(|kernels| !kernels.is_empty());
        Self { lanes: V::LANES, by_width }
    }
}

impl Tiles {
    /// The width in vectors of the panels that cover so many columns soonest.
    pub(super) fn best_width(&self, columns: usize) -> usize {
        let vectors = columns.div_ceil(self.lanes);
        let cost = |&width: &usize| {
            let rows = self.rows(width);
            // In half cycles, a step is bound by its multiplications, its loads or their latency.
            let step = |width: usize| (rows * width).max(rows + width + 2).max(9);
            let rest = if vectors.is_multiple_of(width) { 0 } else { step(vectors % width) };
            (vectors / width * step(width) + rest) * 840 / rows
        };
        // Of equals, the one that loads the fewest bytes for each multiplication.
        let traffic = |&width: &usize| {
            (self.rows(width) + width * self.lanes / 4) * 840 / (self.rows(width) * width)
        };
        let widths = 1..=self.by_width.len().min(vectors);
        widths.min_by_key(|width| (cost(width), traffic(width))).unwrap_or(1)
    }

    /// The most rows of a tile that is so many vectors wide. A narrower one has no fewer.
    pub(super) fn rows(&self, width: usize) -> usize {
        self.by_width[width - 1].len()
    }

    /// The kernel for so many rows and for columns that fill whole vectors.
    #[inline]
    pub(super) fn kernel(&self, rows: usize, columns: usize) -> Multiply {
        self.by_width[(columns >> self.lanes.trailing_zeros()) - 1][rows - 1]
    }
}

unsafe fn multiply<V: Vector, const R: usize, const W: usize>(strip: &Strip) {
    V::enable(
        #[inline(always)]
        // SAFETY: the contract of a `Multiply`.
        move || unsafe {
            for index in 0..strip.panels {
                let column = strip.column + index * W * V::LANES;
                for row in 0..R {
                    for line in 0..(W * V::LANES).div_ceil(LINE) {
                        strip.target.prefetch(strip.rows[row] + column + line * LINE);
                    }
                }
                let sums =
                    accumulate::<V, R, W>(strip, strip.panel.add(index * strip.panel_stride));
                if strip.lanes == V::LANES {
                    strip.target.store(sums, strip.rows, column, V::LANES);
                } else {
                    // Lending the sums themselves would keep them out of the registers.
                    let (copy, rows) = ({ sums }, &strip.rows[..R]);
                    strip.target.store_ragged(copy.as_flattened(), W, rows, column, strip.lanes);
                }
            }
        },
    );
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn accumulate<V: Vector, const R: usize, const W: usize>(
    strip: &Strip,
    panel: *const f32,
) -> [[V; W]; R] {
    // A small tile takes turns among several sets of sums, so as not to wait for its own results.
    let sets = const {
        if R * W <= 2 {
            4
        } else if R * W <= 4 {
            2
        } else {
            1
        }
    };
    let mut sums = [[[V::zero(); W]; R]; UNROLL];
    let (mut ahead, ahead_step) = (panel.wrapping_offset(strip.ahead), strip.ahead_step);
    for segment in strip.segments {
        // SAFETY: the segment's rows and the panel both have these `len` steps.
        unsafe {
            let (rows, len) = (segment.rows, segment.len);
            let mut weights = panel.add(segment.start * W * V::LANES);
            let mut at = 0;
            while at < len - len % UNROLL {
                for line in 0..(W * V::LANES).div_ceil(LINE) {
                    prefetch(ahead.wrapping_add(line * LINE));
                }
                ahead = ahead.wrapping_byte_add(ahead_step);
                step(&mut sums[0], &rows, at, &mut weights);
                step(&mut sums[1 % sets], &rows, at + 1, &mut weights);
                step(&mut sums[2 % sets], &rows, at + 2, &mut weights);
                step(&mut sums[3 % sets], &rows, at + 3, &mut weights);
                at += UNROLL;
            }
            for _ in 0..len % UNROLL {
                step(&mut sums[0], &rows, at, &mut weights);
                at += 1;
            }
        }
    }
    for set in 1..sets {
        for row in 0..R {
            for vector in 0..W {
                sums[0][row][vector] = sums[0][row][vector] + sums[set][row][vector];
            }
        }
    }
    sums[0]
}

/// Adds the products of each row's element `at` with one row of a panel, and moves past that row.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn step<V: Vector, const R: usize, const W: usize>(
    sums: &mut [[V; W]; R],
    rows: &[*const f32; MOST_ROWS],
    at: usize,
    weights: &mut *const f32,
) {
    // SAFETY: the caller keeps within the rows and the panel.
    unsafe {
        let mut right = [V::zero(); W];
        for vector in 0..W {
            right[vector] = V::load(weights.add(vector * V::LANES));
        }
        *weights = weights.add(W * V::LANES);
        for row in 0..R {
            let left = V::splat(*rows[row].add(at));
            for vector in 0..W {
                sums[row][vector] = left.mul_add(right[vector], sums[row][vector]);
            }
        }
    }
}
