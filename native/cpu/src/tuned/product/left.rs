//! The left matrix of a product: where a tile finds its rows, and where their results go.

use std::ops::Range;

use super::MOST_DEPTH;
use super::pack::transpose;
use super::tile::{MOST_ROWS, Segment};
use crate::tuned::scratch::Scratch;

/// What a tap reads in the padding.
static ZEROS: [f32; MOST_DEPTH] = [0.0; MOST_DEPTH];

/// How a tensor holds the left matrix.
pub(in crate::tuned) enum Left {
    /// Row by row, so far apart.
    Rows(usize),
    /// Column by column, so far apart.
    Columns(usize),
    /// Each row is what a convolution's window covers.
    Windows(Box<Windows>),
}

/// One spatial axis of [`Windows`].
#[derive(Clone, Copy)]
pub(in crate::tuned) struct Slide {
    pub input: usize,
    pub positions: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Where the first tap of the first position reads: negative in the padding.
    pub start: isize,
    /// From one position's results to the next one's, in the output.
    pub output_stride: usize,
}

/// The windows of a convolution, over images of `[depth, height, width, channels]`.
pub(in crate::tuned) struct Windows {
    axes: [Slide; 3],
    /// From one position of each axis to the next in the input, after that from image to image.
    input_strides: [isize; 4],
    output_image: usize,
    /// From this position of a line on, windows reach beyond it.
    inside_end: usize,
    /// A window cut into its taps.
    taps: Pieces,
    /// A window cut into its lines, if their taps are adjacent in memory.
    lines: Option<Pieces>,
}

/// Contiguous parts of a window, in the order of the filter's rows.
struct Pieces {
    len: usize,
    /// How far each is from the window's corner: along each axis, and in memory.
    places: Vec<([isize; 3], isize)>,
}

/// A row of the left matrix, as an image and a position along each axis.
pub(super) type Position = [usize; 4];

impl Windows {
    /// Each tap reads `reads` of a pixel's `channels`. An image's results take `output_image`.
    pub fn new(axes: [Slide; 3], channels: usize, reads: usize, output_image: usize) -> Self {
        let [depth, height, width] = axes;
        let line = width.input * channels;
        let plane = height.input * line;
        let input_strides = [plane, line, channels, depth.input * plane].map(|x| x as isize);
        let pieces = |across: usize, len: usize| {
            let place = |index: usize| {
                let line = index / across;
                let taps = [line / height.taps, line % height.taps, index % across];
                let reach = [0, 1, 2].map(|axis| (taps[axis] * axes[axis].dilation) as isize);
                (reach, offset(reach, &input_strides))
            };
            Pieces { len, places: (0..depth.taps * height.taps * across).map(place).collect() }
        };
        let are_adjacent = width.dilation == 1 && reads == channels && width.taps > 1;
        let lines = are_adjacent.then(|| pieces(1, width.taps * reads));
        let reach = width.start + (width.taps.saturating_sub(1) * width.dilation) as isize;
        let room = usize::try_from(width.input as isize - reach).unwrap_or(0);
        let inside_end = room.div_ceil(width.stride).min(width.positions);
        Self {
            axes,
            input_strides,
            output_image,
            inside_end,
            taps: pieces(width.taps, reads),
            lines,
        }
    }

    fn position(&self, row: usize) -> Position {
        let [depth, height, width] = self.axes.map(|axis| axis.positions);
        let (line, plane) = (row / width, row / width / height);
        [plane % depth, line % height, row % width, plane / depth]
    }

    #[inline]
    fn advance(&self, position: &mut Position) {
        for axis in (0..3).rev() {
            position[axis] += 1;
            if position[axis] < self.axes[axis].positions {
                return;
            }
            position[axis] = 0;
        }
        position[3] += 1;
    }

    /// Moves the last tile along its line, if that gives the next: both lie inside the input's width.
    #[inline]
    fn slide(&self, cursor: &mut Cursor, count: usize, tile: &mut Tile) -> bool {
        let (axis, column, moved) = (&self.axes[2], cursor.position[2], cursor.sliding_rows);
        if count > moved || column == 0 || column + count > self.inside_end {
            return false;
        }
        let step = moved as isize * axis.stride as isize * self.input_strides[2];
        for segment in &mut tile.segments {
            segment.rows = segment.rows.map(|row| row.wrapping_offset(step));
        }
        tile.outputs = tile.outputs.map(|output| output.wrapping_add(moved * axis.output_stride));
        (cursor.sliding_rows, cursor.position[2]) = (count, column + count - 1);
        self.advance(&mut cursor.position);
        true
    }

    fn describe(&self, cursor: &mut Cursor, count: usize, tile: &mut Tile) {
        tile.segments.clear();
        let is_in_one_line = cursor.position[2] + count <= self.axes[2].positions;
        let mut corners = [[0; 3]; MOST_ROWS];
        let mut starts = [cursor.matrix.as_ptr(); MOST_ROWS];
        let mut is_inside = [true; 3];
        for row in 0..count {
            let (position, mut output) = (cursor.position, cursor.output);
            for (index, axis) in self.axes.iter().enumerate() {
                let corner = (position[index] * axis.stride) as isize + axis.start;
                let end = corner + (axis.taps.saturating_sub(1) * axis.dilation) as isize;
                is_inside[index] &= corner >= 0 && end < axis.input as isize;
                corners[row][index] = corner;
                output += position[index] * axis.output_stride;
            }
            let image = position[3] as isize * self.input_strides[3];
            let corner = offset(corners[row], &self.input_strides);
            starts[row] = starts[row].wrapping_offset(image).wrapping_offset(corner);
            tile.outputs[row] = output + position[3] * self.output_image;
            self.advance(&mut cursor.position);
        }

        cursor.sliding_rows = if is_in_one_line && is_inside[2] { count } else { 0 };
        let pieces = self.lines.as_ref().filter(|_| is_inside[2]).unwrap_or(&self.taps);
        let depth = &cursor.depth;
        let first = if depth.start == 0 { 0 } else { depth.start / pieces.len };
        let begins = (first * pieces.len..depth.end).step_by(pieces.len);
        for (begin, &(reach, offset)) in begins.zip(&pieces.places[first..]) {
            let (from, to) = (begin.max(depth.start), (begin + pieces.len).min(depth.end));
            let offset = offset.wrapping_add_unsigned(from - begin);
            let mut rows = starts.map(|start| start.wrapping_offset(offset));
            if is_inside != [true; 3] {
                let mut padded = 0;
                for (row, corner) in rows.iter_mut().zip(&corners[..count]) {
                    let misses = |i: usize| (corner[i] + reach[i]) as usize >= self.axes[i].input;
                    if misses(0) | misses(1) | misses(2) {
                        (*row, padded) = (ZEROS.as_ptr(), padded + 1);
                    }
                }
                if padded == count {
                    continue;
                }
            }
            tile.segments.push(Segment { rows, start: from - depth.start, len: to - from });
        }
    }
}

/// It may overflow far out in the padding, where it is not used.
#[inline]
fn offset(place: [isize; 3], strides: &[isize; 4]) -> isize {
    let part = |axis: usize| place[axis].wrapping_mul(strides[axis]);
    part(0).wrapping_add(part(1)).wrapping_add(part(2))
}

/// Goes down the rows of a left matrix, over part of its depth.
pub(super) struct Cursor<'a> {
    left: &'a Left,
    matrix: &'a [f32],
    depth: Range<usize>,
    /// Where the matrix's results start in the output, and how far apart plain rows of them are.
    output: usize,
    output_stride: usize,
    row: usize,
    position: Position,
    /// The rows of the last tile, if it can slide.
    sliding_rows: usize,
}

/// The left side of one tile.
pub(super) struct Tile {
    pub segments: Vec<Segment>,
    /// Where each row's results go.
    pub outputs: [usize; MOST_ROWS],
    /// The rows, if they are not contiguous where they lie.
    pub copy: Scratch,
}

impl Tile {
    pub const EMPTY: Self =
        Self { segments: Vec::new(), outputs: [0; MOST_ROWS], copy: Scratch::EMPTY };
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(
        left: &'a Left,
        matrix: &'a [f32],
        row: usize,
        depth: Range<usize>,
        [output, output_stride]: [usize; 2],
    ) -> Self {
        let position =
            if let Left::Windows(windows) = left { windows.position(row) } else { [0; 4] };
        Self { left, matrix, depth, output, output_stride, row, position, sliding_rows: 0 }
    }

    /// Describes the next `count` rows.
    #[inline]
    pub fn next(&mut self, count: usize, tile: &mut Tile) {
        let len = self.depth.len();
        let (first, stride) = match *self.left {
            Left::Windows(ref windows) => {
                if !windows.slide(self, count, tile) {
                    windows.describe(self, count, tile);
                }
                return;
            }
            Left::Rows(stride) => (&self.matrix[self.row * stride + self.depth.start..], stride),
            Left::Columns(stride) => {
                let from = &self.matrix[self.depth.start * stride + self.row..];
                let copy = tile.copy.floats(count * len);
                transpose(from, stride, copy, len, [count, len]);
                (&*copy, len)
            }
        };
        let rows = std::array::from_fn(|row| first.as_ptr().wrapping_add(row * stride));
        tile.segments.clear();
        tile.segments.push(Segment { rows, start: 0, len });
        tile.outputs =
            std::array::from_fn(|row| self.output + (self.row + row) * self.output_stride);
        self.row += count;
    }
}
