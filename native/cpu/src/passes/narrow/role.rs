//! Which ops have kernels that read and write narrow tensors.

use tenon_core::op::{ConvKind, Precision, Reduction};
use tenon_core::{DType, Graph, Node, Op};

use crate::fused::{Narrow, WinogradConv, as_conv, on_floats};
use crate::passes::moves::{may_pad_with_nonzero, moved_inputs};

/// Groups of fewer channels fill no vector of a product, and are faster in float32.
const MIN_GROUP_CHANNELS: usize = 16;

/// The kind of kernel that a node has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A matrix product, or a convolution that is computed by those.
    Product,
    Depthwise,
    Elementwise,
    Pool,
    /// A mean that keeps the last axis. Its result is float32.
    Mean,
    /// It only moves the elements of so many first inputs, and so works on any type.
    Move(usize),
}

impl Role {
    /// That of a node whose op computes in float32, if it has one.
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let is_float = |dtype| dtype == DType::F32;
        let is_narrow = node.op.as_fused::<Narrow>().is_some();
        if !is_narrow && !is_float(node.outputs.first()?.dtype) || node.outputs.len() > 1 {
            return None;
        }
        let fact = |input: usize| graph.fact(node.inputs[input]);

        Some(match on_floats(&node.op) {
            Op::MatMul(matmul) if !matmul.transpose_a => Self::Product,
            Op::Conv(conv) => {
                let filter = fact(1).shape.sizes()?;
                let &[filter_in, filter_out] = filter.last_chunk()?;
                let has_levels =
                    is_narrow || Narrow::decoded_by(&graph.producer(node.inputs[1]).op).is_some();
                let rounds_floats = allows_bfloat16(&node.op) && !has_levels;
                match conv.kind {
                    ConvKind::Depthwise if filter_out == 1 => Self::Depthwise,
                    _ if rounds_floats && has_small_groups(graph, node, filter_in) => return None,
                    _ => Self::Product,
                }
            }
            op if op.as_fused::<WinogradConv>().is_some() && allows_bfloat16(&node.op) => {
                Self::Product
            }
            Op::Cast(_) if is_narrow => Self::Elementwise,
            Op::Unary(_) | Op::Binary(_) | Op::Chain(_) => Self::Elementwise,
            Op::Pool(_) => Self::Pool,
            Op::Reduce(reduce) if reduce.reduction == Reduction::Mean => {
                let last = fact(0).rank()? as i64 - 1;
                let keeps_last = fact(1).ints()?.iter().all(|&axis| axis != last && axis != -1);
                return keeps_last.then_some(Self::Mean);
            }
            _ if may_pad_with_nonzero(graph, node) => return None,
            _ => Self::Move(moved_inputs(node)?),
        })
    }
}

/// Whether an op is a product or a convolution that may round its operands to bfloat16.
pub(super) fn allows_bfloat16(op: &Op) -> bool {
    let precision = as_conv(op).map(|conv| conv.precision).or(on_floats(op).precision());
    precision == Some(Precision::BFloat16)
}

/// Whether a convolution may have several groups, each of only a few of the channels.
fn has_small_groups(graph: &Graph, node: &Node, filter_in: usize) -> bool {
    let Op::Conv(conv) = on_floats(&node.op) else { return false };
    let x = match conv.kind {
        ConvKind::Depthwise => return true,
        ConvKind::Forward => graph.fact(node.inputs[0]),
        ConvKind::Transposed => &node.outputs[0],
    };
    let channels = x.last_size();
    filter_in < MIN_GROUP_CHANNELS && channels.is_some_and(|channels| channels > filter_in)
}
