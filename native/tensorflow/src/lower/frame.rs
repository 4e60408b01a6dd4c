//! The call frame: what has been lowered so far of the graph's own nodes, or of one call's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::{Endpoint, Origin};

use super::loop_tree::{LoopId, LoopTree};
use super::{Lowered, Outcome, Scope, Scoped};
use crate::Node;
use crate::node::OpKind;

/// The state of the walk over one list of nodes. Each inlined call gets a new one.
#[derive(Default)]
pub struct Frame {
    /// The node that made the call, whose name and device the nodes inherit.
    pub caller: Option<Arc<Origin>>,
    /// How many calls and loops it is inside.
    pub depth: usize,
    /// Whether it is inside a call that TensorFlow would have XLA compile.
    pub is_for_xla: bool,
    /// The branch or loop that is being lowered. A node runs there, unless its inputs come from a
    /// branch inside it.
    pub scope: Scope,
    pub feeds: Feeds,
    /// What each visited node was lowered to, by its id. While a node's inputs are being lowered,
    /// its entry has no outputs.
    pub outcomes: HashMap<u32, Outcome>,
    /// The loops of TensorFlow 1 among the nodes.
    pub loops: LoopTree,
    /// Those of them that the walk has reached.
    pub visited_loops: HashSet<LoopId>,
}

impl Frame {
    /// What an output was fed or lowered to.
    ///
    /// It is [`Lowered::Missing`] if its node is not lowered yet, which happens only in a cycle
    /// that is not a proper loop.
    pub fn output(&self, at: Endpoint) -> Scoped {
        if let Some(fed) = self.feeds.values.get(&at) {
            return Scoped { value: fed.clone(), scope: Scope::Always };
        }
        let outcome = self.outcomes.get(&at.node);
        let computed = outcome.and_then(|outcome| outcome.outputs.get(at.index as usize));
        computed.cloned().unwrap_or(Scoped { value: Lowered::Missing, scope: Scope::Always })
    }

    /// The scope in which a node runs, once it has been lowered.
    pub fn scope_of(&self, node: u32) -> Scope {
        self.outcomes.get(&node).map_or(Scope::Always, |outcome| outcome.scope)
    }
}

/// The outputs whose values are given: a run's feeds, or a call's arguments.
#[derive(Default)]
pub struct Feeds {
    values: HashMap<Endpoint, Lowered>,
}

impl Feeds {
    pub fn insert(&mut self, at: Endpoint, value: Lowered) {
        self.values.insert(at, value);
    }

    pub fn contains(&self, at: Endpoint) -> bool {
        self.values.contains_key(&at)
    }

    /// The ids of the nodes that have to be lowered for these outputs and then for these targets.
    /// Those that feeds replace are left out.
    pub fn unfed_nodes<'a>(
        &'a self,
        nodes: &'a [Arc<Node>],
        outputs: &'a [Endpoint],
        targets: &'a [u32],
    ) -> impl DoubleEndedIterator<Item = u32> {
        let producers = outputs.iter().filter(move |&&at| !self.contains(at)).map(|at| at.node);
        let targets = targets.iter().copied();
        producers.chain(targets.filter(move |&id| !self.replaces_target(id, &nodes[id as usize])))
    }

    /// A target runs even if its output is fed, unless it exists only to be fed.
    fn replaces_target(&self, id: u32, node: &Node) -> bool {
        match node.kind() {
            OpKind::Argument => true,
            OpKind::Placeholder | OpKind::PlaceholderWithDefault => {
                self.contains(Endpoint { node: id, index: 0 })
            }
            _ => false,
        }
    }
}
