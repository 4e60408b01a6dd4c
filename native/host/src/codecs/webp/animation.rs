//! Draws the frames of an animated WebP over each other, with libwebp's rounding.
//!
//! The canvas starts as transparent black, whatever background colour the file suggests.

use std::ops::Range;

use tenon_core::{DType, Result, Tensor, stop};

use super::RGBA;
use super::picture::{Picture, Size};
use crate::codecs::untrusted::canvas;

/// Red, green, blue and alpha. The colours are not multiplied by the alpha.
type Pixel = [u8; RGBA];

const TRANSPARENT: Pixel = [0; RGBA];

/// A part of the canvas.
#[derive(Clone, PartialEq)]
pub struct Rectangle {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Rectangle {
    const EMPTY: Self = Self { rows: 0..0, columns: 0..0 };
}

pub struct Frame<'a> {
    pub picture: Picture<'a>,
    /// Where it is drawn, which is inside the canvas.
    pub area: Rectangle,
    /// Whether the canvas shows through its transparent pixels.
    pub blends: bool,
    /// Whether its area is cleared before the next frame is drawn.
    pub is_disposed: bool,
}

/// The canvas after each frame, as uint8 `[frames, height, width, 4]`.
pub fn compose(Size { height, width }: Size, frames: &[Frame]) -> Result<Tensor> {
    let mut canvases = canvas(DType::U8, &[frames.len(), height, width, RGBA])?;
    let pixels = canvases.bytes_mut().as_chunks_mut::<RGBA>().0;
    let whole = Rectangle { rows: 0..height, columns: 0..width };

    // The part of the canvas that is cleared for the next frame.
    let mut cleared = whole.clone();
    for (start, frame) in (0usize..).step_by(height * width).zip(frames) {
        stop::check()?;
        let is_opaque = !frame.blends || !frame.picture.has_alpha;
        if is_opaque && frame.area == whole {
            cleared = whole.clone();
        }

        pixels.copy_within(start.saturating_sub(height * width)..start, start);
        let canvas = &mut pixels[start..][..height * width];
        for row in cleared.rows.clone() {
            canvas[row * width..][cleared.columns.clone()].fill(TRANSPARENT);
        }
        draw(canvas, width, frame, &cleared)?;

        cleared = match frame.is_disposed {
            // The frame was alone on the canvas, so all of that is clear again.
            true if cleared == whole => whole.clone(),
            true => frame.area.clone(),
            false => Rectangle::EMPTY,
        };
    }
    Ok(canvases)
}

/// Where the canvas was just `cleared`, pixels are copied. Blending would round them.
fn draw(canvas: &mut [Pixel], width: usize, frame: &Frame, cleared: &Rectangle) -> Result<()> {
    let picture = frame.picture.decode(RGBA)?;
    let Rectangle { rows, columns } = &frame.area;
    let picture_rows = picture.bytes().as_chunks::<RGBA>().0.chunks(columns.len());
    for (row, picture_row) in rows.clone().zip(picture_rows) {
        for (column, &over) in columns.clone().zip(picture_row) {
            let is_cleared = cleared.rows.contains(&row) && cleared.columns.contains(&column);
            let pixel = &mut canvas[row * width + column];
            *pixel = if frame.blends && !is_cleared { blend(over, *pixel) } else { over };
        }
    }
    Ok(())
}

/// The mean of two pixels' colours, each weighted by how much of it shows.
fn blend(over: Pixel, under: Pixel) -> Pixel {
    /// The division is a product with a reciprocal that has so many bits after the point.
    const RECIPROCAL_BITS: u32 = 24;

    let over_weight = match over[3] {
        0 => return under,
        u8::MAX => return over,
        alpha => u32::from(alpha),
    };
    let under_weight = u32::from(under[3]) * (256 - over_weight) / 256;
    let alpha = over_weight + under_weight;
    let reciprocal = (1 << RECIPROCAL_BITS) / alpha;
    let mean = |channel: usize| {
        let sum = u32::from(over[channel]) * over_weight + u32::from(under[channel]) * under_weight;
        ((sum * reciprocal) >> RECIPROCAL_BITS) as u8
    };
    [mean(0), mean(1), mean(2), alpha as u8]
}
