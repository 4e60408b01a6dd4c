//! Computes once what a graph computes several times.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::mem::discriminant;

use tenon_core::{Graph, Node, Op, Result};

use super::Context;
use super::draft::rewrite_nodes;

/// Constants above this many elements are weights, and not worth comparing.
const LARGEST_COMPARED: usize = 1024;

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    let hasher = RandomState::new();
    let mut earlier: HashMap<u64, Vec<usize>> = HashMap::new();
    rewrite_nodes(graph, |draft, outputs| {
        let (node, position) =
            (draft.nodes().last().expect("the node was just added"), draft.nodes().len() - 1);
        let Some(key) = key(node, &hasher) else { return Ok(()) };
        let similar = earlier.entry(key).or_default();
        let is_twin = |other: &Node| {
            other.op == node.op
                && (&other.inputs, other.scope) == (&node.inputs, node.scope)
                && other.device() == node.device()
        };
        match similar.iter().find(|&&other| is_twin(&draft.nodes()[other])) {
            Some(&twin) => outputs.iter_mut().for_each(|output| output.node = twin),
            None => similar.push(position),
        }
        Ok(())
    })
}

/// A hash that twins agree on; `None` for a node that is never shared.
fn key(node: &Node, hasher: &RandomState) -> Option<u64> {
    match &node.op {
        Op::Const(tensor) if tensor.len() > LARGEST_COMPARED || tensor.dtype().width() == 0 => None,
        Op::Const(tensor) => Some(hasher.hash_one((tensor.shape(), tensor.bytes()))),
        Op::Host(_) => None,
        op => op.is_pure().then(|| hasher.hash_one((discriminant(op), &node.inputs, node.scope))),
    }
}
