//! A run of a graph's rules alone: the shapes that some feeds give, with nothing computed.

use tenon_core::{Device, Error, ErrorKind, Fact, Graph, Node, Op, Result, Tensor};

/// Shows `visit` each node with its inputs and outputs, when `describe` tells of the feeds.
/// Returns the outputs of all nodes.
pub(crate) fn apply(
    graph: &Graph,
    feeds: &[Tensor],
    describe: impl Fn(&Tensor) -> Fact,
    mut visit: impl FnMut(&Node, &[&Fact], &[Fact]),
) -> Result<Vec<Vec<Fact>>> {
    let mut facts: Vec<Vec<Fact>> = Vec::with_capacity(graph.nodes().len());
    for node in graph.nodes() {
        let inputs: Vec<_> =
            node.inputs.iter().map(|input| &facts[input.node][input.index]).collect();
        let outputs = match &node.op {
            Op::Input(input) => {
                let feed = &feeds[input.position];
                input.check(feed).map(|()| vec![describe(feed)])
            }
            // A branch that would fail may never be taken.
            op if node.scope.is_some() => op
                .infer(&inputs)
                .or_else(|_| Ok(node.outputs.iter().map(Fact::without_symbols).collect())),
            op => op.infer(&inputs),
        };
        let outputs = outputs.map_err(|error| node.blame(error, &inputs))?;
        visit(node, &inputs, &outputs);
        facts.push(outputs);
    }
    Ok(facts)
}

/// An error of the optimised graph, as the model's own node reports it.
///
/// A fused step stands for many nodes and has other inputs than any of them. So the rules are
/// applied again to the graph as it was lowered.
pub(crate) fn diagnose(error: Error, lowered: &Graph, feeds: &[Tensor]) -> Error {
    let describe = |feed: &Tensor| match feed.device() {
        Device::Cpu => Fact::of(feed.clone()),
        Device::Gpu(_) => Fact::like(feed),
    };
    match error.kind() {
        ErrorKind::InvalidArgument => {
            apply(lowered, feeds, describe, |_, _, _| {}).err().unwrap_or(error)
        }
        _ => error,
    }
}
