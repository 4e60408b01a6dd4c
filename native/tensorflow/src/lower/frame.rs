//! What is lowered so far of the graph's own nodes, or of one call's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::{Endpoint, Origin};

use super::nest::Nest;
use super::{Lowered, Scope, Scoped};
use crate::Node;

#[derive(Default)]
pub struct Frame {
    /// The node that made the call, whose name and device the nodes inherit.
    pub caller: Option<Arc<Origin>>,
    /// How many calls and loops it is inside.
    pub depth: usize,
    /// The scope of a node whose inputs do not narrow it.
    pub scope: Scope,
    pub feeds: Feeds,
    /// A node has no outputs here while its inputs are being lowered.
    pub outcomes: HashMap<u32, Outcome>,
    pub nest: Nest,
    /// The loops of the nest that the walk has reached.
    pub entered: HashSet<usize>,
}

/// The outputs whose values are given.
#[derive(Default)]
pub struct Feeds(pub HashMap<Endpoint, Lowered>);

/// What a node has become.
#[derive(Default)]
pub struct Outcome {
    /// When it runs, and with it the nodes that have it for a control input.
    pub scope: Scope,
    pub outputs: Vec<Scoped>,
}

impl Outcome {
    /// A node whose outputs exist whenever it runs.
    pub fn new(scope: Scope, outputs: impl IntoIterator<Item = Lowered>) -> Self {
        Self { scope, outputs: outputs.into_iter().map(|value| Scoped { value, scope }).collect() }
    }

    /// A node that no run gets past.
    pub fn void(scope: Scope, node: &Node) -> Self {
        Self::new(scope, node.output_types.iter().map(|_| Lowered::Void))
    }
}

impl Frame {
    /// Only a cycle that is no proper loop reads an output that is not lowered yet.
    pub fn get(&self, at: Endpoint) -> Scoped {
        let anywhere = |value| Scoped { value, scope: Scope::Always };
        let computed = || self.outcomes.get(&at.node)?.outputs.get(at.index as usize).cloned();
        let fed = self.feeds.0.get(&at).cloned().map(anywhere);
        fed.or_else(computed).unwrap_or_else(|| anywhere(Lowered::Missing))
    }

    pub fn scope_of(&self, node: u32) -> Scope {
        self.outcomes.get(&node).map_or(Scope::Always, |outcome| outcome.scope)
    }
}

impl Feeds {
    pub fn has(&self, at: Endpoint) -> bool {
        self.0.contains_key(&at)
    }

    /// The nodes to lower for the sake of these outputs, and for their own sake.
    pub fn needs<'a>(
        &'a self,
        nodes: &'a [Arc<Node>],
        outputs: &'a [Endpoint],
        targets: &'a [u32],
    ) -> impl DoubleEndedIterator<Item = u32> {
        let only_stands_for_feed = move |node: u32| {
            let op = nodes[node as usize].op();
            op == "_Arg" || (op.starts_with("Placeholder") && self.has(Endpoint { node, index: 0 }))
        };
        let sources = outputs.iter().filter(move |&&at| !self.has(at)).map(|at| at.node);
        sources.chain(targets.iter().copied().filter(move |&node| !only_stands_for_feed(node)))
    }
}
