//! Cuts boxes out of images, and resizes them to one size.

use tenon_core::{Dim, Fact, Result, Shape, Tensor, ensure, refuse};

use super::interpolation::{Interpolation, Neighbours};
use super::{BOX_COORDINATES, ImageSizes, resized_shape};
use crate::FillKernel;
use crate::inputs::unpack;

/// One crop for each box `[top, left, bottom, right]`. A box's coordinates are 0 at an image's
/// first pixel and 1 at its last.
///
/// Inputs: float32 `images`, float32 `boxes`, the int32 index of each box's image, and the crops'
/// `size`.
pub struct CropAndResize {
    /// How the images are sampled.
    pub interpolation: Interpolation,
    /// The value of what lies outside an image.
    pub extrapolation_value: f32,
}

impl FillKernel for CropAndResize {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [images, boxes, image_indices, size] = unpack(inputs);
        // This is `[batch, height, width, channels]` at the crops' size. The boxes replace the
        // batch.
        let mut dims = resized_shape(images, size)?.dims().unwrap_or_default().to_vec();
        let Some(count) = box_count(boxes, image_indices) else {
            refuse!("each box needs four coordinates and the index of an image");
        };
        dims[0] = count;
        Ok(dims.into())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, boxes, image_indices] = unpack(inputs);
        let sizes = ImageSizes::of(images);
        let crop_sizes = ImageSizes::of(output);
        let batch = sizes.batch;

        let (boxes, _) = boxes.data::<f32>().as_chunks::<BOX_COORDINATES>();
        let crops = output.data_mut::<f32>().chunks_exact_mut(crop_sizes.image_len());
        for ((corners, &index), crop) in boxes.iter().zip(image_indices.data::<i32>()).zip(crops) {
            ensure!(corners.iter().all(|x| x.is_finite()), "the box {corners:?} is not finite");
            // A negative index becomes too great in the cast.
            ensure!((index as usize) < batch, "image {index} is not in [0, {batch})");
            let elements = &images.data::<f32>()[index as usize * sizes.image_len()..];
            self.crop(&Image { elements, sizes }, *corners, crop_sizes, crop);
        }
        Ok(())
    }
}

impl CropAndResize {
    fn crop(
        &self,
        image: &Image,
        corners: [f32; BOX_COORDINATES],
        crop_sizes: ImageSizes,
        crop: &mut [f32],
    ) {
        let ImageSizes { width, channels, .. } = crop_sizes;
        let [rows, columns] = CropAxis::of_box(corners, image.sizes, crop_sizes);

        for (row, line) in crop.chunks_exact_mut(width * channels).enumerate() {
            let y = rows.coordinate(row);
            for (column, target) in line.chunks_exact_mut(channels).enumerate() {
                match y.zip(columns.coordinate(column)) {
                    Some((y, x)) => image.sample(self.interpolation, y, x, target),
                    None => target.fill(self.extrapolation_value),
                }
            }
        }
    }
}

/// The number of boxes, or `None` if the boxes and their indices do not fit together.
fn box_count(boxes: &Fact, image_indices: &Fact) -> Option<Dim> {
    let may_be_empty = |fact: &Fact| fact.shape.count().size().is_none_or(|count| count == 0);
    match (boxes.dims(), image_indices.dims()) {
        (None, _) | (_, None) => Some(Dim::UNKNOWN),
        (Some(&[count, coordinates]), Some(&[index_count]))
            if coordinates.merge(BOX_COORDINATES.into()).is_some() =>
        {
            count.merge(index_count)
        }
        // Without boxes, TensorFlow does not mind their shape.
        _ if may_be_empty(boxes) && may_be_empty(image_indices) => Some(0.into()),
        _ => None,
    }
}

/// The height or the width of one crop.
pub(super) struct CropAxis {
    /// The box's two edges. If the end is less than the start, the crop is flipped.
    start: f32,
    end: f32,
    /// The image's size.
    input: usize,
    /// The crop's size.
    output: usize,
}

impl CropAxis {
    /// The height and the width of a box's crop.
    pub fn of_box(
        corners: [f32; BOX_COORDINATES],
        image: ImageSizes,
        crop: ImageSizes,
    ) -> [Self; 2] {
        let [top, left, bottom, right] = corners;
        [
            Self { start: top, end: bottom, input: image.height, output: crop.height },
            Self { start: left, end: right, input: image.width, output: crop.width },
        ]
    }

    /// The derivatives of a pixel's coordinate by the start and by the end.
    pub fn edge_slopes(&self, pixel: usize) -> [f32; 2] {
        let last = (self.input - 1) as f32;
        let share = if self.output == 1 { 0.5 } else { pixel as f32 / (self.output - 1) as f32 };
        [(1.0 - share) * last, share * last]
    }

    /// The coordinate in the image of a pixel of the crop, unless that is outside the image.
    #[inline]
    pub fn coordinate(&self, pixel: usize) -> Option<f32> {
        let last = (self.input - 1) as f32;
        let coordinate = if self.output == 1 {
            0.5 * (self.start + self.end) * last
        } else {
            let step = (self.end - self.start) * last / (self.output - 1) as f32;
            self.start * last + pixel as f32 * step
        };
        (0.0..=last).contains(&coordinate).then_some(coordinate)
    }
}

/// One image of a batch.
struct Image<'a> {
    elements: &'a [f32],
    sizes: ImageSizes,
}

impl Image<'_> {
    /// The channels of the pixel at coordinates that are rounded down.
    #[inline]
    fn pixel(&self, y: f32, x: f32) -> &[f32] {
        &self.elements[self.sizes.pixel_start(y, x)..][..self.sizes.channels]
    }

    /// Writes the channels at a point inside the image.
    #[inline]
    fn sample(&self, interpolation: Interpolation, y: f32, x: f32, target: &mut [f32]) {
        match interpolation {
            Interpolation::Nearest => target.copy_from_slice(self.pixel(y.round(), x.round())),
            Interpolation::Bilinear => {
                let neighbours = Neighbours {
                    top_left: self.pixel(y, x),
                    top_right: self.pixel(y, x.ceil()),
                    bottom_left: self.pixel(y.ceil(), x),
                    bottom_right: self.pixel(y.ceil(), x.ceil()),
                };
                neighbours.interpolate(y.fract(), x.fract(), target);
            }
        }
    }
}
