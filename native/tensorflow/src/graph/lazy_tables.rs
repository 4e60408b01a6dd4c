//! Lookup tables that fill themselves on first use.
//!
//! A frozen graph has no init op to fill its tables, and few callers know which node to run. So a
//! request that uses a table gets `if the table is empty { run its initializer }` put before it.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_core::op::{Binary, Control, Host, HostOp};
use tenon_core::{
    Endpoint, Environment, Fact, Graph, Op, Request, Result, Tensor, Transaction, Value,
};

use crate::Node;
use crate::function::NodeList;
use crate::lower::{self, Rules};
use crate::node::needed_ids;
use crate::op_def::OpDef;

/// The lowered ops that fill one table.
struct Initializer {
    /// The node that declares the table.
    table: u32,
    /// The ops that fill it.
    graph: Graph,
}

/// Puts a branch before `main`, the lowered graph of a request, for each table that the request
/// uses. The branch fills the table if it is empty.
pub fn prepend_initializers(
    source: NodeList,
    rules: &Rules,
    request: &Request,
    main: Graph,
) -> Result<Graph> {
    let initializers = find_initializers(source, rules, request);
    if initializers.is_empty() {
        return Ok(main);
    }

    let mut graph = Graph::default();
    for initializer in initializers {
        let size = lower_table_size(source, rules, initializer.table)?;
        let size = append(&mut graph, &size, None)?[0];
        let zero = graph.constant(Tensor::scalar(0i64));
        let is_empty = graph.add(Binary::Equal, &[size, zero])?;
        let if_empty = graph.add(Control::When(true), &[is_empty])?;
        append(&mut graph, &initializer.graph, Some(if_empty))?;
    }
    graph.outputs = append(&mut graph, &main, None)?;
    Ok(graph)
}

/// An initializer for each table that a request uses and does not fill itself, where there is one.
fn find_initializers(source: NodeList, rules: &Rules, request: &Request) -> Vec<Initializer> {
    let needed = needed_ids(source.nodes, &request.feeds, &request.fetches, &request.targets);
    // These are the immutable tables. The ops of mutable ones start with `Mutable`.
    let is_table = |&id: &u32| source.node(id).op.starts_with("HashTable");
    let mut unfilled: BTreeSet<u32> = needed.iter().copied().filter(is_table).collect();
    if unfilled.is_empty() {
        return Vec::new();
    }

    // The request's own nodes go first: a table that one of them fills needs no other initializer.
    let other_nodes = (0..source.nodes.len() as u32).filter(|id| !needed.contains(id));
    let mut initializers = Vec::new();
    for id in needed.iter().copied().chain(other_nodes) {
        let node = source.node(id);
        let Some(table) = table_it_may_fill(source, node) else { continue };
        if !unfilled.contains(&table) {
            continue;
        }
        let lowered = lower_initializer(source, rules, id);
        if needed.contains(&id) {
            if lowered.is_some() || fills_table(&node.op) {
                unfilled.remove(&table);
            }
        } else if let Some(graph) = lowered {
            unfilled.remove(&table);
            initializers.push(Initializer { table, graph });
        }
    }
    initializers
}

fn fills_table(op: &str) -> bool {
    op.starts_with("InitializeTable") || op.starts_with("LookupTableImport")
}

/// The producer of a node's first input, if the node looks like the initializer of a table there.
fn table_it_may_fill(source: NodeList, node: &Node) -> Option<u32> {
    let (table, other_inputs) = node.inputs.split_first()?;
    // TensorFlow 2 wraps an initializer in a function of the table and of constants.
    let may_wrap_initializer = node.op == "StatefulPartitionedCall"
        && other_inputs.iter().all(|input| source.node(input.node).op == "Const");
    (fills_table(&node.op) || may_wrap_initializer).then_some(table.node)
}

/// Lowers a node as the target of a run without feeds, and gives the graph if it does fill a table.
/// An initializer that has to be fed, or that reads a checkpoint, is the caller's to run.
fn lower_initializer(source: NodeList, rules: &Rules, id: u32) -> Option<Graph> {
    let request = Request { targets: vec![id], ..Request::default() };
    let graph =
        lower::request(source, rules.clone(), &request, &[], lower::Objects::Refused).ok()?;
    let ops = || graph.nodes().iter().flat_map(|node| &node.origins).map(|origin| &*origin.op);
    let is_usable = ops().any(fills_table) && !ops().any(|op| op == "RestoreV2");
    is_usable.then_some(graph)
}

/// A graph that gives the number of a table's entries. It is lowered from a list of two nodes: the
/// table, and one that asks for its size.
fn lower_table_size(source: NodeList, rules: &Rules, table: u32) -> Result<Graph> {
    let table = Node { control_inputs: Vec::new(), ..source.node(table).clone() };
    let mut size = Node {
        name: table.name.clone(),
        op: "LookupTableSizeV2".into(),
        inputs: vec![Endpoint { node: 0, index: 0 }],
        ..Node::default()
    };
    size.define(OpDef::registered(&size.op))?;

    let nodes = [table, size].map(Arc::new);
    let request = Request { fetches: vec![Endpoint { node: 1, index: 0 }], ..Request::default() };
    lower::request(
        NodeList { nodes: &nodes, ..source },
        rules.clone(),
        &request,
        &[],
        lower::Objects::Refused,
    )
}

/// Copies `more` to the end of `graph`, and returns its outputs there. If it is an initializer,
/// `if_empty` is the token of the branch that its ops go into: the output of the `When` op.
fn append(graph: &mut Graph, more: &Graph, if_empty: Option<Value>) -> Result<Vec<Value>> {
    let offset = graph.nodes().len();
    let shifted = |value: &Value| Value { node: offset + value.node, ..*value };
    for node in more.nodes() {
        graph.set_origins(node.origins.clone());
        graph.set_scope(node.scope.as_ref().map(shifted).or(if_empty));
        let op = match &node.op {
            Op::Host(host) if if_empty.is_some() && host.has_effects() => {
                Host::new(AutoCommit(host.clone())).into()
            }
            op => op.clone(),
        };
        graph.add_node(op, &Vec::from_iter(node.inputs.iter().map(shifted)))?;
    }
    graph.set_scope(None);
    Ok(more.outputs.iter().map(shifted).collect())
}

/// Runs an initializer's op in a transaction of its own, so that its work stays even if the run
/// fails. If it were undone, runs with a short timeout would never get past it.
#[derive(Debug)]
struct AutoCommit(Host);

impl HostOp for AutoCommit {
    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        self.0.infer(inputs)
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let transaction = Transaction::begin();
        let outputs =
            self.0.run(inputs, Environment { transaction: &transaction, ..environment })?;
        let commit = transaction.prepare()?;
        commit();
        Ok(outputs)
    }

    fn has_effects(&self) -> bool {
        true
    }
}
