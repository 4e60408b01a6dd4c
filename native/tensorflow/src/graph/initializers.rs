//! Tables that fill themselves on first use. A frozen graph has no init op to do that, and few
//! callers know which node to run.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_core::op::{Binary, Control, Host, HostOp};
use tenon_core::{
    Endpoint, Environment, Fact, Graph, Op, Request, Result, Tensor, Transaction, Value,
};

use super::support::needed_ids;
use crate::Node;
use crate::op_def::OpDef;

/// Lowers a request without feeds.
type Lower<'a> = &'a dyn Fn(&[Arc<Node>], &Request) -> Result<Graph>;

/// A request's lowered graph, after branches that fill the tables it uses if they are empty.
pub fn prepend(nodes: &[Arc<Node>], request: &Request, main: Graph, lower: Lower) -> Result<Graph> {
    let mut graph = Graph::default();
    for (table, initializer) in initializers(nodes, request, lower) {
        let size = append(&mut graph, &size_of(&nodes[table as usize], lower)?, None)?[0];
        let zero = graph.constant(Tensor::scalar(0i64));
        let is_empty = graph.add(Binary::Equal, &[size, zero])?;
        let token = graph.add(Control::When(true), &[is_empty])?;
        append(&mut graph, &initializer, Some(token))?;
    }
    if graph.nodes().is_empty() {
        return Ok(main);
    }
    graph.outputs = append(&mut graph, &main, None)?;
    Ok(graph)
}

/// The tables that a request uses and does not fill, each with a graph that fills it.
fn initializers(nodes: &[Arc<Node>], request: &Request, lower: Lower) -> Vec<(u32, Graph)> {
    let op = |id: u32| nodes[id as usize].op();
    let needed = needed_ids(nodes, &request.feeds, &request.fetches, &request.targets);
    let mut tables: BTreeSet<_> =
        needed.iter().copied().filter(|&id| op(id).starts_with("HashTable")).collect();
    let fills = |op: &str| op.starts_with("InitializeTable") || op.starts_with("LookupTableImport");
    let filled_by = |node: &Node| {
        let (table, others) = node.inputs.split_first()?;
        // TensorFlow 2 wraps an initializer in a function.
        let may_wrap = || others.iter().all(|input| op(input.node) == "Const");
        (fills(&node.op) || (node.op == "StatefulPartitionedCall" && may_wrap()))
            .then_some(table.node)
    };
    let candidates = (0..).zip(nodes).filter_map(|(id, node)| Some((id, filled_by(node)?)));
    let (own, others): (Vec<_>, Vec<_>) = candidates.partition(|(id, _)| needed.contains(id));

    let mut found = Vec::new();
    for (id, table) in own.into_iter().chain(others) {
        // One that has to be fed, or that reads a checkpoint, is the caller's to run.
        let request = Request { targets: vec![id], ..Request::default() };
        let lowered = tables.contains(&table).then(|| lower(nodes, &request).ok()).flatten();
        let usable = lowered.filter(|graph| {
            let ops = || graph.nodes().iter().flat_map(|node| &node.origins).map(|at| &*at.op);
            ops().any(fills) && !ops().any(|op| op == "RestoreV2")
        });
        if needed.contains(&id) && (usable.is_some() || fills(op(id))) {
            tables.remove(&table);
        } else if let Some(graph) = usable {
            tables.remove(&table);
            found.push((table, graph));
        }
    }
    found
}

/// A graph that gives the number of a table's entries.
fn size_of(table: &Node, lower: Lower) -> Result<Graph> {
    let table = Node { control_inputs: Vec::new(), ..table.clone() };
    let mut size = Node {
        name: table.name.clone(),
        op: "LookupTableSizeV2".into(),
        inputs: vec![Endpoint { node: 0, index: 0 }],
        ..Node::default()
    };
    size.define(OpDef::registered(&size.op))?;
    let request = Request { fetches: vec![Endpoint { node: 1, index: 0 }], ..Request::default() };
    lower(&[table, size].map(Arc::new), &request)
}

/// Copies a graph into another, and returns its outputs there. Only an initializer has a scope.
fn append(graph: &mut Graph, more: &Graph, scope: Option<Value>) -> Result<Vec<Value>> {
    let first = graph.nodes().len();
    let moved = |value: &Value| Value { node: first + value.node, ..*value };
    for node in more.nodes() {
        graph.set_origins(node.origins.clone());
        graph.set_scope(node.scope.as_ref().map(moved).or(scope));
        let op = match &node.op {
            Op::Host(host) if scope.is_some() && host.has_effects() => {
                Host::new(Lasting(host.clone())).into()
            }
            op => op.clone(),
        };
        graph.add_node(op, &Vec::from_iter(node.inputs.iter().map(moved)))?;
    }
    graph.set_scope(None);
    Ok(more.outputs.iter().map(moved).collect())
}

/// An initializer's op, whose work stays even if the run fails. It is part of preparing the model,
/// like the plan: if it were undone, runs with a short timeout would never get past it.
#[derive(Debug)]
struct Lasting(Host);

impl HostOp for Lasting {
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
