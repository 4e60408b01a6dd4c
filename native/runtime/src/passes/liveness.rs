//! Which nodes a graph's results and effects need, and how often each is read.

use std::collections::HashMap;

use tenon_core::op::Control;
use tenon_core::{Graph, Op};

/// For each node, how often needed nodes and the results read it; `None` if it is not needed.
///
/// A read from inside a loop counts twice, so that no pass moves the value's work in there.
pub(super) fn count_uses(graph: &Graph) -> Vec<Option<usize>> {
    let (nodes, loops) = (graph.nodes(), innermost_loops(graph));
    // A variable needs its update, and a loop its way back, though both come later.
    let mut sequels = HashMap::new();
    for (position, node) in nodes.iter().enumerate() {
        if let Op::Control(Control::Update | Control::Repeat) = node.op {
            sequels.insert(node.inputs[0].node, position);
        }
    }

    // Feeds stay even when they are unused, so that they are still checked.
    let is_root =
        |&node: &usize| nodes[node].op.has_effects() || matches!(nodes[node].op, Op::Input(_));
    let mut pending = Vec::from_iter((0..nodes.len()).filter(is_root).map(|node| (node, 0)));
    pending.extend(graph.outputs.iter().map(|output| (output.node, 1)));
    let mut uses = vec![None; nodes.len()];
    while let Some((position, reads)) = pending.pop() {
        let earlier = uses[position];
        uses[position] = Some(earlier.unwrap_or(0) + reads);
        if earlier.is_none() {
            let node = &nodes[position];
            let read = |from: usize| (from, if loops[from] == loops[position] { 1 } else { 2 });
            pending.extend(node.inputs.iter().chain(&node.scope).map(|input| read(input.node)));
            pending.extend(sequels.get(&position).map(|&sequel| (sequel, 0)));
        }
    }
    uses
}

/// For each node, the head of the innermost loop that it is in.
pub(super) fn innermost_loops(graph: &Graph) -> Vec<Option<usize>> {
    let mut loops: Vec<Option<usize>> = Vec::with_capacity(graph.nodes().len());
    for (position, node) in graph.nodes().iter().enumerate() {
        let is_head = node.op == Op::Control(Control::Loop);
        loops.push(if is_head {
            Some(position)
        } else {
            node.scope.and_then(|scope| loops[scope.node])
        });
    }
    loops
}
