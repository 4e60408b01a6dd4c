//! Replacing calls by their functions' nodes, in a list of nodes that serves one request.
//!
//! Unlike the inlining that gradients do, this lets each node depend only on what it reads:
//!
//! | Node | Its inputs | Its control inputs |
//! |---|---|---|
//! | the *entry*, an `IdentityN` | the call's | the call's |
//! | each of the function's nodes | its own, with the call's inputs for the arguments | its own, and the entry |
//! | the *exit*, an `IdentityN` with the call's id | the results | the entry, and the function's effects |
//! | an `Identity` for each of the call's outputs | that result | the exit |
//!
//! Nothing reads the entry or the exit. They keep the call's place in the order of effects. Each is
//! a `NoOp` if it has no inputs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tenon_core::{Endpoint, Request, Result, error};

use super::listing::InnerNode;
use crate::function::Body;
use crate::graph::Contents;
use crate::graph::import::move_into;
use crate::graph::inline::into_identity_n;
use crate::lower::check_expansion;
use crate::node::OpKind;
use crate::op_def::OpDef;
use crate::{Attr, Node};

/// A request, and the nodes that its ids refer to. The graph's own nodes come first.
pub struct Opened {
    pub nodes: Vec<Arc<Node>>,
    pub request: Request,
    /// The id of each opened call's entry.
    pub entries: HashSet<u32>,
}

/// Opens the calls around some inner nodes.
pub struct Opener<'a> {
    contents: &'a Contents,
    nodes: Vec<Arc<Node>>,
    entries: HashSet<u32>,
    /// The ids of the functions' nodes, by their full names.
    added_ids: HashMap<String, u32>,
    /// The id here of each inner node, by the id that the request has for it.
    exposed_ids: HashMap<u32, u32>,
    /// For each node whose outputs have moved, the id of the first `Identity`. The others follow it.
    first_outputs: HashMap<u32, u32>,
}

impl<'a> Opener<'a> {
    pub fn new(contents: &'a Contents) -> Result<Self> {
        let mut opener = Self {
            contents,
            nodes: contents.nodes.clone(),
            entries: HashSet::new(),
            added_ids: HashMap::new(),
            exposed_ids: HashMap::new(),
            first_outputs: HashMap::new(),
        };
        // A call that gradients have inlined has an entry and an exit too, but nodes read those.
        for &exit in BTreeSet::from_iter(contents.inlined_calls.keys()) {
            let entry = contents.nodes[exit as usize].control_inputs[0];
            opener.entries.insert(entry);
            for id in [entry, exit] {
                opener.add_outputs(id, &contents.nodes[id as usize])?;
            }
        }
        Ok(opener)
    }

    /// Opens the calls around the inner node that a request knows by this id.
    pub fn expose(&mut self, id: u32, inner: &InnerNode) -> Result<()> {
        for call in &inner.calls {
            self.open(self.find(call)?)?;
        }
        self.exposed_ids.insert(id, self.find(&inner.name)?);
        Ok(())
    }

    /// Translates a request whose inner nodes are all exposed.
    pub fn finish(mut self, request: &Request) -> Result<Opened> {
        let mut request = request.clone();
        for output in request.feeds.iter_mut().chain(&mut request.fetches) {
            output.node = self.translate(output.node)?;
            self.nodes[output.node as usize].output_type(output.index)?;
            *output = moved(*output, &self.first_outputs);
        }
        for target in &mut request.targets {
            *target = self.translate(*target)?;
        }

        for node in &mut self.nodes {
            if node.inputs.iter().any(|input| self.first_outputs.contains_key(&input.node)) {
                for input in &mut Arc::make_mut(node).inputs {
                    *input = moved(*input, &self.first_outputs);
                }
            }
        }
        Ok(Opened { nodes: self.nodes, request, entries: self.entries })
    }

    fn translate(&self, id: u32) -> Result<u32> {
        match self.exposed_ids.get(&id) {
            Some(&exposed) => Ok(exposed),
            None => self.contents.node(id).map(|_| id),
        }
    }

    fn find(&self, name: &str) -> Result<u32> {
        let id = self.contents.ids.get(name).or_else(|| self.added_ids.get(name));
        id.copied().ok_or_else(|| error!(NotFound, "the graph has no node named '{name}'"))
    }

    /// Opens a node, unless it is no call. One that is open already is none.
    fn open(&mut self, id: u32) -> Result<()> {
        let call = self.nodes[id as usize].clone();
        let Some(body) = self.contents.body_of(&call).map_err(|error| call.blame(error))? else {
            return Ok(());
        };
        check_expansion(self.nodes.len() - self.contents.nodes.len() + body.nodes.len())?;

        let entry = self.push(into_identity_n(Node::clone(&call), &call.input_types()?)?);
        self.entries.insert(entry);
        let links = Links::new(&call, &body, entry);
        self.add_body(&call, &body, &links);

        let mut exit = Node::clone(&call);
        exit.inputs = body.results.iter().map(|&result| links.output(result)).collect();
        exit.control_inputs = vec![entry];
        exit.control_inputs.extend(body.effects.iter().map(|&effect| links.node(effect)));
        self.add_outputs(id, &exit)?;
        self.nodes[id as usize] = Arc::new(into_identity_n(exit, &call.output_types)?);
        Ok(())
    }

    fn add_body(&mut self, call: &Node, body: &Body, links: &Links) {
        let scope = format!("{}/", call.name);
        let has_loops = body.nodes.iter().any(|node| node.kind() == OpKind::Enter);
        for node in &body.nodes[links.argument_nodes as usize..] {
            // A node in a loop of TensorFlow 1 may have no edge from outside it.
            let reads_other_nodes = node.dependencies().any(|id| id >= links.argument_nodes);
            let may_be_in_loop = has_loops && reads_other_nodes;

            let mut node = Node::clone(node);
            node.inputs.iter_mut().for_each(|input| *input = links.output(*input));
            node.control_inputs.iter_mut().for_each(|id| *id = links.node(*id));
            if !may_be_in_loop {
                node.control_inputs.insert(0, links.entry);
            }
            move_into(&scope, &mut node);
            node.inherit_from(call);

            let name = node.name.clone();
            let id = self.push(node);
            self.added_ids.entry(name).or_insert(id);
        }
    }

    /// Adds an `Identity` for each output of an `IdentityN`, which needs just that input of it.
    fn add_outputs(&mut self, id: u32, all: &Node) -> Result<()> {
        self.first_outputs.insert(id, self.nodes.len() as u32);
        for (&input, &data_type) in all.inputs.iter().zip(&all.output_types) {
            let mut output = Node {
                name: all.name.clone(),
                op: "Identity".into(),
                device: all.device.clone(),
                inputs: vec![input],
                control_inputs: vec![id],
                attrs: vec![("T".into(), Attr::Type(data_type))],
                ..Node::default()
            };
            output.define(OpDef::registered(&output.op))?;
            self.push(output);
        }
        Ok(())
    }

    fn push(&mut self, node: Node) -> u32 {
        self.nodes.push(Arc::new(node));
        self.nodes.len() as u32 - 1
    }
}

/// What gives an output, now that the calls are open.
fn moved(output: Endpoint, first_outputs: &HashMap<u32, u32>) -> Endpoint {
    match first_outputs.get(&output.node) {
        Some(first) => Endpoint { node: first + output.index, index: 0 },
        None => output,
    }
}

/// Maps the ids in a function's body to those in the list, where its nodes follow the entry.
struct Links {
    entry: u32,
    /// How many `_Arg` nodes the body starts with. The list does not get them.
    argument_nodes: u32,
    /// What the call passes for each output of those.
    arguments: HashMap<Endpoint, Endpoint>,
}

impl Links {
    fn new(call: &Node, body: &Body, entry: u32) -> Self {
        let argument_nodes = body.nodes.iter().take_while(|node| node.kind() == OpKind::Argument);
        let arguments = body.arguments.iter().copied().zip(call.inputs.iter().copied());
        Self {
            entry,
            argument_nodes: argument_nodes.count() as u32,
            arguments: arguments.collect(),
        }
    }

    fn node(&self, id: u32) -> u32 {
        id.checked_sub(self.argument_nodes).map_or(self.entry, |position| self.entry + 1 + position)
    }

    fn output(&self, at: Endpoint) -> Endpoint {
        self.arguments.get(&at).copied().unwrap_or(Endpoint { node: self.node(at.node), ..at })
    }
}
