//! Making a function of some of a graph's nodes, and moving functions between graphs.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use prost::Message;
use tenon_core::{Endpoint, Result, ensure, error, refuse};
use tenon_formats::proto::{self, ArgDef, FunctionDef, NodeDef, RetEntry};

use super::{Contents, Graph};
use crate::{Function, Node};

/// The part of a graph that is to become a function.
#[derive(Clone, Debug, Default)]
pub struct FunctionSpec {
    /// The function's name.
    pub name: String,
    /// Whether a hash of the function follows that name, so that only equal functions share one.
    pub appends_hash: bool,
    /// What it does, in words.
    pub description: String,
    /// The nodes of its body. They may read only each other and the inputs.
    pub nodes: Vec<u32>,
    /// The outputs that its arguments replace.
    pub inputs: Vec<Endpoint>,
    /// Its results.
    pub outputs: Vec<Endpoint>,
}

impl Graph {
    /// The functions of its library, in the order of their names.
    pub fn functions(&self) -> Vec<Arc<Function>> {
        self.read().library.functions().cloned().collect()
    }

    /// Fails unless a node could have this op: one of TensorFlow's, or one of the functions.
    pub fn check_op(&self, op: &str) -> Result<()> {
        self.read().op_def(op).map(drop).map_err(|error| error.context(format_args!("'{op}'")))
    }

    /// Adds a function to its library. One of that name that is there already must be the same.
    pub fn add_function(&self, function: &Arc<Function>) -> Result<()> {
        self.write().library.add(function)
    }

    /// Copies some of its nodes into a new function. The graph does not change.
    pub fn to_function(&self, spec: &FunctionSpec) -> Result<Function> {
        let contents = self.read();
        let mut function = FunctionWriter::new(&contents)
            .write(spec)
            .map_err(|error| error.context(format!("in function '{}'", spec.name)))?;

        if spec.appends_hash {
            let mut hasher = DefaultHasher::new();
            function.encode_to_vec().hash(&mut hasher);
            function.signature.get_or_insert_default().name +=
                &format!("_{:016x}", hasher.finish());
        }
        Ok(Function::from_proto(function))
    }
}

/// Gives a function's arguments, nodes and results their names, which must all differ.
struct FunctionWriter<'a> {
    contents: &'a Contents,
    taken_names: HashSet<String>,
    /// The argument that stands for each of the graph's outputs that are inputs.
    arguments: HashMap<Endpoint, String>,
    /// The name in the function of each node. One that gives an input has its argument's.
    node_names: HashMap<u32, String>,
    body: HashSet<u32>,
}

impl<'a> FunctionWriter<'a> {
    fn new(contents: &'a Contents) -> Self {
        Self {
            contents,
            taken_names: HashSet::new(),
            arguments: HashMap::new(),
            node_names: HashMap::new(),
            body: HashSet::new(),
        }
    }

    fn write(mut self, spec: &FunctionSpec) -> Result<FunctionDef> {
        let mut signature = proto::OpDef {
            name: spec.name.clone(),
            description: spec.description.clone(),
            ..proto::OpDef::default()
        };
        for &input in &spec.inputs {
            let arg = self.new_arg(input)?;
            let is_new = self.arguments.insert(input, arg.name.clone()).is_none();
            ensure!(is_new, "'{}' is an input twice", self.contents.node(input.node)?.name);
            self.node_names.insert(input.node, arg.name.clone());
            signature.input_arg.push(arg);
        }
        for &output in &spec.outputs {
            signature.output_arg.push(self.new_arg(output)?);
        }

        // In the graph's order, the same nodes give the same function however they are listed.
        let mut ids = spec.nodes.clone();
        ids.sort_unstable();
        ids.dedup();
        for &id in &ids {
            let node = self.contents.node(id)?;
            signature.is_stateful |= node.def().map_err(|error| node.blame(error))?.is_stateful;
            let name = self.unique_name(&node.name);
            self.node_names.insert(id, name);
            self.body.insert(id);
        }

        let node_def = ids.iter().map(|&id| self.node_def(id)).collect::<Result<_>>()?;
        let mut ret = Vec::new();
        for (arg, &output) in signature.output_arg.iter().zip(&spec.outputs) {
            ret.push(RetEntry { key: arg.name.clone(), value: self.output_name(output)? });
        }
        Ok(FunctionDef { signature: Some(signature), node_def, ret, ..FunctionDef::default() })
    }

    /// An argument or a result that is named after the node of an output.
    fn new_arg(&mut self, output: Endpoint) -> Result<ArgDef> {
        let data_type = self.contents.output_type(output)?;
        let name = self.unique_name(&arg_name(&self.contents.node(output.node)?.name));
        Ok(ArgDef { name, r#type: data_type.0, ..ArgDef::default() })
    }

    /// The name, or else the first free one of `name_0`, `name_1` and so on.
    fn unique_name(&mut self, name: &str) -> String {
        let numbered = (0..).map(|number| format!("{name}_{number}"));
        let mut candidates = std::iter::once(name.to_owned()).chain(numbered);
        let free = candidates.find(|candidate| self.taken_names.insert(candidate.clone()));
        free.expect("the numbers do not end")
    }

    fn node_def(&self, id: u32) -> Result<NodeDef> {
        let node = self.contents.node(id)?;
        let inputs = node.inputs.iter().map(|&input| self.output_name(input));
        let control_inputs = node.control_inputs.iter().map(|id| match self.node_names.get(id) {
            Some(name) => Ok(format!("^{name}")),
            None => Err(outside(self.contents.node(*id)?)),
        });
        let inputs = inputs.chain(control_inputs).collect::<Result<_>>();

        let mut node_def = node.to_proto(inputs.map_err(|error| node.blame(error))?);
        node_def.name.clone_from(&self.node_names[&id]);
        Ok(node_def)
    }

    /// An output as a function's body spells it: an argument's name, or `node:result:element`.
    fn output_name(&self, output: Endpoint) -> Result<String> {
        if let Some(argument) = self.arguments.get(&output) {
            return Ok(argument.clone());
        }
        let node = self.contents.node(output.node)?;
        if !self.body.contains(&output.node) {
            return Err(outside(node));
        }

        let index = output.index as usize;
        for result in &node.def()?.outputs {
            let range = node.output_range(&result.name)?;
            if range.contains(&index) {
                let element = index - range.start;
                return Ok(format!("{}:{}:{element}", self.node_names[&output.node], result.name));
            }
        }
        refuse!("'{}' has no output {index}", node.name)
    }
}

fn outside(node: &Node) -> tenon_core::Error {
    error!(InvalidArgument, "'{}' is needed, but is neither an input nor in the body", node.name)
}

/// A node's name as TensorFlow turns it into an argument's: lowercase letters, digits and
/// underscores, with a letter first.
fn arg_name(node_name: &str) -> String {
    let from_first_letter = node_name.chars().skip_while(|c| !c.is_ascii_alphabetic());
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let name: String = from_first_letter.map(plain).collect();
    if name.is_empty() { "unknown".to_owned() } else { name }
}
