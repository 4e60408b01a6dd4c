//! The inner loop of a depthwise convolution, with a lane for each channel.
//!
//! A tile is a few adjacent pixels of one output line. The kernel goes through the filter a *tap
//! row* at a time. It loads each input pixel under that row once, and adds it to every output pixel
//! that one of the row's taps maps it to.
//!
//! One call computes a rectangle of tiles. It takes a few channels down all of its lines, so that
//! an input pixel is still in the first-level cache when the next line needs it.

use std::ops::Range;

use crate::simd::{FloatSink, Register, Sink, Source, Vector};
use crate::tuned::epilogue::Target;

/// The output pixels of a tile. With seven weights and one input, their sums fill 15 registers.
pub(super) const TILE_PIXELS: usize = 7;

/// The most input pixels that a tap row of any kernel covers: five taps at a stride of 2.
const MAX_INPUT_PIXELS: usize = 17;

/// So many channels go down the lines together. They fill a cache line in any type.
pub(super) const BLOCK_CHANNELS: usize = 64;

/// Adjacent taps in one line of the filter, and the input pixels that a tile reads through them.
#[derive(Clone, Copy)]
pub(super) struct TapRow {
    /// The first input pixel, which may lie in the padding.
    pub input: *const u8,
    /// The first tap's weights.
    pub weights: *const f32,
    /// A bit for each input pixel that is not in the padding.
    pub inside: u32,
    /// In a convolution with groups, channel `c` reads channel `c ^ exchange`.
    pub exchange: u32,
}

/// The arguments of the kernel.
pub(super) struct DepthwiseTiles<'a> {
    /// Those of the first tile.
    pub tap_rows: &'a [TapRow],
    /// The elements between the input pixels of a tap row.
    pub input_stride: usize,
    /// What is subtracted from an input of levels.
    pub zero_point: f32,
    /// The channels of a pixel, and those of them to compute.
    pub pixel_len: usize,
    pub channels: Range<usize>,
    /// The output, whose `store` methods also apply any scale, bias, residual and clamp.
    pub target: &'a Target<'a>,
    /// Where each output pixel of the first tile starts. A short tile repeats its last one.
    pub output_rows: [usize; TILE_PIXELS],
    pub across: Repeats,
    pub down: Repeats,
}

/// Tiles that differ only in where they lie, with the elements from one to the next.
#[derive(Clone, Copy)]
pub(super) struct Repeats {
    pub count: usize,
    pub input: usize,
    pub output: usize,
}

/// The kernel for tap rows of one length and stride.
#[derive(Clone, Copy)]
pub(super) struct DepthwiseKernel {
    pub taps: usize,
    pub stride: usize,
    /// Safety: all that the tile points to exists, except for pixels that are marked as padding.
    pub run: unsafe fn(&DepthwiseTiles),
}

impl DepthwiseKernel {
    fn new<S: Sink, T: Source, const TAPS: usize, const STRIDE: usize, const GROUPED: bool>() -> Self
    {
        Self { taps: TAPS, stride: STRIDE, run: convolve_tiles::<S, T, TAPS, STRIDE, GROUPED> }
    }

    /// How many input pixels one of its tap rows covers.
    pub fn input_pixels(&self) -> usize {
        input_pixels(self.taps, self.stride)
    }
}

const fn input_pixels(taps: usize, stride: usize) -> usize {
    (TILE_PIXELS - 1) * stride + taps
}

/// The kernels for one type of input, in one instruction set.
pub(in crate::tuned) struct DepthwiseKernels {
    /// It serves any filter, with a tap row for each tap.
    pub(super) single_tap: DepthwiseKernel,
    /// For the usual widths and strides, which take a whole line of the filter at once.
    whole_line: Vec<DepthwiseKernel>,
}

impl DepthwiseKernels {
    /// The kernel that takes a whole line of an undilated filter, if there is one.
    pub(super) fn for_line(&self, taps: usize, stride: usize) -> Option<DepthwiseKernel> {
        self.whole_line
            .iter()
            .copied()
            .find(|kernel| kernel.taps == taps && kernel.stride == stride)
    }

    pub fn new<S: Sink, T: Source>() -> Self {
        Self {
            single_tap: DepthwiseKernel::new::<S, T, 1, 1, false>(),
            whole_line: vec![
                DepthwiseKernel::new::<S, T, 3, 1, false>(),
                DepthwiseKernel::new::<S, T, 3, 2, false>(),
                DepthwiseKernel::new::<S, T, 5, 1, false>(),
                DepthwiseKernel::new::<S, T, 5, 2, false>(),
                DepthwiseKernel::new::<S, T, 7, 1, false>(),
            ],
        }
    }

    /// Those that exchange lanes, for groups of a few float32 channels.
    pub fn grouped<V: Register>() -> Self {
        Self {
            single_tap: DepthwiseKernel::new::<FloatSink<V>, f32, 1, 1, true>(),
            whole_line: vec![
                DepthwiseKernel::new::<FloatSink<V>, f32, 3, 1, true>(),
                DepthwiseKernel::new::<FloatSink<V>, f32, 3, 2, true>(),
            ],
        }
    }
}

/// Computes and stores the tiles. The sink serves an output that is narrow.
///
/// Safety: as for [`DepthwiseKernel::run`].
unsafe fn convolve_tiles<
    S: Sink,
    T: Source,
    const TAPS: usize,
    const STRIDE: usize,
    const GROUPED: bool,
>(
    tiles: &DepthwiseTiles,
) {
    // Padding usually reaches only the few pixels at either end, so the others need no test.
    let middle = const { (1 << (input_pixels(TAPS, STRIDE) - TAPS / 2)) - (1 << (TAPS / 2)) };
    let is_middle_inside = tiles.tap_rows.iter().all(|tap_row| tap_row.inside & middle == middle);
    let DepthwiseTiles { across, down, .. } = *tiles;
    let lanes = S::Register::LANES;
    S::enable(
        #[inline(always)]
        // SAFETY: the caller guarantees the tiles, and no lane goes beyond their channels.
        move || unsafe {
            // A local copy stays in registers, since no store can change it.
            let target = *tiles.target;
            let is_narrow = size_of::<S::Element>() < size_of::<f32>() && target.is_narrow();
            let mut first_channel = tiles.channels.start;
            while first_channel < tiles.channels.end {
                let end = tiles.channels.end.min(first_channel + BLOCK_CHANNELS);
                for x in 0..across.count {
                    for y in 0..down.count {
                        let shift = x * across.input + y * down.input;
                        let mut rows = tiles.output_rows;
                        for row in &mut rows {
                            *row += x * across.output + y * down.output;
                        }

                        let mut channel = first_channel;
                        while channel + lanes <= end {
                            let sums = if is_middle_inside {
                                sum_channels::<_, T, TAPS, STRIDE, GROUPED>(
                                    tiles, shift, middle, channel, lanes,
                                )
                            } else {
                                sum_channels::<_, T, TAPS, STRIDE, GROUPED>(
                                    tiles, shift, 0, channel, lanes,
                                )
                            };
                            if is_narrow {
                                target.store_as::<S, f32, TILE_PIXELS, 1>(
                                    sums, &rows, channel, lanes,
                                );
                            } else {
                                target.store(sums, &rows, channel, lanes);
                            }
                            channel += lanes;
                        }

                        // The last channels fill only part of a vector.
                        if channel < end {
                            let count = end - channel;
                            let sums = sum_channels::<_, T, TAPS, STRIDE, GROUPED>(
                                tiles, shift, 0, channel, count,
                            );
                            store_last_channels::<S>(tiles.target, sums, rows, channel..end);
                        }
                    }
                }
                first_channel = end;
            }
        },
    );
}

/// Stores fewer channels than a vector has. Safety: the target has these results.
#[inline(always)]
unsafe fn store_last_channels<S: Sink>(
    target: &Target,
    sums: [[S::Register; 1]; TILE_PIXELS],
    rows: [usize; TILE_PIXELS],
    channels: Range<usize>,
) {
    let sums = sums.as_flattened();
    // SAFETY: the caller guarantees the results.
    unsafe {
        if target.is_narrow() {
            target.store_ragged::<S, f32>(sums, 1, &rows, channels.start, channels.len());
        } else {
            target.store_ragged::<FloatSink<S::Register>, f32>(
                sums,
                1,
                &rows,
                channels.start,
                channels.len(),
            );
        }
    }
}

/// Returns each output pixel's sums for `lanes` channels from `channel` on, with the inputs so many
/// elements after the first tile's. `surely_inside` has bits that every tap row's `inside` has.
///
/// Safety: as for [`DepthwiseKernel::run`], and the tile has these channels.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn sum_channels<
    V: Register,
    T: Source,
    const TAPS: usize,
    const STRIDE: usize,
    const GROUPED: bool,
>(
    tile: &DepthwiseTiles,
    shift: usize,
    surely_inside: u32,
    channel: usize,
    lanes: usize,
) -> [[V; 1]; TILE_PIXELS] {
    let zero_point = V::splat(tile.zero_point);
    let mut sums = [[V::zero()]; TILE_PIXELS];
    for tap_row in tile.tap_rows {
        let mut weights = [V::zero(); TAPS];
        for tap in 0..TAPS {
            let offset = tap * tile.pixel_len + channel;
            // SAFETY: the row has these taps.
            weights[tap] = unsafe { V::zero().load_up_to(tap_row.weights.add(offset), lanes) };
        }

        // This is a loop over the input pixels, unrolled by a macro. The sums stay in registers
        // only if their indices are constants, and the compiler would not unroll so much by itself.
        let mut input = tap_row.input.cast::<T>().wrapping_add(shift + channel);
        let inside = tap_row.inside | surely_inside;
        let exchange = tap_row.exchange as usize;
        macro_rules! for_input_pixels {
            ($($pixel:literal)+) => {$(
                if $pixel < const { input_pixels(TAPS, STRIDE) } && inside & (1 << $pixel) != 0 {
                    // SAFETY: the pixel is inside the input.
                    let value: V = unsafe { T::load(input, lanes) };
                    let value = if T::IS_LEVEL { value - zero_point } else { value };
                    let value = if GROUPED { value.exchange_lanes(exchange) } else { value };
                    for tap in 0..TAPS {
                        // Output pixel `o` reads input pixel `o × STRIDE + tap`.
                        let window_start = usize::wrapping_sub($pixel, tap);
                        if window_start % STRIDE == 0 && window_start / STRIDE < TILE_PIXELS {
                            let [sum] = &mut sums[window_start / STRIDE];
                            *sum = value.mul_add(weights[tap], *sum);
                        }
                    }
                }
                input = input.wrapping_add(tile.input_stride);
            )+};
        }
        const { assert!(input_pixels(TAPS, STRIDE) <= MAX_INPUT_PIXELS) };
        for_input_pixels!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        // The last pixel's advance is not needed.
        let _ = input;
    }
    sums
}
