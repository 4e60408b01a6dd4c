//! Computes results of a patch without the transforms, where those would not be accurate enough.
//!
//! Winograd's method computes a square of 2×2 or 4×4 results of a 3×3 convolution from a *patch* of
//! 4×4 or 6×6 input pixels. An outlier in the patch would spoil all of them. A `Patch` or a
//! `PatchOutput` is *valid* if the memory that it points to exists, and no other thread uses the
//! results.

use super::patch::{Patch, PatchOutput};
use super::{TAPS, result_side};
use crate::simd::{FloatSink, Register, Source};

/// The sums are taken for so many pixels, and so many vectors of output channels, at a time.
const TILE_PIXELS: usize = 4;
const TILE_VECTORS: usize = 2;

/// Stores a sum of zero, plus any bias, for each result that has a bit in the mask. Those are the
/// results whose windows hold only zeros, where the transforms leave rounding noise. Safety: the
/// output is valid.
pub(super) unsafe fn store_zeros<V: Register>(mask: u16, output: &PatchOutput) {
    V::enable(
        #[inline(always)]
        || {
            for (result, &row) in output.rows.iter().enumerate() {
                if (mask >> result) & 1 == 0 {
                    continue;
                }
                for channel in output.channels.clone().step_by(V::LANES) {
                    let lanes = V::LANES.min(output.channels.end - channel);
                    // SAFETY: the caller guarantees these results.
                    unsafe { output.target.store([[V::zero()]], &[row], channel, lanes) };
                }
            }
        },
    );
}

/// Computes the results of a patch of side `N` as plain sums, and stores them through the epilogue.
///
/// Safety: the patch and the output are valid.
pub(super) unsafe fn convolve<V: Register, T: Source, const N: usize>(
    patch: &Patch,
    filter: &[f32],
    output: &PatchOutput,
) {
    let tap_len = filter.len() / (TAPS * TAPS);
    let out_channels = tap_len / patch.channels;
    let padding = vec![T::zeroed(); patch.channels];

    V::enable(
        #[inline(always)]
        || {
            let side = const { result_side(N) };
            let full_width = TILE_VECTORS * V::LANES;
            for channel in output.channels.clone().step_by(full_width) {
                let width = full_width.min(output.channels.end - channel);
                // Results outside the output share the first one's row, so that must be stored
                // last.
                for first_result in (0..side * side).step_by(TILE_PIXELS).rev() {
                    let mut sums = [[V::zero(); TILE_VECTORS]; TILE_PIXELS];
                    for tap in 0..TAPS * TAPS {
                        let mut pixels = [&padding[..]; TILE_PIXELS];
                        for (result, pixel) in (first_result..).zip(&mut pixels) {
                            let line = result / side + tap / TAPS;
                            let column = result % side + tap % TAPS;
                            // SAFETY: the caller guarantees the patch.
                            *pixel = unsafe { patch.pixel(line, column) }.unwrap_or(&padding);
                        }

                        // The first call has a constant width, so it is compiled for whole vectors.
                        let weights = &filter[tap * tap_len + channel..];
                        if width == full_width {
                            add_tap(&mut sums, pixels, weights, out_channels, full_width);
                        } else {
                            add_tap(&mut sums, pixels, weights, out_channels, width);
                        }
                    }

                    let rows = &output.rows[first_result..first_result + TILE_PIXELS];
                    for (vector, start) in (0..width).step_by(V::LANES).enumerate() {
                        let results = sums.map(|pixel| pixel[vector]);
                        let lanes = V::LANES.min(width - start);
                        // SAFETY: the caller guarantees these results.
                        unsafe {
                            output.target.store_ragged::<FloatSink<V>, f32>(
                                &results,
                                1,
                                rows,
                                channel + start,
                                lanes,
                            )
                        };
                    }
                }
            }
        },
    );
}

/// Adds the pixels times one tap's weights. Each input channel has `width` weights, and those of
/// the next are `stride` further on.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn add_tap<V: Register, T: Source>(
    sums: &mut [[V; TILE_VECTORS]; TILE_PIXELS],
    pixels: [&[T]; TILE_PIXELS],
    weights: &[f32],
    stride: usize,
    width: usize,
) {
    // A local copy stays in registers.
    let mut totals = *sums;
    for channel in 0..pixels[0].len() {
        let row = &weights[channel * stride..][..width];
        for vector in 0..TILE_VECTORS {
            let factors = V::zero().read(&row[width.min(vector * V::LANES)..]);
            for pixel in 0..TILE_PIXELS {
                let total = &mut totals[pixel][vector];
                *total = V::splat(pixels[pixel][channel].into()).mul_add(factors, *total);
            }
        }
    }
    *sums = totals;
}
