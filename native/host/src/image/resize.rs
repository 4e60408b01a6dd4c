//! Resizes images with separable filters: first along the height, and then along the width.
//!
//! Nearest-neighbour and bilinear resizing are an op of core, and run on any device.
//!
//! A *tap* is an input pixel with its weight in one output pixel. A `ResizeAxis` has the input's
//! and the output's size along one axis, and their `scale`: the input pixels for each output pixel.

use tenon_core::op::{AxisGeometry, Resize, ResizeAxis};
use tenon_core::{DType, Fact, Result, Shape, Tensor, ensure};

use super::{Filter, ImageSizes, resized_shape};
use crate::FillKernel;
use crate::inputs::unpack;

/// How [`Resample`] computes a pixel.
#[derive(Clone, Copy)]
pub enum ResampleMethod {
    /// It averages the input pixels that the output pixel covers, by how much it covers of each.
    Area,
    /// It interpolates between the four nearest pixels along each axis.
    Bicubic,
}

/// Resizes images to a height and a width.
///
/// Inputs: float32 `images`, `size`.
pub struct Resample {
    /// How a pixel is computed.
    pub method: ResampleMethod,
    /// How the output's pixels line up with the input's. Its field `bilinear` plays no part.
    pub grid: Resize,
}

impl FillKernel for Resample {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [images, size] = unpack(inputs);
        resized_shape(images, size)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let images = &inputs[0];
        let taps = self.taps(images, output);
        resample(images, output, &taps)
    }
}

impl Resample {
    /// The taps of a resize from the size of these images to that of the `resized` ones.
    pub(super) fn taps(&self, images: &Tensor, resized: &Tensor) -> Taps<'_> {
        let axes = self.grid.axes(&Fact::like(images), &Fact::like(resized));
        Box::new(move |axis, position| match self.method {
            ResampleMethod::Area => area_taps(axes[axis], position),
            ResampleMethod::Bicubic => bicubic_taps(axes[axis], position, self.grid.half_pixel),
        })
    }
}

fn area_taps(axis: ResizeAxis, position: usize) -> Vec<Tap> {
    let last_pixel = axis.input - 1;
    let start = position as f32 * axis.scale;
    let end = (position + 1) as f32 * axis.scale;
    if start == end {
        return vec![Tap { pixel: (start as usize).min(last_pixel), weight: 1.0 }];
    }

    let tap = |pixel: usize| {
        let covered = end.min(pixel as f32 + 1.0) - start.max(pixel as f32);
        Tap { pixel: pixel.min(last_pixel), weight: covered / axis.scale }
    };
    (start as usize..end.ceil() as usize).map(tap).collect()
}

fn bicubic_taps(axis: ResizeAxis, position: usize, half_pixel: bool) -> Vec<Tap> {
    /// TensorFlow looks its weights up in a table that has so many entries for a pixel.
    const TABLE_STEPS: f32 = 1024.0;
    /// The filter that TensorFlow used before it had half-pixel centres, and still does without.
    const LEGACY_CUBIC: Filter = Filter::Cubic { slope: -0.75 };

    let filter = if half_pixel { Filter::KEYS_CUBIC } else { LEGACY_CUBIC };
    let centre_offset = if half_pixel { 0.5 } else { 0.0 };
    let coordinate = (position as f32 + centre_offset) * axis.scale - centre_offset;
    let fraction =
        ((coordinate - coordinate.floor()) * TABLE_STEPS).round_ties_even() / TABLE_STEPS;

    let mut taps = Vec::new();
    for step in -1..=2 {
        let pixel = coordinate.floor() as i64 + step;
        let clamped = pixel.clamp(0, axis.input as i64 - 1);
        // With half-pixel centres what lies beyond the edge is left out. Without, the edge repeats.
        if clamped == pixel || !half_pixel {
            let weight = filter.weight(step as f32 - fraction);
            taps.push(Tap { pixel: clamped as usize, weight });
        }
    }
    normalised(taps)
}

/// Scales and then shifts images, into a frame of some height and width. What they do not cover of
/// it is zero.
///
/// Inputs: float32 `images`, `size`, and float32 `scale` and `translation`, each as `[y, x]`.
pub struct ScaleAndTranslate {
    /// The filter that the input is sampled with.
    pub filter: Filter,
    /// Whether the filter is widened when the image shrinks, so that every input pixel counts.
    pub antialias: bool,
}

impl FillKernel for ScaleAndTranslate {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [images, size] = unpack(inputs);
        resized_shape(images, size)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, _, scales, translations] = unpack(inputs);
        resample(images, output, &self.taps(images, scales.data(), translations.data())?)
    }
}

impl ScaleAndTranslate {
    /// The taps in these images.
    pub(super) fn taps<'a>(
        &'a self,
        images: &'a Tensor,
        scales: &'a [f32],
        translations: &'a [f32],
    ) -> Result<Taps<'a>> {
        ensure!(scales.iter().all(|&scale| scale > 0.0), "the scale {scales:?} is not positive");
        Ok(Box::new(move |axis, position| {
            let step = scales[axis].recip();
            let centre = (position as f32 + 0.5) * step - step * translations[axis];
            self.taps_around(centre, step, images.shape()[1 + axis])
        }))
    }

    /// The taps around a coordinate of an axis of `length` pixels, whose centres lie at the halves.
    /// `step` is the number of input pixels for each output pixel.
    fn taps_around(&self, centre: f32, step: f32, length: usize) -> Vec<Tap> {
        if !(0.0..=length as f32).contains(&centre) {
            return Vec::new();
        }
        let filter_scale = if self.antialias { step.max(1.0) } else { 1.0 };
        let inverse_scale = filter_scale.recip();
        let radius = self.filter.radius() * filter_scale;
        // The casts turn a negative number into 0.
        let first = ((centre - radius - 0.5).ceil() as usize).min(length - 1);
        let last = ((centre + radius - 0.5).floor() as usize).min(length - 1);

        let tap = |pixel: usize| {
            let distance = pixel as f32 + 0.5 - centre;
            Tap { pixel, weight: self.filter.weight(distance * inverse_scale) }
        };
        normalised((first..=last).map(tap).collect())
    }
}

/// One input pixel that contributes to an output pixel, along one axis.
pub(super) struct Tap {
    pub pixel: usize,
    pub weight: f32,
}

/// Gives the taps for an axis, which is 0 for the height or 1 for the width, and an output position.
pub(super) type Taps<'a> = Box<dyn Fn(usize, usize) -> Vec<Tap> + 'a>;

/// Scales the weights so that they add up to 1. If they cancel out, no tap is left.
fn normalised(mut taps: Vec<Tap>) -> Vec<Tap> {
    /// TensorFlow's bound for a sum that is safe to divide by.
    const LEAST_TOTAL: f32 = 1000.0 * f32::MIN_POSITIVE;

    let total: f32 = taps.iter().map(|tap| tap.weight).sum();
    if total.abs() < LEAST_TOTAL {
        return Vec::new();
    }
    for tap in &mut taps {
        tap.weight /= total;
    }
    taps
}

/// Resamples both axes.
fn resample(images: &Tensor, output: &mut Tensor, taps: &Taps) -> Result<()> {
    let ImageSizes { batch, width, channels, .. } = ImageSizes::of(images);
    let new_height = ImageSizes::of(output).height;
    let mut halfway = Tensor::zeros(DType::F32, &[batch, new_height, width, channels])?;
    resample_axis(images, &mut halfway, 1, &|position| taps(0, position));
    resample_axis(&halfway, output, 2, &|position| taps(1, position));
    Ok(())
}

/// Adds the weighted taps of each position along one axis of the tensor to an output of zeros.
fn resample_axis(x: &Tensor, output: &mut Tensor, axis: usize, taps: &dyn Fn(usize) -> Vec<Tap>) {
    let AxisGeometry { length, inner, .. } = AxisGeometry::new(output.shape(), axis);
    for position in 0..length {
        let taps = taps(position);
        let sources = x.data::<f32>().chunks(x.shape()[axis] * inner);
        let targets = output.data_mut::<f32>().chunks_mut(length * inner);
        for (source, target) in sources.zip(targets) {
            let sums = &mut target[position * inner..][..inner];
            for Tap { pixel, weight } in &taps {
                for (sum, x) in sums.iter_mut().zip(&source[pixel * inner..]) {
                    *sum += weight * x;
                }
            }
        }
    }
}
