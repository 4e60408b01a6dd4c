//! The inner loops that transform a patch and its products, with a lane for each channel.
//!
//! Winograd's method transforms a *patch* `d` of `N × N` input pixels to `Bᵀ d B`, multiplies that
//! by the transformed filter, and transforms the *products* `m` to the results `Aᵀ m A`. `N` is 4
//! for 2×2 results, and 6 for 4×4. A patch is *whole* if it has no padding and its channels fill
//! whole vectors. A patch or an output is *valid* if the memory that it points to exists, and no
//! other thread uses the results.

// Vectors stay in registers only if they are indexed by loops that the compiler unrolls completely.
#![allow(clippy::needless_range_loop)]

use super::outliers::{self, PatchMethod};
use super::patch::{Patch, PatchOutput};
use super::transforms::{transform_input, transform_output};
use super::{MAX_SIDE, direct, result_side};
use crate::simd::{Compiled, FloatSink, Register, Sink, Vector};

/// The inner loops for one size of patch. Safety: their patches and outputs are valid.
#[derive(Clone, Copy)]
pub(in crate::tuned) struct PatchKernels {
    /// Stores a patch's transform, and returns how its results must be computed.
    pub(super) transform_patch: unsafe fn(&Patch) -> PatchMethod,
    /// Transforms a patch's products into its results, and stores those.
    pub(super) store_results: unsafe fn(&PatchOutput),
    /// Computes and stores the results as plain sums, with the filter as the op got it.
    pub(super) convolve_directly: unsafe fn(&Patch, filter: &[f32], &PatchOutput),
    /// Stores a sum of zero for each result that has a bit in the mask.
    pub(super) store_zeros: unsafe fn(mask: u16, &PatchOutput),
}

impl PatchKernels {
    /// Those for 2×2 results of an input that has the sink's narrow type, as the transform then
    /// has.
    pub fn narrow<S: Sink>() -> Self {
        Self::new::<S, 4, 4>()
    }

    fn new<S: Sink, const N: usize, const RESULTS: usize>() -> Self {
        const { assert!(RESULTS == result_side(N).pow(2)) };
        Self {
            transform_patch: transform_patch::<S, N>,
            store_results: store_results::<S::Register, N, RESULTS>,
            convolve_directly: direct::convolve::<S::Register, S::Element, N>,
            store_zeros: direct::store_zeros::<S::Register>,
        }
    }
}

/// The Winograd kernels of one instruction set.
pub(in crate::tuned) struct WinogradKernels {
    side_2: PatchKernels,
    side_4: PatchKernels,
}

impl WinogradKernels {
    /// Those for tiles of results of this side.
    pub(super) fn for_side(&self, side: usize) -> PatchKernels {
        if side == 4 { self.side_4 } else { self.side_2 }
    }
}

impl Compiled for WinogradKernels {
    fn compile<V: Register>() -> Self {
        Self {
            side_2: PatchKernels::new::<FloatSink<V>, 4, 4>(),
            side_4: PatchKernels::new::<FloatSink<V>, 6, 16>(),
        }
    }
}

unsafe fn transform_patch<S: Sink, const N: usize>(patch: &Patch) -> PatchMethod {
    // SAFETY: the caller guarantees a valid patch, and only a whole one is treated as such.
    unsafe {
        let is_ordinary = if patch.is_whole::<S::Register, N>() {
            transform_and_screen::<S, N, true>(patch)
        } else {
            transform_and_screen::<S, N, false>(patch)
        };
        if is_ordinary {
            PatchMethod::ORDINARY
        } else {
            outliers::choose_method::<S::Register, S::Element, N>(patch)
        }
    }
}

/// Stores `Bᵀ d B`, and returns whether the patch surely has no outlier.
///
/// Safety: the patch is valid, and `IS_WHOLE` is true only if it is whole.
#[inline(always)]
unsafe fn transform_and_screen<S: Sink, const N: usize, const IS_WHOLE: bool>(
    patch: &Patch,
) -> bool {
    let &Patch { channels, element_stride, .. } = patch;
    let transformed = patch.transformed.cast::<S::Element>();
    let lanes = S::Register::LANES;
    S::enable(
        #[inline(always)]
        // SAFETY: the caller guarantees the pixels, and the room for whole vectors of the
        // transform.
        move || unsafe {
            let mut channel = 0;
            while channel < channels {
                let mut lines = [[S::Register::zero(); N]; N];
                for line in 0..N {
                    lines[line] = transform_input(
                        patch.load_line::<_, S::Element, N, IS_WHOLE>(line, channel),
                    );
                }
                for column in 0..N {
                    let elements = transform_input(column_of(&lines, column));
                    for line in 0..N {
                        let element = line * N + column;
                        S::store(
                            elements[line],
                            transformed.add(element * element_stride + channel),
                            lanes,
                        );
                    }
                }
                channel += lanes;
            }
            // This reads the patch again. In the loop above, its sums would not fit the registers.
            outliers::is_surely_ordinary::<S::Register, S::Element, N, IS_WHOLE>(patch)
        },
    )
}

/// Stores `Aᵀ m A` through the epilogue. Safety: the output is valid.
unsafe fn store_results<V: Register, const N: usize, const RESULTS: usize>(output: &PatchOutput) {
    let PatchOutput { products, element_stride, target, ref rows, ref channels } = *output;
    V::enable(
        #[inline(always)]
        // SAFETY: the caller guarantees the products, in whole vectors, and the results.
        move || unsafe {
            let side = const { result_side(N) };
            let mut channel = channels.start;
            while channel < channels.end {
                let mut lines = [[V::zero(); MAX_SIDE]; N];
                for line in 0..N {
                    let mut elements = [V::zero(); N];
                    for column in 0..N {
                        let offset =
                            (line * N + column) * element_stride + channel - channels.start;
                        elements[column] = V::load(products.add(offset));
                    }
                    lines[line] = transform_output(elements);
                }

                let mut pixels = [[V::zero()]; RESULTS];
                for column in 0..side {
                    let results = transform_output(column_of(&lines, column));
                    for line in 0..side {
                        pixels[line * side + column] = [results[line]];
                    }
                }

                let lanes = channels.end - channel;
                if lanes >= V::LANES {
                    target.store(pixels, rows, channel, V::LANES);
                } else {
                    // A reference to the pixels themselves would keep them out of the registers.
                    let copy = pixels;
                    target.store_ragged::<FloatSink<V>, f32>(
                        copy.as_flattened(),
                        1,
                        &rows[..RESULTS],
                        channel,
                        lanes,
                    );
                }
                channel += V::LANES;
            }
        },
    );
}

#[inline(always)]
fn column_of<V: Register, const N: usize, const W: usize>(
    lines: &[[V; W]; N],
    column: usize,
) -> [V; N] {
    let mut values = [V::zero(); N];
    for line in 0..N {
        values[line] = lines[line][column];
    }
    values
}
