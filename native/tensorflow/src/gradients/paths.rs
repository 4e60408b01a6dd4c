//! Which outputs lie between the xs and the ys, and so need gradients.
//!
//! The *ys* are the outputs that are differentiated, and the *xs* those with respect to which they
//! are.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::{Endpoint, Result, ensure, error, limit};
use tenon_formats::DataType;

use super::formulas;
use super::rule::{Rule, is_differentiable};
use crate::Node;
use crate::graph::GraphEditor;
use crate::lower::check_expansion;

/// The part of a graph that gradients flow through.
pub struct Paths {
    /// The nodes that the ys depend on, each after those that it reads.
    order: Vec<u32>,
    /// The outputs that depend on an x through differentiable ops.
    active: HashSet<Endpoint>,
}

impl Paths {
    /// Finds the paths, and inlines the calls on them, one level of nesting at a time. A call has
    /// no gradient rule, so the gradient must pass through the nodes of its function.
    pub fn find(
        editor: &mut GraphEditor,
        ys: &[Endpoint],
        xs: &[Endpoint],
        custom_ops: &HashSet<String>,
    ) -> Result<Self> {
        let sources = differentiable_xs(editor, ys, xs)?;
        let original_nodes = editor.nodes().len();
        for _level in 0..=limit::NESTING.get() {
            let ancestors = Ancestors::of(editor.nodes(), ys);
            let active = ancestors.active_outputs(editor.nodes(), &sources, custom_ops);
            let paths = Self { order: ancestors.order, active };

            let is_active_call = |&id: &u32| {
                let node = &editor.nodes()[id as usize];
                editor.is_call(node) && node.inputs.iter().any(|&input| paths.is_active(input))
            };
            let calls = Vec::from_iter(paths.backwards().filter(is_active_call));
            if calls.is_empty() {
                return Ok(paths);
            }
            for call in calls {
                editor.inline(call)?;
                check_expansion(editor.nodes().len() - original_nodes)?;
            }
        }
        Err(limit::NESTING.exceeded("calls are nested too deep"))
    }

    /// Whether an output depends on an x through differentiable ops.
    pub fn is_active(&self, output: Endpoint) -> bool {
        self.active.contains(&output)
    }

    /// The nodes that the ys depend on, each before those that it reads.
    pub fn backwards(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.order.iter().rev().copied()
    }
}

/// The xs whose type can have gradients. It fails for an x that no y depends on at all.
fn differentiable_xs(
    editor: &mut GraphEditor,
    ys: &[Endpoint],
    xs: &[Endpoint],
) -> Result<Vec<Endpoint>> {
    let readers = Ancestors::of(editor.nodes(), ys).readers;
    let ys: HashSet<_> = ys.iter().collect();
    let mut differentiable = Vec::new();
    for &x in xs {
        let name = format!("{}:{}", editor.nodes()[x.node as usize].name, x.index);
        ensure!(readers.contains_key(&x) || ys.contains(&x), "no y depends on '{name}'");

        let mut data_type = editor.data_type(x)?;
        if data_type == DataType::RESOURCE {
            let no_variable =
                || error!(InvalidArgument, "'{name}' is not the handle of a variable");
            data_type = editor.fact(x).ok_or_else(no_variable)?.dtype.into();
        }
        if is_differentiable(data_type) {
            differentiable.push(x);
        }
    }
    Ok(differentiable)
}

/// The nodes that some outputs depend on through data, leaving out control inputs.
struct Ancestors {
    /// Each comes after those that it reads.
    order: Vec<u32>,
    /// For each output, its readers among those nodes.
    readers: HashMap<Endpoint, Vec<Reader>>,
}

/// One input of one node.
struct Reader {
    node: u32,
    position: u32,
}

impl Ancestors {
    fn of(nodes: &[Arc<Node>], ys: &[Endpoint]) -> Self {
        enum Task {
            Enter(u32),
            Leave(u32),
        }

        let mut order = Vec::new();
        let mut readers: HashMap<_, Vec<_>> = HashMap::new();
        let mut seen = HashSet::new();
        let mut stack = Vec::from_iter(ys.iter().map(|y| Task::Enter(y.node)));
        while let Some(task) = stack.pop() {
            match task {
                Task::Leave(id) => order.push(id),
                Task::Enter(id) if !seen.insert(id) => {}
                Task::Enter(id) => {
                    stack.push(Task::Leave(id));
                    for (&input, position) in nodes[id as usize].inputs.iter().zip(0..) {
                        readers.entry(input).or_default().push(Reader { node: id, position });
                        stack.push(Task::Enter(input.node));
                    }
                }
            }
        }
        Self { order, readers }
    }

    /// The sources, and the outputs that depend on them through ops that do not stop gradients. An
    /// op without a rule does not stop them, so that the backward pass gets to it and reports it.
    fn active_outputs(
        &self,
        nodes: &[Arc<Node>],
        sources: &[Endpoint],
        custom_ops: &HashSet<String>,
    ) -> HashSet<Endpoint> {
        let mut active = HashSet::new();
        let mut reached_nodes = HashSet::new();
        let mut stack = sources.to_vec();
        while let Some(output) = stack.pop() {
            if !active.insert(output) {
                continue;
            }
            for reader in self.readers.get(&output).into_iter().flatten() {
                let node = &nodes[reader.node as usize];
                // These are the indices of the reader's outputs that depend on this input.
                let rule = formulas::rule(&node.op).filter(|_| !custom_ops.contains(&node.op));
                let affected = match rule {
                    Some(Rule::NoGradient) => continue,
                    Some(Rule::PassThrough) => reader.position..reader.position + 1,
                    // All its outputs were marked when it was reached through another input.
                    _ if !reached_nodes.insert(reader.node) => continue,
                    _ => 0..node.output_types.len() as u32,
                };
                for index in affected {
                    if node.output_type(index).is_ok_and(is_differentiable) {
                        stack.push(Endpoint { node: reader.node, index });
                    }
                }
            }
        }
        active
    }
}
