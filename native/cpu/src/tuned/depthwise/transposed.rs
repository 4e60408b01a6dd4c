//! The tiles of a transposed depthwise convolution, which reads what its axes call the output.

use std::ops::Range;

use smallvec::SmallVec;
use tenon_core::op::WindowAxis;

use super::DepthwisePlan;
use super::kernel::TILE_PIXELS;
use super::task::{Rectangle, Task};
use crate::tuned::inside_mask;

impl Task<'_> {
    /// [`Self::run`] for a transposed convolution.
    ///
    /// A tile's pixels are a stride apart. So each tap reaches all of them or none, and reads
    /// adjacent pixels to do so.
    pub unsafe fn run_transposed(&mut self, lines: Range<usize>) {
        let [_, _, width] = self.plan.axes;
        for line in lines {
            let source_lines = self.plan.lines_reaching(line);
            for phase in 0..width.stride.min(width.input) {
                for first_x in (phase..width.input).step_by(TILE_PIXELS * width.stride) {
                    for x in taps_reaching(width, first_x) {
                        let inside = inside_mask(x.source, TILE_PIXELS, 1, width.output);
                        for line in &source_lines {
                            let pixel = (line.source * width.output).wrapping_add(x.source);
                            self.add_tap_row(pixel, line.tap * width.taps + x.tap, inside);
                        }
                    }

                    let rectangle = Rectangle {
                        first: line * width.input + first_x,
                        lines: 1,
                        width: TILE_PIXELS.min((width.input - first_x).div_ceil(width.stride)),
                        spacing: width.stride,
                        input_spacing: 1,
                    };
                    // SAFETY: the caller guarantees the shapes, and pixels in the padding are
                    // marked.
                    unsafe { self.compute(rectangle) };
                }
            }
        }
    }
}

impl DepthwisePlan {
    /// The lines of the filter that reach a line of a transposed convolution's result, each with
    /// the line that it reads. Both are counted across planes, and the latter across images too.
    #[inline]
    fn lines_reaching(&self, line: usize) -> SmallVec<[TapSource; 8]> {
        let [depth, height, _] = self.axes;
        let plane = line / height.input;
        let image = plane / depth.input;

        let mut lines = SmallVec::new();
        for z in taps_reaching(depth, plane % depth.input).filter(|z| z.source < depth.output) {
            for y in taps_reaching(height, line % height.input).filter(|y| y.source < height.output)
            {
                lines.push(TapSource {
                    tap: z.tap * height.taps + y.tap,
                    source: (image * depth.output + z.source) * height.output + y.source,
                });
            }
        }
        lines
    }
}

/// A tap of a transposed convolution, and the position that it reads. That may be out of range, and
/// a negative one wraps around.
struct TapSource {
    tap: usize,
    source: usize,
}

/// The taps that reach a position of a transposed convolution's result.
#[inline]
fn taps_reaching(axis: WindowAxis, position: usize) -> impl Iterator<Item = TapSource> {
    let stride = axis.stride as isize;
    (0..axis.taps).filter_map(move |tap| {
        let window_start = (position + axis.before) as isize - (tap * axis.dilation) as isize;
        (window_start % stride == 0)
            .then(|| TapSource { tap, source: (window_start / stride) as usize })
    })
}
