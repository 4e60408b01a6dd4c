//! A plan: prepared kernels in order, and when each value dies. It is immutable, shared by all
//! callers, and holds for any shapes.

use std::ops::Range;
use std::sync::Arc;

use tenon_core::op::Variable;
use tenon_core::{Backend, Graph, Kernel, Node, Op, Result, Tensor, Value};

use crate::variables::{Cell, Variables};

/// The steps that compute a graph.
pub(crate) struct Plan {
    pub graph: Graph,
    /// The `Input` nodes, whose feeds are checked before anything runs.
    pub feeds: Vec<usize>,
    pub steps: Vec<Step>,
    pub results: Vec<Source>,
    /// How many slots the steps write.
    pub slots: usize,
}

/// Where a step finds a value.
#[derive(Clone)]
pub(crate) enum Source {
    Feed(usize),
    Constant(Tensor),
    Slot(usize),
}

/// One node's work.
pub(crate) struct Step {
    pub node: usize,
    pub action: Action,
    pub inputs: Vec<Source>,
    pub outputs: Range<usize>,
    /// The slots that no later step reads.
    pub releases: Vec<usize>,
    /// Whether an output's memory outlives the run, and so cannot be a borrowed buffer.
    pub escapes: bool,
}

/// What a step does.
pub(crate) enum Action {
    Compute(Option<Arc<dyn Kernel>>),
    Read(Arc<Cell>, Variable),
    Assign(Arc<Cell>, Variable),
}

impl Plan {
    /// Prepares a kernel for each node that needs one.
    pub fn new(graph: Graph, cpu: &dyn Backend, variables: &Variables) -> Result<Self> {
        let escaping = escaping_nodes(&graph);
        let mut sources: Vec<Vec<Source>> = Vec::with_capacity(graph.nodes().len());
        let (mut feeds, mut steps, mut slots) = (Vec::new(), Vec::new(), 0);
        for (position, node) in graph.nodes().iter().enumerate() {
            let own = match &node.op {
                Op::Input(input) => {
                    feeds.push(position);
                    vec![Source::Feed(input.position)]
                }
                Op::Const(tensor) => vec![Source::Constant(tensor.clone())],
                _ => {
                    let outputs = slots..slots + node.outputs.len();
                    slots = outputs.end;
                    steps.push(Step {
                        node: position,
                        action: action(&graph, node, cpu, variables)?,
                        inputs: locate(&sources, &node.inputs),
                        outputs: outputs.clone(),
                        releases: Vec::new(),
                        escapes: escaping[position],
                    });
                    outputs.map(Source::Slot).collect()
                }
            };
            sources.push(own);
        }
        let results = locate(&sources, &graph.outputs);
        schedule_releases(&mut steps, &results, slots);
        Ok(Self { graph, feeds, steps, results, slots })
    }
}

fn locate(sources: &[Vec<Source>], values: &[Value]) -> Vec<Source> {
    values.iter().map(|value| sources[value.node][value.index].clone()).collect()
}

fn action(graph: &Graph, node: &Node, cpu: &dyn Backend, variables: &Variables) -> Result<Action> {
    Ok(match &node.op {
        Op::Read(variable) => Action::Read(variables.cell(variable), variable.clone()),
        Op::Assign(variable) => Action::Assign(variables.cell(variable), variable.clone()),
        op if op.needs_kernel() => {
            let inputs = graph.facts(&node.inputs);
            let kernel = cpu.prepare(op, &inputs, &node.outputs);
            Action::Compute(Some(kernel.map_err(|error| node.blame(error, &inputs))?))
        }
        _ => Action::Compute(None),
    })
}

/// For each node, whether its memory is returned or assigned, directly or under another shape.
fn escaping_nodes(graph: &Graph) -> Vec<bool> {
    let mut escaping = vec![false; graph.nodes().len()];
    graph.outputs.iter().for_each(|value| escaping[value.node] = true);
    for (position, node) in graph.nodes().iter().enumerate().rev() {
        let aliases = matches!(node.op, Op::Reshape(_) | Op::Expect(_));
        if matches!(node.op, Op::Assign(_)) || (aliases && escaping[position]) {
            escaping[node.inputs[0].node] = true;
        }
    }
    escaping
}

fn schedule_releases(steps: &mut [Step], results: &[Source], slots: usize) {
    let slot_of =
        |source: &Source| if let Source::Slot(slot) = source { Some(*slot) } else { None };
    let mut needed_later = vec![false; slots];
    results.iter().filter_map(slot_of).for_each(|slot| needed_later[slot] = true);
    for step in steps.iter_mut().rev() {
        let touched = step.inputs.iter().filter_map(slot_of).chain(step.outputs.clone());
        step.releases =
            touched.filter(|&slot| !std::mem::replace(&mut needed_later[slot], true)).collect();
    }
}
