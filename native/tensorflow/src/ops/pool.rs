//! Average and max pooling.
//!
//! Core's op takes images with their channels last. `Layout` puts a node's input, window and
//! strides into that order, and `restore` transposes the result back. A `rank` counts the batch and
//! the channels too.

use tenon_core::op::{Pool, PoolKind};
use tenon_core::{Result, Shape, Value};

use super::Rule::One;
use super::Table;
use super::layout::{Layout, RANK_2D, RANK_3D};
use crate::lower::Context;

pub const OPS: Table = &[
    ("AvgPool", One(|cx| by_attrs(cx, PoolKind::Average, RANK_2D))),
    ("AvgPool3D", One(|cx| by_attrs(cx, PoolKind::Average, RANK_3D))),
    ("MaxPool", One(|cx| by_attrs(cx, PoolKind::Max, RANK_2D))),
    ("MaxPool3D", One(|cx| by_attrs(cx, PoolKind::Max, RANK_3D))),
    ("MaxPoolV2", One(by_inputs)),
];

/// A pooling whose window and strides are attributes.
fn by_attrs(cx: &Context, kind: PoolKind, rank: usize) -> Result<Value> {
    pool_by_attrs(cx, cx.input(0)?, kind, rank)
}

/// The same, of other images than the node's input.
pub fn pool_by_attrs(cx: &Context, x: Value, kind: PoolKind, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let window = cx.ints(layout.per_axis_attr(cx, "ksize", rank)?)?;
    let strides = cx.ints(layout.per_axis_attr(cx, "strides", rank)?)?;
    pool(cx, x, kind, rank, window, strides)
}

/// A max pooling whose window and strides are inputs.
fn by_inputs(cx: &Context) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let window = layout.per_axis(cx, cx.input(1)?, RANK_2D)?;
    let strides = layout.per_axis(cx, cx.input(2)?, RANK_2D)?;
    pool(cx, cx.input(0)?, PoolKind::Max, RANK_2D, window, strides)
}

fn pool(
    cx: &Context,
    x: Value,
    kind: PoolKind,
    rank: usize,
    window: Value,
    strides: Value,
) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let op = Pool { kind, padding: layout.padding(cx, rank)? };
    let x = layout.to_channels_last(cx, cx.ensure(x, Shape::of_rank(rank))?)?;
    let y = cx.add(op, &[x, window, strides])?;
    layout.restore(cx, y)
}
