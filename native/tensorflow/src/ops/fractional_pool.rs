//! Pooling that shrinks images by a ratio which need not be whole, and its gradients.
//!
//! The forward ops draw random regions, and give their *boundaries* along the height and the width
//! as further outputs. The gradients take those as inputs.

use tenon_core::op::Binary;
use tenon_core::pattern::Part::{AnyAxis, Axis, Size};
use tenon_core::pattern::{Pattern, SAME_SHAPE};
use tenon_core::{DType, Result, Value, ensure, refuse};
use tenon_host::image::{ReduceRegions, RegionsGradient};
use tenon_host::random::PoolingRegions;

use super::Rule::{Many, One};
use super::Table;
use super::layout::RANK_2D;
use crate::lower::Context;

pub const OPS: Table = &[
    ("FractionalAvgPool", Many(average)),
    ("FractionalAvgPoolGrad", One(average_gradient)),
    ("FractionalMaxPool", Many(max)),
    ("FractionalMaxPoolGrad", One(max_gradient)),
];

/// The boundaries of the height, and those of the width.
type Boundaries = [Value; 2];

fn max(cx: &Context) -> Result<Vec<Value>> {
    let x = cx.input(0)?;
    let [rows, columns] = draw_boundaries(cx, x)?;
    Ok(vec![reduce(cx, Binary::Maximum, x, [rows, columns])?, rows, columns])
}

fn average(cx: &Context) -> Result<Vec<Value>> {
    let x = cx.input(0)?;
    let [rows, columns] = draw_boundaries(cx, x)?;
    let sums = reduce(cx, Binary::Add, x, [rows, columns])?;
    let areas = cx.cast(areas(cx, x, [rows, columns])?, cx.dtype(x))?;
    Ok(vec![cx.binary(sums, Binary::Div, areas)?, rows, columns])
}

/// The kernel finds the maxima in x again, so y is only checked.
fn max_gradient(cx: &Context) -> Result<Value> {
    let [x, y, dy, rows, columns] = cx.inputs()?;
    let complaint = "the gradient must have the shape of the pooled result";
    let dy = cx.expect(&[(dy, SAME_SHAPE), (y, SAME_SHAPE)], complaint)?;
    spread(cx, Binary::Maximum, x, [rows, columns], dy)
}

fn average_gradient(cx: &Context) -> Result<Value> {
    const PIXELS: &Pattern = &[AnyAxis, Axis('h'), Axis('w'), AnyAxis];
    let [shape, dy, rows, columns] = cx.inputs()?;
    let shape = cx.expect(&[(shape, &[Size(RANK_2D)])], "the images must have four sizes")?;
    let x = cx.broadcast(cx.zero(DType::F64)?, shape)?;

    // The division would broadcast a gradient that is too small.
    let areas = areas(cx, x, [rows, columns])?;
    let complaint = "the gradient must have a pixel for each pooling region";
    let dy = cx.expect(&[(dy, PIXELS), (areas, PIXELS)], complaint)?;
    let shares = cx.binary(cx.cast(dy, DType::F64)?, Binary::Div, areas)?;
    spread(cx, Binary::Add, x, [rows, columns], shares)
}

fn draw_boundaries(cx: &Context, x: Value) -> Result<Boundaries> {
    let ratios: Vec<f32> = cx.attr("pooling_ratio")?;
    let &[1.0, height, width, 1.0] = &ratios[..] else {
        refuse!("pooling_ratio must be [1, height, width, 1], not {ratios:?}");
    };
    ensure!(height >= 1.0 && width >= 1.0, "a pooling ratio must be 1 or more: {ratios:?}");
    let is_repeated = cx.attr("deterministic")?;
    let seeds: [i64; 2] = [cx.attr("seed")?, cx.attr("seed2")?];
    ensure!(is_repeated || seeds == [0, 0], "seeds are allowed only if deterministic is true");

    let kernel = PoolingRegions {
        ratios: [height, width],
        is_evenly_spread: cx.attr("pseudo_random")?,
        is_repeated,
        name: cx.name().to_owned(),
        seeds: seeds.map(i64::cast_unsigned),
    };
    let boundaries = cx.on_host_with(kernel, &[x], vec![DType::I64; 2])?;
    Ok([boundaries[0], boundaries[1]])
}

fn reduce(cx: &Context, op: Binary, x: Value, [rows, columns]: Boundaries) -> Result<Value> {
    let kernel = ReduceRegions { op, overlapping: cx.attr("overlapping")? };
    cx.fill_on_host_with(kernel, &[x, rows, columns], cx.dtype(x))
}

/// The number of pixels in each region, as one float64 image with one channel.
fn areas(cx: &Context, x: Value, boundaries: Boundaries) -> Result<Value> {
    let one = cx.ints([1])?;
    let shape = cx.concat(&[one, cx.sizes(x, [1, 2])?, one], 0)?;
    let ones = cx.broadcast(cx.scalar(DType::F64, 1.0)?, shape)?;
    reduce(cx, Binary::Add, ones, boundaries)
}

/// The gradient of x, from that of its regions' sums or maxima.
fn spread(
    cx: &Context,
    op: Binary,
    x: Value,
    [rows, columns]: Boundaries,
    dy: Value,
) -> Result<Value> {
    let kernel = RegionsGradient(ReduceRegions { op, overlapping: cx.attr("overlapping")? });
    let inputs = [cx.cast(x, DType::F64)?, rows, columns, cx.cast(dy, DType::F64)?];
    cx.cast(cx.fill_on_host_with(kernel, &inputs, DType::F64)?, cx.output_dtype()?)
}
