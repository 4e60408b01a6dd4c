//! The input of a convolution, seen as a left matrix without being copied.
//!
//! The matrix has a row for each position of the window, and that row is the channels under each
//! tap in turn. A tile gets one [`Segment`] of pointers for each contiguous part of the window.
//! Pointers that would fall in the padding point at zeros instead.
//!
//! A *tap* is one position within the window. A *tile* is the few consecutive rows of the matrix
//! that the product's inner loop takes at once, and its `height` is their number. The matrix's
//! *depth* is the length of its rows, which is unrelated to the images' depth axis.

use std::ops::Range;

use super::blocking::MAX_BLOCK_STEPS;
use super::left::LeftTile;
use super::tile::{Repeats, Segment};
use crate::fused::Encoding;
use crate::simd::{Arithmetic, MAX_TILE_ROWS};

/// No segment has more elements: those of a block whose words each hold four.
const MAX_SEGMENT_LEN: usize = MAX_BLOCK_STEPS * Arithmetic::Int8.per_word();

/// What a tap reads in the padding, unless zero has a level of its own. It is long and aligned
/// enough for any segment.
static ZEROS: [f32; MAX_SEGMENT_LEN] = [0.0; MAX_SEGMENT_LEN];

/// The index of the last spatial axis, after depth and height. A *line* runs along it.
const WIDTH: usize = 2;

/// How the window moves along one spatial axis.
#[derive(Clone, Copy)]
pub(in crate::tuned) struct SlidingAxis {
    /// The input's size.
    pub input: usize,
    /// How many positions the window takes.
    pub positions: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Where the first tap of the first position reads, which is negative in the padding.
    pub start: isize,
    /// The distance in the output from one position's results to the next one's.
    pub output_stride: usize,
}

impl SlidingAxis {
    /// The distance from the first tap to the last.
    #[inline]
    fn span(&self) -> isize {
        (self.taps.saturating_sub(1) * self.dilation) as isize
    }
}

/// The windows of a convolution, over images of `[depth, height, width, channels]`.
pub(in crate::tuned) struct Windows {
    axes: [SlidingAxis; 3],
    /// The distance in the input between neighbours along each axis.
    input_strides: [isize; 3],
    input_image_len: usize,
    output_image_len: usize,
    /// From this position of a line on, windows reach beyond the line's end.
    inside_end: usize,
    /// A window cut into its taps.
    by_tap: WindowParts,
    /// A window cut into its lines, if the taps of a line are adjacent in memory.
    by_line: Option<WindowParts>,
    /// The bytes of an element.
    element_width: usize,
    /// A tap's worth of the level of zero. It is empty if zero has no bits set.
    padding: Vec<u8>,
    /// Whether a segment that lies wholly in the padding is listed. Otherwise it is left out.
    lists_padding: bool,
}

/// A window cut into contiguous parts of one length, in the order of the filter's rows.
struct WindowParts {
    part_len: usize,
    starts: Vec<PartStart>,
}

/// How far a part is from its window's corner.
#[derive(Clone, Copy)]
struct PartStart {
    along_axes: [isize; 3],
    in_memory: isize,
}

/// The next window that a tile will take.
#[derive(Default)]
pub(super) struct WindowCursor {
    image: usize,
    position: [usize; 3],
    /// The height of the last tile, if the next may be found by sliding it; otherwise zero.
    slidable_rows: usize,
    /// How many windows the cursor is ahead of the last tile's first one.
    distance: usize,
    /// Whether the last tile has a segment that lies in the padding.
    has_padding: bool,
}

impl Windows {
    /// Each tap reads `group_channels` of a pixel's `channels`.
    pub fn new(
        axes: [SlidingAxis; 3],
        channels: usize,
        group_channels: usize,
        output_image_len: usize,
    ) -> Self {
        let [depth, height, width] = axes;
        let line_len = width.input * channels;
        let plane_len = height.input * line_len;
        let input_strides = [plane_len, line_len, channels].map(|stride| stride as isize);

        let by_tap = WindowParts::new(&axes, &input_strides, width.taps, group_channels);
        let taps_are_adjacent = width.dilation == 1 && group_channels == channels && width.taps > 1;
        let by_line = taps_are_adjacent
            .then(|| WindowParts::new(&axes, &input_strides, 1, width.taps * channels));

        let first_window_end = width.start + width.span();
        let room = usize::try_from(width.input as isize - first_window_end).unwrap_or(0);
        Self {
            axes,
            input_strides,
            input_image_len: depth.input * plane_len,
            output_image_len,
            inside_end: room.div_ceil(width.stride).min(width.positions),
            by_tap,
            by_line,
            element_width: size_of::<f32>(),
            padding: Vec::new(),
            lists_padding: false,
        }
    }

    /// Says how the input is stored, and whether its segments are gathered, which needs all of
    /// them.
    pub(super) fn set_encoding(&mut self, encoding: Encoding, is_gathered: bool) {
        self.element_width = encoding.width();
        if let Some(grid) = encoding.grid().filter(|grid| grid.zero_point != 0) {
            let longest = self.by_line.as_ref().unwrap_or(&self.by_tap).part_len;
            self.padding = vec![grid.zero_point as u8; longest.min(MAX_SEGMENT_LEN)];
        }
        self.lists_padding = is_gathered || !self.padding.is_empty();
    }

    /// The elements that one tap reads.
    pub(super) fn tap_len(&self) -> usize {
        self.by_tap.part_len
    }

    /// A cursor at this row of the left matrix.
    pub(super) fn cursor_at(&self, row: usize) -> WindowCursor {
        let [depth, height, width] = self.axes.map(|axis| axis.positions);
        let line = row / width;
        let plane = line / height;
        let position = [plane % depth, line % height, row % width];
        WindowCursor { image: plane / depth, position, ..WindowCursor::default() }
    }

    #[inline]
    fn advance(&self, cursor: &mut WindowCursor) {
        for axis in (0..3).rev() {
            cursor.position[axis] += 1;
            if cursor.position[axis] < self.axes[axis].positions {
                return;
            }
            cursor.position[axis] = 0;
        }
        cursor.image += 1;
    }

    /// The fast way to the next tile: moves the last one's pointers along their line. That works if
    /// both tiles lie in the same line and clear of its padding. Returns whether it did.
    #[inline]
    pub(super) fn try_slide(
        &self,
        cursor: &mut WindowCursor,
        height: usize,
        tile: &mut LeftTile,
    ) -> bool {
        let column = cursor.position[WIDTH];
        let distance = cursor.distance;
        if height > cursor.slidable_rows || column == 0 || column + height > self.inside_end {
            return false;
        }

        let axis = &self.axes[WIDTH];
        let elements = distance as isize * axis.stride as isize * self.input_strides[WIDTH];
        for segment in tile.segments.iter_mut() {
            // Within a line, either all rows of a segment lie in the padding or none does.
            if !std::ptr::eq(segment.rows[0], self.padding()) {
                segment.rows = segment.rows.map(|row| row.wrapping_offset(self.bytes(elements)));
            }
        }
        tile.output_rows =
            tile.output_rows.map(|row| row.wrapping_add(distance * axis.output_stride));

        cursor.slidable_rows = height;
        cursor.distance = height;
        cursor.position[WIDTH] = column + height - 1;
        self.advance(cursor);
        true
    }

    /// Moves past the tiles that sliding the last one would give, up to `max_count` with that one.
    #[inline]
    pub(super) fn repeat(
        &self,
        cursor: &mut WindowCursor,
        height: usize,
        max_count: usize,
    ) -> Repeats {
        let column = cursor.position[WIDTH];
        let can_slide = cursor.slidable_rows == height && column > 0 && !cursor.has_padding;
        if !can_slide || max_count == 1 || column + height > self.inside_end {
            return Repeats::ONCE;
        }

        let further = ((self.inside_end - column) / height).min(max_count - 1);
        cursor.distance += further * height;
        cursor.position[WIDTH] += further * height - 1;
        self.advance(cursor);

        let axis = &self.axes[WIDTH];
        let left_bytes = height * axis.stride * self.bytes(self.input_strides[WIDTH]) as usize;
        Repeats { count: 1 + further, left_bytes, results: height * axis.output_stride }
    }

    /// The general way to the next tile: finds each of its windows, and lists the parts of those
    /// that lie within `depth`.
    pub(super) fn locate(
        &self,
        cursor: &mut WindowCursor,
        input: &[u8],
        depth: &Range<usize>,
        output_start: usize,
        height: usize,
        tile: &mut LeftTile,
    ) {
        let image_bytes = self.input_image_len * self.element_width;
        let is_in_one_line = cursor.position[WIDTH] + height <= self.axes[WIDTH].positions;

        // Each window's corner, as coordinates and as an address. It may lie in the padding.
        let mut corners = [[0; 3]; MAX_TILE_ROWS];
        let mut addresses = [input.as_ptr(); MAX_TILE_ROWS];
        // For each axis, whether all the windows are clear of its padding.
        let mut is_inside = [true; 3];
        for row in 0..height {
            let mut output_row = output_start + cursor.image * self.output_image_len;
            for (index, axis) in self.axes.iter().enumerate() {
                let corner = (cursor.position[index] * axis.stride) as isize + axis.start;
                is_inside[index] &= corner >= 0 && corner + axis.span() < axis.input as isize;
                corners[row][index] = corner;
                output_row += cursor.position[index] * axis.output_stride;
            }
            let image = input.as_ptr().wrapping_add(cursor.image * image_bytes);
            let corner = offset_of(corners[row], &self.input_strides);
            addresses[row] = image.wrapping_offset(self.bytes(corner));
            tile.output_rows[row] = output_row;
            self.advance(cursor);
        }
        cursor.slidable_rows = if is_in_one_line && is_inside[WIDTH] { height } else { 0 };
        cursor.distance = height;
        cursor.has_padding = self.lists_padding && is_inside != [true; 3];

        let parts = match &self.by_line {
            Some(by_line) if is_inside[WIDTH] => by_line,
            _ => &self.by_tap,
        };
        // Most products take their whole depth at once, and are spared the division.
        let first_part = if depth.start == 0 { 0 } else { depth.start / parts.part_len };
        let part_depths = (first_part * parts.part_len..depth.end).step_by(parts.part_len);

        tile.segments.clear();
        for (part_depth, part) in part_depths.zip(&parts.starts[first_part..]) {
            let start = part_depth.max(depth.start);
            let end = (part_depth + parts.part_len).min(depth.end);
            let offset = part.in_memory.wrapping_add_unsigned(start - part_depth);
            let mut rows = addresses.map(|corner| corner.wrapping_offset(self.bytes(offset)));

            if is_inside != [true; 3] {
                let mut padded_rows = 0;
                for (row, corner) in rows.iter_mut().zip(&corners[..height]) {
                    if self.is_padding(corner, part) {
                        *row = self.padding();
                        padded_rows += 1;
                    }
                }
                if padded_rows == height && !self.lists_padding {
                    continue;
                }
            }
            tile.segments.push(Segment { rows, start: start - depth.start, len: end - start });
        }
    }

    /// What a tap reads in the padding.
    #[inline(always)]
    fn padding(&self) -> *const u8 {
        if self.padding.is_empty() { ZEROS.as_ptr().cast() } else { self.padding.as_ptr() }
    }

    /// The bytes of so many elements. It may wrap around far out in the padding.
    #[inline(always)]
    fn bytes(&self, elements: isize) -> isize {
        elements.wrapping_mul(self.element_width as isize)
    }

    /// Whether a part of the window with this corner lies outside the input.
    #[inline(always)]
    fn is_padding(&self, corner: &[isize; 3], part: &PartStart) -> bool {
        // A negative coordinate becomes a huge one, so one comparison covers both ends.
        let is_outside = |i: usize| (corner[i] + part.along_axes[i]) as usize >= self.axes[i].input;
        is_outside(0) | is_outside(1) | is_outside(2)
    }
}

impl WindowParts {
    fn new(
        axes: &[SlidingAxis; 3],
        input_strides: &[isize; 3],
        parts_per_line: usize,
        part_len: usize,
    ) -> Self {
        let [depth, height, _] = axes;
        let start = |index: usize| {
            let line = index / parts_per_line;
            let tap = [line / height.taps, line % height.taps, index % parts_per_line];
            let along_axes = [0, 1, 2].map(|axis| (tap[axis] * axes[axis].dilation) as isize);
            PartStart { along_axes, in_memory: offset_of(along_axes, input_strides) }
        };
        let count = depth.taps * height.taps * parts_per_line;
        Self { part_len, starts: (0..count).map(start).collect() }
    }
}

/// The offset of some coordinates. It may wrap around far out in the padding, where it is not used.
#[inline]
fn offset_of(coordinates: [isize; 3], strides: &[isize; 3]) -> isize {
    let term = |axis: usize| coordinates[axis].wrapping_mul(strides[axis]);
    term(0).wrapping_add(term(1)).wrapping_add(term(2))
}
