//! The graph as the runtime sees it: a [`Frontend`] that lowers requests.

use std::sync::Arc;

use tenon_core::{Frontend, Request, Result, stack};

use super::{Graph, lazy_tables, rules_with};
use crate::function::NodeList;
use crate::{CustomOps, lower, ops};

impl Graph {
    /// A frontend for this graph that also has these custom ops.
    pub fn with_ops(self: Arc<Self>, ops: CustomOps) -> Arc<dyn Frontend> {
        Arc::new(GraphWithOps { graph: self, custom_ops: Arc::new(ops) })
    }

    fn lower_with(
        &self,
        request: &Request,
        feed_ranks: &[usize],
        custom_ops: Arc<CustomOps>,
    ) -> Result<tenon_core::Graph> {
        let contents = self.read();
        let flat = self.flatten(&contents, request)?;
        let source = NodeList { nodes: &flat.nodes, library: &contents.library };
        let rules = rules_with(custom_ops);
        let objects = lower::Objects::Refused;
        let lowered = lower::request(source, rules.clone(), &flat.request, feed_ranks, objects)?;

        // The runs that load a model are fed the paths of its own files. Feeding a path permits a
        // run to write there, so these runs must have no op that writes files.
        if contents.startup.contains(request) {
            ops::files::refuse_writes(&lowered)?;
        }
        // An init op fills the lookup tables at loading. Without one, each request first fills
        // those that it uses and finds empty.
        if contents.has_init_op {
            return Ok(lowered);
        }
        lazy_tables::prepend_initializers(source, &rules, &flat.request, lowered)
    }
}

impl Frontend for Graph {
    fn lower(&self, request: &Request, feed_ranks: &[usize]) -> Result<tenon_core::Graph> {
        self.lower_with(request, feed_ranks, Arc::default())
    }

    /// How much stack lowering needs. It recurses only into calls and loops.
    fn stack_bytes(&self) -> usize {
        let contents = self.read();
        let may_recurse = contents.has_loops || contents.library.has_functions();
        if may_recurse { stack::deep_bytes() } else { stack::BASE_BYTES }
    }
}

/// A graph, and the ops that one session supplies for it.
struct GraphWithOps {
    graph: Arc<Graph>,
    custom_ops: Arc<CustomOps>,
}

impl Frontend for GraphWithOps {
    fn lower(&self, request: &Request, feed_ranks: &[usize]) -> Result<tenon_core::Graph> {
        self.graph.lower_with(request, feed_ranks, self.custom_ops.clone())
    }

    fn stack_bytes(&self) -> usize {
        self.graph.stack_bytes()
    }
}
