//! The lowering rules of the ops that give the gradient of a pooling `y = pool(x)`. Each gives dx
//! from dy, the gradient of y. A `rank` counts the batch and the channels too.

use tenon_core::op::{Pool, PoolGradient, PoolKind};
use tenon_core::pattern::SAME_SHAPE;
use tenon_core::{Result, Value};

use super::to_full_float;
use crate::lower::Context;
use crate::ops::layout::Layout;

/// The inputs are the sizes of x, and dy.
pub fn average(cx: &Context, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let dy = layout.image_input(cx, 1, rank)?;
    let sizes = layout.per_axis(cx, cx.input(0)?, rank)?;
    let inputs = common_inputs(cx, rank, dy, sizes)?;
    pool_gradient(cx, PoolKind::Average, rank, &inputs)
}

/// The inputs are x, y and dy. Core's op finds the maxima in x again, so y is only checked.
pub fn max(cx: &Context, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let x = layout.image_input(cx, 0, rank)?;
    let y = layout.image_input(cx, 1, rank)?;
    let dy = layout.image_input(cx, 2, rank)?;
    let complaint = "the gradient must have the shape of the pooled result";
    let dy = cx.expect(&[(dy, SAME_SHAPE), (y, SAME_SHAPE)], complaint)?;

    let mut inputs = common_inputs(cx, rank, dy, cx.shape(x)?)?;
    inputs.push(to_full_float(cx, x)?);
    pool_gradient(cx, PoolKind::Max, rank, &inputs)
}

/// What core's op takes for both kinds: dy, the window, the strides and the sizes of x.
fn common_inputs(cx: &Context, rank: usize, dy: Value, sizes: Value) -> Result<Vec<Value>> {
    let layout = Layout::of(cx)?;
    // `MaxPoolGradV2` has the window and the strides as its last inputs.
    if cx.input_count() > 3 {
        let window = layout.per_axis(cx, cx.input(3)?, rank)?;
        let strides = layout.per_axis(cx, cx.input(4)?, rank)?;
        return Ok(vec![to_full_float(cx, dy)?, window, strides, sizes]);
    }
    // Unlike in the forward op, a window must not span several images or channels.
    let per_axis = |name| {
        let spatial = layout.spatial_attr(cx, name, rank)?;
        cx.ints([vec![1], spatial, vec![1]].concat())
    };
    Ok(vec![to_full_float(cx, dy)?, per_axis("ksize")?, per_axis("strides")?, sizes])
}

fn pool_gradient(cx: &Context, kind: PoolKind, rank: usize, inputs: &[Value]) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let pool = Pool { kind, padding: layout.padding(cx, rank)? };
    let dx = cx.add(PoolGradient(pool), inputs)?;
    layout.restore(cx, cx.cast(dx, cx.output_dtype()?)?)
}
