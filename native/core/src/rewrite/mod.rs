//! Passes, and the tools that they are written with.
//!
//! A [`Pass`] is a function from graph to graph that keeps the results and saves work. The runtime
//! has the passes that serve every device, and a back end may [bring its
//! own](crate::Backend::passes).
//!
//! No pass changes a graph in place. It copies the graph node by node, and each copy goes through
//! its op's shape rule again, so the new graph is valid too. Most passes call [`rewrite`] with a
//! rule that replaces what it recognises. Those that move nodes, or change loops, drive a
//! [`Copier`] themselves.
//!
//! # Accuracy
//!
//! A pass must not leave a result much further from the exact value than the graph's own order of
//! operations would. In particular it never reorders a product that
//! [may be exact](may_multiply_exactly).
//!
//! # Adding a pass
//!
//! Write a module with a `PASS` constant, and add that to the list in `passes/mod.rs` of the
//! runtime or of the back end. Test that it finds its pattern, leaves near misses alone and keeps
//! the results.

mod copier;
mod exactness;
mod liveness;
mod loops;
mod rewriter;

pub use copier::Copier;
pub use exactness::may_multiply_exactly;
pub use liveness::count_uses;
pub use loops::{HoistedProduct, innermost_loops};
pub use rewriter::{Rewriter, rewrite, rewrite_nodes};

use crate::{Graph, Op, Result};

/// A named function from graph to graph.
///
/// `F` has another signature only for the runtime's passes that need more than the graph.
#[derive(Clone, Copy, Debug)]
pub struct Pass<F = fn(&Graph) -> Result<Graph>> {
    /// The name by which `tenon.passes` leaves it out.
    pub name: &'static str,
    /// Whether an op is one that its patterns start from. A graph with none is not even copied.
    pub starts_from: fn(&Op) -> bool,
    /// Makes the new graph, which may still have nodes that nothing needs.
    pub run: F,
}

/// A back end's pass that comes before the general ones.
#[derive(Clone, Copy, Debug)]
pub struct EarlyPass {
    /// The name by which `tenon.passes` leaves it out.
    pub name: &'static str,
    /// Whether a graph, as it was lowered, has anything for it. One that has is optimised once for
    /// this back end and once for the others.
    pub applies_to: fn(&Graph) -> bool,
    /// Makes the new graph.
    pub run: fn(&Graph) -> Result<Graph>,
}

impl<F> Pass<F> {
    /// Whether the graph has an op that the pass starts from.
    pub fn applies_to(&self, graph: &Graph) -> bool {
        graph.nodes().iter().any(|node| (self.starts_from)(&node.op))
    }
}
