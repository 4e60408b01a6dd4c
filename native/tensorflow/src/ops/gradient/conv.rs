//! The gradients of convolutions, which are convolutions too.
//!
//! For a filter's gradient the batch and the channels swap roles, and so do the strides and the
//! dilations: the result's gradient is the filter, and slides over the input once for each tap.

use tenon_core::op::{Conv, ConvKind, PadMode, Padding, Reduction, View, WindowAxis};
use tenon_core::{DType, Fact, Op, Result, Shape, Tensor, Value};

use super::{check_gradient, derive, sized};
use crate::lower::Context;
use crate::ops::conv::conv;
use crate::ops::layout::Layout;

pub fn depthwise_input(cx: &Context) -> Result<Value> {
    let ([sizes, filter], layout) = (cx.inputs()?, Layout::of(cx)?);
    let filter = cx.ensure(filter, Shape::of_rank(4))?;
    let grouped = [cx.sizes(filter, 0..2)?, cx.ints([1])?, cx.product(cx.sizes(filter, 2..4)?)?];
    let grouped = cx.reshape(filter, cx.concat(&grouped, 0)?)?;
    let inputs = [layout.image(cx, 2, 4)?, grouped, layout.per_axis(cx, sizes, 4)?];
    let dx = cx.add(conv(cx, ConvKind::Transposed, layout, 4)?, &inputs)?;
    let complaint = "the filter must have the input's channels";
    layout.leave(cx, cx.expect(&[dx, filter], "___c,__c_", complaint)?)
}

pub fn filter(cx: &Context, rank: usize) -> Result<Value> {
    let Swapped { conv, x, dy, sizes } = Swapped::new(cx, ConvKind::Forward, rank)?;
    let last = rank - 1;
    // From [batch, spatial…, groups × reads] to [reads, spatial…, groups × batch].
    let (reads, open) = (cx.pick(sizes, [last - 1])?, cx.ints([-1])?);
    let x = cx.reshape(x, cx.concat(&[cx.sizes(x, 0..last)?, open, reads], 0)?)?;
    let x = cx.transpose(x, &[rank].into_iter().chain(1..rank).chain([0]).collect::<Vec<_>>())?;
    let x = cx.reshape(x, cx.concat(&[cx.sizes(x, 0..last)?, open], 0)?)?;
    let swapped = cx.add(conv, &[x, batch_to_channels(cx, dy)?])?;
    cx.reshape(batch_to_channels(cx, swapped)?, sizes)
}

/// Each image's channels get a filter of their own, and the images are added up at the end.
pub fn depthwise_filter(cx: &Context) -> Result<Value> {
    let Swapped { conv, x, dy, sizes } = Swapped::new(cx, ConvKind::Depthwise, 4)?;
    let (x, dy) = (batch_to_channels(cx, x)?, batch_to_channels(cx, dy)?);
    let (batch, planes) = (cx.sizes(x, [2])?, cx.product(cx.sizes(x, 2..4)?)?);
    let shaped = |x, parts: [Value; 3]| cx.reshape(x, cx.concat(&parts, 0)?);
    let x = shaped(x, [cx.ints([1])?, cx.sizes(x, 0..2)?, planes])?;
    let dy = shaped(dy, [cx.sizes(dy, 0..2)?, planes, cx.pick(sizes, [3])?])?;
    let shares = cx.add(conv, &[x, dy])?;
    let shares = shaped(shares, [cx.pick(sizes, 0..2)?, batch, cx.pick(sizes, 2..4)?])?;
    cx.reduce(Reduction::Sum, shares, [2])
}

/// From `[batch, spatial…, channels]` to a filter's `[spatial…, batch, channels]`.
fn batch_to_channels(cx: &Context, x: Value) -> Result<Value> {
    let last = cx.rank(x)? - 1;
    cx.transpose(x, &(1..last).chain([0, last]).collect::<Vec<_>>())
}

/// What a filter's gradient is computed from.
struct Swapped {
    /// The node's convolution with its strides and dilations swapped, and no padding.
    conv: Conv,
    /// Just what the windows cover of the input and its padding.
    x: Value,
    /// The result's gradient.
    dy: Value,
    /// The filter's.
    sizes: Value,
}

impl Swapped {
    fn new(cx: &Context, kind: ConvKind, rank: usize) -> Result<Self> {
        let layout = Layout::of(cx)?;
        let (x, dy) = (layout.image(cx, 0, rank)?, layout.image(cx, 2, rank)?);
        let sizes = cx.cast(cx.ensure(cx.input(1)?, Shape::of_sizes(&[rank]))?, DType::I64)?;
        let forward = conv(cx, kind, layout, rank)?;
        let conv =
            Conv::new(kind, forward.dilations.clone(), forward.strides.clone(), Padding::Valid);

        let ints = |sizes: &[usize]| (DType::I64, Shape::of_sizes(sizes));
        let [x_sides, covered, dy_sides] = derive(
            cx,
            [cx.shape(x)?, sizes, cx.shape(dy)?],
            [ints(&[rank, 2]), ints(&[rank]), ints(&[rank, 2])],
            move |[x, filter, dy]| margins(&forward, &sized(&x)?, &sized(&filter)?, &dy),
        )?;
        let pad = |x, sides| cx.add(Op::Pad(PadMode::Constant), &[x, sides, cx.zero(cx.dtype(x))?]);
        let x = cx.add(View::Slice, &[pad(x, x_sides)?, cx.ints(vec![0; rank])?, covered])?;
        Ok(Self { conv, x, dy: pad(dy, dy_sides)?, sizes })
    }
}

/// The input's padding, the sizes that the windows cover of that, and the gradient's padding.
/// A filter cannot be empty, so an empty axis of the gradient gets one position of zeros.
fn margins(conv: &Conv, x: &Fact, filter: &Fact, dy_sizes: &Fact) -> Result<[Tensor; 3]> {
    let y = Op::from(conv.clone()).infer(&[x, filter])?.remove(0);
    check_gradient(dy_sizes, &y)?;
    let (geometry, rank) = (conv.geometry(&[x, filter], &y), conv.strides.len() + 2);
    let whole = |size| WindowAxis { input: size, output: size, ..WindowAxis::UNIT };
    let axes =
        [&[whole(geometry.batch)], &geometry.axes[5 - rank..], &[whole(geometry.in_channels)]];

    let (mut x_sides, mut covered, mut dy_sides) = (Vec::new(), Vec::new(), Vec::new());
    for WindowAxis { input, output, taps, stride, dilation, before } in axes.concat() {
        let span = output.saturating_sub(1) * stride + (taps - 1) * dilation + 1;
        x_sides.extend([before, span.saturating_sub(before + input)].map(|side| side as i64));
        covered.push(span as i64);
        dy_sides.extend([0, i64::from(output == 0)]);
    }
    let table = |sides| Tensor::new(&[rank, 2], sides);
    Ok([table(&x_sides)?, Tensor::new(&[rank], &covered)?, table(&dy_sides)?])
}
