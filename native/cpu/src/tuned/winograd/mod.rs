//! 3×3 convolution by Winograd's minimal filtering.
//!
//! A *patch* of `side + 2` pixels square gives `side` pixels square. Patches and filters are
//! transformed so that the convolution becomes one matrix product for each place in a patch: 16
//! multiplications in place of 36 for a side of 2, and 36 in place of 144 for a side of 4.
//!
//! The error is a few times that of a plain sum over the whole patch. So a patch with an outlier,
//! which would spoil results that it has no part in, is computed directly instead.

mod outliers;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::ops::Range;
use std::sync::Arc;

use tenon_core::op::{ConvGeometry, Epilogue, WindowAxis};

use self::outliers::Method;
use super::finish::{Finish, Target};
use super::product::{Layout, Packed, Stack, Tiles};
use super::scratch::{LINE, Scratch};
use super::{Site, Work, even_part};
use crate::simd::{Compiled, Vector};

/// With zero, infinity and their negatives, the points at which a side of 4 evaluates its
/// polynomials. They round less than the usual 1 and 2.
const POINTS: [f32; 2] = [FRAC_1_SQRT_2, SQRT_2];

/// The floats that a task's transformed patches and results should stay within, for each lane.
const FLOATS_PER_LANE: usize = 6 << 10;

thread_local! {
    pub(super) static WORKSPACE: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) };
}

/// The layout of a transformed filter of `[3, 3, reads, makes]`.
pub(super) fn layout(side: usize, [reads, makes]: [usize; 2]) -> Layout {
    let [a, b] = POINTS.map(f64::from);
    let points: &[f64] = if side == 2 { &[0.0, 1.0, -1.0] } else { &[0.0, a, -a, b, -b] };
    let at_point = |&point: &f64| {
        let others = points.iter().filter(|&&other| other != point);
        let divisor: f64 = others.map(|other| point - other).product();
        [1.0, point, point * point].map(|power| power / divisor)
    };
    let line = Vec::from_iter(points.iter().map(at_point).chain([[0.0, 0.0, 1.0]]));
    let places = line.iter().flat_map(|down| line.iter().map(move |across| (down, across)));
    let blend = |(down, across): (&[f64; 3], &[f64; 3])| {
        (0..9).map(|tap| ((down[tap / 3] * across[tap % 3]) as f32).to_bits()).collect()
    };
    Layout {
        blends: places.map(blend).collect(),
        ..Layout::dense(line.len().pow(2), [reads, makes], false)
    }
}

/// One patch of the input, and where its transform goes.
struct Patch<'a> {
    /// Its first pixel, which may lie in the padding.
    corner: *const f32,
    line_stride: usize,
    channels: usize,
    /// A bit for each line and for each column that lies inside the input.
    inside: [u32; 2],
    /// How many lines and columns of its results lie inside the output.
    results: [usize; 2],
    /// How much each channel counts in the results, with zeros up to a whole vector.
    gains: &'a [f32],
    /// Whether a filter has a zero among the weights for one of its channels.
    has_gaps: bool,
    to: *mut f32,
    /// From one place of the transform to the next.
    place_stride: usize,
}

/// The products of one patch, and where its pixels go.
struct Sums<'a> {
    from: *const f32,
    place_stride: usize,
    target: &'a Target<'a>,
    /// The target's row for each pixel. Those outside the output repeat the first.
    rows: [usize; 16],
    columns: Range<usize>,
}

/// The transforms for one side. Safety: all that their arguments point to exists.
#[derive(Clone, Copy)]
struct Transforms {
    forward: unsafe fn(&Patch) -> Method,
    back: unsafe fn(&Sums),
    /// Takes the patch, the plain filter, and where the pixels go.
    directly: unsafe fn(&Patch, &[f32], &Sums),
    store_zeros: unsafe fn(u16, &Sums),
}

/// The transforms of one instruction set, for sides of 2 and 4.
pub(super) struct Table([Transforms; 2]);

impl Compiled for Table {
    fn compile<V: Vector>() -> Self {
        Self([
            Transforms {
                forward: forward::<V, 4>,
                back: back::<V, 4, 4>,
                directly: outliers::convolve::<V, 4>,
                store_zeros: outliers::store_zeros::<V>,
            },
            Transforms {
                forward: forward::<V, 6>,
                back: back::<V, 6, 16>,
                directly: outliers::convolve::<V, 6>,
                store_zeros: outliers::store_zeros::<V>,
            },
        ])
    }
}

/// The plan for one shape, cut into tasks: blocks of patches times blocks of panels.
struct Winograd {
    side: usize,
    axes: [WindowAxis; 2],
    channels: [usize; 2],
    transforms: Transforms,
    stack: Stack,
    has_gaps: bool,
    patches: usize,
    patch_blocks: usize,
    panel_blocks: usize,
}

pub(super) fn specialize(
    geometry: ConvGeometry,
    side: usize,
    epilogue: Epilogue,
    weights: Arc<Packed>,
    site: Site,
) -> Option<Work> {
    let ConvGeometry { batch, axes: [_, height, width], in_channels, out_channels, .. } = geometry;
    let (routines, threads) = (&site.machine.routines, site.threads);
    let has_gaps = weights.has_gaps;
    let (finish, stack) = (Finish::new(epilogue, routines)?, Stack::new(&routines.tiles, weights));
    let (places, patches) =
        ((side + 2).pow(2), batch * height.output.div_ceil(side) * width.output.div_ceil(side));

    // Weights that do not stay in the cache are fetched again for each block, so those get more rows.
    let budget = FLOATS_PER_LANE * stack.lanes().max(8);
    let least_tiles = if places * in_channels * out_channels > 2 * budget { 8 } else { 2 };
    let tiles =
        (budget / (places * (in_channels + out_channels)) / stack.tile_rows()).max(least_tiles);
    let mut patch_blocks = patches.div_ceil(tiles * stack.tile_rows());
    let mut panel_blocks = 1;
    if patch_blocks < threads && out_channels > patches {
        panel_blocks = threads.div_ceil(patch_blocks).min(stack.panels());
    }
    patch_blocks = patch_blocks.next_multiple_of(threads.div_ceil(panel_blocks)).min(patches);

    let (axes, channels) = ([height, width], [in_channels, out_channels]);
    let transforms = routines.winograd.0[usize::from(side == 4)];
    let plan = Winograd {
        side,
        axes,
        channels,
        transforms,
        stack,
        has_gaps,
        patches,
        patch_blocks,
        panel_blocks,
    };
    let nanos = (patches * places).saturating_mul(in_channels * out_channels) / 32;
    site.work(move |machine, inputs, output| {
        let (operands, target) = ([inputs[0], inputs[1]], finish.target(inputs, output));
        machine.threads.for_each(patch_blocks * panel_blocks, nanos, |task| {
            // SAFETY: the geometry is that of these tensors, and each task has results of its own.
            WORKSPACE.with_borrow_mut(|scratch| unsafe {
                plan.run(&machine.routines.tiles, task, operands, &target, scratch)
            });
        });
    })
}

impl Winograd {
    unsafe fn run(
        &self,
        tiles: &Tiles,
        task: usize,
        [x, filter]: [&[f32]; 2],
        target: &Target,
        scratch: &mut Scratch,
    ) {
        let Self { side, axes: [height, width], channels: [reads, makes], transforms, .. } = *self;
        let patches = even_part(self.patches, self.patch_blocks, task / self.panel_blocks);
        let panels = even_part(self.stack.panels(), self.panel_blocks, task % self.panel_blocks);
        let columns = self.stack.columns(panels.clone());
        let rows = [reads, columns.len()].map(|len| len.next_multiple_of(self.stack.lanes()));
        // An odd number of lines keeps the places of a patch in different sets of the cache.
        let strides = rows.map(|row| ((patches.len() * row).div_ceil(LINE) | 1) * LINE);
        let places = (side + 2).pow(2);
        let (left, sums) =
            scratch.floats(places * (strides[0] + strides[1])).split_at_mut(places * strides[0]);

        let mut unusual = Vec::new();
        for (index, corner) in self.corners(patches.clone()).enumerate() {
            let patch = self.patch(x, corner, left[index * rows[0]..].as_mut_ptr(), strides[0]);
            // SAFETY: pixels outside the input are marked as such, and each place has room.
            let method = unsafe { (transforms.forward)(&patch) };
            if method != Method::ORDINARY {
                unusual.push((index, method, patch));
            }
        }
        let mut unusual = unusual.iter().peekable();

        self.stack.multiply(
            tiles,
            patches.len(),
            panels,
            (left, [strides[0], rows[0]]),
            (sums, [strides[1], rows[1]]),
        );

        let whole_offsets = self.offsets(side, side);
        for (index, [image, y, x_start]) in self.corners(patches).enumerate() {
            let first = ((image * height.output + y) * width.output + x_start) * makes;
            let (lines, across) = (side.min(height.output - y), side.min(width.output - x_start));
            let offsets = match [lines, across] == [side; 2] {
                true => whole_offsets,
                false => self.offsets(lines, across),
            };
            let pixels = offsets.map(|offset| first + offset);
            let from = sums[index * rows[1]..].as_ptr();
            let sums = Sums {
                from,
                place_stride: strides[1],
                target,
                rows: pixels,
                columns: columns.clone(),
            };
            // SAFETY: the caller's promise, for pixels that are inside the output.
            unsafe {
                match unusual.next_if(|(own, ..)| *own == index) {
                    Some((_, Method::Direct, patch)) => (transforms.directly)(patch, filter, &sums),
                    Some(&(_, Method::Transformed { blank }, _)) => {
                        (transforms.back)(&sums);
                        (transforms.store_zeros)(blank, &sums);
                    }
                    None => (transforms.back)(&sums),
                }
                (0..lines).for_each(|line| {
                    target.activate(&pixels[line * side..][..across], columns.clone())
                });
            }
        }
    }

    /// From a patch's first result to each, if so many lines and columns are inside the output.
    fn offsets(&self, lines: usize, across: usize) -> [usize; 16] {
        let Self { side, axes: [_, width], channels: [_, makes], .. } = *self;
        let mut offsets = [0; 16];
        for line in 0..lines {
            for column in 0..across {
                offsets[line * side + column] = (line * width.output + column) * makes;
            }
        }
        offsets
    }

    /// The patch whose first output pixel is at this corner.
    #[inline]
    fn patch(&self, x: &[f32], corner: [usize; 3], to: *mut f32, place_stride: usize) -> Patch<'_> {
        let Self { side, axes: [height, width], channels: [reads, _], .. } = *self;
        let [image, y, x_start] = corner;
        let [top, first] = [y.wrapping_sub(height.before), x_start.wrapping_sub(width.before)];
        let inside = [(top, height.input), (first, width.input)].map(|(start, size)| {
            if start < size && start + side + 2 <= size {
                return (1 << (side + 2)) - 1;
            }
            (0..side + 2).fold(0, |bits, i| bits | u32::from(start.wrapping_add(i) < size) << i)
        });
        let pixel =
            (image * height.input).wrapping_add(top).wrapping_mul(width.input).wrapping_add(first);
        Patch {
            corner: x.as_ptr().wrapping_add(pixel.wrapping_mul(reads)),
            line_stride: width.input * reads,
            channels: reads,
            inside,
            results: [side.min(height.output - y), side.min(width.output - x_start)],
            gains: self.stack.gains(),
            has_gaps: self.has_gaps,
            to,
            place_stride,
        }
    }

    /// The image, the line and the column of each patch's first output pixel.
    fn corners(&self, patches: Range<usize>) -> impl Iterator<Item = [usize; 3]> {
        let [down, across] = self.axes.map(|axis| axis.output.div_ceil(self.side));
        let (line, side) = (patches.start / across, self.side);
        let first = [line / down, line % down, patches.start % across];
        let next = move |&[image, y, x]: &[usize; 3]| {
            Some(match () {
                () if x + 1 < across => [image, y, x + 1],
                () if y + 1 < down => [image, y + 1, 0],
                () => [image + 1, 0, 0],
            })
        };
        let all = std::iter::successors(Some(first), next);
        all.take(patches.len()).map(move |[image, y, x]| [image, y * side, x * side])
    }
}

/// Transforms one line or column of a patch.
#[inline(always)]
fn spread<V: Vector, const N: usize>(d: [V; N]) -> [V; N] {
    let (mut t, times) = (d, V::splat);
    if N == 4 {
        t[..4].copy_from_slice(&[d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]]);
        return t;
    }
    // The squares of the points are a half and two.
    t[0] = d[2].mul_add(times(-2.5), d[0] + d[4]);
    t[5] = d[3].mul_add(times(-2.5), d[1] + d[5]);
    for (first, point, other_square) in [(1, POINTS[0], 2.0), (3, POINTS[1], 0.5)] {
        let even = d[2].mul_add(times(-other_square), d[4]);
        let odd = d[1].mul_add(times(-other_square), d[3]);
        t[first] = odd.mul_add(times(point), even);
        t[first + 1] = odd.mul_add(times(-point), even);
    }
    t
}

/// The inverse for one line or column of products. The results are the first `N - 2`.
#[inline(always)]
fn gather<V: Vector, const N: usize>(m: [V; N]) -> [V; 4] {
    let (even, odd, times) = (m[1] + m[2], m[1] - m[2], V::splat);
    if N == 4 {
        return [m[0] + even, odd + m[3], m[0], m[0]];
    }
    let (far_even, far_odd, [a, b]) = (m[3] + m[4], m[3] - m[4], POINTS);
    [
        m[0] + even + far_even,
        odd.mul_add(times(a), far_odd * b),
        even.mul_add(times(0.5), far_even + far_even),
        odd.mul_add(times(0.5 * a), far_odd.mul_add(times(2.0 * b), m[5])),
    ]
}

/// Transforms a patch, and returns how its results are to be computed.
unsafe fn forward<V: Vector, const N: usize>(patch: &Patch) -> Method {
    let is_whole = patch.inside == [(1 << N) - 1; 2] && patch.channels.is_multiple_of(V::LANES);
    // SAFETY: the contract of the transforms, and only a whole patch is called so.
    unsafe {
        let is_ordinary = match is_whole {
            true => transform::<V, N, true>(patch),
            false => transform::<V, N, false>(patch),
        };
        if is_ordinary { Method::ORDINARY } else { outliers::method::<V, N>(patch) }
    }
}

/// Returns whether the patch surely has no outlier. If it `IS_WHOLE`, it has no padding and no part
/// of a vector.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn transform<V: Vector, const N: usize, const IS_WHOLE: bool>(patch: &Patch) -> bool {
    let &Patch { channels, to, place_stride, .. } = patch;
    V::enable(
        #[inline(always)]
        // SAFETY: the contract of the transforms.
        move || unsafe {
            let mut channel = 0;
            while channel < channels {
                let mut lines = [[V::zero(); N]; N];
                for line in 0..N {
                    lines[line] = spread(patch.line::<V, N, IS_WHOLE>(line, channel));
                }
                for column in 0..N {
                    let places = spread(column_of(&lines, column));
                    for line in 0..N {
                        places[line].store(to.add((line * N + column) * place_stride + channel));
                    }
                }
                channel += V::LANES;
            }
            // In the loop above, its sums would crowd the transform out of the registers.
            outliers::is_ordinary::<V, N, IS_WHOLE>(patch)
        },
    )
}

impl Patch<'_> {
    /// A vector of channels from each pixel of a line, with zeros for what is not there.
    /// Safety: the patch is one of an input, and has the first of those channels.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn line<V: Vector, const N: usize, const IS_WHOLE: bool>(
        &self,
        line: usize,
        channel: usize,
    ) -> [V; N] {
        let first = self.corner.wrapping_add(line * self.line_stride + channel);
        let lanes = if IS_WHOLE { V::LANES } else { self.channels - channel };
        let mut pixels = [V::zero(); N];
        if IS_WHOLE || self.inside[0] >> line & 1 != 0 {
            for column in 0..N {
                if IS_WHOLE || self.inside[1] >> column & 1 != 0 {
                    let from = first.wrapping_add(column * self.channels);
                    // SAFETY: the pixel is inside the input, and has these channels.
                    pixels[column] = unsafe { V::zero().load_up_to(from, lanes) };
                }
            }
        }
        pixels
    }
}

#[allow(clippy::needless_range_loop)]
unsafe fn back<V: Vector, const N: usize, const PIXELS: usize>(sums: &Sums) {
    let Sums { from, place_stride, target, ref rows, ref columns } = *sums;
    V::enable(
        #[inline(always)]
        // SAFETY: the contract of the transforms.
        move || unsafe {
            let mut channel = columns.start;
            while channel < columns.end {
                let mut lines = [[V::zero(); 4]; N];
                for line in 0..N {
                    let mut places = [V::zero(); N];
                    for column in 0..N {
                        places[column] = V::load(
                            from.add((line * N + column) * place_stride + channel - columns.start),
                        );
                    }
                    lines[line] = gather(places);
                }
                let mut pixels = [[V::zero()]; PIXELS];
                for column in 0..N - 2 {
                    let results = gather(column_of(&lines, column));
                    for line in 0..N - 2 {
                        pixels[line * (N - 2) + column] = [results[line]];
                    }
                }
                match columns.end - channel {
                    lanes if lanes >= V::LANES => target.store(pixels, rows, channel, V::LANES),
                    lanes => target.store_ragged(
                        { pixels }.as_flattened(),
                        1,
                        &rows[..PIXELS],
                        channel,
                        lanes,
                    ),
                }
                channel += V::LANES;
            }
        },
    );
}

#[inline(always)]
fn column_of<V: Vector, const N: usize, const W: usize>(
    lines: &[[V; W]; N],
    column: usize,
) -> [V; N] {
    let mut values = [V::zero(); N];
    for line in 0..N {
        values[line] = lines[line][column];
    }
    values
}
