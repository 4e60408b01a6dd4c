//! Adding nodes one by one. Unlike an import, which may come from any version of TensorFlow, a
//! node that is built must match its op's definition exactly.

use std::sync::Arc;

use tenon_core::{Endpoint, Result, ensure, error, refuse};
use tenon_formats::DataType;
use tenon_formats::proto::ArgDef;
use tenon_formats::suggestion;

use super::{Contents, Graph};
use crate::lower::ShapeInference;
use crate::node::is_valid_name;
use crate::op_def::{AttrDef, OpDef};
use crate::{Attr, Node, attr};

/// A node to add to a [`Graph`].
#[derive(Clone, Debug, Default)]
pub struct NodeSpec {
    /// A name that the graph does not have yet.
    pub name: String,
    /// One of TensorFlow's ops, or a function of the graph.
    pub op: String,
    /// The device that it asks for, or nothing.
    pub device: String,
    /// One for each of the op's arguments.
    pub inputs: Vec<InputSpec>,
    /// Nodes that must run before it.
    pub control_inputs: Vec<u32>,
    /// Its attributes. Types and lengths that follow from the inputs may be left out. If a name
    /// occurs twice, the later value holds.
    pub attrs: Vec<(String, Attr)>,
    /// Whether to refuse the types that TensorFlow does not allow, even if Tenon can compute them.
    pub needs_allowed_types: bool,
}

/// What one of an op's arguments is given.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum InputSpec<T = Endpoint> {
    /// One tensor.
    Single(T),
    /// A list of tensors.
    List(Vec<T>),
}

impl<T> InputSpec<T> {
    /// Its tensors.
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Single(single) => std::slice::from_ref(single),
            Self::List(list) => list,
        }
    }

    pub(super) fn try_map<U>(
        &self,
        mut convert: impl FnMut(&T) -> Result<U>,
    ) -> Result<InputSpec<U>> {
        Ok(match self {
            Self::Single(single) => InputSpec::Single(convert(single)?),
            Self::List(list) => InputSpec::List(list.iter().map(convert).collect::<Result<_>>()?),
        })
    }
}

impl Graph {
    /// Adds a node and returns its id, unless its inputs, attributes or shapes do not fit its op.
    pub fn add(&self, spec: NodeSpec) -> Result<u32> {
        let mut inference = self.inference();
        self.write().add(spec, &mut inference)
    }
}

impl Contents {
    pub(super) fn add(&mut self, spec: NodeSpec, inference: &mut ShapeInference) -> Result<u32> {
        self.make_room(1)?;
        let node = self.build(spec)?;
        inference.add_node(self.node_list(), &node)?;
        self.push(node);
        Ok(self.nodes.len() as u32 - 1)
    }

    /// Makes a node, and checks all but its shapes.
    pub(super) fn build(&self, spec: NodeSpec) -> Result<Node> {
        let name = spec.name.clone();
        let op = spec.op.clone();
        let needs_allowed_types = spec.needs_allowed_types;
        // The empty array says that the error describes none of the node's inputs.
        let node = self.checked_node(spec).map_err(|error| error.at_node(&name, &op, [""; 0]))?;
        if needs_allowed_types {
            node.check_allowed_types()?;
        }
        Ok(node)
    }

    fn checked_node(&self, spec: NodeSpec) -> Result<Node> {
        let NodeSpec { name, op, device, inputs, control_inputs, attrs, .. } = spec;
        ensure!(is_valid_name(&name), "a name must not be empty, start with '^' or contain ':'");
        ensure!(!self.ids.contains_key(&name), "the graph has a node of this name already");
        let def = self.op_def(&op)?;
        for &id in &control_inputs {
            self.node(id)?;
        }

        let mut node = Node { name, op, device, control_inputs, ..Node::default() };
        // The later of two values holds, and the given ones hold over those that inputs imply.
        for (name, attr) in attrs.into_iter().rev() {
            set_if_absent(&mut node, &name, attr);
        }
        let names: Vec<_> = def.inputs.iter().map(|arg| &arg.name).collect();
        let given = inputs.len();
        ensure!(given == names.len(), "it takes the inputs {names:?}, but was given {given}");
        for (arg, input) in def.inputs.iter().zip(inputs) {
            self.connect(&mut node, arg, input)?;
        }

        check_attrs(&node, &def)?;
        node.define(Some(def))?;
        for (input, wanted) in node.inputs.iter().zip(node.input_types()?) {
            self.node(input.node)?.check_output(input.index, wanted)?;
        }
        Ok(node)
    }

    pub(super) fn op_def(&self, op: &str) -> Result<Arc<OpDef>> {
        self.library.op_def(op).ok_or_else(|| {
            let hint = suggestion(op, crate::registered_ops());
            error!(InvalidArgument, "TensorFlow has no such op{hint}")
        })
    }

    /// Appends the inputs of one argument, and the attributes that follow from them.
    fn connect(&self, node: &mut Node, arg: &ArgDef, input: InputSpec) -> Result<()> {
        let is_list = !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
        let outputs = match input {
            InputSpec::Single(output) if !is_list => vec![output],
            InputSpec::List(outputs) if is_list => outputs,
            InputSpec::Single(_) => refuse!("its input '{}' is a list of tensors", arg.name),
            InputSpec::List(_) => refuse!("its input '{}' is one tensor, not a list", arg.name),
        };

        let types = outputs.iter().map(|&output| self.output_type(output));
        let types: Vec<DataType> = types.collect::<Result<_>>()?;
        if let Some(&first) = types.first() {
            set_if_absent(node, &arg.type_attr, Attr::Type(first));
        }
        set_if_absent(node, &arg.number_attr, Attr::Int(types.len() as i64));
        let types = Attr::List(types.into_iter().map(Attr::Type).collect());
        set_if_absent(node, &arg.type_list_attr, types);
        node.inputs.extend(outputs);
        Ok(())
    }
}

/// Gives a node an attribute, unless it has it. An empty name is skipped: an `ArgDef` has one for
/// each of `type_attr`, `number_attr` and `type_list_attr` that it does not use.
fn set_if_absent(node: &mut Node, name: &str, attr: Attr) {
    if !name.is_empty() && attr::find(&node.attrs, name).is_none() {
        node.attrs.push((name.to_owned(), attr));
    }
}

/// Checks that a node has all its op's attributes, each of the right kind, and no others. Those
/// that start with an underscore are free for any use.
fn check_attrs(node: &Node, def: &OpDef) -> Result<()> {
    for (name, _) in node.attrs.iter().filter(|(name, _)| !name.starts_with('_')) {
        let names = def.attrs.iter().map(|attr| attr.name.as_str());
        let is_known = def.attr_def(name).is_some();
        ensure!(is_known, "it has no attribute '{name}'{}", suggestion(name, names));
    }
    for AttrDef { name, kind, .. } in &def.attrs {
        let attr: &Attr = def.attr(&node.attrs, name)?;
        ensure!(kind.admits(attr), "attribute '{name}' must be of kind {kind}, not {attr:?}");
    }
    Ok(())
}
