//! The epilogue as a step of its own, for sums that a kernel has *staged* in the first-level cache.
//!
//! A micro-kernel stores its results itself in the usual cases. It stages them if a narrow output
//! has an activation that is no clamp, if it cannot hold partial sums, or if each row of integer
//! sums needs a correction first.

use std::ops::Range;

use super::epilogue::Target;
use crate::simd::{Sink, Vector};

/// Some rows of sums, and where their results belong.
pub(super) struct StagedRows<'a> {
    pub sums: *mut f32,
    /// The distance between the rows of sums. What lies between two rows may be overwritten.
    pub stride: usize,
    /// The rows and the columns of the [`Target`].
    pub rows: &'a [usize],
    pub columns: Range<usize>,
}

/// Safety: the sums and the results exist, and no other thread uses them.
pub(super) type Finish = unsafe fn(&Target, &StagedRows);

/// The [`Finish`] of a sink.
pub(super) unsafe fn finish<S: Sink>(target: &Target, staged: &StagedRows) {
    // SAFETY: the caller guarantees what each pass requires.
    unsafe {
        let Some(activation) = target.activation else {
            return pass::<S, true, true>(target, staged);
        };
        pass::<S, true, false>(target, staged);
        let len = (staged.rows.len() - 1) * staged.stride + staged.columns.len();
        activation.apply_in_place(std::slice::from_raw_parts_mut(staged.sums, len));
        pass::<S, false, true>(target, staged);
    }
}

/// Goes over all sums once. It `APPLIES` the epilogue up to the activation or not, and then
/// `WRITES` them to the output or puts them back. Safety: as for [`Finish`].
#[inline(always)]
unsafe fn pass<S: Sink, const APPLIES: bool, const WRITES: bool>(
    target: &Target,
    staged: &StagedRows,
) {
    S::enable(
        #[inline(always)]
        // SAFETY: the caller guarantees the rows, and no lane goes beyond their columns.
        move || unsafe {
            // A local copy stays in registers, since no store can change it.
            let target = *target;
            let lanes = S::Register::LANES;
            let Range { start, end } = staged.columns;
            for (index, &row) in staged.rows.iter().enumerate() {
                let sums = staged.sums.add(index * staged.stride).wrapping_sub(start);
                let mut column = start;
                while column + 4 * lanes <= end {
                    vectors::<S, 4, APPLIES, WRITES>(&target, sums, row, column, lanes);
                    column += 4 * lanes;
                }
                while column < end {
                    vectors::<S, 1, APPLIES, WRITES>(&target, sums, row, column, end - column);
                    column += lanes;
                }
            }
        },
    );
}

/// Does a [`pass`] over `N` vectors of a row, whose sum for column 0 would lie at `sums`. Each has
/// `count` lanes in use, which are all unless `N` is 1.
///
/// Safety: as for [`Finish`], and the row has these columns.
#[inline(always)]
unsafe fn vectors<S: Sink, const N: usize, const APPLIES: bool, const WRITES: bool>(
    target: &Target,
    sums: *mut f32,
    row: usize,
    column: usize,
    count: usize,
) {
    let slot = |vector: usize| sums.wrapping_add(column + vector * S::Register::LANES);
    // SAFETY: the caller guarantees the sums and the results.
    unsafe {
        let mut results = [[S::Register::zero(); N]];
        for (vector, result) in results[0].iter_mut().enumerate() {
            *result = result.load_up_to(slot(vector), count);
        }
        if APPLIES {
            target.apply::<_, S::Residual, 1, N>(&mut results, &[row], column, count);
        }
        if WRITES {
            target.write::<S, 1, N>(results, &[row], column, count);
        } else {
            for (vector, result) in results[0].into_iter().enumerate() {
                result.store_up_to(slot(vector), count);
            }
        }
    }
}
