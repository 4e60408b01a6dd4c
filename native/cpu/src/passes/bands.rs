//! The pass that joins consecutive ops on large images into one `Bands` op. That op computes a few
//! rows of pixels (a *band*) at a time, so that intermediate results stay in the cache.
//!
//! The joined ops form a chain, in which each is a *link*. The chain grows by one op at a time, as
//! the pass joins each node to the node that computes one of its inputs.

use tenon_core::op::{Link, Precision};
use tenon_core::rewrite::{Pass, Rewriter, rewrite};
use tenon_core::{DType, Dim, Graph, Op, Result, Value};

use crate::fused::{
    Bands, Encoding, Lookup, Narrow, WinogradConv, as_conv, on_floats, reads_dynamic_range,
};

pub(super) const PASS: Pass = Pass {
    name: "bands",
    starts_from: |op| as_conv(op).is_some() || matches!(on_floats(op), Op::Pool(_) | Op::Concat),
    run,
};

/// An image of fewer bytes stays in the cache as it is.
const MIN_IMAGE_BYTES: usize = 560_000;

/// The filters of joined ops are read again for each band, so they too must stay in the cache.
const MAX_FILTER_BYTES: usize = 512 << 10;

/// The most ops in a chain. They share one budget of cache, so each further op thins the bands.
const MAX_LINKS: usize = 8;

/// Images are `[batch, height, width, channels]`.
const IMAGE_RANK: usize = 4;

fn run(old: &Graph) -> Result<Graph> {
    rewrite(old, |graph, value| {
        if links_of(graph, value).is_none() {
            return Ok(None);
        }
        let mut inputs = graph.producer(value).inputs.iter().copied();
        let Some(input) = inputs.find(|&input| should_join(graph, input, value)) else {
            return Ok(None);
        };

        let members = [input, value];
        let (chain, inputs) = graph.join_into_chain(&members, links_of);
        graph.fuse(Bands(chain), &inputs, &members).map(Some)
    })
}

/// Whether the ops that compute `input` should run in bands with the op that computes `value`.
fn should_join(graph: &Rewriter, input: Value, value: Value) -> bool {
    graph.has_one_use(input)
        && is_large_image(graph, input)
        && links_of(graph, input).is_some_and(|links| links.len() < MAX_LINKS)
        && filter_bytes(graph, input) + filter_bytes(graph, value) <= MAX_FILTER_BYTES
}

/// A size that is not known counts as large.
fn is_large_image(graph: &Graph, value: Value) -> bool {
    let fact = graph.fact(value);
    let dims = fact.dims().unwrap_or_default();
    let is_large = |elements: usize| elements >= MIN_IMAGE_BYTES / fact.dtype.width();
    dims.len() == IMAGE_RANK && Dim::product(&dims[1..]).size().is_none_or(is_large)
}

/// The links that compute a value from its node's inputs, if they can work on bands.
fn links_of(graph: &Rewriter, value: Value) -> Option<Vec<Link>> {
    let node = graph.producer(value);
    if let Some(Bands(chain)) = node.op.as_fused() {
        return Some(chain.links.clone());
    }

    let ints = |input: usize| graph.fact(node.inputs[input]).ints();
    let is_spatial = |input| matches!(ints(input).as_deref(), Some([1, _, _, 1]));
    let dtype = graph.fact(value).dtype;
    let works_on_bands = match on_floats(&node.op) {
        _ if reads_dynamic_range(&node.op) => false,
        op if as_conv(op).is_some() => graph.fact(node.inputs[1]).constant().is_some(),
        // The window and the strides must leave the batch and the channels alone.
        Op::Pool(_) => is_spatial(1) && is_spatial(2),
        // The axis must be that of the channels.
        Op::Concat => matches!(ints(node.inputs.len() - 1).as_deref(), Some([3 | -1])),
        Op::Cast(_) => node.op.as_fused::<Narrow>().is_some(),
        Op::Unary(_) | Op::Binary(_) | Op::Chain(_) => true,
        op => op.as_fused::<Lookup>().is_some(),
    };
    // A plain op has a tuned kernel only for float32, unless it just copies.
    let has_kernel = match node.op {
        Op::Fused(_) => true,
        Op::Concat => Encoding::is_storage_type(dtype),
        _ => dtype == DType::F32,
    };
    let is_image = graph.fact(value).rank() == Some(IMAGE_RANK);
    (works_on_bands && has_kernel && is_image).then(|| vec![Link::of(node)])
}

/// The size of the filters of all convolutions in a value's node, as their kernels keep them.
fn filter_bytes(graph: &Rewriter, value: Value) -> usize {
    let inputs = &graph.producer(value).inputs;
    let mut total = 0;
    for link in links_of(graph, value).unwrap_or_default() {
        if let Some(conv) = as_conv(&link.op)
            && let Some(filter) = graph.fact(inputs[link.operands[1]]).constant()
        {
            let is_rounded = conv.precision == Precision::BFloat16;
            let bytes =
                filter.len() * if is_rounded { DType::BF16 } else { filter.dtype() }.width();
            total += match on_floats(&link.op).as_fused::<WinogradConv>() {
                Some(winograd) => WinogradConv::transformed_size(bytes, winograd.tile_side),
                None => bytes,
            };
        }
    }
    total
}
