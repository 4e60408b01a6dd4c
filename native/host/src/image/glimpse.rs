//! Cuts a *glimpse* out of each image: a window of a fixed size, at a position of its own.

use tenon_core::pattern::Part::{AnyAxis, Axis, Size};
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{Fact, Result, Shape, Tensor};

use super::ImageSizes;
use crate::FillKernel;
use crate::elements::{Copier, copy_all};
use crate::inputs::unpack;

/// Copies a window of each image over a background, which shows where the window leaves the image.
///
/// Inputs: `images`; the `background`, which has the output's shape; and float32 `offsets` as
/// `[batch, 2]`, each `[y, x]`.
pub struct Glimpse {
    /// Whether an offset is a fraction of the image's size, and not a number of pixels.
    pub is_normalised: bool,
    /// Whether an offset counts from the image's centre, and not from its corner.
    pub is_centred: bool,
    /// Whether an offset always places the window's centre, as in the op's first version. In the
    /// second, it places the corner unless it is both normalised and centred.
    pub always_places_centre: bool,
}

impl Glimpse {
    /// The pixel of an axis at which a window starts.
    fn start(&self, mut offset: f32, image_size: usize, window_size: usize) -> i64 {
        let places_centre = self.always_places_centre || (self.is_normalised && self.is_centred);
        if self.is_normalised {
            offset *= image_size as f32;
        }
        if self.is_centred {
            offset = if places_centre { offset / 2.0 } else { offset } + image_size as f32 / 2.0;
        }
        if places_centre {
            offset -= window_size as f32 / 2.0;
        }
        // Further out, the window would miss the image just the same.
        (offset as i64).clamp(-(window_size as i64), image_size as i64)
    }
}

impl FillKernel for Glimpse {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        const IMAGES: &Pattern = &[Axis('b'), AnyAxis, AnyAxis, Axis('c')];
        const GLIMPSES: &Pattern = &[Axis('b'), Axis('h'), Axis('w'), Axis('c')];
        const OFFSETS: &Pattern = &[Axis('b'), Size(2)];
        let complaint = "it takes images, and an offset [y, x] for each";
        Ok(match_shapes(inputs, &[IMAGES, GLIMPSES, OFFSETS], complaint)?.shape(GLIMPSES))
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, background, offsets] = unpack(inputs);
        let ImageSizes { height, width, channels, .. } = ImageSizes::of(images);
        let window = ImageSizes::of(background);
        copy_all(background, output);

        let mut copier = Copier::new(images, output);
        for (image, &[y, x]) in offsets.data::<f32>().as_chunks().0.iter().enumerate() {
            let top = self.start(y, height, window.height);
            let left = self.start(x, width, window.width);
            let rows = top.max(0)..(top + window.height as i64).min(height as i64);
            let columns = left.max(0)..(left + window.width as i64).min(width as i64);
            for row in rows {
                let from = (image * height + row as usize) * width + columns.start as usize;
                let to_row = image * window.height + (row - top) as usize;
                let to = to_row * window.width + (columns.start - left) as usize;
                let count = (columns.end - columns.start) as usize;
                copier.copy(from * channels, to * channels, count * channels);
            }
        }
        Ok(())
    }
}
