//! The gradients of [`CropAndResize`](super::CropAndResize).
//!
//! Both kernels take its float32 `images`, its `boxes` and the index of each box's image, and then
//! the float32 gradient of the crops.

use tenon_core::pattern::Part::{AnyAxis, Axis, Size};
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{Fact, Result, Shape, Tensor, ensure};

use super::crop::CropAxis;
use super::{BOX_COORDINATES, ImageSizes, Interpolation};
use crate::FillKernel;
use crate::inputs::unpack;
use crate::integers::below;

// The label `n` is the number of boxes, and `c` that of the channels.
const IMAGES: &Pattern = &[Axis('b'), Axis('h'), Axis('w'), Axis('c')];
const BOXES: &Pattern = &[Axis('n'), Size(BOX_COORDINATES)];
const IMAGE_INDICES: &Pattern = &[Axis('n')];
const CROPS: &Pattern = &[Axis('n'), AnyAxis, AnyAxis, Axis('c')];

/// The gradient of the images, whose elements it does not read.
pub struct CropImageGradient {
    /// How the images were sampled.
    pub interpolation: Interpolation,
}

impl FillKernel for CropImageGradient {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        output_shape(inputs, IMAGES)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let dx = output.data_mut::<f32>();
        for_each_sample(inputs, &mut |sample| {
            let [down, across] = sample.point.map(|coordinate| match self.interpolation {
                Interpolation::Nearest => coordinate.fract().round(),
                Interpolation::Bilinear => coordinate.fract(),
            });
            for (corners, row_weight) in sample.neighbours.iter().zip([1.0 - down, down]) {
                for (&start, weight) in corners.iter().zip([1.0 - across, across]) {
                    // A weight of zero must not turn an infinite gradient into NaN.
                    if row_weight * weight != 0.0 {
                        for (dx, dy) in dx[start..].iter_mut().zip(sample.dy) {
                            *dx += row_weight * weight * dy;
                        }
                    }
                }
            }
        })
    }
}

/// The gradient of the boxes, under bilinear sampling.
pub struct CropBoxGradient;

impl FillKernel for CropBoxGradient {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        output_shape(inputs, BOXES)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let images = inputs[0].data::<f32>();
        let (gradients, _) = output.data_mut::<f32>().as_chunks_mut::<BOX_COORDINATES>();
        for_each_sample(inputs, &mut |sample| {
            let [down, across] = sample.point.map(f32::fract);
            let [[by_top, by_bottom], [by_left, by_right]] = sample.edge_slopes;
            let [top, left, bottom, right] = &mut gradients[sample.crop];
            for (channel, dy) in sample.dy.iter().enumerate() {
                let values = sample.neighbours.map(|row| row.map(|start| images[start + channel]));
                let [[top_left, top_right], [bottom_left, bottom_right]] = values;
                let along_height =
                    (1.0 - across) * (bottom_left - top_left) + across * (bottom_right - top_right);
                let along_width =
                    (1.0 - down) * (top_right - top_left) + down * (bottom_right - bottom_left);
                *top += dy * along_height * by_top;
                *bottom += dy * along_height * by_bottom;
                *left += dy * along_width * by_left;
                *right += dy * along_width * by_right;
            }
        })
    }
}

fn output_shape(inputs: &[&Fact], output: &Pattern) -> Result<Shape> {
    let complaint = "each box needs four coordinates, the index of an image, and a crop with that \
        image's channels";
    let matched = match_shapes(inputs, &[IMAGES, BOXES, IMAGE_INDICES, CROPS], complaint)?;
    Ok(matched.shape(output))
}

/// A pixel of a crop that lies inside its image. Pairs have the height first, and then the width.
struct Sample<'a> {
    /// The number of its box.
    crop: usize,
    /// Its coordinates in the image.
    point: [f32; 2],
    /// Where the channels of the pixels around it start in the images, by row and column.
    neighbours: [[usize; 2]; 2],
    /// How fast each coordinate moves with the box's two edges.
    edge_slopes: [[f32; 2]; 2],
    /// The gradient of its channels.
    dy: &'a [f32],
}

fn for_each_sample(inputs: &[Tensor], visit: &mut dyn FnMut(Sample)) -> Result<()> {
    let [images, boxes, image_indices, dy] = unpack(inputs);
    let sizes = ImageSizes::of(images);
    let crop_sizes = ImageSizes::of(dy);
    ensure!(sizes.height > 0 && sizes.width > 0, "the images must have a pixel");
    ensure!(crop_sizes.height > 0 && crop_sizes.width > 0, "the crops must have a pixel");
    if dy.is_empty() {
        return Ok(());
    }

    let (boxes, _) = boxes.data::<f32>().as_chunks::<BOX_COORDINATES>();
    for (crop, dy) in dy.data::<f32>().chunks_exact(crop_sizes.image_len()).enumerate() {
        let image = below(image_indices.data::<i32>()[crop].into(), sizes.batch, "image")?;
        let [rows, columns] = CropAxis::of_box(boxes[crop], sizes, crop_sizes);
        for (pixel, dy) in dy.chunks_exact(sizes.channels).enumerate() {
            let row = pixel / crop_sizes.width;
            let column = pixel % crop_sizes.width;
            let Some((y, x)) = rows.coordinate(row).zip(columns.coordinate(column)) else {
                continue;
            };
            let start = |y, x| image * sizes.image_len() + sizes.pixel_start(y, x);
            let neighbours = [y, y.ceil()].map(|y| [x, x.ceil()].map(|x| start(y, x)));
            let edge_slopes = [rows.edge_slopes(row), columns.edge_slopes(column)];
            visit(Sample { crop, point: [y, x], neighbours, edge_slopes, dy });
        }
    }
    Ok(())
}
