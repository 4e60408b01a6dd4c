//! A plan: prepared kernels in order, and when each value dies. It is immutable, shared by all
//! callers, and holds for any shapes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tenon_core::op::{Control, Variable};
use tenon_core::{Device, Graph, Kernel, Node, Op, Result, Tensor, Value};

use crate::devices::Devices;
use crate::lane::Lifetime;
use crate::placement::Seat;
use crate::releases;
use crate::variables::{Cell, Variables};

/// How many slots may keep a small dead value, which bounds the memory that those take.
const MOST_KEEPING: usize = 256;

/// The steps that compute a graph.
pub(crate) struct Plan {
    pub graph: Arc<Graph>,
    /// The `Input` nodes, whose feeds are checked before anything runs.
    pub feeds: Vec<usize>,
    pub steps: Vec<Step>,
    pub results: Vec<Source>,
    /// How many slots the steps write.
    pub slots: usize,
    /// Whether it may skip steps.
    pub has_branches: bool,
    /// The variables that its steps use, which actions name by their positions here.
    pub accesses: Vec<Access>,
    pub writes_variables: bool,
    /// Whether it writes a variable that it also reads.
    pub updates_variables: bool,
}

/// What a plan does with one variable.
pub(crate) struct Access {
    pub cell: Arc<Cell>,
    pub is_read: bool,
    pub is_written: bool,
    /// The node after which it needs the value no more, if one is sure to be the last.
    pub last_reader: Option<usize>,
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

impl Source {
    pub fn slot(&self) -> Option<usize> {
        if let Self::Slot(slot) = *self { Some(slot) } else { None }
    }
}

/// One node's work.
pub(crate) struct Step {
    pub node: usize,
    /// The slot of the token that it runs under.
    pub scope: Option<usize>,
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
    Read(usize, Variable),
    Assign(usize, Variable),
    Patch(usize, Variable),
    IsSet(usize),
    /// Stores the inputs after the first in these slots, and goes back to a step. When the loop
    /// ends instead, it releases others.
    Repeat {
        head: usize,
        carries: Vec<usize>,
        exit_releases: Vec<usize>,
    },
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
        let mut updates = Updates::new();
        let (accesses, positions) = accesses(&graph, variables);
        for (position, (node, seat)) in graph.nodes().iter().zip(seats).enumerate() {
            let scope = node.scope.and_then(|token| sources[token.node][0].slot());
            let own = match &node.op {
                Op::Input(input) => {
                    feeds.push(position);
                    vec![Source::Feed(input.position)]
                }
                Op::Const(tensor) => {
                    vec![Source::Constant { host: tensor.clone(), resident: None }]
                }
                Op::Control(Control::Update) => {
                    let [carry, next] =
                        [0, 1].map(|i| &sources[node.inputs[i].node][node.inputs[i].index]);
                    updates
                        .entry(scope)
                        .or_default()
                        .extend(carry.slot().map(|slot| (slot, next.clone())));
                    Vec::new()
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
                        scope,
                        action: action(node, &positions),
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
        close_loops(&graph, &mut steps, updates);
        releases::schedule(&mut steps, &results, slots);
        let has_branches = steps.iter().any(|step| step.scope.is_some());
        let writes_variables = accesses.iter().any(|access| access.is_written);
        let updates_variables = accesses.iter().any(|access| access.is_written && access.is_read);
        Ok(Self {
            graph,
            feeds,
            steps,
            results,
            slots,
            has_branches,
            accesses,
            writes_variables,
            updates_variables,
        })
    }

    /// Whether a run may change more than its own values.
    pub fn has_effects(&self) -> bool {
        self.graph.nodes().iter().any(|node| node.op.has_effects())
    }

    /// The slots that a CPU kernel writes again and again; those in loops and branches first.
    pub fn keeping_slots(&self) -> impl Iterator<Item = usize> {
        let keeps = |step: &&Step| {
            let is_carry =
                matches!(self.graph.nodes()[step.node].op, Op::Control(Control::Carry(_)));
            let is_computed = step.seat.kernel.is_some() && step.lifetime == Lifetime::Run;
            step.seat.device == Device::Cpu && (is_computed || is_carry)
        };
        let (inner, outer): (Vec<_>, Vec<_>) =
            self.steps.iter().filter(keeps).partition(|step| step.scope.is_some());
        inner.into_iter().chain(outer).flat_map(|step| step.outputs.clone()).take(MOST_KEEPING)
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

/// For each variable's name, the position of its [`Access`].
type Positions = HashMap<Arc<str>, usize>;

fn accesses(graph: &Graph, variables: &Variables) -> (Vec<Access>, Positions) {
    let (mut accesses, mut positions) = (Vec::new(), Positions::new());
    for (position, node) in graph.nodes().iter().enumerate() {
        let (variable, reads, writes) = match &node.op {
            Op::Read(variable) | Op::IsSet(variable) => (variable, true, false),
            Op::Assign(variable) => (variable, false, true),
            Op::Patch(variable) => (variable, true, true),
            _ => continue,
        };
        let own = *positions.entry(variable.name.clone()).or_insert_with(|| {
            let cell = variables.cell(variable);
            accesses.push(Access { cell, is_read: false, is_written: false, last_reader: None });
            accesses.len() - 1
        });
        let access = &mut accesses[own];
        access.is_read |= reads;
        access.is_written |= writes;
        // A node in a scope may run again, and what is written is needed until the commit.
        access.last_reader = (node.scope.is_none() && !access.is_written).then_some(position);
    }
    (accesses, positions)
}

fn action(node: &Node, positions: &Positions) -> Action {
    match &node.op {
        Op::Read(variable) => Action::Read(positions[&variable.name], variable.clone()),
        Op::Assign(variable) => Action::Assign(positions[&variable.name], variable.clone()),
        Op::Patch(variable) => Action::Patch(positions[&variable.name], variable.clone()),
        Op::IsSet(variable) => Action::IsSet(positions[&variable.name]),
        _ => Action::Compute,
    }
}

/// For the scope of each loop's body, the slots of its variables and their next values.
type Updates = HashMap<Option<usize>, Vec<(usize, Source)>>;

/// Hands each loop's updates to its `Repeat`.
fn close_loops(graph: &Graph, steps: &mut [Step], mut updates: Updates) {
    let mut heads = HashMap::new();
    for (position, step) in steps.iter_mut().enumerate() {
        match graph.nodes()[step.node].op {
            Op::Control(Control::Loop) => _ = heads.insert(Some(step.outputs.start), position),
            Op::Control(Control::Repeat) => {
                let (carries, next): (_, Vec<_>) =
                    updates.remove(&step.scope).into_iter().flatten().unzip();
                let head = heads[&step.inputs[0].slot()];
                step.inputs.extend(next);
                step.action = Action::Repeat { head, carries, exit_releases: Vec::new() };
            }
            _ => {}
        }
    }
}

/// For each node, whether its memory is returned or assigned, directly or under another shape.
fn escaping_nodes(graph: &Graph) -> Vec<bool> {
    let mut escaping = vec![false; graph.nodes().len()];
    graph.outputs.iter().for_each(|value| escaping[value.node] = true);
    for (position, node) in graph.nodes().iter().enumerate().rev() {
        let kept = match node.op {
            Op::Assign(_) => &node.inputs[..],
            Op::Reshape(_) | Op::Expect(_) if escaping[position] => &node.inputs[..1],
            Op::Control(Control::Merge) if escaping[position] => &node.inputs[..],
            _ => &[],
        };
        kept.iter().for_each(|input| escaping[input.node] = true);
    }
    escaping
}
