//! The zero points and the ranges of an int8 product.
//!
//! The micro-kernel sums the bare levels `a × b`. With the zero points `za` and `zb`, and a depth
//! of `k`, the wanted sum is
//!
//! ```text
//! Σ (a − za)(b − zb) = Σ a b − za (Σ b − k zb) − zb Σ a
//! ```
//!
//! Usually `za` is fixed and `zb` is zero, so the sums of each column just start from `−za Σ b`.
//! Otherwise each row of sums gets a correction: `Σ a` differs from row to row, and so does the
//! `za` of a dynamic range. All of this is exact, in integers that wrap around.

use bytemuck::cast_slice;
use tenon_core::DType;

use super::pack::Packed;
use super::tile::{Segment, Word};
use crate::fused::{DynamicRange, Encoding, Grid};
use crate::general::in_chunks;
use crate::simd::{Level, Vector};
use crate::tuned::Machine;

/// What the zero points add to the sums of one int8 product.
pub(super) struct ZeroPoints {
    /// For each padded column of each matrix, what its sums start from.
    initial: Vec<i32>,
    /// For each of those, what a row's own factor is multiplied by. It is empty if rows have none.
    column_terms: Vec<i32>,
}

impl ZeroPoints {
    /// A dynamic range is not combined with weights that have a zero point.
    pub fn new(left: Encoding, right_zero_point: i32, weights: &Packed) -> Self {
        let sums = weights.column_sums.iter();
        let Some(grid) = left.grid() else {
            let column_terms = sums.map(|sum| sum.wrapping_neg()).collect();
            return Self { initial: vec![0; weights.column_sums.len()], column_terms };
        };

        let left_zero_point = grid.stored_as(Grid::NATIVE).zero_point;
        let zeros = (weights.layout.depth() as i32).wrapping_mul(right_zero_point);
        let initial = sums.map(|sum| zeros.wrapping_sub(*sum).wrapping_mul(left_zero_point));
        let term_count = if right_zero_point == 0 { 0 } else { weights.column_sums.len() };
        Self { initial: initial.collect(), column_terms: vec![-right_zero_point; term_count] }
    }

    /// What the sums start from, from one of all the padded columns on.
    #[inline]
    pub fn initial(&self, column: usize) -> *const Word {
        cast_slice::<i32, Word>(&self.initial[column..]).as_ptr()
    }

    /// Whether each row of sums needs a correction of its own.
    pub fn differ_by_row(&self) -> bool {
        !self.column_terms.is_empty()
    }

    /// The terms from one of all the padded columns on, if rows need a correction.
    #[inline]
    pub fn column_terms(&self, column: usize) -> Option<&[i32]> {
        self.differ_by_row().then(|| &self.column_terms[column..])
    }
}

/// The inner loops for the corrections of rows.
#[derive(Clone, Copy)]
pub(super) struct LevelKernels {
    /// Replaces each integer sum by the float `(sum + factor × term) × scale`.
    pub correct: fn(sums: &mut [Word], terms: &[i32], factor: i32, scale: f32),
    /// Adds up the levels of one of a tile's rows. Safety: the segments are readable.
    pub sum_row: unsafe fn(&[Segment], row: usize) -> i32,
}

impl LevelKernels {
    pub fn new<V: Vector>() -> Self {
        Self { correct: correct::<V>, sum_row: sum_row::<V> }
    }
}

// The compiler vectorises these two loops, for the instructions that `enable` gives it.

fn correct<V: Vector>(sums: &mut [Word], terms: &[i32], factor: i32, scale: f32) {
    V::enable(
        #[inline(always)]
        move || {
            for (sum, term) in sums.iter_mut().zip(terms) {
                let exact = (sum.to_bits() as i32).wrapping_add(term.wrapping_mul(factor));
                *sum = exact as f32 * scale;
            }
        },
    );
}

unsafe fn sum_row<V: Vector>(segments: &[Segment], row: usize) -> i32 {
    V::enable(
        #[inline(always)]
        move || {
            let mut sum = 0i32;
            for segment in segments {
                // SAFETY: the caller guarantees the segment.
                let levels: &[Level] =
                    unsafe { std::slice::from_raw_parts(segment.rows[row].cast(), segment.len) };
                for &level in levels {
                    sum = sum.wrapping_add(level.into());
                }
            }
            sum
        },
    )
}

/// The grid of each of `count` equal parts of x, for a left operand with a dynamic range.
pub(in crate::tuned) fn measure_ranges(
    machine: &Machine,
    x: &[f32],
    count: usize,
    range: DynamicRange,
) -> Vec<Grid> {
    let part_len = x.len() / count;
    let folds = &machine.routines.vector.folds;
    let mut grids = vec![Grid::new(Grid::NATIVE, 0.0, 0); count];
    in_chunks(&machine.threads, &mut grids, 1, part_len, &|start, grids| {
        for (grid, part) in grids.iter_mut().zip(x[start * part_len..].chunks(part_len)) {
            *grid = grid_between((folds.min.row)(part), (folds.max.row)(part), range);
        }
    });
    grids
}

/// The grid for values from `least` to `greatest`. If those are NaN, so is its scale.
fn grid_between(least: f32, greatest: f32, range: DynamicRange) -> Grid {
    let low = least.clamp(f32::NEG_INFINITY, 0.0);
    let high = greatest.clamp(0.0, f32::INFINITY);
    let grid = if range.is_asymmetric {
        let scale = (high - low) / DynamicRange::ASYMMETRIC_STEPS;
        // A range of no width gives NaN here, which becomes zero.
        Grid::new(DType::U8, scale, i32::from((-low / scale).round_ties_even() as u8))
    } else {
        let magnitude = if high > -low { high } else { -low };
        Grid::new(DType::I8, magnitude / DynamicRange::SYMMETRIC_STEPS, 0)
    };
    grid.stored_as(Grid::NATIVE)
}
