//! Convolutions.

use tenon_core::op::{Binary, Conv, ConvKind, View};
use tenon_core::{DType, Result, Value};

use super::Rule::One;
use super::Table;
use super::layout::Layout;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Conv2D", One(|cx| forward(cx, ConvKind::Forward, 4))),
    ("Conv2DBackpropInput", One(|cx| transposed(cx, 4))),
    ("Conv3D", One(|cx| forward(cx, ConvKind::Forward, 5))),
    ("Conv3DBackpropInputV2", One(|cx| transposed(cx, 5))),
    ("DepthwiseConv2dNative", One(|cx| forward(cx, ConvKind::Depthwise, 4))),
];

pub fn conv(cx: &Context, kind: ConvKind, layout: Layout, rank: usize) -> Result<Conv> {
    Ok(Conv::new(
        kind,
        layout.spatial_attr(cx, "strides", rank)?,
        layout.spatial_attr(cx, "dilations", rank)?,
        layout.padding(cx, rank)?,
    ))
}

fn forward(cx: &Context, kind: ConvKind, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let inputs = [layout.image(cx, 0, rank)?, cx.input(1)?];
    layout.leave(cx, cx.add(conv(cx, kind, layout, rank)?, &inputs)?)
}

fn transposed(cx: &Context, rank: usize) -> Result<Value> {
    let ([sizes, filter], layout) = (cx.inputs()?, Layout::of(cx)?);
    let y = layout.image(cx, 2, rank)?;
    let sizes = if rank == 4 { complete_sizes(cx, layout, sizes, y, filter)? } else { sizes };
    let inputs = [y, filter, layout.per_axis(cx, sizes, rank)?];
    layout.leave(cx, cx.add(conv(cx, ConvKind::Transposed, layout, rank)?, &inputs)?)
}

/// In two dimensions the sizes may be a height and a width alone. The other inputs imply the rest.
fn complete_sizes(
    cx: &Context,
    layout: Layout,
    sizes: Value,
    y: Value,
    filter: Value,
) -> Result<Value> {
    let repeats = match cx.fact(sizes).shape.count().size() {
        Some(2) => cx.ints([1])?,
        Some(_) => return Ok(sizes),
        None => cx.cast(cx.binary(cx.shape(sizes)?, Binary::Equal, cx.int(2))?, DType::I64)?,
    };
    let implied = |x, axis| cx.add(View::Tile, &[cx.sizes(x, [axis])?, repeats]);
    let (batch, sizes, channels) =
        (implied(y, 0)?, cx.cast(sizes, DType::I64)?, implied(filter, 2)?);
    match layout {
        Layout::ChannelsLast => cx.concat(&[batch, sizes, channels], 0),
        Layout::ChannelsFirst => cx.concat(&[batch, channels, sizes], 0),
    }
}
