//! Pads the few channels of a first convolution's input to whole words of 32 bits.
//!
//! A narrow product reads two or four channels at a time. It would otherwise gather each window of
//! an image of three channels, which takes longer than the multiplications.

use tenon_core::op::{ConvKind, PadMode, Padding};
use tenon_core::rewrite::Rewriter;
use tenon_core::{Op, Result, Tensor, Value};

use super::draft::Draft;
use super::evaluate;
use crate::fused::{Encoding, Narrow};

/// With more channels, gathering the windows costs less than copying the image.
const MAX_CHANNELS: usize = 7;

/// Pads the input and the filter of a bfloat16 or int8 product, if it is such a convolution.
pub(super) fn pad(graph: &mut Rewriter, draft: &mut Draft) -> Result<()> {
    let Op::Conv(conv) = &mut draft.narrow.op else { return Ok(()) };
    let Some(filter) = graph.fact(draft.inputs[1]).constant().cloned() else { return Ok(()) };
    let encoding = match draft.narrow.inputs[0] {
        Encoding::Plain => Encoding::BFloat16,
        Encoding::DynamicRange(_) => return Ok(()),
        narrow => narrow,
    };

    let rank = filter.shape().len();
    let channels = filter.shape()[rank - 2];
    let missing = channels.next_multiple_of(size_of::<u32>() / encoding.width()) - channels;
    let input_channels = graph.fact(draft.inputs[0]).last_size();
    let has_one_group = conv.kind == ConvKind::Forward && input_channels == Some(channels);
    if missing == 0 || channels > MAX_CHANNELS || !has_one_group {
        return Ok(());
    }

    let mut amounts = vec![[0; 2]; rank];
    amounts[rank - 2][1] = missing;
    let zero = Tensor::zeros(filter.dtype(), &[])?;
    let filter = evaluate(&Op::Pad(PadMode::Constant), &[filter, as_tensor(&amounts)?, zero])?;
    draft.inputs[1] = graph.constant(filter);

    // Since the image is copied anyway, it gets its border too. Windows are found faster without
    // one.
    amounts.swap(rank - 2, rank - 1);
    if let Padding::Explicit(sides) = &conv.padding {
        amounts[1..rank - 1].copy_from_slice(sides);
        conv.padding = Padding::Valid;
    }
    let mut x = draft.inputs[0];
    if draft.narrow.inputs[0] == Encoding::Plain {
        x = graph.add(Narrow::encode(encoding), &[x])?;
    }
    draft.inputs[0] = pad_with_zeros(graph, x, encoding, &amounts)?;
    draft.narrow.inputs[0] = encoding;
    Ok(())
}

fn pad_with_zeros(
    graph: &mut Rewriter,
    x: Value,
    encoding: Encoding,
    amounts: &[[usize; 2]],
) -> Result<Value> {
    let zero = match encoding.grid() {
        Some(grid) => Tensor::from_ints(grid.dtype, &[], &[grid.zero_point.into()])?,
        None => Tensor::zeros(graph.fact(x).dtype, &[])?,
    };
    let operands = [x, graph.constant(as_tensor(amounts)?), graph.constant(zero)];
    graph.add(Op::Pad(PadMode::Constant), &operands)
}

fn as_tensor(amounts: &[[usize; 2]]) -> Result<Tensor> {
    let numbers = Vec::from_iter(amounts.as_flattened().iter().map(|&amount| amount as i64));
    Tensor::new(&[amounts.len(), 2], &numbers)
}
