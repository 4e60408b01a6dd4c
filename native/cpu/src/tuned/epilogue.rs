//! The epilogue of a product or convolution, applied to sums on their way to the output:
//! `activation(sum × scale + bias + residual)`.
//!
//! All of it happens in registers, if the activation is a clamp. Any other activation runs right
//! after the results are stored, while they are still in the cache. A narrow output cannot take
//! that second step, so such results go through `finish`.

use std::ops::Range;
use std::ptr::null;

use tenon_core::op::{Epilogue, Unary};

use super::Site;
use super::finish::{Finish, StagedRows};
use super::functions::{ElementwiseKernels, UnaryFunction};
use crate::fused::{Encoding, Grid, Requantization};
use crate::scratch::LINE_BYTES;
use crate::simd::{Arithmetic, FloatSink, Register, Sink, Source, Vector, prefetch};

/// An op's epilogue. Relu and Relu6 become the bounds `min` and `max`, and any other activation
/// becomes a function.
pub(super) struct PreparedEpilogue {
    epilogue: Epilogue,
    min: Option<f32>,
    max: Option<f32>,
    activation: Option<UnaryFunction>,
    narrow: Option<NarrowOutput>,
}

/// What a kernel for narrow tensors must know of its output and its residual.
#[derive(Clone, Copy)]
pub(super) struct NarrowOutput {
    finish: Finish,
    /// The bytes of an element of the output, and of the residual.
    width: usize,
    residual_width: usize,
    /// For a residual of levels, the step before it is added, and the residual's own scale.
    /// Its zero point is part of the step's shift.
    levels: Option<(Requantization, f32)>,
}

impl PreparedEpilogue {
    /// One for float32 sums and tensors. Returns `None` if the activation is no function from
    /// floats to floats.
    pub fn new(epilogue: Epilogue, functions: &ElementwiseKernels) -> Option<Self> {
        let linear = Self { epilogue, min: None, max: None, activation: None, narrow: None };
        Some(match epilogue.activation {
            None => linear,
            Some(Unary::Relu) => Self { min: Some(0.0), ..linear },
            Some(Unary::Relu6) => Self { min: Some(0.0), max: Some(6.0), ..linear },
            Some(other) => Self { activation: Some(functions.unary(other)?), ..linear },
        })
    }

    /// One for the op that a site plans, whose kernel has this arithmetic. Returns `None` for
    /// encodings that it cannot serve.
    pub fn for_site(epilogue: Epilogue, arithmetic: Arithmetic, site: &Site) -> Option<Self> {
        let routines = &site.machine.routines;
        let mut prepared = Self::new(epilogue, &routines.vector.functions)?;
        let encodings = Vec::from_iter((0..site.inputs.len()).map(|input| site.encoding(input)));
        let operands = epilogue.operands(&encodings);
        let residual = operands.residual.unwrap_or_default();
        let output = site.output_encoding();
        if [operands.scale, operands.bias].into_iter().flatten().any(|it| it != Encoding::Plain) {
            return None;
        }
        if arithmetic == Arithmetic::Float32 {
            return (residual == Encoding::Plain && output == Encoding::Plain).then_some(prepared);
        }

        // A pass has moved the grid's scale and zero point into the epilogue, so its bounds remain.
        if let Some(grid) = output.grid() {
            if !grid.is_identity() || epilogue.activation.is_some() {
                return None;
            }
            prepared.min = Some(grid.lowest as f32);
            prepared.max = Some(grid.highest as f32);
        }
        let levels = match (residual, site.narrow.and_then(|it| it.requantization), output) {
            (
                Encoding::Levels(grid @ Grid { dtype: Grid::NATIVE, .. }),
                Some(step),
                Encoding::Levels(_),
            ) => {
                let shift = step.shift - grid.zero_point as f32 * grid.scale;
                Some((Requantization { shift, ..step }, grid.scale))
            }
            (Encoding::Plain, None, _) => None,
            (Encoding::BFloat16, None, _)
                if arithmetic == Arithmetic::BFloat16 && output.grid().is_none() =>
            {
                None
            }
            _ => return None,
        };
        let finish = routines.writers(output)?.finish;
        let residual_width = residual.width();
        prepared.narrow =
            Some(NarrowOutput { finish, width: output.width(), residual_width, levels });
        Some(prepared)
    }

    /// Whether a kernel of this arithmetic can store whole sums without staging them. It can store
    /// float32, and the arithmetic's own narrow type if no activation has to follow.
    pub fn is_stored_directly(&self, arithmetic: Arithmetic) -> bool {
        let own_width = size_of::<f32>() / arithmetic.per_word();
        self.is_float32() || (self.width() == own_width && self.activation.is_none())
    }

    /// Whether the output is float32, which can hold partial sums.
    pub fn is_float32(&self) -> bool {
        self.width() == size_of::<f32>()
    }

    fn width(&self) -> usize {
        self.narrow.map_or(size_of::<f32>(), |narrow| narrow.width)
    }

    /// The target of one launch, given all of the op's inputs.
    #[inline]
    pub fn target<'a>(&'a self, inputs: &[&'a [u8]], output: &'a mut [u8]) -> Target<'a> {
        let operands = self.epilogue.operands(inputs);
        let address = |operand: Option<&[u8]>| operand.map_or(null(), |it| it.as_ptr().cast());
        Target {
            scale: address(operands.scale),
            bias: address(operands.bias),
            residual: address(operands.residual),
            min: self.min,
            max: self.max,
            activation: self.activation.as_ref(),
            narrow: self.narrow.as_ref(),
            ..Target::at(output.as_mut_ptr().cast())
        }
    }
}

/// An output that several threads write, with its epilogue. Absent operands are null.
///
/// A *row* is the offset at which the channels of one pixel, or one row of a matrix, start in the
/// output and in the residual. A *column* counts channels from there, and indexes the scale and the
/// bias. The unsafe methods require that the results they are given exist, and that no other thread
/// uses them.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    /// With `narrow`, this and the residual may have narrower elements.
    output: *mut f32,
    /// Whether the output holds partial sums, which are added before the epilogue.
    accumulates: bool,
    scale: *const f32,
    bias: *const f32,
    residual: *const f32,
    min: Option<f32>,
    max: Option<f32>,
    pub activation: Option<&'a UnaryFunction>,
    narrow: Option<&'a NarrowOutput>,
}

// SAFETY: the pointers stand for borrowed slices, and each writer has its results to itself.
unsafe impl Sync for Target<'_> {}

impl<'a> Target<'a> {
    /// An output of float32 with no epilogue.
    #[inline]
    pub fn at(output: *mut f32) -> Self {
        Self {
            output,
            accumulates: false,
            scale: null(),
            bias: null(),
            residual: null(),
            min: None,
            max: None,
            activation: None,
            narrow: None,
        }
    }

    /// The target for one of the blocks that a long depth is cut into. Each block adds to what the
    /// earlier ones have stored, and only the last applies the epilogue.
    #[inline]
    pub fn for_depth_block(self, is_first: bool, is_last: bool) -> Self {
        let target = if is_last { self } else { Self::at(self.output) };
        Self { accumulates: !is_first, ..target }
    }

    /// The same epilogue, for an output of float32 somewhere else. There must be no residual.
    #[inline]
    pub fn redirected(self, output: *mut f32) -> Self {
        Self { output, narrow: None, ..self }
    }

    /// Whether the output has narrower elements than float32.
    #[inline(always)]
    pub fn is_narrow(&self) -> bool {
        self.narrow.is_some_and(|narrow| narrow.width < size_of::<f32>())
    }

    /// So many elements of the output, from an offset on.
    #[inline]
    pub unsafe fn part<T>(&self, offset: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the caller guarantees that they exist and are this thread's.
        unsafe { std::slice::from_raw_parts_mut(self.output.cast::<T>().add(offset), len) }
    }

    /// Prefetches the memory that a store of `len` results at this offset will touch, with the sink
    /// that the store will use and the narrow type that its residual may have.
    #[inline(always)]
    pub fn prefetch<S: Sink, T: Source>(&self, offset: usize, len: usize) {
        #[inline(always)]
        fn run<T>(tensor: *const f32, offset: usize, len: usize) {
            for line in 0..(len * size_of::<T>()).div_ceil(LINE_BYTES) {
                prefetch(
                    tensor.cast::<T>().wrapping_add(offset).wrapping_byte_add(line * LINE_BYTES),
                );
            }
        }

        run::<S::Element>(self.output, offset, len);
        if self.has_narrow_residual::<T>() {
            run::<T>(self.residual, offset, len);
        } else if !self.residual.is_null() {
            run::<f32>(self.residual, offset, len);
        }
    }

    /// Whether there is a residual of the narrow type `T`.
    #[inline(always)]
    fn has_narrow_residual<T>(&self) -> bool {
        size_of::<T>() < size_of::<f32>()
            && self.narrow.is_some_and(|it| it.residual_width == size_of::<T>())
    }

    /// Stores sums that were staged, through the whole epilogue.
    #[inline]
    pub unsafe fn finish(&self, rows: &StagedRows) {
        let narrow = self.narrow.expect("only a narrow kernel stages its sums");
        // SAFETY: both functions have the same requirements.
        unsafe { (narrow.finish)(self, rows) }
    }

    /// [`Self::store_as`] for tensors that are all float32.
    #[inline(always)]
    pub unsafe fn store<V: Register, const R: usize, const W: usize>(
        &self,
        sums: [[V; W]; R],
        rows: &[usize],
        column: usize,
        last_lanes: usize,
    ) {
        // SAFETY: both functions have the same requirements.
        unsafe { self.store_as::<FloatSink<V>, f32, R, W>(sums, rows, column, last_lanes) }
    }

    /// Stores `R` rows of `W` vectors, through all of the epilogue but [`Self::activate`]. Only
    /// `last_lanes` of each row's last vector count. The sink suits the output, and the residual is
    /// float32 or `T`.
    #[inline(always)]
    pub unsafe fn store_as<S: Sink, T: Source, const R: usize, const W: usize>(
        &self,
        mut sums: [[S::Register; W]; R],
        rows: &[usize],
        column: usize,
        last_lanes: usize,
    ) {
        // SAFETY: all three functions have the same requirements.
        unsafe {
            self.apply::<_, T, R, W>(&mut sums, rows, column, last_lanes);
            self.write::<S, R, W>(sums, rows, column, last_lanes);
        }
    }

    /// The arithmetic of [`Self::store_as`].
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub unsafe fn apply<V: Register, T: Source, const R: usize, const W: usize>(
        &self,
        sums: &mut [[V; W]; R],
        rows: &[usize],
        column: usize,
        last_lanes: usize,
    ) {
        // Replaces each sum by a formula of itself and of the matching vectors of some operands. It
        // is a macro because a closure might not be inlined.
        macro_rules! update {
            (|$sum:ident $(, $name:ident = $indexing:ident($operand:expr))*| $formula:expr) => {
                for row in 0..R {
                    for vector in 0..W {
                        let $sum = sums[row][vector];
                        $(
                            let lanes = if vector + 1 == W { last_lanes } else { V::LANES };
                            let offset = update!(@$indexing rows[row], column + vector * V::LANES);
                            let $name: V = Source::load($operand.add(offset), lanes);
                        )*
                        sums[row][vector] = $formula;
                    }
                }
            };
            (@by_element $row:expr, $column:expr) => { $row + $column };
            (@by_column $row:expr, $column:expr) => { $column };
        }

        let Self { output, accumulates, scale, bias, residual, min, max, .. } = *self;
        // SAFETY: the caller guarantees the results. The residual is as large as the output, and
        // the scale and the bias have an element for each column.
        unsafe {
            // Only floats are summed in the output.
            if !T::IS_LEVEL && accumulates {
                update!(|sum, partial = by_element(output)| sum + partial);
            }
            if !scale.is_null() && !bias.is_null() {
                update!(|sum, a = by_column(scale), b = by_column(bias)| sum.mul_add(a, b));
            } else if !bias.is_null() {
                update!(|sum, b = by_column(bias)| sum + b);
            } else if !scale.is_null() {
                update!(|sum, a = by_column(scale)| sum * a);
            }

            if T::IS_LEVEL
                && let Some((step, residual_scale)) = self.narrow.and_then(|it| it.levels)
            {
                update!(|sum, addend = by_element(residual.cast::<T>())| {
                    let others = addend.mul_add(V::splat(residual_scale), V::splat(step.shift));
                    let level = sum.clamp(step.lowest, step.highest).round();
                    level.mul_add(V::splat(step.scale), others)
                });
            } else if !T::IS_LEVEL && self.has_narrow_residual::<T>() {
                update!(|sum, addend = by_element(residual.cast::<T>())| sum + addend);
            } else if !residual.is_null() {
                update!(|sum, addend = by_element(residual)| sum + addend);
            }

            if let Some(min) = min {
                update!(|sum| sum.at_least(V::splat(min)));
            }
            if let Some(max) = max {
                update!(|sum| sum.at_most(V::splat(max)));
            }
        }
    }

    /// The stores of [`Self::store_as`].
    ///
    /// Rows are stored from last to first. So a tile that overhangs the output may give its surplus
    /// rows the offset of an earlier one, whose results then overwrite theirs.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub unsafe fn write<S: Sink, const R: usize, const W: usize>(
        &self,
        results: [[S::Register; W]; R],
        rows: &[usize],
        column: usize,
        last_lanes: usize,
    ) {
        let lanes = S::Register::LANES;
        let output = self.output.cast::<S::Element>();
        for from_end in 0..R {
            let row = R - 1 - from_end;
            // SAFETY: the caller guarantees the results.
            unsafe {
                let start = output.add(rows[row] + column);
                match results[row][..] {
                    [a, b, c, d] if last_lanes == lanes => S::store_four([a, b, c, d], start),
                    _ => {
                        for vector in 0..W {
                            let count = if vector + 1 == W { last_lanes } else { lanes };
                            S::store(results[row][vector], start.add(vector * lanes), count);
                        }
                    }
                }
            }
        }
    }

    /// Like [`Self::store_as`], for rows of `width` vectors. It is slower but compiled only once,
    /// so kernels call it at the edges, where the last vector is not full.
    #[inline(never)]
    pub unsafe fn store_ragged<S: Sink, T: Source>(
        &self,
        sums: &[S::Register],
        width: usize,
        rows: &[usize],
        column: usize,
        last_lanes: usize,
    ) {
        /// So many rows share the tests for the parts of the epilogue.
        const GROUP: usize = 4;

        S::enable(
            #[inline(always)]
            move || {
                let lanes = S::Register::LANES;
                for first in (0..rows.len()).step_by(GROUP).rev() {
                    // A short group repeats its last row.
                    let members = [0, 1, 2, 3].map(|index| (first + index).min(rows.len() - 1));
                    let offsets = members.map(|member| rows[member]);
                    for vector in 0..width {
                        let mut group = [[S::Register::zero()]; GROUP];
                        for (sum, member) in group.iter_mut().zip(members) {
                            *sum = [sums[member * width + vector]];
                        }
                        let count = if vector + 1 == width { last_lanes } else { lanes };
                        let column = column + vector * lanes;
                        // SAFETY: the caller guarantees these results.
                        unsafe { self.store_as::<S, T, GROUP, 1>(group, &offsets, column, count) };
                    }
                }
            },
        );
    }

    /// [`Self::activate`] for `count` sets of rows, each so many elements after the one before.
    #[inline]
    pub unsafe fn activate_repeated(
        &self,
        rows: &[usize],
        columns: Range<usize>,
        count: usize,
        distance: usize,
    ) {
        let Some(activation) = self.activation else { return };
        // Sets that follow each other without a gap take one call.
        let len = rows.len() * columns.len();
        let is_one_run = distance == len && rows[rows.len() - 1] - rows[0] + columns.len() == len;
        // SAFETY: the caller guarantees each of these rows.
        unsafe {
            if is_one_run {
                return activation.apply_in_place(self.part(rows[0] + columns.start, count * len));
            }
            for shift in (0..count).map(|repeat| repeat * distance) {
                self.activate(rows, shift + columns.start..shift + columns.end);
            }
        }
    }

    /// Applies an activation that is not a clamp to results that were just stored.
    #[inline]
    pub unsafe fn activate(&self, rows: &[usize], columns: Range<usize>) {
        let Some(activation) = self.activation else { return };
        // Rows that follow each other without a gap take one call.
        for adjacent in rows.chunk_by(|&row, &next| row + columns.len() == next) {
            let len = adjacent.len() * columns.len();
            // SAFETY: the caller guarantees each of these rows.
            activation.apply_in_place(unsafe { self.part(adjacent[0] + columns.start, len) });
        }
    }
}
