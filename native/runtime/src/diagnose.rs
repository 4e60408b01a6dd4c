//! Finds the user's node behind a shape error in an optimised graph.

use tenon_core::{Error, ErrorKind, Graph, Op, Result, Tensor};

use crate::passes::rewrite;

/// The error as the model's own node reports it.
///
/// A fused step stands for many nodes and has other inputs than any of them. So the rules are
/// applied again to the graph as it was lowered, with the feeds for constants; nothing is run.
pub(crate) fn diagnose(error: Error, lowered: &Graph, feeds: &[Tensor]) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument => apply_rules(lowered, feeds).err().unwrap_or(error),
        _ => error,
    }
}

fn apply_rules(lowered: &Graph, feeds: &[Tensor]) -> Result<Graph> {
    rewrite(lowered, |draft, value| {
        let node = draft.producer(value);
        let Op::Input(input) = &node.op else { return Ok(None) };
        let feed = &feeds[input.position];
        input.check(feed).map_err(|error| node.blame(error, None::<&Tensor>))?;
        Ok(Some(draft.constant(feed.clone())))
    })
}
