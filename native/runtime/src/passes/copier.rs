//! Copies nodes into a new graph, less the branches whose conditions have become known.

use tenon_core::op::{Control, Host};
use tenon_core::{Bool, Graph, Node, Op, Result, Value, error};

pub(super) struct Copier {
    /// For each old node, its outputs in the new graph: none if it can never run.
    pub copies: Vec<Vec<Value>>,
}

impl Copier {
    pub fn new(old: &Graph) -> Self {
        Self { copies: vec![Vec::new(); old.nodes().len()] }
    }

    pub fn find(&self, old: Value) -> Option<Value> {
        self.copies[old.node].get(old.index).copied()
    }

    /// The node's outputs in the new graph, or `None` if it can never run.
    pub fn copy(&self, node: &Node, new: &mut Graph) -> Result<Option<Vec<Value>>> {
        let token = |old: Value| self.find(old).filter(|&token| verdict(new, token) != Some(false));
        let scope = match node.scope.map(token) {
            Some(None) => return Ok(None),
            scope => scope.flatten().and_then(|token| narrowest(new, token)),
        };
        let inputs = match node.op {
            Op::Control(Control::Reached) => {
                Some(node.inputs.iter().copied().filter_map(token).collect())
            }
            Op::Control(Control::Merge) => {
                let pair = |pair: &[Value]| Some([token(pair[0])?, self.find(pair[1])?]);
                let pairs = Vec::from_iter(node.inputs.chunks(2).filter_map(pair));
                match pairs.first() {
                    Some(&[token, x]) if narrowest(new, token) == scope => {
                        return Ok(Some(vec![x]));
                    }
                    _ => Some(pairs.concat()),
                }
            }
            _ => node.inputs.iter().map(|&input| self.find(input)).collect::<Option<Vec<_>>>(),
        };

        new.set_origins(node.origins.clone());
        new.set_scope(scope);
        let inputs =
            inputs.ok_or_else(|| error!(InvalidArgument, "an input's branch is never taken"));
        match inputs.and_then(|inputs| new.add_node(node.op.clone(), &inputs)) {
            Err(error) if scope.is_some() => {
                new.add_node(Host::failing(error, &node.outputs).into(), &[])
            }
            outputs => outputs,
        }
        .map(Some)
    }
}

/// Whether a token is active when its own scope is, if that is known.
fn verdict(graph: &Graph, token: Value) -> Option<bool> {
    let node = graph.producer(token);
    match node.op {
        Op::Control(Control::When(wanted)) => {
            Some(graph.fact(node.inputs[0]).constant()?.data::<Bool>()[0].get() == wanted)
        }
        Op::Control(_) => None,
        // What made it is sure to fail first.
        _ => Some(false),
    }
}

/// The token, or the scope around it if they are always active together.
fn narrowest(graph: &Graph, token: Value) -> Option<Value> {
    if verdict(graph, token) == Some(true) { graph.producer(token).scope } else { Some(token) }
}
