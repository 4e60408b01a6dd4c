//! Where each of the user's nodes runs and why, and what is copied on the way.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::op::Control;
use tenon_core::{Device, Fact, Graph, Node, Op, Origin, Tensor, Value};

use crate::placement::Reason;
use crate::plan::{Action, Plan};

/// The placement of a run.
#[derive(Clone, Debug)]
pub struct Report {
    /// Each node that the run needs: first those that compute, then the feeds and constants.
    pub nodes: Vec<Placement>,
    /// The copies between devices that each run makes, in order. Constants are copied once before.
    pub copies: Vec<Transfer>,
}

/// Where one of the user's nodes runs.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The node.
    pub origin: Arc<Origin>,
    /// Its device.
    pub device: Device,
    /// Why it is there, in words.
    pub reason: String,
    /// The nodes that it reads.
    pub inputs: Vec<Arc<Origin>>,
}

/// A value on its way from one device to another.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// The node that gives it.
    pub origin: Arc<Origin>,
    /// What is known of it before the run.
    pub value: Fact,
    /// Where it is.
    pub from: Device,
    /// Where it is needed.
    pub to: Device,
}

/// What a report is made from.
pub(crate) struct Run<'a> {
    pub plan: &'a Plan,
    pub feeds: &'a [Tensor],
    pub fetch_devices: &'a [Device],
    /// The device of the nodes that name none, and why.
    pub default: (Device, String),
}

/// Where an optimised node's outputs lie, why, and how much that says about its origins.
#[derive(Clone)]
struct Fate {
    device: Device,
    reason: String,
    weight: u8,
}

/// The edges between the user's nodes, each once. One of those may have become many lowered ones.
fn sources_by_name(lowered: &Graph) -> HashMap<&str, Vec<Arc<Origin>>> {
    let (mut sources, mut listed) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for node in lowered.nodes() {
        let Some(Origin { name, .. }) = node.origins.first().map(Arc::as_ref) else { continue };
        for source in
            node.inputs.iter().filter_map(|&input| lowered.producer(input).origins.first())
        {
            if source.name != *name && listed.insert((name, &source.name)) {
                sources.entry(name.as_str()).or_default().push(source.clone());
            }
        }
    }
    sources
}

impl Run<'_> {
    pub fn report(&self, lowered: &Graph) -> Report {
        let fates = self.fates();
        let mut decisive: HashMap<&str, (&Node, &Fate)> = HashMap::new();
        for (node, fate) in self.plan.graph.nodes().iter().zip(&fates) {
            for origin in &node.origins {
                let known = decisive.entry(&origin.name).or_insert((node, fate));
                if fate.weight >= known.1.weight {
                    *known = (node, fate);
                }
            }
        }
        let mut sources = sources_by_name(lowered);
        let place = |origin: &Arc<Origin>| {
            let (device, reason) = match decisive.get(origin.name.as_str()) {
                None => (self.default.0, "optimised away".to_owned()),
                Some((node, fate)) if node.origins[0].name != origin.name => {
                    (fate.device, format!("fused with '{}': {}", node.origins[0].name, fate.reason))
                }
                Some((_, fate)) => (fate.device, fate.reason.clone()),
            };
            let inputs = sources.remove(origin.name.as_str()).unwrap_or_default();
            Placement { origin: origin.clone(), device, reason, inputs }
        };

        let is_source = |node: &&Node| matches!(node.op, Op::Input(_) | Op::Const(_));
        let (given, computing): (Vec<_>, Vec<_>) = lowered.nodes().iter().partition(is_source);
        let origins = computing.into_iter().chain(given).flat_map(|node| &node.origins);
        let mut listed = HashSet::new();
        let nodes =
            origins.filter(|origin| listed.insert(origin.name.as_str())).map(place).collect();
        Report { nodes, copies: self.copies(&fates) }
    }

    fn fates(&self) -> Vec<Fate> {
        let mut steps = self.plan.steps.iter();
        let mut fates: Vec<Fate> = Vec::new();
        for node in self.plan.graph.nodes() {
            let fate =
                |device, reason: &str, weight| Fate { device, reason: reason.to_owned(), weight };
            let own = match &node.op {
                Op::Input(input) => match self.feeds[input.position].device() {
                    Device::Cpu => fate(Device::Cpu, "fed from the host", 3),
                    gpu => fate(gpu, "fed from this GPU", 3),
                },
                Op::Const(_) => fate(Device::Cpu, "a constant, kept wherever it is read", 0),
                Op::Control(Control::Update) => self.seated(Device::Cpu, &Reason::Control),
                op => {
                    let step = steps.next().expect("every other node is a step");
                    match (&step.action, op, step.spill.get()) {
                        (Action::Read(access, _), ..) => {
                            let device = self.plan.accesses[*access].cell.device();
                            fate(device, "where the variable lies", 1)
                        }
                        (_, Op::Reshape(_) | Op::Expect(_) | Op::Assign(_), _) => {
                            fate(fates[node.inputs[0].node].device, "where its input lies", 1)
                        }
                        (_, Op::Control(Control::Merge | Control::Carry(_)), _) => {
                            let last = node.inputs[node.inputs.len() - 1];
                            fate(fates[last.node].device, "where its input lies", 1)
                        }
                        (.., Some(spill)) => fate(Device::Cpu, &spill.reason, 5),
                        _ => self.seated(step.seat.device, &step.seat.reason),
                    }
                }
            };
            fates.push(own);
        }
        fates
    }

    fn seated(&self, device: Device, reason: &Reason) -> Fate {
        let (reason, weight) = match reason {
            Reason::Shapes => ("shapes are computed on the host", 2),
            Reason::Assertion => ("assertions are checked on the host", 2),
            Reason::Control => ("the host decides what runs", 2),
            Reason::Default => (self.default.1.as_str(), 4),
            Reason::Named => ("the device that the node names", 4),
            Reason::HostOp => ("the op runs on the host only", 5),
            Reason::SparseRows => ("sparse updates keep the variable on the host", 5),
            Reason::Displaced(why) => (why.as_str(), 5),
        };
        Fate { device, reason: reason.to_owned(), weight }
    }

    fn copies(&self, fates: &[Fate]) -> Vec<Transfer> {
        let graph = &self.plan.graph;
        let mut needs: Vec<(Value, Device)> = Vec::new();
        for (node, fate) in graph.nodes().iter().zip(fates) {
            for (index, &input) in node.inputs.iter().enumerate() {
                if node.op.is_parameter(index, node.inputs.len()) {
                    needs.push((input, Device::Cpu));
                } else if node.op.reads_elements(index)
                    && !matches!(node.op, Op::Control(_))
                    && !matches!(graph.producer(input).op, Op::Const(_))
                {
                    needs.push((input, fate.device));
                }
            }
        }
        let fetch_devices =
            self.fetch_devices.iter().copied().chain(std::iter::repeat(Device::Cpu));
        needs.extend(graph.outputs.iter().copied().zip(fetch_devices));

        let mut made = HashSet::new();
        needs.retain(|&need| fates[need.0.node].device != need.1 && made.insert(need));
        let transfer = |(value, to): (Value, Device)| {
            let origin = graph.producer(value).origins.last()?.clone();
            Some(Transfer {
                origin,
                value: graph.fact(value).clone(),
                from: fates[value.node].device,
                to,
            })
        };
        needs.into_iter().filter_map(transfer).collect()
    }
}
