//! The lowered graph: a flat list of [`Op`]s in the order that they run.
//!
//! The files here refer to each other. A graph holds ops, some ops hold other ops, and a host op
//! that opens a file looks at the graph to see where the file's name came from.

mod chain;
mod cost;
mod environment;
mod file_access;
mod frontend;
mod fused;
mod host;
mod op;

use std::fmt;
use std::sync::Arc;

pub use chain::{Chain, Link};
pub use cost::Cost;
pub use environment::Environment;
pub use file_access::{FedPaths, FileAccess, PathFeed, PathKind};
pub use frontend::{Endpoint, Frontend, Request};
pub use fused::{Fused, FusedOp};
pub use host::{Host, HostOp};
pub use op::Op;

use crate::tensor::check_rank;
use crate::{Device, Dim, Error, Fact, Result, Symbol, Tensor};

/// One output of one node of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// The node's position in the graph.
    pub node: usize,
    /// Which of its outputs.
    pub index: usize,
}

/// A node of the user's model, for errors, placement and profiles.
#[derive(Debug, PartialEq, Eq)]
pub struct Origin {
    /// The node's name.
    pub name: String,
    /// Its op, in the frontend's terms.
    pub op: String,
    /// The device that it names.
    pub device: Option<Device>,
    /// What it names instead, if that is a kind of device that Tenon does not have.
    pub unknown_device: Option<String>,
}

/// An op applied to earlier values.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// What it reads.
    pub inputs: Vec<Value>,
    /// The token that it runs under, unless it always runs. A token is the output of the `When` or
    /// `Loop` node that opens a branch or a loop, and is active while that part of the graph runs.
    pub scope: Option<Value>,
    /// What its op's shape rule knows of each output: the type, the shape and perhaps the elements.
    pub outputs: Vec<Fact>,
    /// The user's nodes that it stands for. Errors name the first.
    pub origins: Vec<Arc<Origin>>,
}

impl Node {
    /// The device that the user's node names.
    pub fn device(&self) -> Option<Device> {
        self.origins.first()?.device
    }

    /// Whether it stands for nodes that name different devices.
    pub fn spans_devices(&self) -> bool {
        self.origins.iter().any(|origin| origin.device != self.device())
    }

    /// Attributes an error to this node and its inputs.
    pub fn blame(
        &self,
        error: Error,
        inputs: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Error {
        match self.origins.first() {
            Some(origin) => error.at_node(&origin.name, &origin.op, inputs),
            None => error,
        }
    }
}

/// Nodes in the order that they run.
///
/// That is also the order of their side effects, so there are no control edges. A node is added
/// only if its op's shape rule accepts its inputs, so every graph is valid.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// For each symbol, the value and the axis where it first appeared. A symbol names a size that
    /// is known only in a run.
    symbols: Vec<(Value, usize)>,
    /// The origins that the next node gets.
    origins: Vec<Arc<Origin>>,
    /// The scope that the next node gets.
    scope: Option<Value>,
    /// What a run returns.
    pub outputs: Vec<Value>,
}

impl Graph {
    /// Says which of the user's nodes the nodes added from now on stand for.
    pub fn set_origins(&mut self, origins: Vec<Arc<Origin>>) {
        self.origins = origins;
    }

    /// Says which token the nodes added from now on run under, and returns the one before.
    pub fn set_scope(&mut self, scope: Option<Value>) -> Option<Value> {
        std::mem::replace(&mut self.scope, scope)
    }

    /// The token that the next node will run under.
    pub fn scope(&self) -> Option<Value> {
        self.scope
    }

    /// Forgets all but the first nodes, so that a loop can be built again.
    pub fn truncate(&mut self, nodes: usize) {
        self.nodes.truncate(nodes);
        // Symbols are in the order of their nodes, so those of the kept nodes come first.
        self.symbols.truncate(self.symbols.partition_point(|(source, _)| source.node < nodes));
    }

    /// Appends a node if its op's rule accepts the inputs, and returns its outputs.
    pub fn add_node(&mut self, op: Op, inputs: &[Value]) -> Result<Vec<Value>> {
        let origins = self.origins.clone();
        // Constants and feeds are there before the run starts, so they are in no scope.
        let scope = if matches!(op, Op::Const(_) | Op::Input(_)) { None } else { self.scope };
        let mut node = Node { op, inputs: inputs.to_vec(), scope, outputs: Vec::new(), origins };
        let facts = self.facts(inputs);
        node.outputs = Self::infer(&node.op, &facts).map_err(|error| node.blame(error, &facts))?;

        let mut values = Vec::with_capacity(node.outputs.len());
        for (index, fact) in node.outputs.iter_mut().enumerate() {
            let value = Value { node: self.nodes.len(), index };
            self.name_unknown_sizes(value, fact);
            values.push(value);
        }
        self.nodes.push(node);
        Ok(values)
    }

    /// Gives each unknown size of a new value a symbol, so that later rules can pass it on.
    fn name_unknown_sizes(&mut self, value: Value, fact: &mut Fact) {
        for (axis, dim) in fact.shape.dims_mut().iter_mut().enumerate() {
            if *dim == Dim::UNKNOWN {
                *dim = Dim::symbol(Symbol(self.symbols.len() as u32));
                self.symbols.push((value, axis));
            }
        }
    }

    /// Applies an op's shape rule, and holds its outputs to the limit on ranks.
    fn infer(op: &Op, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let outputs = op.infer(inputs)?;
        check_rank(outputs.iter().filter_map(Fact::rank).max().unwrap_or(0))?;
        Ok(outputs)
    }

    /// Appends a node with one output.
    pub fn add(&mut self, op: impl Into<Op>, inputs: &[Value]) -> Result<Value> {
        Ok(self.add_node(op.into(), inputs)?[0])
    }

    /// Appends a constant.
    pub fn constant(&mut self, tensor: Tensor) -> Value {
        self.add(Op::Const(tensor), &[]).expect("any tensor is a valid constant")
    }

    /// All nodes, in order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The node that computes a value.
    pub fn producer(&self, value: Value) -> &Node {
        &self.nodes[value.node]
    }

    /// What is known of a value.
    pub fn fact(&self, value: Value) -> &Fact {
        &self.producer(value).outputs[value.index]
    }

    /// What is known of each value.
    pub fn facts(&self, values: &[Value]) -> Vec<&Fact> {
        values.iter().map(|&value| self.fact(value)).collect()
    }

    /// The earliest value that has this symbol as the size of an axis, and that axis.
    pub fn source_of(&self, symbol: Symbol) -> (Value, usize) {
        self.symbols[symbol.0 as usize]
    }
}

/// A listing with one node to a line, for debugging passes.
impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |values: &[Value]| {
            let name = |value: &Value| format!("%{}.{}", value.node, value.index);
            values.iter().map(name).collect::<Vec<_>>().join(", ")
        };
        for (position, node) in self.nodes.iter().enumerate() {
            write!(f, "%{position} = {:?}({})", node.op, names(&node.inputs))?;
            if let Some(scope) = node.scope {
                write!(f, " under %{}", scope.node)?;
            }
            for fact in &node.outputs {
                write!(f, " -> {}{:?}", fact.dtype, fact.shape)?;
            }
            writeln!(f, "  # {}", node.origins.first().map_or("", |origin| &origin.name))?;
        }
        write!(f, "return {}", names(&self.outputs))
    }
}
