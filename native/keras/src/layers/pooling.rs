//! Poolings: over a window that slides, over all positions, or down to a given size.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{floor_div, less, minimum, range, select};

use super::window::{Layout, Window};
use crate::formulas::{move_axis, reduce, size_of, take};
use crate::layer::{Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("AdaptiveAveragePooling1D", adaptive),
    ("AdaptiveAveragePooling2D", adaptive),
    ("AdaptiveAveragePooling3D", adaptive),
    ("AdaptiveMaxPooling1D", adaptive),
    ("AdaptiveMaxPooling2D", adaptive),
    ("AdaptiveMaxPooling3D", adaptive),
    ("AveragePooling1D", sliding),
    ("AveragePooling2D", sliding),
    ("AveragePooling3D", sliding),
    ("GlobalAveragePooling1D", global),
    ("GlobalAveragePooling2D", global),
    ("GlobalAveragePooling3D", global),
    ("GlobalMaxPooling1D", global),
    ("GlobalMaxPooling2D", global),
    ("GlobalMaxPooling3D", global),
    ("MaxPooling1D", sliding),
    ("MaxPooling2D", sliding),
    ("MaxPooling3D", sliding),
];

fn is_average(setup: &Setup) -> bool {
    setup.class.contains("Average")
}

fn sliding(setup: &Setup) -> Result<Forward> {
    let window = Window::of_pool(setup)?;
    let op = if is_average(setup) { "AvgPool" } else { "MaxPool" };
    Ok(Forward::new(move |call| {
        let x = window.layout.to_channels_last(call.input()?)?;
        window.layout.restore(window.pool(op, x)?)
    }))
}

/// Only the average over one axis leaves out masked steps.
fn global(setup: &Setup) -> Result<Forward> {
    let layout = Layout::read(setup)?;
    let keeps_axes = setup.flag("keepdims")?;
    let is_average = is_average(setup);
    Ok(Forward::new(move |call| {
        let x = call.input()?;
        layout.check(x)?;
        let pool = |op, x| reduce(op, x, &layout.axes(), keeps_axes);
        let Some(mask) = call.mask()?.filter(|_| is_average && layout.rank == 1) else {
            return Ok(pool(if is_average { "Mean" } else { "Max" }, x));
        };
        let mask = mask.cast(DType::Bool).expand_dims(if layout.is_channels_first { 1 } else { 2 });
        Ok(pool("Sum", select(mask, x, 0.0)) / pool("Sum", mask.cast_like(x)))
    }))
}

fn adaptive(setup: &Setup) -> Result<Forward> {
    let layout = Layout::read(setup)?;
    let sizes = setup.sizes("output_size", layout.rank)?;
    let is_average = is_average(setup);
    Ok(Forward::new(move |call| {
        let x = call.input()?;
        layout.check(x)?;
        pool_to_sizes(x, &layout.axes(), &sizes, is_average)
    }))
}

/// Pools some axes down to given sizes. The windows are boxes, so one axis is pooled at a time.
pub fn pool_to_sizes<'a>(
    mut x: Expr<'a>,
    axes: &[i64],
    sizes: &[i64],
    is_average: bool,
) -> Result<Expr<'a>> {
    for (&axis, &size) in axes.iter().zip(sizes) {
        let pooled = pool_last_axis(move_axis(x, axis, -1)?, size, is_average);
        x = move_axis(pooled, -1, axis)?;
    }
    Ok(x)
}

/// Pools n elements into `count`. Window i is from `floor(i n / count)` to `ceil((i + 1) n /
/// count)`.
fn pool_last_axis<'a>(x: Expr<'a>, count: i64, is_average: bool) -> Expr<'a> {
    let length = size_of(x, -1);
    let divide_up = |dividend: Expr<'a>| floor_div(dividend + (count - 1) as f64, count as f64);
    let windows = range(x.builder.int(count)).expand_dims(1);
    let starts = floor_div(windows * length, count as f64);
    let ends = divide_up((windows + 1.0) * length);

    // A window that is shorter than the longest repeats its last element.
    let indices = starts + range(divide_up(length) + 1.0);
    let elements = take(x, minimum(indices, ends - 1.0), -1);
    if !is_average {
        return reduce("Max", elements, &[-1], false);
    }
    let sums = reduce("Sum", select(less(indices, ends), elements, 0.0), &[-1], false);
    sums / (ends - starts).flatten().cast_like(x)
}
