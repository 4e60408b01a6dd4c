//! A float32 matrix times one vector, as dot products. The general product gives each column of
//! results a SIMD lane, so for a single column it would waste all lanes but one.

use std::ops::Range;

use crate::simd::Register;
use crate::tuned::epilogue::Target;

/// So many rows share each load of the vector, and overlap their chains of additions.
const ROWS_AT_A_TIME: usize = 4;

/// Which operand of the product is the vector.
#[derive(Clone, Copy)]
pub(in crate::tuned) enum VectorSide {
    /// The results are the columns of the output's only row.
    Left,
    /// The results are the rows of the output's only column.
    Right,
}

/// Stores the dot product of the vector with each of these rows of a row-major matrix.
///
/// Safety: the target has those results, and no other thread uses them.
pub(in crate::tuned) type Gemv =
    unsafe fn(matrix: &[f32], rows: Range<usize>, vector: &[f32], side: VectorSide, &Target);

/// The [`Gemv`] for one vector type.
pub(in crate::tuned) unsafe fn gemv<V: Register>(
    matrix: &[f32],
    rows: Range<usize>,
    vector: &[f32],
    side: VectorSide,
    target: &Target,
) {
    let depth = vector.len();
    assert!(rows.end * depth <= matrix.len());
    V::enable(
        #[inline(always)]
        // SAFETY: the assertion covers the loads, and the caller guarantees the results.
        move || unsafe {
            for first in rows.clone().step_by(ROWS_AT_A_TIME) {
                // A short last group repeats its last row.
                let row = |i: usize| matrix.as_ptr().add((first + i).min(rows.end - 1) * depth);
                let totals = dot_products::<V>([row(0), row(1), row(2), row(3)], vector);

                for (index, total) in (first..rows.end).zip(totals) {
                    let (row, column) = match side {
                        VectorSide::Left => (0, index),
                        VectorSide::Right => (index, 0),
                    };
                    // This stores one lane, after any scale, bias, residual and clamp.
                    target.store([[V::splat(total)]], &[row], column, 1);
                }
            }
            // Any other activation runs now. The results are adjacent in memory whichever operand
            // is the vector, so they count as one row.
            target.activate(&[0], rows);
        },
    );
}

/// Safety: each row is as long as the vector.
#[inline(always)]
unsafe fn dot_products<V: Register>(
    rows: [*const f32; ROWS_AT_A_TIME],
    vector: &[f32],
) -> [f32; ROWS_AT_A_TIME] {
    let depth = vector.len();
    let mut sums = [V::zero(); ROWS_AT_A_TIME];
    let mut at = 0;
    // SAFETY: no load goes beyond `depth`.
    unsafe {
        while at + V::LANES <= depth {
            let factors = V::load(vector.as_ptr().add(at));
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = V::load(row.add(at)).mul_add(factors, *sum);
            }
            at += V::LANES;
        }
        if at < depth {
            let factors = V::zero().load_first(vector.as_ptr().add(at), depth - at);
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = V::zero().load_first(row.add(at), depth - at).mul_add(factors, *sum);
            }
        }
    }
    [sums[0].sum(), sums[1].sum(), sums[2].sum(), sums[3].sum()]
}
