//! The shapes that given feeds lead to throughout a graph. Nothing is computed.

use tenon_core::{Device, Error, ErrorKind, Fact, Graph, Node, Op, Result, Tensor};

/// Applies each node's shape rule in turn, and returns the facts of every node's outputs.
///
/// `describe_feed` says how much the rules learn of a feed. `visit` sees each node with its inputs
/// and outputs, up to the first node that refuses its inputs. A fact is a value's type and shape
/// (`Fact::like`), and perhaps its elements too (`Fact::of`).
pub(crate) fn infer_shapes(
    graph: &Graph,
    feeds: &[Tensor],
    describe_feed: impl Fn(&Tensor) -> Fact,
    mut visit: impl FnMut(&Node, &[&Fact], &[Fact]),
) -> Result<Vec<Vec<Fact>>> {
    let mut facts: Vec<Vec<Fact>> = Vec::with_capacity(graph.nodes().len());
    for node in graph.nodes() {
        let inputs =
            Vec::from_iter(node.inputs.iter().map(|input| &facts[input.node][input.index]));
        let outputs = match &node.op {
            Op::Input(input) => {
                let feed = &feeds[input.position];
                input.check(feed).map(|()| vec![describe_feed(feed)])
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

/// Refuses feeds of other types or shapes than a graph takes.
pub(crate) fn check_feeds(graph: &Graph, feeds: &[Tensor]) -> Result<()> {
    for node in graph.nodes() {
        if let Op::Input(input) = &node.op {
            let no_inputs: &[&Fact] = &[];
            input.check(&feeds[input.position]).map_err(|error| node.blame(error, no_inputs))?;
        }
    }
    Ok(())
}

/// Turns an error of the optimised graph into the one that the model's own node would give.
///
/// A fused step stands for many nodes, and has other inputs than any of them, so its error would
/// puzzle the user. The shape rules are therefore applied again to the graph as it was lowered.
pub(crate) fn diagnose(error: Error, lowered: &Graph, feeds: &[Tensor]) -> Error {
    if error.kind() != ErrorKind::InvalidArgument {
        return error;
    }
    let describe_feed = |feed: &Tensor| match feed.device() {
        Device::Cpu => Fact::of(feed.clone()),
        Device::Gpu(_) => Fact::like(feed),
    };
    infer_shapes(lowered, feeds, describe_feed, |_, _, _| {}).err().unwrap_or(error)
}
