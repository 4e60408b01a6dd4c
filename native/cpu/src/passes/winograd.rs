//! Chooses the 3×3 convolutions that use Winograd's method, and makes each a [`WinogradConv`].
//!
//! The method saves multiplications, but its filters are larger: 16/9 times for tiles of 2×2
//! results, and 4 times for tiles of 4×4. So the convolutions of the largest images get it first,
//! until the filters have grown by 12 MB and two fifths of all weights.
//!
//! # Accuracy
//!
//! Each result gets an error in proportion to all the pixels under its tile, and not just those
//! under its own window. The kernel therefore looks for outliers, and sums their tiles directly.
//! That is not enough for some weights, which do not get the method:
//!
//! - Those whose values all have at most four significant bits, as in a Sobel filter. A direct sum
//!   may be exact with those, and Winograd's method would not be.
//! - Those with a tap of zeros, as in a masked convolution.
//! - Those in which one filter gives an input channel less than 1e-5 of that channel's usual share
//!   of the squared weights, as after heavy pruning. Dead filters and dead channels do not count.
//!
//! In bfloat16 the method multiplies a convolution's rounding error by 1.7 with tiles of 2×2, and
//! by far more with larger ones. So it gets only small tiles, and only in two fifths of a model's
//! products, which keeps the whole model's error within 1.3 times that of direct sums.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use tenon_core::op::{ConvKind, Precision};
use tenon_core::rewrite::{Pass, may_multiply_exactly, rewrite};
use tenon_core::{DType, Graph, Node, Op, Result, Value};

use crate::fused::{ChannelShares, WinogradConv};

pub(super) const PASS: Pass =
    Pass { name: "winograd", starts_from: |op| matches!(op, Op::Conv(_)), run };

/// The filters of any model may grow by this much. A larger model gets more, in proportion.
const BASE_BUDGET_BYTES: usize = 12 << 20;

/// With fewer channels, the transforms take as long as the multiplications that they save.
const MIN_CHANNELS: usize = 8;

/// The same for bfloat16, whose multiplications take half the time.
const MIN_BFLOAT16_CHANNELS: usize = 64;

/// The share of a model's products in bfloat16 that may have the method's larger error.
const MAX_PERCENT_OF_BFLOAT16_PRODUCTS: usize = 40;

/// The height or the width that is assumed where it is not known. It is enough for either tile.
const ASSUMED_IMAGE_SIDE: usize = 64;

/// A size of tile that the kernel has.
struct TileSize {
    side: usize,
    /// With fewer tiles in an image, fetching the larger filter takes as long as is saved.
    min_tiles: usize,
    suits_bfloat16: bool,
}

/// Small tiles come first, since they save the most for each byte that a filter grows by.
const TILE_SIZES: [TileSize; 2] = [
    TileSize { side: 2, min_tiles: 9, suits_bfloat16: true },
    TileSize { side: 4, min_tiles: 25, suits_bfloat16: false },
];

/// What identifies a filter across a rewrite.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FilterId {
    /// That of its storage.
    address: usize,
    is_bfloat16: bool,
}

/// A convolution whose shapes suit the method.
struct Candidate {
    filter: FilterId,
    filter_bytes: usize,
    output_height: usize,
    output_width: usize,
}

fn run(old: &Graph) -> Result<Graph> {
    let tile_sides = choose_tile_sides(old);
    rewrite(old, |graph, value| {
        let node = graph.producer(value);
        let Op::Conv(conv) = &node.op else { return Ok(None) };
        let Some(candidate) = Candidate::of(graph, node) else { return Ok(None) };
        let Some(&tile_side) = tile_sides.get(&candidate.filter) else { return Ok(None) };

        let op = WinogradConv { conv: conv.clone(), tile_side };
        let inputs = node.inputs.clone();
        graph.add(op, &inputs).map(Some)
    })
}

/// The side of the tiles for each filter that gets the method.
fn choose_tile_sides(graph: &Graph) -> HashMap<FilterId, usize> {
    let mut weight_bytes = 0;
    let mut bfloat16_products = 0;
    let mut candidates = Vec::new();
    for node in graph.nodes() {
        bfloat16_products += usize::from(node.op.precision() == Some(Precision::BFloat16));
        if let Op::Const(tensor) = &node.op {
            weight_bytes += tensor.byte_len();
        } else if let Some(candidate) = Candidate::of(graph, node)
            && stays_accurate(graph, node.inputs[1])
        {
            candidates.push(candidate);
        }
    }
    // The larger the image, the more work a byte of filter saves.
    // `tiles(1)` is the number of output pixels.
    candidates.sort_by_key(|candidate| Reverse(candidate.tiles(1)));

    let (mut rounding, mut candidates): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|it| it.filter.is_bfloat16);
    rounding.truncate(bfloat16_products * MAX_PERCENT_OF_BFLOAT16_PRODUCTS / 100);
    candidates.extend(rounding);

    let mut budget = BASE_BUDGET_BYTES + weight_bytes / 5 * 2;
    let mut sides = HashMap::new();
    for TileSize { side, min_tiles, suits_bfloat16 } in TILE_SIZES {
        for candidate in candidates.iter().filter(|it| suits_bfloat16 || !it.filter.is_bfloat16) {
            let bytes_with = |side| WinogradConv::transformed_size(candidate.filter_bytes, side);
            let chosen_side = sides.get(&candidate.filter).copied();
            let growth = bytes_with(side) - chosen_side.map_or(candidate.filter_bytes, bytes_with);
            if candidate.tiles(side) >= min_tiles && growth <= budget {
                budget -= growth;
                sides.insert(candidate.filter, side);
            }
        }
    }
    sides
}

impl Candidate {
    fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let Op::Conv(conv) = &node.op else { return None };
        let filter = graph.fact(node.inputs[1]).constant()?;
        let &[3, 3, in_channels, out_channels] = filter.shape() else { return None };
        let &[_, height, width, _] = node.outputs[0].dims()? else { return None };
        let image_channels = graph.fact(node.inputs[0]).last_size();

        let is_dense =
            conv.kind == ConvKind::Forward && conv.strides == [1, 1] && conv.dilations == [1, 1];
        let has_one_group = image_channels.is_none_or(|channels| channels == in_channels);
        let is_bfloat16 = conv.precision == Precision::BFloat16;
        let min_channels = if is_bfloat16 { MIN_BFLOAT16_CHANNELS } else { MIN_CHANNELS };
        let suits = filter.dtype() == DType::F32
            && is_dense
            && has_one_group
            && in_channels.min(out_channels) >= min_channels;
        suits.then(|| Self {
            filter: FilterId { address: Arc::as_ptr(filter.storage()).addr(), is_bfloat16 },
            filter_bytes: filter.len() * if is_bfloat16 { DType::BF16 } else { DType::F32 }.width(),
            output_height: height.size().unwrap_or(ASSUMED_IMAGE_SIDE),
            output_width: width.size().unwrap_or(ASSUMED_IMAGE_SIDE),
        })
    }

    /// The number of tiles of this side in one image.
    fn tiles(&self, side: usize) -> usize {
        self.output_height.div_ceil(side).saturating_mul(self.output_width.div_ceil(side))
    }
}

/// Whether the kernel's search for outliers is enough to keep this filter's results accurate.
fn stays_accurate(graph: &Graph, filter: Value) -> bool {
    let Some(tensor) = graph.fact(filter).constant() else { return false };
    let &[_, _, in_channels, out_channels] = tensor.shape() else { return false };
    let weights = tensor.data::<f32>();

    // A tap of zeros keeps pixels out of a direct sum, but not out of a tile's transform.
    let mut taps = weights.chunks(in_channels * out_channels);
    if taps.any(|tap| tap.iter().all(|&weight| weight == 0.0))
        || may_multiply_exactly(graph, filter)
    {
        return false;
    }
    // The search for outliers gives each input channel one weight for all output channels. Large
    // values in a channel that some output ignores would hide outliers that matter to that output.
    ChannelShares::new(weights, [in_channels, out_channels]).gains_suit_all_filters()
}
