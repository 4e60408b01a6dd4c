//! Finds the patches that Winograd's method would get wrong. A *patch* is the square of `N × N`
//! input pixels from which the method computes 2×2 or 4×4 results of a 3×3 convolution.
//!
//! Each result of a patch gets a rounding error in proportion to all of the patch's pixels, where a
//! plain sum's is in proportion to its own 3×3 window. The two are compared by their *energy*: the
//! sum of the squares, with each channel weighted by the squares of its weights. A marker for
//! missing data or a hot pixel makes the patch's energy far larger than some window's, or not
//! finite.
//!
//! A window that has only zeros does not count, since it gets its exact result without any sum.

use super::patch::Patch;
use super::{TAPS, result_side};
use crate::simd::{Arithmetic, Register, Source};

/// The most energy that a patch may have, as a multiple of its weakest window's. For uniform data
/// in a 6×6 patch the ratio is about 4. The error grows with its square root. At this bound it is
/// about 3e-5 of the window's results in float32, and 3e-2 in bfloat16.
pub(super) fn max_energy_ratio(arithmetic: Arithmetic) -> f32 {
    if arithmetic == Arithmetic::Float32 { 16_384.0 } else { 256.0 }
}

/// How a patch's results are computed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PatchMethod {
    /// By the transforms, except for windows of zeros. The mask has a bit for each one's result.
    Transformed { zero_windows: u16 },
    /// As plain sums.
    Direct,
}

impl PatchMethod {
    pub const ORDINARY: Self = Self::Transformed { zero_windows: 0 };
}

#[inline(always)]
fn is_within_bound(patch: &Patch, patch_energy: f32, window_energy: f32) -> bool {
    patch_energy.is_finite() && patch_energy <= patch.max_energy_ratio * window_energy
}

/// A quick test that clears nearly all ordinary patches of side `N`, for one multiplication of each
/// value.
///
/// Each window contains one of the four pixels in the middle, and so has at least that pixel's
/// energy.
///
/// Safety: the patch is valid, and `IS_WHOLE` is true only if it is whole.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) unsafe fn is_surely_ordinary<
    V: Register,
    T: Source,
    const N: usize,
    const IS_WHOLE: bool,
>(
    patch: &Patch,
) -> bool {
    let first_middle = N / 2 - 1;

    // These energies are still to be summed over the lanes.
    let mut total = V::zero();
    let mut middle = [[V::zero(); 2]; 2];
    let mut channel = 0;
    while channel < patch.channels {
        let gain = V::zero().read(&patch.channel_gains[channel..][..V::LANES]);
        for line in 0..N {
            // SAFETY: the caller guarantees the patch, which has this channel.
            let pixels = unsafe { patch.load_line::<V, T, N, IS_WHOLE>(line, channel) };
            let mut squares = pixels[0] * pixels[0];
            for column in 1..N {
                squares = pixels[column].mul_add(pixels[column], squares);
            }
            total = squares.mul_add(gain, total);

            if let Some(energies) = middle.get_mut(line.wrapping_sub(first_middle)) {
                for column in 0..2 {
                    let pixel = pixels[first_middle + column];
                    energies[column] = (pixel * pixel).mul_add(gain, energies[column]);
                }
            }
        }
        channel += V::LANES;
    }

    // The sum of each lane's minimum is a lower bound for all four pixels, and takes just one sum
    // over the lanes. Only if that bound is too weak are the four summed separately.
    let [[a, b], [c, d]] = middle;
    let lane_minima = a.at_most(b).at_most(c.at_most(d));
    let margin = lane_minima.mul_add(V::splat(patch.max_energy_ratio), total.negated()).sum();
    (0.0..=f32::MAX).contains(&margin)
        || is_within_bound(patch, total.sum(), a.sum().min(b.sum()).min(c.sum().min(d.sum())))
}

/// The full test, which looks at each window of a patch of side `N`. Safety: the patch is valid.
#[inline(never)]
pub(super) unsafe fn choose_method<V: Register, T: Source, const N: usize>(
    patch: &Patch,
) -> PatchMethod {
    // SAFETY: the caller guarantees the patch.
    let pixels = unsafe { PixelEnergies::<N>::measure::<V, T>(patch) };
    let patch_energy: f32 = pixels.energies.as_flattened().iter().sum();

    let mut zero_windows = 0;
    for top in 0..patch.result_lines {
        for left in 0..patch.result_columns {
            let window = pixels.window(top, left);
            // The strongest pixel is left out, since it may be an outlier that meets a small
            // weight. But a lone pixel is all that the results are made of, unless it meets a zero
            // weight.
            let is_lone = window.nonzero_pixels == 1 && !patch.filter_has_zeros;
            let window_energy = if is_lone { window.strongest } else { window.others };

            if window.nonzero_pixels == 0 && patch_energy.is_finite() {
                zero_windows |= 1 << (top * result_side(N) + left);
            } else if !is_within_bound(patch, patch_energy, window_energy) {
                return PatchMethod::Direct;
            }
        }
    }
    PatchMethod::Transformed { zero_windows }
}

/// The energy of each pixel of a patch of side `N`.
struct PixelEnergies<const N: usize> {
    energies: [[f32; N]; N],
    /// For each line, a bit for each pixel that is not all zeros.
    nonzero: [u32; N],
}

/// The energy of one window's strongest pixel, and that of its other pixels together.
struct WindowEnergy {
    strongest: f32,
    others: f32,
    nonzero_pixels: u32,
}

impl<const N: usize> PixelEnergies<N> {
    /// Safety: the patch is valid.
    #[inline(always)]
    unsafe fn measure<V: Register, T: Source>(patch: &Patch) -> Self {
        let mut energies = [[0.0; N]; N];
        let mut nonzero = [0; N];
        V::enable(
            #[inline(always)]
            || {
                for index in 0..N * N {
                    let line = index / N;
                    let column = index % N;
                    // SAFETY: the caller guarantees the patch.
                    let Some(pixel) = (unsafe { patch.pixel::<T>(line, column) }) else { continue };

                    let mut energy = V::zero();
                    let gains = patch.channel_gains.chunks(V::LANES);
                    for (values, gains) in pixel.chunks(V::LANES).zip(gains) {
                        // SAFETY: the slice has so many elements.
                        let values: V = unsafe { T::load(values.as_ptr(), values.len()) };
                        energy = (values * values).mul_add(V::zero().read(gains), energy);
                    }
                    let energy = energy.sum();
                    energies[line][column] = energy;

                    // The squares of tiny values vanish, so no energy does not prove all zeros.
                    let has_value =
                        || pixel.iter().fold(false, |any, &value| any | (value.into() != 0.0));
                    nonzero[line] |= u32::from(energy != 0.0 || has_value()) << column;
                }
            },
        );
        Self { energies, nonzero }
    }

    /// Sums up the window whose first pixel is in this line and column.
    #[inline(always)]
    fn window(&self, top: usize, left: usize) -> WindowEnergy {
        // Each pixel adds the weaker of itself and the strongest so far to `others`.
        let mut strongest = 0.0;
        let mut others = 0.0;
        let mut nonzero_pixels = 0;
        for line in top..top + TAPS {
            nonzero_pixels += ((self.nonzero[line] >> left) & ((1 << TAPS) - 1)).count_ones();
            for &energy in &self.energies[line][left..left + TAPS] {
                others += if energy < strongest { energy } else { strongest };
                strongest = if energy < strongest { strongest } else { energy };
            }
        }
        WindowEnergy { strongest, others, nonzero_pixels }
    }
}
