//! Bilinear resizing of levels, in fixed point.

use tenon_core::op::{Resize, ResizeAxis};
use tenon_core::{DType, Fact, Op, Result, Shape, Tensor};

use super::grid::widen;
use crate::FillKernel;
use crate::elements::{last_size, room};

/// Inputs: int32 images of `[batch, height, width, channels]`, and the new height and width.
pub struct ResizeLevels {
    /// How the pixels line up. It must be bilinear.
    pub resize: Resize,
    /// The bits in the weight of a pixel, which are 30 at most.
    pub fraction_bits: u32,
}

/// The two input positions that an output position mixes, and the second one's weight.
struct Mix {
    sources: [usize; 2],
    weight: i64,
}

impl FillKernel for ResizeLevels {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        // Core's op has the same shapes. Unlike that, this one may both align corners and centres.
        let op = Op::Resize(Resize { half_pixel: false, ..self.resize });
        let images = Fact::new(DType::F32, inputs[0].shape.clone());
        Ok(op.infer(&[&images, inputs[1]])?.remove(0).shape)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let images = &inputs[0];
        if images.shape() == output.shape() {
            output.data_mut::<i32>().copy_from_slice(images.data());
            return Ok(());
        }
        let [height, width] = self.resize.axes(&Fact::like(images), &Fact::like(output));
        let row_mixes = self.mixes(height)?;
        let column_mixes = self.mixes(width)?;
        let channels = last_size(images);
        let row_len = width.input * channels;

        let mut pixels = output.data_mut::<i32>().chunks_mut(channels);
        for image in images.data::<i32>().chunks(height.input * row_len) {
            for down in &row_mixes {
                let rows = down.sources.map(|row| &image[row * row_len..][..row_len]);
                for (across, pixel) in column_mixes.iter().zip(&mut pixels) {
                    for (channel, level) in pixel.iter_mut().enumerate() {
                        let corners = rows.map(|row| {
                            across.sources.map(|column| row[column * channels + channel])
                        });
                        *level = self.interpolate(corners, across.weight, down.weight);
                    }
                }
            }
        }
        Ok(())
    }
}

impl ResizeLevels {
    fn one(&self) -> i64 {
        1 << self.fraction_bits
    }

    fn mixes(&self, axis: ResizeAxis) -> Result<Vec<Mix>> {
        let mut mixes = room(axis.output)?;
        for position in 0..axis.output {
            let (sources, weight) = self.resize.sources(axis, position);
            mixes.push(Mix { sources, weight: (weight * self.one() as f32) as i64 });
        }
        Ok(mixes)
    }

    /// Mixes two rows of two levels. Both divisions round towards zero, as TensorFlow's do.
    fn interpolate(&self, corners: [[i32; 2]; 2], right_weight: i64, bottom_weight: i64) -> i32 {
        let one = self.one();
        let [top, bottom] = corners.map(|row| {
            let [left, right] = row.map(widen);
            left * one + (right - left) * right_weight
        });
        ((top + (bottom - top) / one * bottom_weight + one / 2) / one) as i32
    }
}
