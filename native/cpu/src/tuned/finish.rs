//! An op's epilogue: what happens to sums on their way from the registers to the output.

use std::ops::Range;
use std::ptr::null;

use tenon_core::op::{Epilogue, Unary};

use super::Routines;
use super::functions::UnaryFunction;
use crate::simd::{Vector, prefetch};

/// An epilogue, split into what is done in registers and what is done in the cache afterwards.
pub(super) struct Finish {
    epilogue: Epilogue,
    floor: Option<f32>,
    ceiling: Option<f32>,
    activation: Option<UnaryFunction>,
}

impl Finish {
    pub fn new(epilogue: Epilogue, routines: &Routines) -> Option<Self> {
        let (floor, ceiling, activation) = match epilogue.activation {
            None => (None, None, None),
            Some(Unary::Relu) => (Some(0.0), None, None),
            Some(Unary::Relu6) => (Some(0.0), Some(6.0), None),
            Some(other) => (None, None, Some(routines.functions.unary(other)?)),
        };
        Some(Self { epilogue, floor, ceiling, activation })
    }

    /// The target of one launch, given all of the op's inputs.
    #[inline]
    pub fn target<'a>(&'a self, inputs: &[&'a [f32]], output: &'a mut [f32]) -> Target<'a> {
        let operands = self.epilogue.operands(inputs);
        let start = |operand: Option<&[f32]>| operand.map_or(null(), <[f32]>::as_ptr);
        Target {
            scale: start(operands.scale),
            bias: start(operands.bias),
            residual: start(operands.residual),
            floor: self.floor,
            ceiling: self.ceiling,
            activation: self.activation.as_ref(),
            ..Target::plain(output)
        }
    }
}

/// An output with its epilogue, whose absent operands are null.
///
/// A *row* is the offset at which some channels of the output and of the residual start, and a
/// *column* counts channels from there. The unsafe methods need the places that they are given to
/// exist, and to be in no other thread's use.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    output: *mut f32,
    /// Whether the output holds partial sums, to be added first.
    resumes: bool,
    scale: *const f32,
    bias: *const f32,
    residual: *const f32,
    floor: Option<f32>,
    ceiling: Option<f32>,
    activation: Option<&'a UnaryFunction>,
}

// SAFETY: it stands for borrowed slices, and whoever writes promises to be alone in that place.
unsafe impl Sync for Target<'_> {}

impl<'a> Target<'a> {
    /// An output with no epilogue.
    #[inline]
    pub fn plain(output: &'a mut [f32]) -> Self {
        Self::bare(output.as_mut_ptr())
    }

    #[inline]
    fn bare(output: *mut f32) -> Self {
        let (scale, bias, residual) = (null(), null(), null());
        let (floor, ceiling, activation) = (None, None, None);
        Self { output, resumes: false, scale, bias, residual, floor, ceiling, activation }
    }

    /// The target for one of several parts of each sum. Only the last gets the epilogue.
    #[inline]
    pub fn for_part(self, is_first: bool, is_last: bool) -> Self {
        Self { resumes: !is_first, ..if is_last { self } else { Self::bare(self.output) } }
    }

    /// So many of the output's elements, from a row on.
    #[inline]
    pub unsafe fn part(&self, row: usize, len: usize) -> &'a mut [f32] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.output.add(row), len) }
    }

    /// Asks for the memory that storing to this place will touch.
    #[inline(always)]
    pub fn prefetch(&self, offset: usize) {
        prefetch(self.output.wrapping_add(offset));
        if !self.residual.is_null() {
            prefetch(self.residual.wrapping_add(offset));
        }
    }

    /// Stores `R` rows of `W` vectors, of which the last has `lanes` in use. The rows are stored
    /// last to first, so where they repeat the first one counts.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub unsafe fn store<V: Vector, const R: usize, const W: usize>(
        &self,
        mut sums: [[V; W]; R],
        rows: &[usize],
        column: usize,
        lanes: usize,
    ) {
        macro_rules! update {
            (|$sum:ident, $row:ident, $at:ident, $lanes:ident| $new:expr) => {
                for $row in 0..R {
                    for vector in 0..W {
                        let ($sum, $at) = (sums[$row][vector], column + vector * V::LANES);
                        let $lanes = if vector + 1 == W { lanes } else { V::LANES };
                        sums[$row][vector] = $new;
                    }
                }
            };
        }
        let Self { output, resumes, scale, bias, residual, floor, ceiling, .. } = *self;
        let zero = V::zero();
        // SAFETY: the caller's promise; operands are as long as the channels or the output.
        unsafe {
            if resumes {
                update!(|sum, r, at, n| sum + zero.load_up_to(output.add(rows[r] + at), n));
            }
            if !scale.is_null() && !bias.is_null() {
                update!(|sum, _r, at, n| sum
                    .mul_add(zero.load_up_to(scale.add(at), n), zero.load_up_to(bias.add(at), n)));
            } else if !bias.is_null() {
                update!(|sum, _r, at, n| sum + zero.load_up_to(bias.add(at), n));
            } else if !scale.is_null() {
                update!(|sum, _r, at, n| sum * zero.load_up_to(scale.add(at), n));
            }
            if !residual.is_null() {
                update!(|sum, r, at, n| sum + zero.load_up_to(residual.add(rows[r] + at), n));
            }
            if let Some(floor) = floor {
                update!(|sum, _r, _at, _n| sum.at_least(V::splat(floor)));
            }
            if let Some(ceiling) = ceiling {
                update!(|sum, _r, _at, _n| sum.at_most(V::splat(ceiling)));
            }
            for back in 0..R {
                let to = output.add(rows[R - 1 - back] + column);
                for vector in 0..W {
                    let lanes = if vector + 1 == W { lanes } else { V::LANES };
                    sums[R - 1 - back][vector].store_up_to(to.add(vector * V::LANES), lanes);
                }
            }
        }
    }

    /// As [`Self::store`], for rows of `width` vectors. It is slower but compiled only once, for
    /// the edges where the last vector is not full.
    #[inline(never)]
    pub unsafe fn store_ragged<V: Vector>(
        &self,
        sums: &[V],
        width: usize,
        rows: &[usize],
        column: usize,
        lanes: usize,
    ) {
        V::enable(
            #[inline(always)]
            move || {
                for (index, &row) in rows.iter().enumerate().rev() {
                    for vector in 0..width {
                        let lanes = if vector + 1 == width { lanes } else { V::LANES };
                        let (sum, at) = (sums[index * width + vector], column + vector * V::LANES);
                        // SAFETY: the caller's promise.
                        unsafe { self.store([[sum]], &[row], at, lanes) };
                    }
                }
            },
        );
    }

    /// Completes the epilogue of what was stored, while that is still in the cache.
    #[inline]
    pub unsafe fn activate(&self, rows: &[usize], columns: Range<usize>) {
        let Some(activation) = self.activation else { return };
        for adjacent in rows.chunk_by(|&row, &next| row + columns.len() == next) {
            // SAFETY: the caller's promise, for rows that follow each other without a gap.
            let part =
                unsafe { self.part(adjacent[0] + columns.start, adjacent.len() * columns.len()) };
            activation.apply_in_place(part);
        }
    }
}
