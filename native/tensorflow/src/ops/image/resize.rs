//! Images at another size.

use tenon_core::op::{AxisGeometry, Resize, ResizeAxis};
use tenon_core::{DType, Fact, Result, Shape, Tensor, Value, ensure};

use super::filter::Filter;
use super::{image_sizes, resized_shape};
use crate::lower::Context;
use crate::ops::Rule::One;
use crate::ops::Table;

pub const OPS: Table = &[
    ("ResizeArea", One(|cx| resample_on_grid(cx, area_taps))),
    ("ResizeBicubic", One(|cx| resample_on_grid(cx, bicubic_taps))),
    ("ResizeBilinear", One(|cx| resize(cx, true))),
    ("ResizeNearestNeighbor", One(|cx| resize(cx, false))),
    ("ScaleAndTranslate", One(scale_and_translate)),
];

fn grid(cx: &Context, bilinear: bool) -> Result<Resize> {
    let align_corners = cx.attr("align_corners")?;
    Ok(Resize { bilinear, align_corners, half_pixel: cx.attr_or("half_pixel_centers", false)? })
}

fn resize(cx: &Context, bilinear: bool) -> Result<Value> {
    let [images, size] = cx.inputs()?;
    let images = if bilinear { cx.cast(images, DType::F32)? } else { images };
    cx.add(grid(cx, bilinear)?, &[images, size])
}

/// The input positions that one output position mixes, with their weights.
type Taps = Vec<(usize, f32)>;

/// Resamples the height and then the width. `taps` gets 0 or 1 for those, and an output position.
fn resample(
    images: &Tensor,
    output: &mut Tensor,
    taps: &dyn Fn(usize, usize) -> Taps,
) -> Result<()> {
    let [batch, _, width, channels] = image_sizes(images);
    let mut halfway = Tensor::zeros(DType::F32, &[batch, output.shape()[1], width, channels])?;
    resample_axis(images, &mut halfway, 1, &|position| taps(0, position));
    resample_axis(&halfway, output, 2, &|position| taps(1, position));
    Ok(())
}

fn resample_axis(x: &Tensor, output: &mut Tensor, axis: usize, taps: &dyn Fn(usize) -> Taps) {
    let AxisGeometry { length, inner, .. } = AxisGeometry::new(output.shape(), axis);
    for position in 0..length {
        let (taps, sources) = (taps(position), x.data::<f32>().chunks(x.shape()[axis] * inner));
        for (source, target) in sources.zip(output.data_mut::<f32>().chunks_mut(length * inner)) {
            let sums = &mut target[position * inner..][..inner];
            for (tap, weight) in &taps {
                sums.iter_mut().zip(&source[tap * inner..]).for_each(|(sum, x)| *sum += weight * x);
            }
        }
    }
}

/// Weights that add up to 1, or none if they cancel.
fn normalised(mut taps: Taps) -> Taps {
    let total: f32 = taps.iter().map(|(_, weight)| weight).sum();
    if total.abs() < 1000.0 * f32::MIN_POSITIVE {
        return Taps::new();
    }
    taps.iter_mut().for_each(|(_, weight)| *weight /= total);
    taps
}

fn resample_on_grid(cx: &Context, taps: fn(Resize, ResizeAxis, usize) -> Taps) -> Result<Value> {
    let ([images, size], grid) = (cx.inputs()?, grid(cx, true)?);
    ensure!(!(grid.align_corners && grid.half_pixel), "aligned corners exclude half-pixel centres");
    let rule = |inputs: &[&Fact]| resized_shape(inputs[0], inputs[1]);
    cx.filled(&[cx.cast(images, DType::F32)?, size], DType::F32, rule, move |inputs, output| {
        let axes = grid.axes(&Fact::like(&inputs[0]), &Fact::like(output));
        resample(&inputs[0], output, &|axis, position| taps(grid, axes[axis], position))
    })
}

fn area_taps(_: Resize, axis: ResizeAxis, position: usize) -> Taps {
    let [start, end] = [position, position + 1].map(|edge| edge as f32 * axis.scale);
    if start == end {
        return vec![((start as usize).min(axis.input - 1), 1.0)];
    }
    let share = |pixel: f32| (end.min(pixel + 1.0) - start.max(pixel)) / axis.scale;
    let pixels = start as usize..end.ceil() as usize;
    pixels.map(|pixel| (pixel.min(axis.input - 1), share(pixel as f32))).collect()
}

fn bicubic_taps(grid: Resize, axis: ResizeAxis, position: usize) -> Taps {
    // TensorFlow looks its weights up in a table with so many entries for a pixel.
    const STEPS: f32 = 1024.0;
    let (half, filter) =
        if grid.half_pixel { (0.5, Filter::Cubic(-0.5)) } else { (0.0, Filter::Cubic(-0.75)) };
    let place = (position as f32 + half) * axis.scale - half;
    let fraction = ((place - place.floor()) * STEPS).round_ties_even() / STEPS;
    let taps = (-1..=2).filter_map(|step| {
        let pixel = place.floor() as i64 + step;
        let inside = pixel.clamp(0, axis.input as i64 - 1);
        // The older grids repeat the edge, where half-pixel centres leave out what lies beyond it.
        let counts = inside == pixel || !grid.half_pixel;
        counts.then(|| (inside as usize, filter.weight(step as f32 - fraction)))
    });
    normalised(taps.collect())
}

fn scale_and_translate(cx: &Context) -> Result<Value> {
    let (filter, antialias) = (Filter::named(cx.attr("kernel_type")?)?, cx.attr("antialias")?);
    let [images, size, scale, shift] = cx.inputs()?;
    let pair = |value| cx.ensure(value, Shape::of_sizes(&[2]));
    let inputs = [cx.cast(images, DType::F32)?, size, pair(scale)?, pair(shift)?];
    let rule = |inputs: &[&Fact]| resized_shape(inputs[0], inputs[1]);
    cx.filled(&inputs, DType::F32, rule, move |inputs, output| {
        let (images, scales, shifts) =
            (&inputs[0], inputs[2].data::<f32>(), inputs[3].data::<f32>());
        ensure!(scales.iter().all(|&scale| scale > 0.0), "the scale {scales:?} is not positive");
        resample(images, output, &|axis, position| {
            let (length, step) = (images.shape()[1 + axis], scales[axis].recip());
            let centre = (position as f32 + 0.5) * step - step * shifts[axis];
            if !(0.0..=length as f32).contains(&centre) {
                return Taps::new();
            }
            let stretch = if antialias { step.max(1.0) } else { 1.0 };
            let (reach, squeeze) = (filter.radius() * stretch, stretch.recip());
            let [first, last] = [(centre - reach - 0.5).ceil(), (centre + reach - 0.5).floor()]
                .map(|pixel| (pixel as usize).min(length - 1));
            let weight = |pixel: usize| filter.weight((pixel as f32 + 0.5 - centre) * squeeze);
            normalised((first..=last).map(|pixel| (pixel, weight(pixel))).collect())
        })
    })
}
