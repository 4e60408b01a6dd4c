//! The ops that only move elements, and so work on levels as they do on floats.

use tenon_core::op::{PadMode, Reshape};
use tenon_core::{Graph, Node, Op, Tensor};

/// How many of a node's first inputs it only moves the elements of, if it does nothing else.
pub(super) fn moved_inputs(node: &Node) -> Option<usize> {
    match node.op {
        Op::Reshape(Reshape::Bitcast(_)) => None,
        Op::Reshape(_) | Op::View(_) | Op::Pad(_) | Op::Gather(_) | Op::Expect(_) => Some(1),
        Op::Concat => Some(node.inputs.len() - 1),
        _ => None,
    }
}

/// Whether a node may pad floats with another number than zero, which no level may stand for.
pub(super) fn may_pad_with_nonzero(graph: &Graph, node: &Node) -> bool {
    let fill = || graph.fact(node.inputs[2]).constant().and_then(Tensor::floats);
    node.op == Op::Pad(PadMode::Constant) && fill().is_none_or(|fill| fill != [0.0])
}
