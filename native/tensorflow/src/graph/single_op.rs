//! A graph of one op whose inputs are all fed, which is how an op runs eagerly.
//!
//! Two kinds of value are no plain tensors. An *object*, such as a list, a dataset or an iterator,
//! is a variant tensor in a run, and is fed and fetched as one. The *handle* of a variable or a
//! table exists only while lowering. So it is passed on as its [`Declaration`], whose node is added
//! to the graph of each op that uses it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tenon_core::{Endpoint, Frontend, Request, Result, Tensor};
use tenon_formats::DataType;

use super::{Contents, Graph, InputSpec, NodeSpec, new_inference, rules_with};
use crate::attr::Attrs;
use crate::node::{ANONYMOUS_SHARED_NAME, MUST_COMPILE, SHARED_NAME};
use crate::op_def::OpDef;
use crate::{Attr, lower};

/// An op with its attributes, and something for each of its inputs.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct OpSpec<Input> {
    /// One of TensorFlow's ops, or a function.
    pub op: String,
    /// The device that it asks for, or nothing.
    pub device: String,
    /// One for each of the op's arguments.
    pub inputs: Vec<InputSpec<Input>>,
    /// Its attributes. Types and lengths that follow from the inputs may be left out.
    pub attrs: Vec<(String, Attr)>,
}

impl<Input> OpSpec<Input> {
    /// The op with no inputs and no attributes yet.
    pub fn new(op: impl Into<String>) -> Self {
        Self { op: op.into(), device: String::new(), inputs: Vec::new(), attrs: Vec::new() }
    }

    /// All its inputs in a row.
    pub fn flat_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().flat_map(InputSpec::as_slice)
    }

    /// The same op on other inputs.
    pub fn try_map<T>(&self, mut convert: impl FnMut(&Input) -> Result<T>) -> Result<OpSpec<T>> {
        let inputs = self.inputs.iter().map(|input| input.try_map(&mut convert));
        Ok(OpSpec {
            op: self.op.clone(),
            device: self.device.clone(),
            inputs: inputs.collect::<Result<_>>()?,
            attrs: self.attrs.clone(),
        })
    }

    /// The attribute of this name. Of two values the later holds.
    pub fn attr(&self, name: &str) -> Option<&Attr> {
        self.attrs.iter().rfind(|(key, _)| key == name).map(|(_, attr)| attr)
    }

    /// Whether its results may depend on more than its inputs.
    pub fn is_stateful(&self) -> bool {
        self.calls_functions() || OpDef::registered(&self.op).is_some_and(|def| def.is_stateful)
    }

    /// Whether it runs a function, which may do anything.
    pub fn calls_functions(&self) -> bool {
        !self.function_names().is_empty()
    }

    /// The functions that it names, as its op or in its attributes.
    pub fn function_names(&self) -> Vec<&str> {
        let as_op = OpDef::registered(&self.op).is_none().then_some(self.op.as_str());
        as_op
            .into_iter()
            .chain(self.attrs.iter().flat_map(|(_, attr)| attr.function_names()))
            .collect()
    }
}

/// All that the graph of a [`SingleOp`] knows of one input.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Operand {
    /// A tensor of this type is fed.
    Tensor(DataType),
    /// A variant tensor is fed, for an input that is declared to be of this type.
    Object(DataType),
    /// Nothing is fed.
    Handle(Arc<Declaration>),
}

/// The op that declares a variable or a table. Two are equal if they have the same name.
#[derive(Debug)]
pub struct Declaration {
    /// The node's name, which is also that of the resource unless it has a shared name.
    name: String,
    spec: OpSpec<Tensor>,
    /// What a session keeps the resource under.
    state_name: String,
}

impl Declaration {
    /// Whether the op may declare a resource. Each such op lets nodes share theirs by a name.
    pub fn is_possible(op: &str) -> bool {
        OpDef::registered(op).is_some_and(|def| def.attr_def(SHARED_NAME).is_some())
    }

    /// The declaration and the type of its handle, if that is the op's only output.
    pub fn new(name: String, spec: OpSpec<Tensor>) -> Result<Option<(Self, DataType)>> {
        let declaration = Self { name, spec, state_name: String::new() };
        let mut contents = Contents::default();
        let handle = contents.declare(&declaration)?;
        let &[data_type] = contents.node(handle.node)?.output_types() else { return Ok(None) };

        let state_name = new_inference().state_name(contents.node_list(), handle);
        Ok(state_name.map(|state_name| (Self { state_name, ..declaration }, data_type)))
    }

    /// The name that a session keeps the resource under.
    pub fn state_name(&self) -> &str {
        &self.state_name
    }

    /// Whether other declarations can stand for the same resource.
    pub fn is_shared(&self) -> bool {
        let is_a_name = |name: &[u8]| !name.is_empty() && name != ANONYMOUS_SHARED_NAME.as_bytes();
        matches!(self.spec.attr(SHARED_NAME), Some(Attr::String(name)) if is_a_name(name))
    }
}

impl PartialEq for Declaration {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Hash for Declaration {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

/// The graph of one op. It takes a feed for each operand but the handles, and gives each output
/// but those that pass a handle on.
pub struct SingleOp {
    graph: Graph,
    request: Request,
    /// The placeholders that are fed objects.
    object_feeds: Vec<Endpoint>,
    node: Arc<crate::Node>,
    /// For each output, the position among all inputs of the handle that it passes on, if any.
    passed_handles: Vec<Option<usize>>,
}

impl SingleOp {
    /// Makes the graph, with a node of this name that may call the functions of another graph.
    pub fn new(name: String, spec: &OpSpec<Operand>, functions: &Graph) -> Result<Self> {
        let library = functions.read().library.reachable_from(spec.function_names());
        let mut contents = Contents { library, ..Contents::default() };

        let mut feeds = Vec::new();
        let mut object_feeds = Vec::new();
        let linked = spec.try_map(|operand| match operand {
            Operand::Handle(declaration) => contents.declare(declaration),
            Operand::Tensor(data_type) | Operand::Object(data_type) => {
                let attrs = vec![("dtype".to_owned(), Attr::Type(*data_type))];
                let placeholder = OpSpec { attrs, ..OpSpec::new("Placeholder") };
                let feed = contents.add_op(format!("input_{}", feeds.len()), placeholder)?;
                feeds.push(feed);
                if matches!(operand, Operand::Object(_)) {
                    object_feeds.push(feed);
                }
                Ok(feed)
            }
        })?;

        let id = contents.add_op(name, linked)?.node;
        let node = contents.node(id)?.clone();
        let passed_handles = contents.passed_handles(id, spec);
        let fetched = passed_handles.iter().zip(0..).filter(|(handle, _)| handle.is_none());
        let fetches = fetched.map(|(_, index)| Endpoint { node: id, index }).collect();
        let request = Request { feeds, fetches, targets: vec![id], ..Request::default() };
        let graph = Graph::new();
        *graph.write() = contents;
        Ok(Self { graph, request, object_feeds, node, passed_handles })
    }

    /// The one request that it is run with.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// For each output, the position among all inputs of the handle that it passes on, if any.
    pub fn passed_handles(&self) -> &[Option<usize>] {
        &self.passed_handles
    }

    /// The op's node, which tells the types and the lists of its outputs.
    pub fn node(&self) -> &Arc<crate::Node> {
        &self.node
    }
}

impl Frontend for SingleOp {
    fn lower(&self, request: &Request, feed_ranks: &[usize]) -> Result<tenon_core::Graph> {
        let contents = self.graph.read();
        let rules = rules_with(Arc::default());
        let objects = lower::Objects::Passed { feeds: &self.object_feeds };
        lower::request(contents.node_list(), rules, request, feed_ranks, objects)
    }

    fn stack_bytes(&self) -> usize {
        self.graph.stack_bytes()
    }
}

impl Contents {
    fn passed_handles(&self, id: u32, spec: &OpSpec<Operand>) -> Vec<Option<usize>> {
        let mut inference = new_inference();
        let mut passed_handle = |output: Endpoint| {
            let name = inference.state_name(self.node_list(), output)?;
            let is_it = |operand: &Operand| matches!(operand, Operand::Handle(handle) if handle.state_name == name);
            spec.flat_inputs().position(is_it)
        };

        let mut passed = Vec::new();
        for (&data_type, index) in self.nodes[id as usize].output_types.iter().zip(0..) {
            let is_resource = data_type == DataType::RESOURCE;
            passed.push(if is_resource {
                passed_handle(Endpoint { node: id, index })
            } else {
                None
            });
        }
        passed
    }

    /// Adds a declaration unless it is there, and returns its handle. Its inputs are constants.
    fn declare(&mut self, declaration: &Declaration) -> Result<Endpoint> {
        if let Some(&node) = self.ids.get(&declaration.name) {
            return Ok(Endpoint { node, index: 0 });
        }
        let linked = declaration.spec.try_map(|value| {
            let attrs: Attrs = vec![
                ("dtype".into(), value.dtype().into()),
                ("value".into(), value.clone().into()),
            ];
            let name = format!("constant_{}", self.nodes.len());
            self.add_op(name, OpSpec { attrs, ..OpSpec::new("Const") })
        })?;
        self.add_op(declaration.name.clone(), linked)
    }

    /// Adds a node, and returns its first output. Its shapes are left for the run to check.
    fn add_op(&mut self, name: String, spec: OpSpec<Endpoint>) -> Result<Endpoint> {
        let OpSpec { op, device, inputs, mut attrs } = spec;
        // As in TensorFlow, an eager op ignores the attributes that it does not have.
        if let Some(def) = self.library.op_def(&op) {
            attrs.retain(|(name, _)| def.attr_def(name).is_some() || name == MUST_COMPILE);
        }
        let node = self.build(NodeSpec {
            name,
            op,
            device,
            inputs,
            attrs,
            needs_allowed_types: true,
            ..NodeSpec::default()
        })?;
        self.push(node);
        Ok(Endpoint { node: self.nodes.len() as u32 - 1, index: 0 })
    }
}
