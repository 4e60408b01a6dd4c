//! A matrix times one vector, where a tile would use a single lane.

use std::ops::Range;

use crate::simd::Vector;
use crate::tuned::finish::Target;

/// Stores the dot product of each of these rows with the vector, along the target's columns if
/// `across` and else down its only one.
///
/// Safety: the target has those places, for this thread alone.
pub(in crate::tuned) type Dots =
    unsafe fn(matrix: &[f32], rows: Range<usize>, vector: &[f32], &Target, across: bool);

pub(in crate::tuned) unsafe fn dots<V: Vector>(
    matrix: &[f32],
    rows: Range<usize>,
    vector: &[f32],
    target: &Target,
    across: bool,
) {
    const TOGETHER: usize = 4;
    let depth = vector.len();
    assert!(rows.end * depth <= matrix.len());
    V::enable(
        #[inline(always)]
        // SAFETY: the assertion covers the loads, and the caller's promise the stores.
        move || unsafe {
            for first in rows.clone().step_by(TOGETHER) {
                let row = |i: usize| matrix.as_ptr().add((first + i).min(rows.end - 1) * depth);
                let starts = [row(0), row(1), row(2), row(3)];
                let mut sums = [V::zero(); TOGETHER];
                let mut at = 0;
                while at + V::LANES <= depth {
                    let right = V::load(vector.as_ptr().add(at));
                    for (sum, start) in sums.iter_mut().zip(starts) {
                        *sum = V::load(start.add(at)).mul_add(right, *sum);
                    }
                    at += V::LANES;
                }
                if at < depth {
                    let right = V::zero().load_first(vector.as_ptr().add(at), depth - at);
                    for (sum, start) in sums.iter_mut().zip(starts) {
                        *sum = V::zero().load_first(start.add(at), depth - at).mul_add(right, *sum);
                    }
                }
                let totals = [sums[0].sum(), sums[1].sum(), sums[2].sum(), sums[3].sum()];
                for (index, total) in (first..rows.end).zip(totals) {
                    let (row, column) = if across { (0, index) } else { (index, 0) };
                    target.store([[V::splat(total)]], &[row], column, 1);
                }
            }
            target.activate(&[0], rows);
        },
    );
}
