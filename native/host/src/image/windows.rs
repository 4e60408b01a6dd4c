//! Kernels that slide a window over images, other than plain pooling and convolution.
//!
//! A *tap* is one of the pixels that a window reads.

use tenon_core::op::{Padding, Pool, PoolKind, WindowAxis};
use tenon_core::{DType, Dim, Fact, Op, Result, Shape, Tensor, dispatch, ensure};

use super::ImageSizes;
use crate::FillKernel;
use crate::elements::{Copier, last_size};
use crate::inputs::unpack;
use crate::integers::index_vector;

/// Where windows lie in an image or a volume. It is held as a max pooling whose windows reach from
/// their first tap to their last, so that core's rules for their number and their padding apply.
pub struct Windows {
    /// The pooling op.
    pub pool: Pool,
    /// Its parameter for the window's size along each axis, with the batch and the channels.
    pub window: Tensor,
    /// Its parameter for the strides along each axis.
    pub strides: Tensor,
    /// The number of taps along each spatial axis.
    taps: Vec<usize>,
    /// The distance between neighbouring taps along each spatial axis.
    dilations: Vec<usize>,
}

impl Windows {
    /// Windows whose taps, dilations and strides are each given for the two or three spatial axes.
    pub fn new(
        taps: &[usize],
        dilations: &[usize],
        strides: &[usize],
        padding: Padding,
    ) -> Result<Self> {
        let are_positive = !taps.contains(&0) && !dilations.contains(&0);
        ensure!(are_positive, "a window's sizes and rates must be positive");
        let span = |(&taps, &dilation): (&usize, &usize)| {
            (taps - 1).saturating_mul(dilation).saturating_add(1)
        };
        let spans = Vec::from_iter(taps.iter().zip(dilations).map(span));
        let parameter =
            |spatial: &[usize]| index_vector(DType::I64, &[&[1], spatial, &[1]].concat());
        Ok(Self {
            pool: Pool { kind: PoolKind::Max, padding },
            window: parameter(&spans)?,
            strides: parameter(strides)?,
            taps: taps.to_vec(),
            dilations: dilations.to_vec(),
        })
    }

    /// The shape of images that have a pixel for each window.
    pub(super) fn pooled_dims(&self, images: &Fact) -> Result<Vec<Dim>> {
        let images = Fact::new(DType::F32, images.shape.clone());
        let window = Fact::of(self.window.clone());
        let strides = Fact::of(self.strides.clone());
        let pooled = Op::Pool(self.pool.clone()).infer(&[&images, &window, &strides])?;
        pooled[0].dims_of_rank(self.window.len(), "the images")
    }

    /// The windows along the depth, the height and the width. Images have a depth of 1.
    pub(super) fn axes(&self, images: &Tensor) -> [WindowAxis; 3] {
        let window = Fact::of(self.window.clone());
        let strides = Fact::of(self.strides.clone());
        let mut axes = self.pool.geometry(&[&Fact::like(images), &window, &strides]).axes;
        let given = self.taps.iter().zip(&self.dilations);
        for (axis, (&taps, &dilation)) in axes.iter_mut().rev().zip(given.rev()) {
            *axis = WindowAxis { taps, dilation, ..*axis };
        }
        axes
    }
}

/// A pixel of the output, which stands for one window.
struct OutputPixel {
    image: usize,
    row: usize,
    column: usize,
}

/// The pixels of an output, in row-major order.
fn output_pixels(sizes: ImageSizes) -> impl Iterator<Item = OutputPixel> {
    let ImageSizes { batch, height, width, .. } = sizes;
    (0..batch * height).flat_map(move |line| {
        let image = line / height;
        let row = line % height;
        (0..width).map(move |column| OutputPixel { image, row, column })
    })
}

/// Copies the taps of each window into the channels of one output pixel. Padding gives zeros.
///
/// Input: `images`, or volumes.
pub struct ExtractPatches(pub Windows);

impl FillKernel for ExtractPatches {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let mut dims = self.0.pooled_dims(inputs[0])?;
        let channels = dims.last_mut().expect("images have channels");
        *channels = self.0.taps.iter().fold(*channels, |count, &taps| count * Dim::from(taps));
        Ok(dims.into())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let images = &inputs[0];
        let channels = last_size(images);
        let [deep, vertical, horizontal] = self.0.axes(images);
        // The taps of a row are copied together if there are no gaps between them.
        let taps_per_copy = if horizontal.dilation == 1 { horizontal.taps } else { 1 };

        // Each layer of a volume's output counts as an image.
        let batch = images.shape()[0] * deep.output;
        let sizes =
            ImageSizes { batch, height: vertical.output, width: horizontal.output, channels };
        let mut copier = Copier::new(images, output);
        for (patch, OutputPixel { image, row, column }) in output_pixels(sizes).enumerate() {
            let inside = horizontal.taps_inside(column);
            let run = taps_per_copy.min(inside.len()) * channels;
            let (volume, layer) = (image / deep.output, image % deep.output);
            for h in 0..deep.taps {
                let Some(z) = deep.source(layer, h) else { continue };
                for i in 0..vertical.taps {
                    let Some(y) = vertical.source(row, i) else { continue };
                    let source_line = (volume * deep.input + z) * vertical.input + y;
                    let target_line = (patch * deep.taps + h) * vertical.taps + i;
                    for j in inside.clone().step_by(taps_per_copy) {
                        let x = horizontal.source(column, j).expect("the tap is inside");
                        let from = source_line * horizontal.input + x;
                        let to = target_line * horizontal.taps + j;
                        copier.copy(from * channels, to * channels, run);
                    }
                }
            }
        }
        Ok(())
    }
}

/// For each result of a max pooling, the row-major position of the first element in its window
/// that has that value. A window with no finite element may have none, and gives its first.
///
/// Inputs: `images`, and the pooling's `maxima`. Output: int64 positions.
pub struct MaxPoolPositions {
    /// The pooling's windows.
    pub windows: Windows,
    /// Whether a position counts from the start of the batch, and not of its own image.
    pub include_batch: bool,
}

impl FillKernel for MaxPoolPositions {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [_, maxima] = unpack(inputs);
        Ok(maxima.shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, maxima] = unpack(inputs);
        // Only the comparison is compiled for each type.
        dispatch!(images.dtype(), reals, T => {
            let x = images.data::<T>();
            let maxima = maxima.data::<T>();
            self.find(images, &|element, result| x[element] >= maxima[result], output);
        }, _ => unreachable!("only real numbers are pooled"));
        Ok(())
    }
}

impl MaxPoolPositions {
    /// `is_maximum` takes the position of an element of the images, and that of a pooled result.
    fn find(
        &self,
        images: &Tensor,
        is_maximum: &dyn Fn(usize, usize) -> bool,
        output: &mut Tensor,
    ) {
        let sizes @ ImageSizes { width, channels, .. } = ImageSizes::of(images);
        let [_depth, vertical, horizontal] = self.windows.axes(images);
        let pixels = output_pixels(ImageSizes::of(output));
        let positions = output.data_mut::<i64>();

        for (pixel, OutputPixel { image, row, column }) in pixels.enumerate() {
            let image_start = image * sizes.image_len();
            let base = if self.include_batch { image_start } else { 0 };
            for channel in 0..channels {
                // The offsets of the window's elements within their image.
                let window_row = |y| {
                    horizontal.covered(column).map(move |x| (y * width + x) * channels + channel)
                };
                let window = || vertical.covered(row).flat_map(window_row);

                let result = pixel * channels + channel;
                let found = window().find(|offset| is_maximum(image_start + offset, result));
                let offset = found.or_else(|| window().next()).unwrap_or(0);
                positions[result] = (base + offset) as i64;
            }
        }
    }
}
