//! The first part of the pass `hoist`: `sequence[counter]` becomes a `Gather`.
//!
//! Python's brackets give a strided slice, whose parameters change in each iteration. The passes
//! for recurrent layers know a step only as a `Gather`, which is how a list of tensors is read. The
//! two differ for a negative index, so the counter must start at zero.

use std::collections::HashSet;

use tenon_core::op::{Binary, Control, Gather, Reshape, View};
use tenon_core::rewrite::rewrite;
use tenon_core::{Graph, Node, Op, Result, Tensor, Value};

/// Whether a loop variable goes up by one in each iteration, given its next value.
pub(super) fn counts_up(graph: &Graph, variable: Value, next: Value) -> bool {
    let sum = graph.producer(next);
    let is_one = |&value: &Value| graph.fact(value).ints() == Some(vec![1]);
    sum.op == Binary::Add.into() && sum.inputs.contains(&variable) && sum.inputs.iter().any(is_one)
}

/// The graph with such slices replaced, if it has any.
pub(super) fn slices_as_gathers(old: &Graph) -> Result<Option<Graph>> {
    let mut counters = HashSet::new();
    for node in old.nodes() {
        if let (Op::Control(Control::Update), &[variable, next]) = (&node.op, &node.inputs[..])
            && counts_up(old, variable, next)
            && old.fact(old.producer(variable).inputs[0]).ints() == Some(vec![0])
        {
            counters.insert(variable);
        }
    }
    let is_step = |node: &Node| row_index(old, node).is_some_and(|index| counters.contains(&index));
    if !old.nodes().iter().any(is_step) {
        return Ok(None);
    }

    let new = rewrite(old, |graph, value| {
        let node = graph.producer(value);
        let is_wanted = is_step(&old.nodes()[graph.old_position()]);
        let Some(index) = row_index(graph, node).filter(|_| is_wanted) else { return Ok(None) };
        let sequence = node.inputs[0];
        let axis = graph.constant(Tensor::scalar(0i64));
        graph.add(Gather::default(), &[sequence, index, axis]).map(Some)
    });
    new.map(Some)
}

/// The scalar `index`, if a node computes `x[index]`, `x[index, :]` or the like.
fn row_index(graph: &Graph, node: &Node) -> Option<Value> {
    let Op::View(View::StridedSlice(slice)) = node.op else { return None };
    let strides = graph.fact(node.inputs[3]).ints()?;
    // The masks have a bit for each item between the brackets.
    let is_whole = |item: usize| (slice.begin_mask & slice.end_mask) >> item & 1 == 1;
    let takes_row = slice.shrink_mask == 1
        && slice.ellipsis_mask | slice.new_axis_mask == 0
        && strides.len() <= graph.fact(node.inputs[0]).rank()?.min(u64::BITS as usize)
        && strides.iter().all(|&stride| stride == 1)
        && (slice.begin_mask | slice.end_mask) & 1 == 0
        && (1..strides.len()).all(is_whole);

    let mut begin = graph.producer(node.inputs[1]);
    if begin.op == Op::Concat {
        begin = graph.producer(begin.inputs[0]);
    }
    let is_packed = begin.op == Reshape::ExpandDims.into();
    let index = *begin.inputs.first()?;
    (takes_row && is_packed && graph.fact(index).rank() == Some(0)).then_some(index)
}
