//! Constant folding: computes ahead of time what depends on constants alone.

use std::sync::Arc;

use tenon_core::op::Binary;
use tenon_core::rewrite::rewrite_nodes;
use tenon_core::{Fact, Graph, Node, Op, Result, Tensor, limit};

use super::{Context, SessionPass};
use crate::bound_op::{Outputs, content_bytes, evaluate};

pub(super) const PASS: SessionPass = SessionPass {
    name: "fold",
    starts_from: |_| true,
    run: |graph, context| run(graph, context, |_, _| true),
};

/// Folds scales, ranges and shapes, but leaves the nodes that convert weights for a back end to
/// see.
pub(super) const VECTORS_ONLY: SessionPass =
    SessionPass { run: |graph, context| run(graph, context, makes_vectors), ..PASS };

/// A result may have this many elements more than the constants that it replaces. Larger ones,
/// such as a big `Fill`, are cheaper to make in each run than to keep.
const MAX_GROWTH: usize = 1 << 16;

/// Whether at most one axis of each result is longer than 1. The weights of a layer with one output
/// channel have that shape too, so clipping such a matrix, or converting its bytes, does not count.
fn makes_vectors(graph: &Graph, node: &Node) -> bool {
    let is_vector = |fact: &Fact| {
        fact.dims().is_some_and(|dims| dims.iter().filter(|dim| dim.size() != Some(1)).count() <= 1)
    };
    let reads_weights = node.inputs.first().map(|&input| graph.fact(input)).is_some_and(|input| {
        input.rank() > Some(1) && (input.dtype.is_byte() || node.op == Binary::Minimum.into())
    });
    node.outputs.iter().all(is_vector) && !reads_weights
}

fn run(old: &Graph, context: &Context<'_>, is_wanted: fn(&Graph, &Node) -> bool) -> Result<Graph> {
    let mut bytes_left = limit::FOLDED_BYTES.get();
    // The closure is called just after each node is copied, and may overwrite `outputs` with the
    // values that later nodes should read instead.
    rewrite_nodes(old, |graph, outputs| {
        let node = graph.nodes().last().expect("the node was just added");
        // A back end that has made an op of constants wants them kept as they are.
        let can_fold = node.op.is_pure() && !matches!(node.op, Op::Const(_) | Op::Fused(_));
        if !can_fold || !is_wanted(graph, node) {
            return Ok(());
        }

        let results =
            inferred_outputs(node).or_else(|| compute(graph, node, context, &mut bytes_left));
        for (output, result) in outputs.iter_mut().zip(results.unwrap_or_default()) {
            *output = graph.constant(result);
        }
        Ok(())
    })
}

/// The node's outputs, if its shape rule has computed them all.
fn inferred_outputs(node: &Node) -> Option<Outputs> {
    // An `Expect` checks shapes in the run, so it has to stay however well its result is known.
    if matches!(node.op, Op::Expect(_)) {
        return None;
    }
    node.outputs.iter().map(|output| output.constant().cloned()).collect()
}

/// Runs a node whose inputs are all constant, unless its outputs would be too large. Their memory
/// is taken off `bytes_left`.
fn compute(
    graph: &Graph,
    node: &Node,
    context: &Context<'_>,
    bytes_left: &mut usize,
) -> Option<Outputs> {
    let inputs = node.inputs.iter().map(|&input| graph.fact(input).constant());
    let inputs: Vec<&Tensor> = inputs.collect::<Option<_>>()?;

    let max_elements = inputs.iter().map(|input| input.len()).sum::<usize>() + MAX_GROWTH;
    let fits = |output: &Fact| {
        let count = output.shape.count().size().unwrap_or(1);
        count <= max_elements && count * output.dtype.width().max(1) <= *bytes_left
    };
    if !node.outputs.iter().all(fits) {
        return None;
    }

    // An error is left for the run to report.
    let outputs = evaluate(context.devices, &node.op, &inputs).ok()?;
    for output in &outputs {
        let shares_input =
            inputs.iter().any(|input| Arc::ptr_eq(input.storage(), output.storage()));
        if !shares_input {
            *bytes_left = bytes_left.saturating_sub(content_bytes(output));
        }
    }
    Some(outputs)
}
