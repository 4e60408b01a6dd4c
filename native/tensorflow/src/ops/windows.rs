//! Ops that take windows of images, other than plain pooling and convolution, and their gradients.

use tenon_core::op::{Binary, Reduce, Reduction, Unary};
use tenon_core::pattern::SAME_SHAPE;
use tenon_core::{DType, Result, Shape, Value, ensure, refuse};
use tenon_host::image::{
    Dilation, DilationInput, DilationPositions, ExtractPatches, Glimpse, MaxPoolPositions, Windows,
};
use tenon_host::random::{Distribution, Draw, Source};
use tenon_host::segment::UnsortedReduce;

use super::Rule::{Many, One};
use super::Table;
use super::compose::{append_unit_axes, axis_size, clamp, require};
use super::layout::{Layout, RANK_2D, RANK_3D};
use crate::lower::Context;

pub const OPS: Table = &[
    ("Dilation2D", One(|cx| cx.fill_on_host(dilation(cx)?))),
    ("Dilation2DBackpropFilter", One(|cx| dilation_gradient(cx, DilationInput::Filter))),
    ("Dilation2DBackpropInput", One(|cx| dilation_gradient(cx, DilationInput::Images))),
    ("ExtractGlimpse", One(|cx| glimpse(cx, true))),
    ("ExtractGlimpseV2", One(|cx| glimpse(cx, false))),
    ("ExtractImagePatches", One(image_patches)),
    ("ExtractVolumePatches", One(volume_patches)),
    ("MaxPoolGradWithArgmax", One(max_pool_gradient)),
    ("MaxPoolWithArgmax", Many(max_pool_with_positions)),
];

/// The `[height, width]` of an attribute that has a number for each of the four axes.
fn spatial_pair(cx: &Context, name: &str) -> Result<[usize; 2]> {
    let numbers = Layout::ChannelsLast.spatial_attr(cx, name, RANK_2D)?;
    Ok([numbers[0], numbers[1]])
}

/// Windows with the node's strides and padding, whose taps are in the attribute of this name.
fn windows(cx: &Context, taps: &str, dilations: &[usize], rank: usize) -> Result<Windows> {
    let layout = Layout::ChannelsLast;
    let taps = layout.spatial_attr(cx, taps, rank)?;
    let strides = layout.spatial_attr(cx, "strides", rank)?;
    Windows::new(&taps, dilations, &strides, layout.padding(cx, rank)?)
}

fn image_patches(cx: &Context) -> Result<Value> {
    cx.fill_on_host(ExtractPatches(windows(cx, "ksizes", &spatial_pair(cx, "rates")?, RANK_2D)?))
}

fn volume_patches(cx: &Context) -> Result<Value> {
    cx.fill_on_host(ExtractPatches(windows(cx, "ksizes", &[1; 3], RANK_3D)?))
}

/// The maxima come from core's pooling, so the host searches only if their positions are used.
fn max_pool_with_positions(cx: &Context) -> Result<Vec<Value>> {
    let windows = windows(cx, "ksize", &[1; 2], RANK_2D)?;
    let include_batch = cx.attr("include_batch_in_index")?;

    let images = cx.input(0)?;
    let maxima = max_pool(cx, &windows, images)?;
    let kernel = MaxPoolPositions { windows, include_batch };
    let positions = cx.fill_on_host_with(kernel, &[images, maxima], DType::I64)?;
    Ok(vec![maxima, cx.cast(positions, cx.output_dtypes()?[1])?])
}

fn max_pool(cx: &Context, windows: &Windows, images: Value) -> Result<Value> {
    let window = cx.constant(windows.window.clone());
    let strides = cx.constant(windows.strides.clone());
    cx.add(windows.pool.clone(), &[images, window, strides])
}

/// The inputs are the images, the gradient of their maxima, and the positions of those.
fn max_pool_gradient(cx: &Context) -> Result<Value> {
    let [images, dy, positions] = cx.inputs()?;
    let maxima = max_pool(cx, &windows(cx, "ksize", &[1; 2], RANK_2D)?, images)?;
    let complaint = "the positions must have the shape of the pooled result";
    let positions = cx.expect(&[(positions, SAME_SHAPE), (maxima, SAME_SHAPE)], complaint)?;

    let mut positions = cx.cast(positions, DType::I64)?;
    let is_position = cx.binary(positions, Binary::GreaterEqual, cx.int(0))?;
    positions = require(cx, positions, is_position, "a position must not be negative")?;
    if !cx.attr::<bool>("include_batch_in_index")? {
        let image_length = cx.product(cx.sizes(images, 1..RANK_2D)?)?;
        let starts =
            cx.binary(cx.count_to(axis_size(cx, images, 0)?)?, Binary::Mul, image_length)?;
        positions =
            cx.binary(positions, Binary::Add, append_unit_axes(cx, starts, RANK_2D - 1)?)?;
    }
    add_at_positions(cx, dy, positions, images)
}

/// A tensor with the shape of x, in which each element of dy is added at its row-major position.
fn add_at_positions(cx: &Context, dy: Value, positions: Value, x: Value) -> Result<Value> {
    let complaint = "the gradient must have the shape of the forward op's result";
    let dy = cx.widen(cx.expect(&[(dy, SAME_SHAPE), (positions, SAME_SHAPE)], complaint)?)?;
    let shape = cx.shape(x)?;
    let count = cx.squeeze(cx.product(shape)?, 0)?;

    let inputs = [dy, positions, count, cx.zero(cx.dtype(dy))?];
    let sums = cx.fill_on_host_with(UnsortedReduce { op: Binary::Add }, &inputs, cx.dtype(dy))?;
    cx.cast(cx.reshape(sums, shape)?, cx.output_dtype()?)
}

fn dilation(cx: &Context) -> Result<Dilation> {
    Ok(Dilation {
        strides: spatial_pair(cx, "strides")?,
        rates: spatial_pair(cx, "rates")?,
        padding: Layout::ChannelsLast.padding(cx, RANK_2D)?,
    })
}

fn dilation_gradient(cx: &Context, input: DilationInput) -> Result<Value> {
    let [images, filter, dy] = cx.inputs()?;
    let kernel = DilationPositions { dilation: dilation(cx)?, input };
    let positions = cx.fill_on_host_with(kernel, &[images, filter], DType::I64)?;
    let x = if input == DilationInput::Images { images } else { filter };
    add_at_positions(cx, dy, positions, x)
}

fn glimpse(cx: &Context, always_places_centre: bool) -> Result<Value> {
    let [images, size, offsets] = cx.inputs()?;
    let images = cx.ensure(images, Shape::of_rank(RANK_2D))?;
    let size = cx.cast(cx.ensure(size, Shape::of_sizes(&[2]))?, DType::I64)?;
    let shape = cx.concat(&[cx.sizes(images, [0])?, size, cx.sizes(images, [3])?], 0)?;

    let is_normalised = cx.attr("normalized")?;
    let kernel = Glimpse { is_normalised, is_centred: cx.attr("centered")?, always_places_centre };
    let inputs = [images, background(cx, images, shape)?, offsets];
    cx.fill_on_host_with(kernel, &inputs, DType::F32)
}

/// What a glimpse of this shape shows outside its image: zeros, or noise that resembles the image.
fn background(cx: &Context, images: Value, shape: Value) -> Result<Value> {
    let is_uniform: bool = cx.attr("uniform_noise")?;
    let noise = match cx.attr("noise")? {
        "" if is_uniform => "uniform",
        "" => "gaussian",
        named => named,
    };
    ensure!(!is_uniform || noise == "uniform", "uniform_noise excludes the noise '{noise}'");

    // The op has no seeds, so its noise differs in each run.
    let draw = |distribution| -> Result<Value> {
        let source = Source::Session { name: cx.name().to_owned(), seeds: [0, 0] };
        let kernel = Draw { source, distribution, dtype: DType::F32 };
        Ok(cx.on_host_with(kernel, &[shape], vec![DType::F32])?[0])
    };
    let reduce = |reduction, x, axes: &[i64]| {
        cx.add(Reduce { reduction, keep_dims: true }, &[x, cx.ints(axes.iter().copied())?])
    };
    match noise {
        "zero" => cx.broadcast(cx.zero(DType::F32)?, shape),
        // Between the least and the greatest element of each image.
        "uniform" => {
            let least = reduce(Reduction::Min, images, &[1, 2, 3])?;
            let greatest = reduce(Reduction::Max, images, &[1, 2, 3])?;
            let range = cx.binary(greatest, Binary::Sub, least)?;
            let above_least = cx.binary(draw(Distribution::Uniform)?, Binary::Mul, range)?;
            cx.binary(above_least, Binary::Add, least)
        }
        // With the mean and the deviation of each channel, and within its range.
        "gaussian" => {
            let of_channel = |reduction, x| reduce(reduction, x, &[1, 2]);
            let mean = of_channel(Reduction::Mean, images)?;
            let squares = cx.binary(images, Binary::SquaredDifference, mean)?;
            let deviation = cx.add(Unary::Sqrt, &[of_channel(Reduction::Mean, squares)?])?;
            let from_mean = cx.binary(draw(Distribution::Normal)?, Binary::Mul, deviation)?;
            let noise = cx.binary(from_mean, Binary::Add, mean)?;
            let least = of_channel(Reduction::Min, images)?;
            clamp(cx, noise, least, of_channel(Reduction::Max, images)?)
        }
        other => refuse!("there is no noise '{other}'"),
    }
}
