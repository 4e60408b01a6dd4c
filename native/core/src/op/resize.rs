//! Images at another size.

use super::common_dtype;
use crate::{DType, Dim, Fact, Result, ensure};

/// (x `[batch, height, width, channels]`, *size* `[height, width]`).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resize {
    /// Whether to mix the four nearest pixels, of float32, rather than take the nearest one.
    pub bilinear: bool,
    /// Whether the corner pixels' centres coincide.
    pub align_corners: bool,
    /// Whether a pixel's centre is at a half.
    pub half_pixel: bool,
}

/// The height or the width of a [`Resize`].
#[derive(Clone, Copy, Debug)]
pub struct ResizeAxis {
    /// The input's size.
    pub input: usize,
    /// The output's size.
    pub output: usize,
    /// Input pixels for each output pixel.
    pub scale: f32,
}

impl Resize {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let x = inputs[0];
        common_dtype(&[x], |dtype| dtype == DType::F32 || (dtype.is_real() && !self.bilinear))?;
        ensure!(
            !(self.align_corners && self.half_pixel),
            "aligned corners exclude half-pixel centres"
        );
        let mut dims = x.dims_of_rank(4, "the images")?;
        let size = x.with_shape(inputs[1].shape_parameter("the size")?);
        let size = size.dims_of_rank(2, "an image of the new size")?;
        let is_side = |dim: &Dim| dim.known().is_none_or(|n| (1..=i32::MAX.into()).contains(&n));
        ensure!(dims[1..].iter().all(is_side), "the images must have pixels and channels");
        ensure!(size.iter().all(is_side), "the new height and width must be positive");
        dims[1..3].copy_from_slice(&size);
        Ok(x.with_shape(dims))
    }

    /// The height and the width.
    pub fn axes(&self, x: &Fact, output: &Fact) -> [ResizeAxis; 2] {
        [1, 2].map(|axis| {
            let (input, output) = (x.sizes()[axis], output.sizes()[axis]);
            let ends = usize::from(self.align_corners && output > 1);
            ResizeAxis { input, output, scale: (input - ends) as f32 / (output - ends) as f32 }
        })
    }

    /// The two input positions that an output position mixes, and the second one's weight.
    /// Without `bilinear` they are the same. The arithmetic is TensorFlow's, rounding and all.
    pub fn sources(&self, axis: ResizeAxis, position: usize) -> ([usize; 2], f32) {
        let half = if self.half_pixel { 0.5 } else { 0.0 };
        let centre = (position as f32 + half) * axis.scale;
        let clip = |place: f32| (place as usize).min(axis.input - 1);
        if !self.bilinear {
            return ([clip(if self.align_corners { centre.round() } else { centre }); 2], 0.0);
        }
        let place = centre - half;
        ([clip(place), clip(place.ceil())], place - place.floor())
    }
}
