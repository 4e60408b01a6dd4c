//! What a TensorFlow node and its outputs become when they are lowered. Not every output is a
//! tensor of core's graph: some are handles, lists or dead.

use std::sync::Arc;

use tenon_core::op::{Reshape, Variable};
use tenon_core::{Error, Graph, Op, Result, Shape, Value, error, refuse};
use tenon_host::lookup::LookupTable;

use super::{Array, List, Resource, Scope};
use crate::Node;

/// What one of a node's outputs has become.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Lowered {
    /// A tensor.
    Value(Value),
    /// A variable of TensorFlow 1. An op that wants a tensor reads it at that moment.
    Reference(Variable),
    /// The handle of a resource variable. Handles are resolved while lowering, so no run sees one.
    Handle(Variable),
    /// The handle of a lookup table.
    Table(Arc<LookupTable>),
    /// The handle of a tokenizer or a decision forest.
    Resource(Box<Resource>),
    /// A list of tensors.
    List(Box<List>),
    /// The handle of a `TensorArray`.
    Array(Box<Array>),
    /// A dead output, which no run gets: its branch is never taken, or fails before this node.
    #[default]
    Void,
    /// An output of a node that could not be lowered, for which no tensor can stand in.
    Missing,
}

impl Lowered {
    /// Whether it names a variable, a table, another resource or a `TensorArray`.
    pub fn is_handle(&self) -> bool {
        matches!(self, Self::Handle(_) | Self::Table(_) | Self::Resource(_) | Self::Array(_))
    }

    /// Whether there is no value to compute with.
    pub(super) fn is_absent(&self) -> bool {
        matches!(self, Self::Void | Self::Missing)
    }

    /// Whether the two are known to be equal in every run.
    pub(super) fn is_same(&self, other: &Self, graph: &Graph) -> bool {
        match (self, other) {
            (Self::Value(x), Self::Value(y)) => {
                skip_identities(*x, graph) == skip_identities(*y, graph)
            }
            _ => self == other,
        }
    }

    /// The output as a tensor. For a reference, this adds an op that reads the variable.
    pub(super) fn read(&self, graph: &mut Graph) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(*value),
            Self::Reference(variable) => graph.add(Op::Read(variable.clone()), &[]),
            Self::Handle(variable) => {
                refuse!("the handle of variable '{}' is not a tensor; read it", variable.name)
            }
            Self::Table(table) => refuse!("the handle of table {} is not a tensor", table.name),
            Self::Resource(resource) => refuse!("the handle of {} is not a tensor", resource.name),
            Self::List(list) if list.is_flow => {
                Err(error!(Unimplemented, "computing with a TensorArray's flow is not supported"))
            }
            Self::List(list) => Ok(list.value),
            Self::Array(_) => refuse!("the handle of a TensorArray is not a tensor"),
            Self::Void => Err(branch_not_taken()),
            Self::Missing => Err(missing_input()),
        }
    }
}

/// An output, with the scope in which it exists.
#[derive(Clone, Debug)]
pub struct Scoped {
    pub value: Lowered,
    pub scope: Scope,
}

/// What a node has become.
#[derive(Default)]
pub struct Outcome {
    /// The branch or loop in which the node runs. Nodes that have it for a control input run only
    /// there too.
    pub scope: Scope,
    pub outputs: Vec<Scoped>,
}

impl Outcome {
    /// A node whose outputs exist whenever it runs.
    pub fn new(scope: Scope, outputs: impl IntoIterator<Item = Lowered>) -> Self {
        let outputs = outputs.into_iter().map(|value| Scoped { value, scope }).collect();
        Self { scope, outputs }
    }

    /// A node whose outputs are all dead.
    pub fn void(scope: Scope, node: &Node) -> Self {
        Self::new(scope, node.output_types.iter().map(|_| Lowered::Void))
    }
}

/// The op that passes a tensor on unchanged: a check of its shape that every shape passes.
pub(super) fn identity() -> Op {
    Op::Reshape(Reshape::Ensure(Shape::UNKNOWN))
}

/// Follows a value back through [`identity`] ops, to the op that computes it.
pub(super) fn skip_identities(mut value: Value, graph: &Graph) -> Value {
    while graph.producer(value).op == identity() {
        value = graph.producer(value).inputs[0];
    }
    value
}

/// The error for reading a [`Lowered::Missing`].
pub(super) fn missing_input() -> Error {
    error!(Unimplemented, "an input comes from an op that is not supported")
}

/// The error for reading a [`Lowered::Void`].
pub(super) fn branch_not_taken() -> Error {
    error!(InvalidArgument, "it has no value, since its branch was not taken")
}

/// The error for a handle that differs between branches, or between the iterations of a loop.
pub(super) fn varying_handle() -> Error {
    error!(Unimplemented, "which resource a handle stands for must not depend on a condition")
}
