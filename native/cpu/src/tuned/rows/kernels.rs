//! The inner loops of softmax, layer normalisation, concatenation and attention's mask, which all
//! work on whole rows.
//!
//! For a vector `v`, `v.read(slice)` loads the slice, and takes any lanes beyond its end from `v`.
//! `V::enable` compiles its closure with the vector type's instructions.

use crate::simd::{Compiled, Group, Vector, math};
use crate::tuned::codec::copy_short;

/// So many vectors go through `exp` together, as one `Group`, so that the CPU can overlap their
/// chains of dependent instructions.
const GROUP_VECTORS: usize = 4;

/// The row kernels of one instruction set. Each takes any number of rows that are `width` long.
pub(in crate::tuned) struct RowKernels {
    /// Replaces each row by the softmax of the row times a positive scale.
    pub softmax: fn(rows: &mut [f32], width: usize, scale: f32),
    /// Replaces each row by the logarithm of its softmax.
    pub log_softmax: fn(rows: &mut [f32], width: usize),
    pub layer_norm: LayerNormKernel,
    /// Copies adjacent rows of bytes to where they are `stride` apart.
    pub copy_rows: fn(source: &[u8], width: usize, target: &mut [u8], stride: usize),
    /// Multiplies each row by a scale, and adds a row of the mask, whose rows are `stride` apart.
    pub scale_and_mask: fn(rows: &mut [f32], width: usize, scale: f32, mask: &[f32], stride: usize),
}

/// Computes `(x − mean) / √(variance + epsilon) × scale + offset`, for rows as long as the scale.
type LayerNormKernel = fn(x: &[f32], scale: &[f32], offset: &[f32], epsilon: f32, y: &mut [f32]);

impl Compiled for RowKernels {
    fn compile<V: Vector>() -> Self {
        Self {
            softmax: softmax::<V>,
            log_softmax: log_softmax::<V>,
            layer_norm: layer_norm::<V>,
            copy_rows: copy_rows::<V>,
            scale_and_mask: scale_and_mask::<V>,
        }
    }
}

/// Runs a statement for each vector's worth of a row, with the range of its elements.
/// The short last one has code of its own, so that the others are known to be whole.
macro_rules! each_vector {
    ($width:expr, |$lanes:ident| $body:expr) => {{
        let mut at = 0;
        while at + V::LANES <= $width {
            let $lanes = at..at + V::LANES;
            $body;
            at += V::LANES;
        }
        if at < $width {
            let $lanes = at..$width;
            $body;
        }
    }};
}

/// The row's maximum in every lane. It may miss a NaN, which still spoils the row's sum later.
#[inline(always)]
fn row_max<V: Vector>(row: &[f32]) -> V {
    let lowest = V::splat(f32::NEG_INFINITY);
    let mut max = lowest;
    each_vector!(row.len(), |lanes| max = max.at_least(lowest.read(&row[lanes])));
    V::splat(max.fold(V::at_least))
}

/// Computes `exp((x − max) × scale) / sum`. Subtracting the maximum keeps `exp` from overflowing.
fn softmax<V: Vector>(rows: &mut [f32], width: usize, scale: f32) {
    /// So many rows take each pass together, so that the CPU need not wait for one row's maximum or
    /// sum before it starts on the next row.
    const BLOCK_ROWS: usize = 8;

    V::enable(
        #[inline(always)]
        move || {
            for block in rows.chunks_mut(BLOCK_ROWS * width) {
                let mut maxima = [V::zero(); BLOCK_ROWS];
                for (row, max) in block.chunks_exact(width).zip(&mut maxima) {
                    *max = row_max::<V>(row);
                }

                let mut totals = [1.0; BLOCK_ROWS];
                for (index, row) in block.chunks_exact_mut(width).enumerate() {
                    let (grouped, rest) =
                        row.split_at_mut(width - width % (GROUP_VECTORS * V::LANES));
                    let group_max = Group::<V, GROUP_VECTORS>::of(maxima[index]);
                    let total = exponentiate(grouped, group_max, scale).total();
                    totals[index] = (total + exponentiate(rest, maxima[index], scale)).sum();
                }

                for (row, total) in block.chunks_exact_mut(width).zip(totals) {
                    let inverse = 1.0 / total;
                    each_vector!(width, |lanes| {
                        let slots = &mut row[lanes];
                        (V::zero().read(slots) * inverse).write(slots);
                    });
                }
            }
        },
    );
}

/// Replaces each x by `exp((x − max) × scale)`, and returns the sum of those in each lane.
#[inline(always)]
fn exponentiate<V: Vector>(row: &mut [f32], max: V, scale: f32) -> V {
    // Lanes beyond the row's end get −∞, and so add nothing.
    let lowest = V::splat(f32::NEG_INFINITY);
    let mut total = V::zero();
    each_vector!(row.len(), |lanes| {
        let slots = &mut row[lanes];
        let power = math::exp_of_negative((lowest.read(slots) - max) * scale);
        power.write(slots);
        total = total + power;
    });
    total
}

/// Computes `x − max − ln Σ exp(x − max)`.
fn log_softmax<V: Vector>(rows: &mut [f32], width: usize) {
    V::enable(
        #[inline(always)]
        move || {
            let lowest = V::splat(f32::NEG_INFINITY);
            for row in rows.chunks_exact_mut(width) {
                let max = row_max::<V>(row);
                let mut total = V::zero();
                each_vector!(width, |lanes| {
                    total = total + math::exp_of_negative(lowest.read(&row[lanes]) - max);
                });

                let log_total = math::ln(V::splat(total.sum()));
                each_vector!(width, |lanes| {
                    let slots = &mut row[lanes];
                    (V::zero().read(slots) - max - log_total).write(slots);
                });
            }
        },
    );
}

/// The variance takes a pass of its own, since `E[x²] − mean²` would cancel where the mean is
/// large.
fn layer_norm<V: Vector>(x: &[f32], scale: &[f32], offset: &[f32], epsilon: f32, y: &mut [f32]) {
    let width = scale.len();
    let offset = &offset[..width];
    V::enable(
        #[inline(always)]
        move || {
            let zero = V::zero();
            for (x, y) in x.chunks_exact(width).zip(y.chunks_exact_mut(width)) {
                let mut total = zero;
                each_vector!(width, |lanes| total = total + zero.read(&x[lanes]));
                let mean = V::splat(total.sum() / width as f32);

                let mut squares = zero;
                each_vector!(width, |lanes| {
                    // Lanes beyond the row's end get the mean, and so add nothing.
                    let centred = mean.read(&x[lanes]) - mean;
                    squares = centred.mul_add(centred, squares);
                });
                let inverse_deviation = 1.0 / (squares.sum() / width as f32 + epsilon).sqrt();

                each_vector!(width, |lanes| {
                    let normalised = (zero.read(&x[lanes.clone()]) - mean) * inverse_deviation;
                    let scale = zero.read(&scale[lanes.clone()]);
                    let offset = zero.read(&offset[lanes.clone()]);
                    normalised.mul_add(scale, offset).write(&mut y[lanes]);
                });
            }
        },
    );
}

fn copy_rows<V: Vector>(source: &[u8], width: usize, target: &mut [u8], stride: usize) {
    V::enable(
        #[inline(always)]
        move || {
            for (source, target) in source.chunks_exact(width).zip(target.chunks_mut(stride)) {
                // SAFETY: both slices have this length, and a mutable one overlaps no other.
                unsafe { copy_short(source.as_ptr(), target[..width].as_mut_ptr(), width) };
            }
        },
    );
}

fn scale_and_mask<V: Vector>(
    rows: &mut [f32],
    width: usize,
    scale: f32,
    mask: &[f32],
    stride: usize,
) {
    V::enable(
        #[inline(always)]
        move || {
            for (index, row) in rows.chunks_exact_mut(width).enumerate() {
                let mask = &mask[index * stride..][..width];
                each_vector!(width, |lanes| {
                    let mask = V::zero().read(&mask[lanes.clone()]);
                    let slots = &mut row[lanes];
                    V::zero().read(slots).mul_add(V::splat(scale), mask).write(slots);
                });
            }
        },
    );
}
