//! Convolutions, and the transposed ones that TensorFlow names after their use in gradients.
//!
//! Core's op takes images with their channels last. `Layout` transposes a node's inputs and sizes
//! to that order, and `restore` transposes the result back. A `rank` counts the batch and the
//! channels too.

use tenon_core::op::{Binary, Conv, ConvKind, View};
use tenon_core::{DType, Result, Shape, Value, ensure, limit};

use super::Rule::One;
use super::Table;
use super::layout::{Layout, RANK_2D, RANK_3D};
use crate::lower::Context;

pub const OPS: Table = &[
    ("Conv", One(general)),
    ("Conv2D", One(|cx| forward(cx, ConvKind::Forward, RANK_2D))),
    ("Conv2DBackpropInput", One(|cx| transposed(cx, cx.input(0)?, RANK_2D))),
    ("Conv3D", One(|cx| forward(cx, ConvKind::Forward, RANK_3D))),
    ("Conv3DBackpropInput", One(|cx| transposed(cx, cx.shape(cx.input(0)?)?, RANK_3D))),
    ("Conv3DBackpropInputV2", One(|cx| transposed(cx, cx.input(0)?, RANK_3D))),
    ("DepthwiseConv2dNative", One(|cx| forward(cx, ConvKind::Depthwise, RANK_2D))),
];

/// Core's op with the node's strides, dilations and padding, for images of this rank.
pub fn conv_op(cx: &Context, kind: ConvKind, layout: Layout, rank: usize) -> Result<Conv> {
    let strides = layout.spatial_attr(cx, "strides", rank)?;
    let dilations = layout.spatial_attr(cx, "dilations", rank)?;
    Ok(Conv::new(kind, strides, dilations, layout.padding(cx, rank)?))
}

fn forward(cx: &Context, kind: ConvKind, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let x = layout.image_input(cx, 0, rank)?;
    let filter = cx.input(1)?;
    let y = cx.add(conv_op(cx, kind, layout, rank)?, &[x, filter])?;
    layout.restore(cx, y)
}

/// `Conv` has two or three spatial axes, and any number of axes for the batch, which are merged.
fn general(cx: &Context) -> Result<Value> {
    let rank = cx.attr::<Vec<usize>>("strides")?.len();
    ensure!([RANK_2D, RANK_3D].contains(&rank), "strides must have 4 or 5 numbers, not {rank}");
    let layout = Layout::of(cx)?;
    let dilations = match cx.attr::<Vec<usize>>("dilations")?[..] {
        [] => vec![1; rank - 2],
        _ => layout.spatial_attr(cx, "dilations", rank)?,
    };
    let strides = layout.spatial_attr(cx, "strides", rank)?;
    let conv = Conv::new(ConvKind::Forward, strides, dilations, layout.padding(cx, rank)?);

    let batch_axes: usize = cx.attr("batch_dims")?;
    let input_rank = batch_axes.saturating_add(rank - 1);
    limit::RANK.check(input_rank, "the input has too many axes")?;
    let x = cx.ensure(cx.input(0)?, Shape::of_rank(input_rank))?;
    let batch = cx.sizes(x, 0..batch_axes)?;
    let merged = cx.concat(&[cx.product(batch)?, cx.sizes(x, batch_axes..input_rank)?], 0)?;
    let x = layout.to_channels_last(cx, cx.reshape(x, merged)?)?;

    let y = layout.restore(cx, cx.add(conv, &[x, cx.input(1)?])?)?;
    cx.reshape(y, cx.concat(&[batch, cx.sizes(y, 1..rank)?], 0)?)
}

/// The result has these sizes. The other inputs are the filter, and the forward convolution's
/// output `y`.
fn transposed(cx: &Context, mut sizes: Value, rank: usize) -> Result<Value> {
    let filter = cx.input(1)?;
    let layout = Layout::of(cx)?;
    let y = layout.image_input(cx, 2, rank)?;
    if rank == RANK_2D {
        sizes = complete_sizes(cx, layout, sizes, y, filter)?;
    }
    let sizes = layout.per_axis(cx, sizes, rank)?;

    let x = cx.add(conv_op(cx, ConvKind::Transposed, layout, rank)?, &[y, filter, sizes])?;
    layout.restore(cx, x)
}

/// In two dimensions the sizes may be a height and a width alone. The batch is then that of `y`,
/// and the channels are the filter's input channels.
fn complete_sizes(
    cx: &Context,
    layout: Layout,
    sizes: Value,
    y: Value,
    filter: Value,
) -> Result<Value> {
    // The batch and the channels are each repeated once if `sizes` lacks them, and else zero times.
    // That way it need not be known before the run whether it does.
    let repeats = match cx.fact(sizes).shape.count().size() {
        Some(2) => cx.ints([1])?,
        Some(_) => return Ok(sizes),
        None => {
            let is_short = cx.binary(cx.shape(sizes)?, Binary::Equal, cx.int(2))?;
            cx.cast(is_short, DType::I64)?
        }
    };
    let batch = cx.add(View::Tile, &[cx.sizes(y, [0])?, repeats])?;
    let sizes = cx.cast(sizes, DType::I64)?;
    // The filter is `[height, width, input channels, output channels]`.
    let channels = cx.add(View::Tile, &[cx.sizes(filter, [2])?, repeats])?;

    match layout {
        Layout::ChannelsLast => cx.concat(&[batch, sizes, channels], 0),
        Layout::ChannelsFirst => cx.concat(&[batch, channels, sizes], 0),
    }
}
