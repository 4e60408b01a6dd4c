//! Convolutions.

use tenon_core::op::{Conv, ConvKind, Epilogue};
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

fn conv(cx: &Context, kind: ConvKind, layout: Layout, rank: usize) -> Result<Conv> {
    Ok(Conv {
        kind,
        strides: layout.spatial_attr(cx, "strides", rank)?,
        dilations: layout.spatial_attr(cx, "dilations", rank)?,
        padding: layout.padding(cx, rank)?,
        epilogue: Epilogue::default(),
    })
}

fn forward(cx: &Context, kind: ConvKind, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let inputs = [layout.image(cx, 0, rank)?, cx.input(1)?];
    layout.leave(cx, cx.add(conv(cx, kind, layout, rank)?, &inputs)?)
}

fn transposed(cx: &Context, rank: usize) -> Result<Value> {
    let ([sizes, filter], layout) = (cx.inputs()?, Layout::of(cx)?);
    let y = layout.image(cx, 2, rank)?;
    let is_height_and_width = rank == 4 && cx.fact(sizes).shape.count().size() == Some(2);
    let shape = if is_height_and_width {
        cx.concat(&[cx.sizes(y, [0])?, cx.cast(sizes, DType::I64)?, cx.sizes(filter, [2])?], 0)?
    } else {
        layout.per_axis(cx, sizes, rank)?
    };
    layout.leave(cx, cx.add(conv(cx, ConvKind::Transposed, layout, rank)?, &[y, filter, shape])?)
}
