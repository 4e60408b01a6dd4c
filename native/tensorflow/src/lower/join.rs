//! Bringing values out of branches.

use tenon_core::op::{Control, Host};
use tenon_core::{Error, Graph, Result, Value, error};

use super::scope::original;
use super::walk::Lowering;
use super::{List, Lowered, Scope};

/// An output, and when it exists.
#[derive(Clone, Debug)]
pub struct Scoped {
    pub value: Lowered,
    pub scope: Scope,
}

impl Lowered {
    /// Whether the two are equal in every run.
    pub(super) fn is_same(&self, other: &Self, graph: &Graph) -> bool {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => original(*a, graph) == original(*b, graph),
            _ => self == other,
        }
    }
}

pub(super) fn not_taken() -> Error {
    error!(InvalidArgument, "it has no value, since its branch was not taken")
}

pub(super) fn unsteady_handle() -> Error {
    error!(Unimplemented, "which resource a handle stands for must not depend on a condition")
}

impl Lowering {
    /// The value of whichever arm is active. A run in which none is fails.
    pub fn join(&self, arms: &[Scoped]) -> Result<Lowered> {
        let is_live = |arm: &&Scoped| arm.scope != Scope::Never && arm.value != Lowered::Void;
        let arms = Vec::from_iter(arms.iter().filter(is_live));
        let Some((first, others)) = arms.split_first() else { return Ok(Lowered::Void) };
        let has = |is_such: fn(&Lowered) -> bool| arms.iter().any(|arm| is_such(&arm.value));
        let graph = self.graph.borrow();
        if first.scope.encloses(self.scope(), &graph) {
            return Ok(first.value.clone());
        }
        if others.iter().all(|arm| arm.value.is_same(&first.value, &graph)) {
            match first.value {
                // What two arms share was made before them, and what one has may lie inside it.
                Lowered::Value(value) if !others.is_empty() => {
                    return Ok(Lowered::Value(original(value, &graph)));
                }
                Lowered::Value(_) | Lowered::List(_) | Lowered::Array(_) if others.is_empty() => {}
                _ => return Ok(first.value.clone()),
            }
        }
        drop(graph);

        if has(|value| *value == Lowered::Missing) {
            Ok(Lowered::Missing)
        } else if has(Lowered::is_handle) {
            Err(unsteady_handle())
        } else if has(|value| matches!(value, Lowered::List(_))) {
            self.join_lists(&arms).map(Lowered::from)
        } else {
            let read = |arm: &&Scoped| self.within(arm.scope, || self.read(&arm.value));
            let values = arms.iter().map(read).collect::<Result<Vec<_>>>()?;
            self.merge(&arms, values).map(Lowered::Value)
        }
    }

    fn join_lists(&self, arms: &[&Scoped]) -> Result<List> {
        let list = |arm: &&Scoped| self.list(&arm.value);
        let lists = arms.iter().map(list).collect::<Result<Vec<_>>>()?;
        let value = self.merge(arms, lists.iter().map(|list| list.value))?;
        let (graph, here) = (self.graph.borrow(), self.scope());
        let contents = lists.iter().fold(lists[0].contents.clone(), |a, b| a.either(&b.contents));
        let contents =
            contents.limited(&graph, |_, node| Scope::from(node.scope).encloses(here, &graph));
        Ok(List { value, contents, source: None, is_flow: lists[0].is_flow })
    }

    fn merge(&self, arms: &[&Scoped], values: impl IntoIterator<Item = Value>) -> Result<Value> {
        let pairs = arms.iter().zip(values).map(|(arm, value)| Ok([self.token(arm.scope)?, value]));
        self.add(Control::Merge, pairs.collect::<Result<Vec<_>>>()?.as_flattened())
    }

    /// An output that the present scope cannot do without.
    pub fn demand(&self, output: Scoped) -> Result<Lowered> {
        let is_here = output.scope.encloses(self.scope(), &self.graph.borrow());
        let value = self.join(&[output])?;
        if value == Lowered::Void && !is_here {
            self.fail(not_taken());
        }
        Ok(value)
    }

    /// Makes the runs that get here fail.
    pub fn fail(&self, error: Error) {
        let added = self.graph.borrow_mut().add_node(Host::failing(error, &[]).into(), &[]);
        added.expect("the op has no inputs to refuse");
    }
}
