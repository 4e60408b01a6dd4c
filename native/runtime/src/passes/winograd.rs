//! Chooses the 3×3 convolutions that may trade memory and a little accuracy for fewer multiplications.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use tenon_core::op::{ChannelShares, Conv, ConvKind};
use tenon_core::{DType, Graph, Node, Op, Result, Value};

use super::rounding::may_multiply_exactly;
use super::{Context, rewrite};

/// Transformed filters may take this many bytes more than plain ones, and two fifths of all weights.
const SPARE_BYTES: usize = 12 << 20;

/// With fewer patches than this in an image, fetching the larger filter takes what is saved.
const LEAST_PATCHES: [(usize, usize); 2] = [(2, 9), (4, 25)];

/// With fewer channels the transforms take what is saved.
const LEAST_CHANNELS: usize = 8;

struct Candidate {
    /// The address of its filter, which identifies it across a rewrite.
    filter: usize,
    bytes: usize,
    /// The output's height and width; large if they are not known.
    size: [usize; 2],
}

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    let weights =
        |node: &Node| if let Op::Const(tensor) = &node.op { tensor.byte_len() } else { 0 };
    let mut spare = SPARE_BYTES + graph.nodes().iter().map(weights).sum::<usize>() / 5 * 2;
    let accurate =
        |node: &Node| candidate(graph, node).filter(|_| stays_accurate(graph, node.inputs[1]));
    let mut candidates = Vec::from_iter(graph.nodes().iter().filter_map(accurate));
    // The larger the image, the more work a byte of filter saves.
    candidates
        .sort_by_key(|candidate| Reverse(candidate.size[0].saturating_mul(candidate.size[1])));
    let mut sides: HashMap<usize, usize> = HashMap::new();
    for (side, least_patches) in LEAST_PATCHES {
        for Candidate { filter, bytes, size } in &candidates {
            let places = |side: usize| (side + 2).pow(2);
            let growth =
                bytes / 9 * (places(side) - sides.get(filter).map_or(9, |&side| places(side)));
            let patches = size[0].div_ceil(side).saturating_mul(size[1].div_ceil(side));
            if patches >= least_patches && growth <= spare {
                spare -= growth;
                sides.insert(*filter, side);
            }
        }
    }
    rewrite(graph, |draft, value| {
        let node = draft.producer(value).clone();
        let side = candidate(draft, &node).and_then(|candidate| sides.get(&candidate.filter));
        let (Some(&winograd), Op::Conv(conv)) = (side, node.op) else { return Ok(None) };
        draft.add(Conv { winograd, ..conv }, &node.inputs).map(Some)
    })
}

fn candidate(graph: &Graph, node: &Node) -> Option<Candidate> {
    let Op::Conv(conv) = &node.op else { return None };
    let filter =
        graph.fact(node.inputs[1]).constant().filter(|filter| filter.dtype() == DType::F32)?;
    let (&[3, 3, reads, makes], &[_, height, width, _]) = (filter.shape(), node.outputs[0].dims()?)
    else {
        return None;
    };
    let is_dense =
        conv.kind == ConvKind::Forward && conv.strides == [1, 1] && conv.dilations == [1, 1];
    let is_one_group =
        graph.fact(node.inputs[0]).dims()?.last()?.size().is_none_or(|channels| channels == reads);
    let pays = is_dense && is_one_group && reads.min(makes) >= LEAST_CHANNELS;
    pays.then(|| Candidate {
        filter: Arc::as_ptr(filter.storage()).addr(),
        bytes: filter.byte_len(),
        size: [height, width].map(|dim| dim.size().unwrap_or(64)),
    })
}

/// Whether the kernel's search for outliers is enough to keep this filter's results accurate.
fn stays_accurate(graph: &Graph, weights: Value) -> bool {
    let Some(filter) = graph.fact(weights).constant() else { return false };
    let (&[_, _, reads, makes], all) = (filter.shape(), filter.data::<f32>()) else { return false };
    // A tap of zeros, as in a masked convolution, keeps pixels out of a plain sum but not of a
    // patch.
    let is_masked = all.chunks(reads * makes).any(|tap| tap.iter().all(|&weight| weight == 0.0));
    // The kernel weighs a channel alike for all filters. A large channel that some filter ignores
    // would hide outliers from that filter.
    !is_masked
        && !may_multiply_exactly(graph, weights)
        && ChannelShares::new(all, [reads, makes]).are_common()
}
