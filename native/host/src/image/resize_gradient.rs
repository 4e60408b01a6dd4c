//! The gradients of the resizes that use filters.
//!
//! A resize is linear, so its gradient has the same taps: each output pixel's gradient is spread
//! over the input pixels that it was mixed from. x is the images before the resize, and dy the
//! gradient of those after it.

use tenon_core::op::AxisGeometry;
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{DType, Fact, Result, Shape, Tensor};

use super::resize::{Tap, Taps};
use super::{ImageSizes, Resample, ScaleAndTranslate};
use crate::FillKernel;
use crate::inputs::unpack;

/// The gradient of a [`Resample`] with respect to its images.
///
/// Inputs: float32 `dy`, and `x`, of which only the shape is used. Output: float32.
pub struct ResampleGradient(pub Resample);

impl FillKernel for ResampleGradient {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        shape_of_x(inputs)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [dy, x] = unpack(inputs);
        spread(dy, output, &self.0.taps(x, dy))
    }
}

/// The gradient of a [`ScaleAndTranslate`] with respect to its images.
///
/// Inputs: float32 `dy`, `x`, `scale` and `translation`.
pub struct ScaleAndTranslateGradient(pub ScaleAndTranslate);

impl FillKernel for ScaleAndTranslateGradient {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        shape_of_x(inputs)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [dy, x, scales, translations] = unpack(inputs);
        spread(dy, output, &self.0.taps(x, scales.data(), translations.data())?)
    }
}

fn shape_of_x(inputs: &[&Fact]) -> Result<Shape> {
    const DY: &Pattern = &[Axis('n'), AnyAxis, AnyAxis, Axis('c')];
    const X: &Pattern = &[Axis('n'), Axis('h'), Axis('w'), Axis('c')];
    let complaint = "the gradient and the images must have rank 4, and one batch and channels";
    Ok(match_shapes(inputs, &[DY, X], complaint)?.shape(X))
}

/// Undoes the two steps of a resize, from the last.
fn spread(dy: &Tensor, dx: &mut Tensor, taps: &Taps) -> Result<()> {
    if dy.is_empty() {
        return Ok(());
    }
    let ImageSizes { batch, width, channels, .. } = ImageSizes::of(dx);
    let new_height = ImageSizes::of(dy).height;
    let mut halfway = Tensor::zeros(DType::F32, &[batch, new_height, width, channels])?;
    spread_axis(dy, &mut halfway, 2, &|position| taps(1, position));
    spread_axis(&halfway, dx, 1, &|position| taps(0, position));
    Ok(())
}

/// Adds each position along one axis of dy to its taps in dx, by their weights.
fn spread_axis(dy: &Tensor, dx: &mut Tensor, axis: usize, taps: &dyn Fn(usize) -> Vec<Tap>) {
    let AxisGeometry { length, inner, .. } = AxisGeometry::new(dy.shape(), axis);
    let target_length = dx.shape()[axis];
    for position in 0..length {
        let taps = taps(position);
        let sources = dy.data::<f32>().chunks(length * inner);
        for (source, target) in sources.zip(dx.data_mut::<f32>().chunks_mut(target_length * inner))
        {
            let gradients = &source[position * inner..][..inner];
            for Tap { pixel, weight } in &taps {
                for (sum, gradient) in target[pixel * inner..].iter_mut().zip(gradients) {
                    *sum += weight * gradient;
                }
            }
        }
    }
}
