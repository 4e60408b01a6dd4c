//! Draws the outlines of boxes on images.

use tenon_core::pattern::Part::{AnyAxis, Axis, Size};
use tenon_core::pattern::{MATRIX, Pattern, match_shapes};
use tenon_core::{Fact, Result, Shape, Tensor, ensure};

use super::{BOX_COORDINATES, ImageSizes};
use crate::FillKernel;
use crate::elements::{copy_all, last_size};
use crate::inputs::unpack;

/// TensorFlow's colours, as RGBA.
const DEFAULT_COLOURS: [[f32; 4]; 10] = [
    [1.0, 1.0, 0.0, 1.0], // yellow
    [0.0, 0.0, 1.0, 1.0], // blue
    [1.0, 0.0, 0.0, 1.0], // red
    [0.0, 1.0, 0.0, 1.0], // lime
    [0.5, 0.0, 0.5, 1.0], // purple
    [0.5, 0.5, 0.0, 1.0], // olive
    [0.5, 0.0, 0.0, 1.0], // maroon
    [0.0, 0.0, 0.5, 1.0], // navy
    [0.0, 1.0, 1.0, 1.0], // aqua
    [1.0, 0.0, 1.0, 1.0], // fuchsia
];
/// The default for images with one channel.
const WHITE: [f32; 1] = [1.0];

/// Draws each image's boxes one pixel wide, in colours that take turns. An edge outside the image
/// is left out, and so is a box whose corners are swapped.
///
/// Inputs: float32 `images` with 1, 3 or 4 channels; `boxes` as `[batch, count, 4]`, each
/// `[top, left, bottom, right]` with 1 for the last pixel; and perhaps a matrix of `colours`.
pub struct DrawBoxes;

impl FillKernel for DrawBoxes {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        const IMAGES: &Pattern = &[Axis('b'), Axis('h'), Axis('w'), Axis('c')];
        const BOXES: &Pattern = &[Axis('b'), AnyAxis, Size(BOX_COORDINATES)];
        let complaint = "it takes images, boxes as [batch, count, 4], and a matrix of colours";
        let matched = match_shapes(inputs, &[IMAGES, BOXES, MATRIX], complaint)?;

        if let Some(channels) = inputs[0].last_size() {
            ensure!(matches!(channels, 1 | 3 | 4), "an image cannot have {channels} channels");
            let given = inputs.get(2).and_then(|colours| colours.last_size());
            let fits = given.is_none_or(|given| given >= channels);
            ensure!(fits, "the colours must have at least the images' {channels} channels");
        }
        Ok(matched.shape(IMAGES))
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, boxes] = unpack(inputs);
        let sizes = ImageSizes::of(images);
        let colours: Vec<&[f32]> = match inputs.get(2).filter(|given| !given.is_empty()) {
            Some(given) => given.data().chunks(last_size(given)).collect(),
            None if sizes.channels == 1 => vec![&WHITE],
            None => DEFAULT_COLOURS.iter().map(|colour| &colour[..]).collect(),
        };

        copy_all(images, output);
        let box_count = boxes.shape()[1];
        let boxes_by_image = boxes.data::<f32>().as_chunks().0.chunks(box_count.max(1));
        for (image, boxes) in output.data_mut().chunks_mut(sizes.image_len()).zip(boxes_by_image) {
            for (&corners, colour) in boxes.iter().zip(colours.iter().cycle()) {
                draw_outline(image, sizes, corners, &colour[..sizes.channels]);
            }
        }
        Ok(())
    }
}

fn draw_outline(
    image: &mut [f32],
    sizes: ImageSizes,
    [top, left, bottom, right]: [f32; BOX_COORDINATES],
    colour: &[f32],
) {
    let (height, width) = (sizes.height as i64, sizes.width as i64);
    // The cast rounds towards zero. An edge at NaN lies far outside, as on TensorFlow's x86 builds.
    let pixel =
        |at: f32, size: i64| if at.is_nan() { i64::MIN } else { (at * (size - 1) as f32) as i64 };
    let [top, bottom] = [top, bottom].map(|at| pixel(at, height));
    let [left, right] = [left, right].map(|at| pixel(at, width));
    if top > bottom || left > right {
        return;
    }

    let mut paint = |y: i64, x: i64| {
        if (0..height).contains(&y) && (0..width).contains(&x) {
            let start = (y * width + x) as usize * colour.len();
            image[start..][..colour.len()].copy_from_slice(colour);
        }
    };
    for x in left.max(0)..=right.min(width - 1) {
        paint(top, x);
        paint(bottom, x);
    }
    for y in top.max(0)..=bottom.min(height - 1) {
        paint(y, left);
        paint(y, right);
    }
}
