//! Reductions and pooling, which both fold many floats into one by a sum or an extreme.
//!
//! This file finds the elements for each result, and `kernels` folds them.

mod kernels;

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
pub(super) use kernels::FoldKernels;
use kernels::{Fold, FoldColumns};
use tenon_core::DType;
use tenon_core::op::{Pool, PoolGeometry, PoolKind, Reduce, ReduceGeometry, Reduction};

use super::codec::Encoder;
use super::{Site, Work, even_part};
use crate::fused::Encoding;
use crate::general::{STEPS_PER_NANO, chunk_count, in_chunks, row_pieces};
use crate::scratch::{LINE, Scratch};

/// So many folded elements count as one *step*, since they go in vectors. Steps are the unit of
/// cost from which `in_chunks` decides how many threads to use.
const ELEMENTS_PER_STEP: usize = 4;

/// The steps that it takes to fold the lanes of a vector into one float.
const HORIZONTAL_FOLD_STEPS: usize = 8;

/// A shorter row is summed in order. That takes fewer steps, and rounds as TensorFlow does.
const MIN_VECTOR_ROW: usize = HORIZONTAL_FOLD_STEPS;

/// With more elements for each result, the list of their offsets would rival the input in size.
const MAX_OFFSETS: usize = 1 << 18;

/// A thread folds at least so many elements for each result, or joining the parts would cost as
/// much.
const MIN_ELEMENTS_PER_PART: usize = 16;

/// Folds columns of an input in any encoding into floats.
#[derive(Clone, Copy)]
struct ColumnFold {
    function: FoldColumns,
    /// The bytes of an element.
    width: usize,
    /// What turns a level into its number. A positive scale keeps the order of the levels.
    scale: f32,
    shift: f32,
}

impl ColumnFold {
    fn new(fold: Fold, site: &Site) -> Option<Self> {
        let (scale, shift) = match site.encoding(0) {
            // Adding -0 changes no float.
            Encoding::Plain | Encoding::BFloat16 => (1.0, -0.0),
            Encoding::Levels(grid) => (grid.scale, -grid.zero_point as f32 * grid.scale),
            Encoding::DynamicRange(_) => return None,
        };
        let dtype = site.inputs[0].dtype;
        Some(Self { function: fold.columns(dtype), width: dtype.width(), scale, shift })
    }

    /// Folds the elements at these offsets from `first`, and divides by a number. For levels that
    /// must give an extreme or a mean.
    #[inline]
    fn apply(
        &self,
        x: &[u8],
        first: usize,
        offsets: &[usize],
        divisor: usize,
        results: &mut [f32],
    ) {
        let scale = self.scale * (1.0 / divisor as f32);
        (self.function)(&x[first * self.width..], offsets, scale, self.shift, results);
    }
}

/// Plans a reduction. `folded` has the sizes and strides of the reduced axes, and `kept` those of
/// the others. Either each result's elements or the results along the last axis must be contiguous
/// in the input. Otherwise it returns `None`, and the general kernel runs.
pub(super) fn reduce(reduce: Reduce, site: Site) -> Option<Work> {
    let ReduceGeometry { kept, folded } = Reduce::geometry(site.inputs);
    let count = folded.count();
    let folds = &site.machine.routines.vector.folds;
    let fold = match reduce.reduction {
        Reduction::Sum | Reduction::Mean => folds.sum,
        Reduction::Max => folds.max,
        Reduction::Min => folds.min,
        Reduction::Prod => return None,
    };
    let divisor = if reduce.reduction == Reduction::Mean { count } else { 1 };
    let sums_levels = reduce.reduction == Reduction::Sum && site.encoding(0).grid().is_some();
    if sums_levels || site.output_encoding() != Encoding::Plain {
        return None;
    }

    if folded.strides == [1] && site.narrow.is_none() {
        let is_sum = matches!(reduce.reduction, Reduction::Sum | Reduction::Mean);
        let fold_row = if is_sum && count < MIN_VECTOR_ROW { sum_in_order } else { fold.row };
        let steps = count / ELEMENTS_PER_STEP + HORIZONTAL_FOLD_STEPS;
        return site.work_on_floats(move |machine, inputs, output| {
            in_chunks(&machine.threads, output, 1, steps, &|start, chunk| {
                let rows = inputs[0][start * count..].chunks(count);
                for (result, row) in chunk.iter_mut().zip(rows) {
                    *result = fold_row(row) / divisor as f32;
                }
            });
        });
    }
    if kept.strides.last() != Some(&1) || count > MAX_OFFSETS {
        return None;
    }

    let offsets: Vec<usize> = folded.offsets().collect();
    let width = *kept.sizes.last()?;
    let steps = count / ELEMENTS_PER_STEP + 1;
    let whole_fold = fold;
    let fold = ColumnFold::new(fold, &site)?;

    // Threads share the pixels of a single image, as the ops around its global pooling do. So each
    // reads what is in its own cache.
    let nanos = (count * width) / (ELEMENTS_PER_STEP * STEPS_PER_NANO);
    let parts =
        chunk_count(site.threads, nanos).min(site.threads).min(count / MIN_ELEMENTS_PER_PART);
    if kept.count() == width && parts > 1 {
        let combine = whole_fold.columns(DType::F32);
        let part_offsets = Vec::from_iter((0..parts).map(|part| part * width));
        return site.work(move |machine, inputs, output| {
            let mut scratch = Scratch::new();
            let partials = scratch.floats(parts * width);
            machine.threads.for_each_chunk(partials, width, nanos, |start, results| {
                let own = &offsets[even_part(count, parts, start / width)];
                let share = if divisor > 1 { own.len() as f32 / count as f32 } else { 1.0 };
                ColumnFold { shift: fold.shift * share, ..fold }
                    .apply(inputs[0], 0, own, divisor, results);
            });
            combine(cast_slice(partials), &part_offsets, 1.0, -0.0, cast_slice_mut(output));
        });
    }

    // A quotient is rounded once, as in TensorFlow, and a product with the reciprocal twice.
    let divides_exactly = divisor > 1 && site.narrow.is_none();
    site.work(move |machine, inputs, output| {
        // Threads take multiples of `LINE`, the floats in a cache line.
        in_chunks(&machine.threads, cast_slice_mut(output), LINE, steps, &|start, chunk| {
            for (row, column, results) in row_pieces(start, chunk, width) {
                let first = kept.offset_at(row * width) + column;
                if divides_exactly {
                    fold.apply(inputs[0], first, &offsets, 1, results);
                    results.iter_mut().for_each(|sum| *sum /= divisor as f32);
                } else {
                    fold.apply(inputs[0], first, &offsets, divisor, results);
                }
            }
        });
    })
}

fn sum_in_order(row: &[f32]) -> f32 {
    row.iter().fold(0.0, |sum, element| sum + element)
}

/// Plans pooling, with a lane for each channel. An average leaves the padding out.
pub(super) fn pool(pool: &Pool, site: Site) -> Option<Work> {
    let geometry = pool.geometry(site.inputs);
    let PoolGeometry { axes: [depth, height, width], channels, .. } = geometry;
    let kind = pool.kind;
    let folds = &site.machine.routines.vector.folds;
    let fold = if kind == PoolKind::Average { folds.sum } else { folds.max_ignoring_nan };
    let fold = ColumnFold::new(fold, &site)?;
    let encoder = Encoder::new(site.output_encoding(), &site.machine.routines)?;
    let whole_window = geometry.whole_window();
    let line_len = width.output * channels;
    let steps = window_taps(&geometry) / ELEMENTS_PER_STEP + 1;

    // Computes one line of the output. `offsets` is only a buffer to reuse.
    let pool_line = move |x: &[u8], line: usize, pixels: &mut [f32], offsets: &mut Vec<usize>| {
        let plane = line / height.output;
        let image = plane / depth.output;
        let planes = depth.covered(plane % depth.output);
        let lines = height.covered(line % height.output);
        let first_line = (image * depth.input + planes.start) * height.input + lines.start;

        let mut listed_columns = None;
        for (position, pixel) in pixels.chunks_mut(channels).enumerate() {
            // The offsets from a window's corner change only at the edges.
            let columns = width.covered(position);
            if listed_columns != Some(columns.len()) {
                listed_columns = Some(columns.len());
                list_window_offsets(
                    &geometry,
                    0..planes.len(),
                    0..lines.len(),
                    columns.len(),
                    offsets,
                );
            }

            let corner = (first_line * width.input + columns.start) * channels;
            let divisor = if kind == PoolKind::Average { offsets.len() } else { 1 };
            fold.apply(x, corner, offsets, divisor, pixel);
            if kind == PoolKind::ZeroPaddedMax && offsets.len() < whole_window {
                pixel.iter_mut().for_each(|max| *max = max.max(0.0));
            }
        }
    };

    let lines = site.output.sizes().iter().product::<usize>() / line_len;
    let nanos = (lines * line_len).saturating_mul(steps) / STEPS_PER_NANO;
    let line_bytes = line_len * encoder.width;
    let chunk_len = lines.div_ceil(chunk_count(site.threads, nanos)) * line_bytes;
    site.work(move |machine, inputs, output| {
        machine.threads.for_each_chunk(output, chunk_len, nanos, |start, chunk| {
            let mut offsets = Vec::new();
            let mut scratch = Scratch::new();
            for (line, pixels) in (start / line_bytes..).zip(chunk.chunks_mut(line_bytes)) {
                if encoder.narrows() {
                    let floats = scratch.floats(line_len);
                    pool_line(inputs[0], line, floats, &mut offsets);
                    encoder.write(floats, pixels);
                } else {
                    pool_line(inputs[0], line, cast_slice_mut(pixels), &mut offsets);
                }
            }
        });
    })
}

/// The most input pixels that a pooling window covers.
pub(super) fn window_taps(geometry: &PoolGeometry) -> usize {
    geometry.axes.iter().map(|axis| axis.taps.min(axis.input)).product()
}

/// Replaces the contents of `offsets` by those of the first `columns` pixels in some planes and
/// lines of an input image.
#[inline]
pub(super) fn list_window_offsets(
    geometry: &PoolGeometry,
    planes: Range<usize>,
    lines: Range<usize>,
    columns: usize,
    offsets: &mut Vec<usize>,
) {
    let PoolGeometry { axes: [_, height, width], channels, .. } = *geometry;
    offsets.clear();
    for plane in planes {
        for line in lines.clone() {
            let first_pixel = (plane * height.input + line) * width.input;
            offsets.extend((first_pixel..first_pixel + columns).map(|pixel| pixel * channels));
        }
    }
}
