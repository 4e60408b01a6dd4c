//! Pooling.

use tenon_core::op::{Pool, PoolKind};
use tenon_core::{Result, Value};

use super::Rule::One;
use super::Table;
use super::layout::Layout;
use crate::lower::Context;

pub const OPS: Table = &[
    ("AvgPool", One(|cx| by_attrs(cx, PoolKind::Average, 4))),
    ("AvgPool3D", One(|cx| by_attrs(cx, PoolKind::Average, 5))),
    ("MaxPool", One(|cx| by_attrs(cx, PoolKind::Max, 4))),
    ("MaxPool3D", One(|cx| by_attrs(cx, PoolKind::Max, 5))),
    ("MaxPoolV2", One(by_inputs)),
];

fn by_attrs(cx: &Context, kind: PoolKind, rank: usize) -> Result<Value> {
    let parameter = |name| cx.ints(Layout::of(cx)?.per_axis_attr(cx, name, rank)?);
    pool(cx, kind, rank, [parameter("ksize")?, parameter("strides")?])
}

fn by_inputs(cx: &Context) -> Result<Value> {
    let parameter = |position| Layout::of(cx)?.per_axis(cx, cx.input(position)?, 4);
    pool(cx, PoolKind::Max, 4, [parameter(1)?, parameter(2)?])
}

fn pool(cx: &Context, kind: PoolKind, rank: usize, [window, strides]: [Value; 2]) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let pool = Pool { kind, padding: layout.padding(cx, rank)? };
    layout.leave(cx, cx.add(pool, &[layout.image(cx, 0, rank)?, window, strides])?)
}
