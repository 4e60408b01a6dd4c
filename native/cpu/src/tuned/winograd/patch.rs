//! One patch as the inner loops see it: its pixels in the input, and its results in the output.
//!
//! A *patch* is the square of 4×4 or 6×6 input pixels from which Winograd's method computes 2×2 or
//! 4×4 results. Its transform has as many *elements* as it has pixels, each with a value for every
//! channel. The *products* are those elements after they are multiplied by the transformed filter.

use std::ops::Range;

use super::MAX_RESULTS;
use crate::simd::{Register, Source, Vector};
use crate::tuned::epilogue::Target;

/// One patch of the input, and where its transform goes.
///
/// The unsafe functions that take one require it to be *valid*: the pixels that are marked as
/// inside exist and have the function's type of element, and each element of the transform has room
/// for the channels in whole vectors.
pub(super) struct Patch<'a> {
    /// The first pixel, which may lie in the padding.
    pub corner: *const u8,
    pub line_stride: usize,
    pub channels: usize,
    /// A bit for each line, and for each column, that is inside the input.
    pub lines_inside: u32,
    pub columns_inside: u32,
    /// How many lines and columns of its results are inside the output.
    pub result_lines: usize,
    pub result_columns: usize,
    /// How much each channel counts in the results, with zeros up to a whole vector.
    pub channel_gains: &'a [f32],
    /// Whether some filter has a zero among other weights for the same channel.
    pub filter_has_zeros: bool,
    /// Beyond this the patch has an outlier.
    pub max_energy_ratio: f32,
    pub transformed: *mut u8,
    /// The distance between the elements of the transform.
    pub element_stride: usize,
}

/// The products of one patch, and where its results go.
///
/// It is *valid* if the products and the results exist, and no other thread uses the results.
pub(super) struct PatchOutput<'a> {
    /// The first element's products, for the first of the `channels`.
    pub products: *const f32,
    pub element_stride: usize,
    pub target: &'a Target<'a>,
    /// Each result pixel's offset in the output. Those outside the output repeat the first, which
    /// is stored last and so overwrites them.
    pub rows: [usize; MAX_RESULTS],
    /// The output channels that this task computes.
    pub channels: Range<usize>,
}

impl Patch<'_> {
    /// A pixel's channels, unless it lies in the padding. Safety: the patch is valid.
    #[inline(always)]
    pub unsafe fn pixel<T>(&self, line: usize, column: usize) -> Option<&[T]> {
        if (self.lines_inside >> line) & (self.columns_inside >> column) & 1 == 0 {
            return None;
        }
        let first =
            self.corner.cast::<T>().wrapping_add(line * self.line_stride + column * self.channels);
        // SAFETY: the pixel is inside the input.
        Some(unsafe { std::slice::from_raw_parts(first, self.channels) })
    }

    /// Whether this patch of side `N` has no padding, and its channels fill whole vectors.
    #[inline(always)]
    pub fn is_whole<V: Vector, const N: usize>(&self) -> bool {
        let all = (1 << N) - 1;
        self.lines_inside == all
            && self.columns_inside == all
            && self.channels.is_multiple_of(V::LANES)
    }

    /// Loads a vector of channels from each pixel of a line, with zeros for what is not there.
    ///
    /// Safety: the patch is valid and has this channel. `IS_WHOLE` is true only if the patch is
    /// whole.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub unsafe fn load_line<V: Register, T: Source, const N: usize, const IS_WHOLE: bool>(
        &self,
        line: usize,
        channel: usize,
    ) -> [V; N] {
        let first = self.corner.cast::<T>().wrapping_add(line * self.line_stride + channel);
        let lanes = if IS_WHOLE { V::LANES } else { self.channels - channel };
        let mut pixels = [V::zero(); N];
        if IS_WHOLE || (self.lines_inside >> line) & 1 != 0 {
            for column in 0..N {
                if IS_WHOLE || (self.columns_inside >> column) & 1 != 0 {
                    let pixel = first.wrapping_add(column * self.channels);
                    // SAFETY: the pixel is inside the input, and has these channels.
                    pixels[column] = unsafe { T::load(pixel, lanes) };
                }
            }
        }
        pixels
    }
}
