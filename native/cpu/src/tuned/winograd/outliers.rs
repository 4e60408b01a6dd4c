//! Finds the patches that Winograd's method would get wrong, and computes them directly.
//!
//! Each result of a patch gets a rounding error in proportion to all of the patch's pixels, where a
//! plain sum's is in proportion to its own 3×3 window. The two are compared by their *energy*: the
//! sum of the squares, with each channel weighed by the squares of its weights. A mark for missing
//! data or a hot pixel makes the patch's energy far larger than some window's, or not finite.
//!
//! A *blank* window has nothing but zeros. Its result needs no sum, so it has no say in this.

use super::{Patch, Sums};
use crate::simd::Vector;

/// The most energy that a patch may have, in multiples of its weakest window's. Even data has 4,
/// and the error grows with the square root: at this bound it is about 3e-5 of the window's
/// results.
const MOST_ENERGY: f32 = 16_384.0;

/// The side of a filter.
const TAPS: usize = 3;

/// The direct sum is taken for so many pixels and so many vectors of channels at a time.
const TILE_PIXELS: usize = 4;
const TILE_VECTORS: usize = 2;

/// How a patch's results are computed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// By the transforms, but for the results of blank windows, each of which has a bit here.
    Transformed { blank: u16 },
    /// As plain sums.
    Direct,
}

impl Method {
    pub const ORDINARY: Self = Self::Transformed { blank: 0 };
}

/// Whether a patch's energy is finite, and not too much for a window of this energy.
#[inline(always)]
fn is_even(whole: f32, window: f32) -> bool {
    whole.is_finite() && whole <= MOST_ENERGY * window
}

impl Patch<'_> {
    /// A pixel's channels, unless it lies in the padding. Safety: the patch is one of an input.
    #[inline(always)]
    unsafe fn pixel(&self, line: usize, column: usize) -> Option<&[f32]> {
        if self.inside[0] >> line & self.inside[1] >> column & 1 == 0 {
            return None;
        }
        let first = self.corner.wrapping_add(line * self.line_stride + column * self.channels);
        // SAFETY: the pixel is inside the input.
        Some(unsafe { std::slice::from_raw_parts(first, self.channels) })
    }
}

/// Whether a patch of side `N` surely has no outlier. Safety: as for [`Patch::line`].
///
/// Each window has one of the four pixels in the middle, and so at least that pixel's energy. This
/// bound clears nearly all ordinary patches, for one multiplication of each value.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) unsafe fn is_ordinary<V: Vector, const N: usize, const IS_WHOLE: bool>(
    patch: &Patch,
) -> bool {
    let first_middle = N / 2 - 1;
    // Each energy is still to be summed over the lanes.
    let (mut all, mut middle) = (V::zero(), [[V::zero(); 2]; 2]);
    let mut channel = 0;
    while channel < patch.channels {
        let gain = V::zero().read(&patch.gains[channel..][..V::LANES]);
        for line in 0..N {
            // SAFETY: the caller's promise.
            let pixels = unsafe { patch.line::<V, N, IS_WHOLE>(line, channel) };
            let mut squares = pixels[0] * pixels[0];
            for column in 1..N {
                squares = pixels[column].mul_add(pixels[column], squares);
            }
            all = squares.mul_add(gain, all);
            if let Some(energies) = middle.get_mut(line.wrapping_sub(first_middle)) {
                for column in 0..2 {
                    let pixel = pixels[first_middle + column];
                    energies[column] = (pixel * pixel).mul_add(gain, energies[column]);
                }
            }
        }
        channel += V::LANES;
    }
    // The least in each lane is a bound that takes just one sum over the lanes.
    let [[a, b], [c, d]] = middle;
    let least = a.at_most(b).at_most(c.at_most(d));
    let margin = least.mul_add(V::splat(MOST_ENERGY), all.negated()).sum();
    (0.0..=f32::MAX).contains(&margin)
        || is_even(all.sum(), a.sum().min(b.sum()).min(c.sum().min(d.sum())))
}

/// The method that a patch of side `N` needs. Safety: the patch is one of an input.
#[inline(never)]
pub(super) unsafe fn method<V: Vector, const N: usize>(patch: &Patch) -> Method {
    let mut energies = [[0.0; N]; N];
    // For each line, a bit for each pixel that is not all zeros.
    let mut filled = [0u32; N];
    V::enable(
        #[inline(always)]
        || {
            for place in 0..N * N {
                // SAFETY: the caller's promise.
                let Some(pixel) = (unsafe { patch.pixel(place / N, place % N) }) else { continue };
                let mut energy = V::zero();
                for (values, gains) in pixel.chunks(V::LANES).zip(patch.gains.chunks(V::LANES)) {
                    let values = V::zero().read(values);
                    energy = (values * values).mul_add(V::zero().read(gains), energy);
                }
                let energy = energy.sum();
                energies[place / N][place % N] = energy;
                // Tiny values have no energy either.
                let has_value = || pixel.iter().fold(false, |any, &value| any | (value != 0.0));
                filled[place / N] |= u32::from(energy != 0.0 || has_value()) << (place % N);
            }
        },
    );
    let whole: f32 = energies.as_flattened().iter().sum();
    let [lines, columns] = patch.results;
    let mut blank = 0;
    for top in 0..lines {
        for left in 0..columns {
            let (mut count, mut rest, mut strongest) = (0, 0.0, 0.0);
            for line in top..top + TAPS {
                count += (filled[line] >> left & ((1 << TAPS) - 1)).count_ones();
                for &energy in &energies[line][left..left + TAPS] {
                    rest += if energy < strongest { energy } else { strongest };
                    strongest = if energy < strongest { strongest } else { energy };
                }
            }
            // The strongest pixel is left out, since it may be an outlier that meets a small
            // weight. A lone pixel is all that its results are made of, unless it meets a zero.
            let window = if count == 1 && !patch.has_gaps { strongest } else { rest };
            if count == 0 && whole.is_finite() {
                blank |= 1 << (top * (N - 2) + left);
            } else if !is_even(whole, window) {
                return Method::Direct;
            }
        }
    }
    Method::Transformed { blank }
}

/// Stores a sum of zero for each of a patch's results that has a bit. Safety: the target has them.
pub(super) unsafe fn store_zeros<V: Vector>(results: u16, to: &Sums) {
    V::enable(
        #[inline(always)]
        || {
            for (_, &row) in to.rows.iter().enumerate().filter(|(at, _)| results >> at & 1 != 0) {
                for column in to.columns.clone().step_by(V::LANES) {
                    let lanes = V::LANES.min(to.columns.end - column);
                    // SAFETY: the caller's promise.
                    unsafe { to.target.store([[V::zero()]], &[row], column, lanes) };
                }
            }
        },
    );
}

/// Computes the results of a patch of side `N` as plain sums, and stores them as the inverse
/// transform would. Safety: the patch is one of an input, and the target has its pixels.
pub(super) unsafe fn convolve<V: Vector, const N: usize>(patch: &Patch, filter: &[f32], to: &Sums) {
    let (side, reads) = (N - 2, patch.channels);
    let (makes, padding) = (filter.len() / (TAPS * TAPS * reads), vec![0.0; reads]);
    V::enable(
        #[inline(always)]
        || {
            for column in to.columns.clone().step_by(TILE_VECTORS * V::LANES) {
                let width = (to.columns.end - column).min(TILE_VECTORS * V::LANES);
                // Pixels outside the output repeat the first one's row, so that is stored last.
                for first in (0..side * side).step_by(TILE_PIXELS).rev() {
                    let mut sums = [[V::zero(); TILE_VECTORS]; TILE_PIXELS];
                    for tap in 0..TAPS * TAPS {
                        let mut pixels = [&padding[..]; TILE_PIXELS];
                        for (own, pixel) in (first..).zip(&mut pixels) {
                            let (line, across) = (own / side + tap / TAPS, own % side + tap % TAPS);
                            // SAFETY: the caller's promise.
                            *pixel = unsafe { patch.pixel(line, across) }.unwrap_or(&padding);
                        }
                        let weights = &filter[tap * reads * makes + column..];
                        // The first call is compiled for whole vectors.
                        match width == TILE_VECTORS * V::LANES {
                            true => {
                                add_tap(&mut sums, pixels, weights, makes, TILE_VECTORS * V::LANES)
                            }
                            false => add_tap(&mut sums, pixels, weights, makes, width),
                        }
                    }
                    let rows = &to.rows[first..first + TILE_PIXELS];
                    for (vector, start) in (0..width).step_by(V::LANES).enumerate() {
                        let (own, lanes) =
                            (sums.map(|pixel| pixel[vector]), V::LANES.min(width - start));
                        // SAFETY: the caller's promise.
                        unsafe { to.target.store_ragged(&own, 1, rows, column + start, lanes) };
                    }
                }
            }
        },
    );
}

/// Adds the pixels times a tap's weights, of which each channel has `width`, `stride` apart.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn add_tap<V: Vector>(
    sums: &mut [[V; TILE_VECTORS]; TILE_PIXELS],
    pixels: [&[f32]; TILE_PIXELS],
    weights: &[f32],
    stride: usize,
    width: usize,
) {
    let mut totals = *sums;
    for channel in 0..pixels[0].len() {
        let row = &weights[channel * stride..][..width];
        for vector in 0..TILE_VECTORS {
            let factors = V::zero().read(&row[width.min(vector * V::LANES)..]);
            for pixel in 0..TILE_PIXELS {
                let total = &mut totals[pixel][vector];
                *total = V::splat(pixels[pixel][channel]).mul_add(factors, *total);
            }
        }
    }
    *sums = totals;
}
