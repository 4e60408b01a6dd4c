//! Turns a `Pad` with zeros into the padding of the convolution or pooling that reads it.

use tenon_core::op::{Conv, ConvKind, PadMode, Padding, Pool, PoolKind};
use tenon_core::{Graph, Op, Result, Value};

use super::draft::Draft;
use super::{Context, rewrite};

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        let Some((op, x)) = absorb(draft, value) else { return Ok(None) };
        let mut inputs = draft.producer(value).inputs.clone();
        let pad = std::mem::replace(&mut inputs[0], x);
        // Pooling refuses padding as wide as its window; then the `Pad` stays.
        Ok(draft.fuse(op, &inputs, &[value, pad]).ok())
    })
}

/// The op with the padding in it, and the input before it was padded.
fn absorb(draft: &Draft, value: Value) -> Option<(Op, Value)> {
    let node = draft.producer(value);
    let (x, sides) = spatial_zeros(draft, *node.inputs.first()?)?;
    let padding = Padding::Explicit(sides);
    let op = match &node.op {
        Op::Conv(conv) if conv.kind != ConvKind::Transposed && conv.padding == Padding::Valid => {
            Conv { padding, ..conv.clone() }.into()
        }
        Op::Pool(Pool { kind: PoolKind::Max, padding: Padding::Valid })
            if draft.fact(node.inputs[1]).constant().is_some() =>
        {
            Pool { kind: PoolKind::ZeroPaddedMax, padding }.into()
        }
        _ => return None,
    };
    Some((op, x))
}

/// The input and the sides of a value that is padded with zeros, on its spatial axes alone.
fn spatial_zeros(draft: &Draft, value: Value) -> Option<(Value, Vec<[usize; 2]>)> {
    let node = draft.producer(value);
    if node.op != Op::Pad(PadMode::Constant)
        || draft.fact(node.inputs[2]).constant()?.floats()? != [0.0]
    {
        return None;
    }
    let [0, 0, spatial @ .., 0, 0] = &draft.fact(node.inputs[1]).ints()?[..] else { return None };
    let sides = spatial.chunks_exact(2).map(|sides| [sides[0] as usize, sides[1] as usize]);
    Some((node.inputs[0], sides.collect()))
}
