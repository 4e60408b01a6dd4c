//! Cuts some lines of a depthwise convolution into rectangles of tiles, and computes those.

use std::array;
use std::ops::Range;

use tenon_core::op::WindowAxis;

use super::kernel::{DepthwiseTiles, Repeats, TILE_PIXELS, TapRow};
use super::{DepthwisePlan, LINES_TOGETHER};
use crate::scratch::Scratch;
use crate::tuned::epilogue::Target;
use crate::tuned::inside_mask;

/// A rectangle is not widened beyond about so many results, which an activation or an encoder then
/// finds in the first-level cache.
const MAX_RESULTS_PER_CALL: usize = 4096;

/// One thread's work on some channels of one launch.
pub(super) struct Task<'a> {
    pub plan: &'a DepthwisePlan,
    input: &'a [u8],
    filter: &'a [f32],
    target: &'a Target<'a>,
    channels: Range<usize>,
    /// Those of the next rectangle's first tile.
    tap_rows: Vec<TapRow>,
    staged_results: Scratch,
}

/// Output pixels whose tiles all have the same taps inside the input.
pub(super) struct Rectangle {
    /// The first pixel, counted across all images.
    pub first: usize,
    pub lines: usize,
    /// The pixels of each line: whole tiles, or part of one.
    pub width: usize,
    /// How far apart those are in the output, and how far apart their inputs are.
    pub spacing: usize,
    pub input_spacing: usize,
}

impl<'a> Task<'a> {
    pub fn new(
        plan: &'a DepthwisePlan,
        input: &'a [u8],
        filter: &'a [f32],
        target: &'a Target<'a>,
        channels: Range<usize>,
    ) -> Self {
        Self {
            plan,
            input,
            filter,
            target,
            channels,
            tap_rows: Vec::new(),
            staged_results: Scratch::new(),
        }
    }

    /// Computes lines of a forward convolution, which are counted across all planes and images.
    ///
    /// Safety: the operands have the planned shapes, and no other thread computes these results.
    pub unsafe fn run(&mut self, lines: Range<usize>) {
        let [_, height, _] = self.plan.axes;
        let mut line = lines.start;
        while line < lines.end {
            let clear_lines = clear_positions(height, line % height.output);
            let count = clear_lines.clamp(1, LINES_TOGETHER).min(lines.end - line);
            // SAFETY: both functions have the same requirements.
            unsafe { self.run_alike_lines(line, count) };
            line += count;
        }
    }

    /// Computes lines of one plane whose windows all meet the same padding. Safety: as for `run`.
    unsafe fn run_alike_lines(&mut self, line: usize, lines: usize) {
        let DepthwisePlan { axes: [depth, height, width], kernel, pixel_spacing, .. } = *self.plan;
        let plane = line / height.output;
        let image = plane / depth.output;
        let z = plane % depth.output;
        let y = line % height.output;
        let z_taps = depth.taps_inside(z);
        let y_taps = height.taps_inside(y);
        let max_tiles = (MAX_RESULTS_PER_CALL / (lines * TILE_PIXELS * self.channels.len())).max(1);

        let mut x = 0;
        while x < width.output {
            for x_tap in (0..width.taps).step_by(kernel.taps) {
                // In the padding this wraps around, and so do the offsets that are made from it.
                let input_x =
                    (x * width.stride + x_tap * width.dilation).wrapping_sub(width.before);
                let inside =
                    inside_mask(input_x, kernel.input_pixels(), pixel_spacing, width.input);

                for z_tap in z_taps.clone() {
                    let input_z = z * depth.stride + z_tap * depth.dilation - depth.before;
                    for y_tap in y_taps.clone() {
                        let input_y = y * height.stride + y_tap * height.dilation - height.before;
                        let input_line = (image * depth.input + input_z) * height.input + input_y;
                        let pixel = (input_line * width.input).wrapping_add(input_x);
                        let tap = (z_tap * height.taps + y_tap) * width.taps + x_tap;
                        self.add_tap_row(pixel, tap, inside);
                    }
                }
            }

            let tiles = (clear_positions(width, x) / TILE_PIXELS).clamp(1, max_tiles);
            let pixels = (tiles * TILE_PIXELS).min(width.output - x);
            let first = line * width.output + x;
            let rectangle =
                Rectangle { first, lines, width: pixels, spacing: 1, input_spacing: pixel_spacing };
            // SAFETY: the caller guarantees the shapes, and pixels in the padding are marked.
            unsafe { self.compute(rectangle) };
            x += pixels;
        }
    }

    /// Adds the tap row that starts at this pixel of the input and this tap of the filter, once for
    /// each channel of a group.
    #[inline(always)]
    pub fn add_tap_row(&mut self, pixel: usize, tap: usize, inside: u32) {
        let DepthwisePlan { axes: [depth, height, width], channels, group_len, input, .. } =
            *self.plan;
        let taps = depth.taps * height.taps * width.taps;
        let input = self.input.as_ptr().wrapping_add(pixel.wrapping_mul(channels * input.width()));
        for exchange in 0..group_len {
            let weights = self.filter[(exchange * taps + tap) * channels..].as_ptr();
            self.tap_rows.push(TapRow { input, weights, inside, exchange: exchange as u32 });
        }
    }

    /// Computes a rectangle from the tap rows that were added, and forgets those.
    ///
    /// Safety: the rectangle's results and their inputs exist, and no other thread has the results.
    /// Only the adjacent pixels of a forward convolution may be staged, or fill several tiles.
    #[inline(always)]
    pub unsafe fn compute(&mut self, rectangle: Rectangle) {
        let DepthwisePlan { axes: [_, height, width], channels: pixel_len, input, encoder, .. } =
            *self.plan;
        let Rectangle { first, lines, width: pixels, spacing, input_spacing } = rectangle;
        let output_line_len = width.output * pixel_len;

        let mut staged = encoder.map(|_| self.staged_results.floats(lines * pixels * pixel_len));
        let (target, start, line_len) = match &mut staged {
            Some(results) => (self.target.redirected(results.as_mut_ptr()), 0, pixels * pixel_len),
            None => (*self.target, first * pixel_len, output_line_len),
        };
        let tile_len = TILE_PIXELS * pixel_len;
        let tiles = DepthwiseTiles {
            tap_rows: &self.tap_rows,
            input_stride: input_spacing * pixel_len,
            zero_point: input.grid().map_or(0.0, |grid| grid.zero_point as f32),
            pixel_len,
            channels: self.channels.clone(),
            target: &target,
            // A short tile repeats its last pixel's offset, so that it stores nothing beyond it.
            output_rows: array::from_fn(|i| start + i.min(pixels - 1) * spacing * pixel_len),
            across: Repeats {
                count: pixels.div_ceil(TILE_PIXELS),
                input: width.stride.wrapping_mul(tile_len),
                output: tile_len,
            },
            down: Repeats {
                count: lines,
                input: height.stride.wrapping_mul(width.input * pixel_len),
                output: line_len,
            },
        };
        // SAFETY: the caller guarantees the tiles.
        unsafe { (self.plan.kernel.run)(&tiles) };
        self.tap_rows.clear();
        if target.activation.is_none() && encoder.is_none() {
            return;
        }

        // The remaining steps take a run of adjacent results at a time: a line, or else a pixel.
        let is_line_a_run = self.channels.len() == pixel_len && spacing == 1;
        let (runs, run_len) =
            if is_line_a_run { (1, pixels * pixel_len) } else { (pixels, self.channels.len()) };
        for line in 0..lines {
            for run in 0..runs {
                let offset = run * spacing * pixel_len + self.channels.start;
                // SAFETY: the kernel has just stored these floats.
                let results = unsafe { target.part(start + line * line_len + offset, run_len) };
                if let Some(activation) = target.activation {
                    activation.apply_in_place(results);
                }
                if let Some(encoder) = encoder {
                    let position = first * pixel_len + line * output_line_len + offset;
                    // SAFETY: the caller guarantees these results.
                    let bytes = unsafe {
                        self.target.part(position * encoder.width, run_len * encoder.width)
                    };
                    encoder.write(results, bytes);
                }
            }
        }
    }
}

/// How many positions of the output, from this one on, have windows that are clear of the padding.
#[inline]
fn clear_positions(axis: WindowAxis, position: usize) -> usize {
    let span = (axis.taps - 1) * axis.dilation;
    let end =
        (axis.input + axis.before).saturating_sub(span).div_ceil(axis.stride).min(axis.output);
    if position * axis.stride < axis.before { 0 } else { end.saturating_sub(position) }
}
