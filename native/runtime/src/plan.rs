//! A plan: prepared kernels in order, and when each value dies. It is immutable, shared by all
//! callers, and holds for any shapes.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tenon_core::op::Variable;
use tenon_core::{Device, Graph, Kernel, Node, Op, Result, Tensor, Value};

use crate::devices::Devices;
use crate::lane::Lifetime;
use crate::placement::Seat;
use crate::variables::{Cell, Variables};

/// The steps that compute a graph.
pub(crate) struct Plan {
    pub graph: Arc<Graph>,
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
    /// With its copy on the step's GPU, if that reads it.
    Constant {
        host: Tensor,
        resident: Option<Tensor>,
    },
    Slot(usize),
}

/// One node's work.
pub(crate) struct Step {
    pub node: usize,
    pub action: Action,
    pub seat: Seat,
    pub spill: OnceLock<Spill>,
    pub inputs: Vec<Source>,
    pub outputs: Range<usize>,
    /// The slots that no later step reads.
    pub releases: Vec<usize>,
    /// Of its outputs' memory.
    pub lifetime: Lifetime,
}

/// The CPU's kernel for a step, once its GPU has declined some shapes.
pub(crate) struct Spill {
    pub kernel: Arc<dyn Kernel>,
    pub reason: String,
}

/// What a step does.
pub(crate) enum Action {
    Compute,
    Read(Arc<Cell>, Variable),
    Assign(Arc<Cell>, Variable),
}

impl Plan {
    /// The plan for nodes with these seats. Uploads the constants that GPUs read.
    pub fn new(
        graph: Arc<Graph>,
        seats: Vec<Seat>,
        devices: &Devices,
        variables: &Variables,
    ) -> Result<Self> {
        let escaping = escaping_nodes(&graph);
        let mut sources: Vec<Vec<Source>> = Vec::with_capacity(graph.nodes().len());
        let (mut feeds, mut steps, mut slots) = (Vec::new(), Vec::new(), 0);
        for (position, (node, seat)) in graph.nodes().iter().zip(seats).enumerate() {
            let own = match &node.op {
                Op::Input(input) => {
                    feeds.push(position);
                    vec![Source::Feed(input.position)]
                }
                Op::Const(tensor) => {
                    vec![Source::Constant { host: tensor.clone(), resident: None }]
                }
                _ => {
                    let outputs = slots..slots + node.outputs.len();
                    slots = outputs.end;
                    let mut inputs = locate(&sources, &node.inputs);
                    if seat.device != Device::Cpu && seat.kernel.is_some() {
                        upload(node, &mut inputs, seat.device, devices)
                            .map_err(|error| node.blame(error, graph.facts(&node.inputs)))?;
                    }
                    steps.push(Step {
                        node: position,
                        action: action(node, variables),
                        seat,
                        spill: OnceLock::new(),
                        inputs,
                        outputs: outputs.clone(),
                        releases: Vec::new(),
                        lifetime: if escaping[position] { Lifetime::Own } else { Lifetime::Run },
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

fn upload(node: &Node, inputs: &mut [Source], device: Device, devices: &Devices) -> Result<()> {
    for (position, source) in inputs.iter_mut().enumerate() {
        if let Source::Constant { host, resident } = source
            && !node.op.is_parameter(position, node.inputs.len())
        {
            *resident = Some(devices.resident(host, device)?);
        }
    }
    Ok(())
}

fn action(node: &Node, variables: &Variables) -> Action {
    match &node.op {
        Op::Read(variable) => Action::Read(variables.cell(variable), variable.clone()),
        Op::Assign(variable) => Action::Assign(variables.cell(variable), variable.clone()),
        _ => Action::Compute,
    }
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
