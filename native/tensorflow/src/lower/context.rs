//! What a lowering rule knows of its node: attributes, inputs and facts.

use std::cell::Ref;
use std::sync::Arc;

use tenon_core::op::Variable;
use tenon_core::{DType, Error, Fact, Graph, Origin, Result, Shape, Value, error, refuse};
use tenon_formats::DataType;
use tenon_host::lookup::LookupTable;

use super::lowered::missing_input;
use super::state::{Lowering, Purpose};
use super::{List, Lowered, Scoped};
use crate::Node;
use crate::attr::FromAttr;
use crate::function::Library;
use crate::node::ANONYMOUS_SHARED_NAME;

/// One node while it is lowered. The number and the types of its inputs fit its op's definition.
pub struct Context<'a> {
    /// The state of the whole lowering, which has the graph that ops are added to.
    pub(super) lowering: &'a Lowering,
    pub(super) library: &'a Library,
    pub(super) node: &'a Node,
    /// The node's full name, its op and its device, which the ops that are added carry.
    pub(super) origin: Arc<Origin>,
    /// How many calls and loops it is inside.
    pub(super) depth: usize,
    /// Whether TensorFlow would have XLA compile it, which for a few ops gives other results.
    pub is_for_xla: bool,
    /// What each input was lowered to, with the branch or loop in which it exists.
    pub(super) inputs: Vec<Scoped>,
}

impl<'a> Context<'a> {
    /// The node's name, prefixed by those of the calls that it is inside.
    pub fn name(&self) -> &str {
        &self.origin.name
    }

    /// The name of the node's op.
    pub fn op_name(&self) -> &str {
        &self.origin.op
    }

    /// An attribute as given, or else its default.
    pub fn attr<T: FromAttr<'a>>(&self, name: &str) -> Result<T> {
        self.node.attr(name)
    }

    /// An attribute that only some of a rule's ops have. For an op whose definition lacks it, the
    /// result is `implied`.
    pub fn attr_or<T: FromAttr<'a>>(&self, name: &str, implied: T) -> Result<T> {
        if self.node.def()?.attr_def(name).is_some() { self.attr(name) } else { Ok(implied) }
    }

    /// An attribute that lists the types of tensors.
    pub fn dtypes_attr(&self, name: &str) -> Result<Vec<DType>> {
        self.attr::<Vec<DataType>>(name)?.into_iter().map(DataType::dtype).collect()
    }

    /// How many inputs the node has. Each tensor of a list counts.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// How many outputs the node declares. Each tensor of a list counts.
    pub fn output_count(&self) -> usize {
        self.node.output_types.len()
    }

    /// The declared type of each output.
    pub fn output_dtypes(&self) -> Result<Vec<DType>> {
        self.node.output_types.iter().copied().map(DataType::dtype).collect()
    }

    /// The declared type of the first output.
    pub fn output_dtype(&self) -> Result<DType> {
        self.node.output_type(0)?.dtype()
    }

    /// An input as a tensor. A reference to a variable is read, at this point in the graph.
    pub fn input(&self, position: usize) -> Result<Value> {
        self.lowering.read(self.lowered(position))
    }

    /// The first `N` inputs, as tensors.
    pub fn inputs<const N: usize>(&self) -> Result<[Value; N]> {
        let inputs = (0..N).map(|position| self.input(position)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|position| inputs[position]))
    }

    /// Every input, as a tensor.
    pub fn all_inputs(&self) -> Result<Vec<Value>> {
        (0..self.inputs.len()).map(|position| self.input(position)).collect()
    }

    /// An input as it is, which need not be a tensor.
    pub fn lowered(&self, position: usize) -> &Lowered {
        &self.inputs[position].value
    }

    /// The inputs as they are, each with the scope in which it exists.
    pub fn scoped_inputs(&self) -> &[Scoped] {
        &self.inputs
    }

    /// An input as a list of tensors.
    pub fn list(&self, position: usize) -> Result<List> {
        self.lowering.list(self.lowered(position))
    }

    /// The variable that an input is a handle of or a reference to.
    pub fn variable(&self, position: usize) -> Result<Variable> {
        match self.lowered(position) {
            Lowered::Reference(variable) | Lowered::Handle(variable) => Ok(variable.clone()),
            Lowered::Value(_) if self.is_for_run() => refuse!("input {position} is not a variable"),
            _ => Err(missing_input()),
        }
    }

    /// The lookup table that an input is a handle of.
    pub fn table(&self, position: usize) -> Result<Arc<LookupTable>> {
        match self.lowered(position) {
            Lowered::Table(table) => Ok(table.clone()),
            Lowered::Missing => Err(missing_input()),
            // Shape inference has a tensor stand in for the output of a node that failed.
            Lowered::Value(_) if !self.is_for_run() => Err(missing_input()),
            _ => refuse!("input {position} is not a table"),
        }
    }

    /// The name under which a session keeps the variable, the table or other state that the node
    /// declares.
    pub fn resource_name(&self) -> Result<String> {
        let name = match self.attr("shared_name")? {
            "" | ANONYMOUS_SHARED_NAME => self.name(),
            shared => shared,
        };
        Ok(match self.attr("container")? {
            "" => name.to_owned(),
            container => format!("{container}:{name}"),
        })
    }

    /// The inputs as outputs, for a node that computes nothing.
    pub fn forward_inputs(&self) -> Result<Vec<Lowered>> {
        self.inputs.iter().map(|input| self.forward(&input.value)).collect()
    }

    /// An input as an output. A reference is read.
    pub fn forward(&self, input: &Lowered) -> Result<Lowered> {
        self.lowering.forward(input)
    }

    /// What is known of a value before a run: its type, its shape, and perhaps its elements.
    pub fn fact(&self, value: Value) -> Fact {
        self.lowering.graph.borrow().fact(value).clone()
    }

    /// The ops so far. No op can be added until the result is dropped.
    pub fn graph(&self) -> Ref<'_, Graph> {
        self.lowering.graph.borrow()
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.lowering.graph.borrow().fact(value).dtype
    }

    /// The rank, if it is known before a run.
    pub fn known_rank(&self, value: Value) -> Option<usize> {
        self.lowering.graph.borrow().fact(value).rank()
    }

    /// The rank, for a rule that cannot do without it.
    pub fn rank(&self, value: Value) -> Result<usize> {
        self.known_rank(value).ok_or_else(|| {
            error!(Unimplemented, "an input's rank must be known before the run; use EnsureShape")
        })
    }

    /// Whether the node is a variable that some `Assign` without `validate_shape` writes. It may
    /// then take another shape than it declares.
    pub fn is_reshaped(&self) -> bool {
        self.lowering.reshaped_variables.contains(self.name())
    }

    /// Whether the graph is to be run, rather than asked for its shapes.
    pub fn is_for_run(&self) -> bool {
        self.lowering.purpose == Purpose::Run
    }

    /// A value with this shape and the first output's type. It is only for shape inference.
    pub fn stand_in(&self, shape: Shape) -> Result<Value> {
        self.lowering.stand_in(self.output_dtype()?, shape)
    }

    /// As [`Self::stand_in`], for whatever may be fed to a placeholder that declares this shape.
    pub fn stand_in_for_feed(&self, declared: Shape) -> Result<Value> {
        let rank_only = declared.rank().filter(|_| self.lowering.ignores_declared_sizes);
        self.stand_in(rank_only.map_or(declared, Shape::of_rank))
    }

    /// Adds the node and what is known of its inputs to an error.
    pub(super) fn blame(&self, error: Error) -> Error {
        let describe = |input: &Scoped| match &input.value {
            Lowered::Value(value) => self.fact(*value).to_string(),
            Lowered::Reference(variable) | Lowered::Handle(variable) => {
                format!("variable {}{}", variable.dtype, variable.shape)
            }
            Lowered::Table(_) => "table".to_owned(),
            Lowered::Resource(_) => "resource".to_owned(),
            Lowered::List(list) => format!("list of {}", list.contents.shape()),
            Lowered::Array(_) => "TensorArray".to_owned(),
            Lowered::Void | Lowered::Missing => "?".to_owned(),
        };
        error.at_node(&self.origin.name, &self.origin.op, self.inputs.iter().map(describe))
    }
}
