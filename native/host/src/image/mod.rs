//! Kernels for batches of images, `[batch, height, width, channels]`, and for boxes in them.
//!
//! Along an axis, a *pixel* is a whole number and a *coordinate* is a float that may lie between
//! two pixels. The formulas and their rounding follow TensorFlow's, so that ties fall alike.

mod colour;
mod crop;
mod crop_gradient;
mod dilation;
mod draw;
mod filter;
mod glimpse;
mod interpolation;
mod nms;
mod projective;
mod regions;
mod resize;
mod resize_gradient;
mod suppression;
mod windows;

use tenon_core::op::Resize;
use tenon_core::{DType, Fact, Op, Result, Shape, Tensor};

pub use colour::ColourTransform;
pub use crop::CropAndResize;
pub use crop_gradient::{CropBoxGradient, CropImageGradient};
pub use dilation::{Dilation, DilationInput, DilationPositions};
pub use draw::DrawBoxes;
pub use filter::Filter;
pub use glimpse::Glimpse;
pub use interpolation::Interpolation;
pub use nms::{CombinedNonMaxSuppression, NonMaxSuppression, SuppressionByOverlaps};
pub use projective::{FillMode, ProjectiveTransform};
pub use regions::{ReduceRegions, RegionsGradient};
pub use resize::{Resample, ResampleMethod, ScaleAndTranslate};
pub use resize_gradient::{ResampleGradient, ScaleAndTranslateGradient};
pub use windows::{ExtractPatches, MaxPoolPositions, Windows};

/// A box has two corners, each with a `y` and an `x`.
const BOX_COORDINATES: usize = 4;

/// The sizes of a batch of images.
#[derive(Clone, Copy)]
struct ImageSizes {
    batch: usize,
    height: usize,
    width: usize,
    channels: usize,
}

impl ImageSizes {
    fn of(images: &Tensor) -> Self {
        let &[batch, height, width, channels] = images.shape() else {
            unreachable!("the shape rule checked the rank")
        };
        Self { batch, height, width, channels }
    }

    /// The number of elements in one image.
    fn image_len(self) -> usize {
        self.height * self.width * self.channels
    }

    /// Where in an image the channels start of the pixel at coordinates that are rounded down.
    #[inline]
    fn pixel_start(self, y: f32, x: f32) -> usize {
        // Beyond 2^24 pixels, the last one's coordinate may have been rounded up.
        let y = (y as usize).min(self.height - 1);
        let x = (x as usize).min(self.width - 1);
        (y * self.width + x) * self.channels
    }
}

/// The shape of images at the height and the width that a parameter gives.
fn resized_shape(images: &Fact, size: &Fact) -> Result<Shape> {
    // Core's rule checks the rank and the parameter, and does so alike for all settings.
    let resize = Resize { bilinear: false, align_corners: false, half_pixel: false };
    let images = Fact::new(DType::F32, images.shape.clone());
    Ok(Op::Resize(resize).infer(&[&images, size])?.remove(0).shape)
}
