//! Copies nodes into a new graph, and prunes the branches whose conditions have become known.
//!
//! A branch or a loop is opened by a node whose output is a *token*, and a node runs only while the
//! token that is its *scope* is active. A `Merge` takes pairs of a token and a value, and gives the
//! value of the first active token. `Reached` tells whether any of its tokens is active.

use crate::graph::Host;
use crate::ops::Control;
use crate::{Bool, Graph, Node, Op, Result, Value, error};

/// Maps the values of an old graph to those that stand for them in a new one.
pub struct Copier {
    /// For each old node, its outputs in the new graph. There are none if it can never run.
    copies: Vec<Vec<Value>>,
}

impl Copier {
    /// Starts with no node copied.
    pub fn new(old: &Graph) -> Self {
        Self { copies: vec![Vec::new(); old.nodes().len()] }
    }

    /// The new value for an old one, unless its node was not copied.
    pub fn find(&self, old: Value) -> Option<Value> {
        self.copies[old.node].get(old.index).copied()
    }

    /// The new value for an old one that is known to have been copied.
    pub fn get(&self, old: Value) -> Value {
        self.find(old).expect("the value's node can run")
    }

    /// Lets these new values stand for the outputs of the old node at this position.
    pub fn set_outputs(&mut self, position: usize, outputs: Vec<Value>) {
        self.copies[position] = outputs;
    }

    /// Lets another new value stand for an old one that was copied.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.copies[old.node][old.index] = new;
    }

    /// Copies a node, and lets the copy stand for the old node at this position.
    pub fn copy_as(&mut self, position: usize, node: &Node, new: &mut Graph) -> Result<()> {
        self.copies[position] = self.copy(node, new)?.unwrap_or_default();
        Ok(())
    }

    /// Like [`Self::copy_as`], but this one copy reads other new values. Each pair is an old input
    /// and its stand-in.
    pub fn copy_with_stand_ins(
        &mut self,
        position: usize,
        node: &Node,
        stand_ins: &[(Value, Value)],
        new: &mut Graph,
    ) -> Result<()> {
        let usual = Vec::from_iter(stand_ins.iter().map(|&(old, _)| (old, self.get(old))));
        for &(old, stand_in) in stand_ins {
            self.replace(old, stand_in);
        }
        self.copy_as(position, node, new)?;
        for (old, copy) in usual {
            self.replace(old, copy);
        }
        Ok(())
    }

    /// Adds a copy of a node to the new graph and returns its outputs, or `None` if it can never
    /// run. The new graph is left in the copy's scope, and with its origins. Origins are the user's
    /// nodes that a node stands for.
    pub fn copy(&self, node: &Node, new: &mut Graph) -> Result<Option<Vec<Value>>> {
        let mut scope = None;
        if let Some(old_token) = node.scope {
            let Some(token) = self.live_token(old_token, new) else { return Ok(None) };
            scope = effective_scope(new, token);
        }

        let inputs = match node.op {
            Op::Control(Control::Reached) => {
                Some(node.inputs.iter().filter_map(|&token| self.live_token(token, new)).collect())
            }
            Op::Control(Control::Merge) => {
                let branches = self.live_branches(node, new);
                // A merge is its first branch's value, if that branch is always taken.
                if let [token, value, ..] = branches[..]
                    && effective_scope(new, token) == scope
                {
                    return Ok(Some(vec![value]));
                }
                Some(branches)
            }
            _ => node.inputs.iter().map(|&input| self.find(input)).collect(),
        };

        new.set_origins(node.origins.clone());
        new.set_scope(scope);
        let outputs = match inputs {
            Some(inputs) => new.add_node(node.op.clone(), &inputs),
            None => Err(error!(InvalidArgument, "an input's branch is never taken")),
        };
        match outputs {
            // An error in a branch counts only in the runs that take the branch.
            Err(error) if scope.is_some() => {
                new.add_node(Host::failing(error, &node.outputs).into(), &[]).map(Some)
            }
            outputs => outputs.map(Some),
        }
    }

    /// Gives the new graph the old one's results, and returns it.
    pub fn finish(self, old: &Graph, mut new: Graph) -> Graph {
        new.outputs = old.outputs.iter().filter_map(|&output| self.find(output)).collect();
        new
    }

    /// The copy of a token, unless it can never be active.
    fn live_token(&self, old: Value, new: &Graph) -> Option<Value> {
        self.find(old).filter(|&token| known_activity(new, token) != Some(false))
    }

    /// The copies of a merge's tokens and values, for the branches that may be taken.
    fn live_branches(&self, merge: &Node, new: &Graph) -> Vec<Value> {
        let mut inputs = Vec::new();
        for branch in merge.inputs.chunks(2) {
            if let Some(token) = self.live_token(branch[0], new)
                && let Some(value) = self.find(branch[1])
            {
                inputs.extend([token, value]);
            }
        }
        inputs
    }
}

/// Whether a token is active whenever its own scope is, or never; `None` if that depends on the
/// run.
fn known_activity(graph: &Graph, token: Value) -> Option<bool> {
    let node = graph.producer(token);
    match node.op {
        Op::Control(Control::When(wanted)) => {
            let condition = graph.fact(node.inputs[0]).constant()?;
            Some(condition.data::<Bool>()[0].get() == wanted)
        }
        Op::Control(_) => None,
        // The token's node was replaced by one that fails, so no run gets past it.
        _ => Some(false),
    }
}

/// The token, or the scope around it if the two are always active together.
fn effective_scope(graph: &Graph, token: Value) -> Option<Value> {
    match known_activity(graph, token) {
        Some(true) => graph.producer(token).scope,
        _ => Some(token),
    }
}
