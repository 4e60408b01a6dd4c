//! The trait through which the runtime sees a model that is still in its own format. It *lowers* a
//! request: it translates the nodes that a run needs into a graph of this crate's ops.

use crate::{Graph, Result, stack};

/// One output of one of the frontend's own nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    /// The node, as the frontend numbers it.
    pub node: u32,
    /// Which of its outputs.
    pub index: u32,
}

/// What a run is given, what it returns, and what it runs for effect alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    /// Outputs whose values the caller supplies.
    pub feeds: Vec<Endpoint>,
    /// Outputs to return.
    pub fetches: Vec<Endpoint>,
    /// Nodes to run.
    pub targets: Vec<u32>,
    /// Whether a feed may have another shape than its placeholder declares.
    pub ignores_declared_shapes: bool,
}

/// A model before lowering, such as a TensorFlow graph. Nodes may be added to it, but a given
/// request always lowers to the same graph.
pub trait Frontend: Send + Sync {
    /// Builds the graph of just what the request needs.
    ///
    /// Feed `i` becomes the [`Input`](crate::op::Input) at position `i`, needed or not, and the
    /// graph's outputs are the fetches. The feeds' ranks are given because most of a graph's
    /// ranks follow from them, and unlike sizes they do not vary from run to run.
    fn lower(&self, request: &Request, feed_ranks: &[usize]) -> Result<Graph>;

    /// The most stack that lowering the model as it is now can take.
    fn stack_bytes(&self) -> usize {
        stack::deep_bytes()
    }
}
