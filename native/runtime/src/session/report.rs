//! Where each of the user's nodes runs and why, and what is copied on the way.
//!
//! A plan knows the devices of optimised nodes. One of the user's nodes may have become several of
//! those, and one of those may stand for several of the user's, so the report has to map back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::op::{Control, Precision};
use tenon_core::{DType, Device, Fact, Graph, Node, Op, Origin, Tensor, Value};

use crate::devices::Devices;
use crate::placement::Reason;
use crate::plan::{Action, Plan, Step};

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
pub(super) struct Reporter<'a> {
    pub plan: &'a Plan,
    pub feeds: &'a [Tensor],
    pub fetch_devices: &'a [Device],
    /// The device of the nodes that name none.
    pub default_device: Device,
    pub default_reason: String,
    pub devices: &'a Devices,
    /// The session's precision.
    pub precision: Precision,
}

/// Where the outputs of an optimised node lie, and why.
struct Location {
    device: Device,
    reason: String,
    priority: Priority,
}

impl Location {
    fn new(device: Device, reason: &str, priority: Priority) -> Self {
        Self { device, reason: reason.to_owned(), priority }
    }
}

/// If one of the user's nodes has become several, the one with the highest priority is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Constant,
    /// The node only hands a value on.
    PassThrough,
    /// The node works on shapes, assertions or control flow.
    Bookkeeping,
    Feed,
    Computation,
    /// The node computes on the CPU whatever was asked for, which a user most needs to know.
    ForcedToCpu,
}

impl Reporter<'_> {
    /// The report, in terms of the graph as it was lowered.
    pub fn report(&self, lowered: &Graph) -> Report {
        let locations = self.locations();
        let representatives = self.representatives(&locations);
        let mut inputs = inputs_by_name(lowered);

        let products = float32_products(lowered);

        let mut nodes = Vec::new();
        for origin in origins_in_report_order(lowered) {
            let name = origin.name.as_str();
            let (device, reason) = match representatives.get(name) {
                Some(&position) => {
                    let node = &self.plan.graph.nodes()[position];
                    let location = &locations[position];
                    let mut reason = reason_for(name, node, location);
                    if products.contains(name) {
                        reason.extend(self.note_on_precision(location.device));
                    }
                    (location.device, reason)
                }
                None => (self.default_device, "optimised away".to_owned()),
            };
            let inputs = inputs.remove(name).unwrap_or_default();
            nodes.push(Placement { origin: origin.clone(), device, reason, inputs });
        }
        Report { nodes, copies: self.copies(&locations) }
    }

    /// What a product's reason ends with, if its device does not use the session's precision.
    fn note_on_precision(&self, device: Device) -> Option<String> {
        if self.precision == Precision::Float32 {
            return None;
        }
        let why = self.devices.backend(device).ok()?.why_not_bfloat16()?;
        Some(format!("; in float32, since {why}"))
    }

    /// For the name of each of the user's nodes, the position of the optimised node to report.
    fn representatives(&self, locations: &[Location]) -> HashMap<&str, usize> {
        let mut representatives = HashMap::new();
        for (position, node) in self.plan.graph.nodes().iter().enumerate() {
            for origin in &node.origins {
                let best = representatives.entry(origin.name.as_str()).or_insert(position);
                if locations[position].priority >= locations[*best].priority {
                    *best = position;
                }
            }
        }
        representatives
    }

    /// The location of each optimised node.
    fn locations(&self) -> Vec<Location> {
        let mut steps = self.plan.steps.iter();
        let mut locations = Vec::new();
        for node in self.plan.graph.nodes() {
            let location = match &node.op {
                Op::Input(input) => match self.feeds[input.position].device() {
                    Device::Cpu => Location::new(Device::Cpu, "fed from the host", Priority::Feed),
                    gpu => Location::new(gpu, "fed from this GPU", Priority::Feed),
                },
                Op::Const(_) => Location::new(
                    Device::Cpu,
                    "a constant, kept wherever it is read",
                    Priority::Constant,
                ),
                Op::Control(Control::Update) => self.placed_location(Device::Cpu, &Reason::Control),
                _ => self
                    .step_location(steps.next().expect("every other node is a step"), &locations),
            };
            locations.push(location);
        }
        locations
    }

    fn step_location(&self, step: &Step, earlier: &[Location]) -> Location {
        let node = self.plan.node(step);
        if let Action::Read { access, .. } = step.action {
            let device = self.plan.accesses[access].cell.device();
            return Location::new(device, "where the variable lies", Priority::PassThrough);
        }

        // These ops compute nothing, and hand on one of their inputs wherever it lies.
        let passed_input = match node.op {
            Op::Reshape(_) | Op::Expect(_) | Op::Assign(_) => node.inputs.first(),
            Op::Control(Control::Merge | Control::Carry(_)) => node.inputs.last(),
            _ => None,
        };
        if let Some(input) = passed_input {
            return Location::new(
                earlier[input.node].device,
                "where its input lies",
                Priority::PassThrough,
            );
        }

        match step.cpu_fallback.get() {
            Some(fallback) => Location::new(Device::Cpu, &fallback.reason, Priority::ForcedToCpu),
            None => self.placed_location(step.placement.device, &step.placement.reason),
        }
    }

    /// Puts the reason of a placement into words.
    fn placed_location(&self, device: Device, reason: &Reason) -> Location {
        use Priority::{Bookkeeping, Computation, ForcedToCpu};

        let (words, priority) = match reason {
            Reason::Shapes => ("shapes are computed on the host", Bookkeeping),
            Reason::Assertion => ("assertions are checked on the host", Bookkeeping),
            Reason::Control => ("the host decides what runs", Bookkeeping),
            Reason::Default => (self.default_reason.as_str(), Computation),
            Reason::Named => ("the device that the node names", Computation),
            Reason::HostOp => ("the op runs on the host only", ForcedToCpu),
            Reason::SparseRows => ("sparse updates keep the variable on the host", ForcedToCpu),
            Reason::Displaced(why) => (why.as_str(), ForcedToCpu),
        };
        Location::new(device, words, priority)
    }

    /// The copies that a run makes: one for each value and each other device that needs it.
    fn copies(&self, locations: &[Location]) -> Vec<Transfer> {
        let graph = &self.plan.graph;
        let mut copied = HashSet::new();
        let mut copies = Vec::new();
        for (value, to) in self.uses(locations) {
            let from = locations[value.node].device;
            if from != to
                && copied.insert((value, to))
                && let Some(origin) = graph.producer(value).origins.last()
            {
                copies.push(Transfer {
                    origin: origin.clone(),
                    value: graph.fact(value).clone(),
                    from,
                    to,
                });
            }
        }
        copies
    }

    /// Each use of a value's elements in a run, in order, with the device on which they are needed.
    fn uses(&self, locations: &[Location]) -> Vec<(Value, Device)> {
        let graph = &self.plan.graph;
        let mut uses = Vec::new();
        for (node, location) in graph.nodes().iter().zip(locations) {
            for (index, &input) in node.inputs.iter().enumerate() {
                let is_computed_on =
                    node.op.reads_elements(index) && !matches!(node.op, Op::Control(_));
                // Constants were uploaded when the plan was made.
                let is_constant = matches!(graph.producer(input).op, Op::Const(_));
                if node.op.is_parameter(index, node.inputs.len()) {
                    uses.push((input, Device::Cpu));
                } else if is_computed_on && !is_constant {
                    uses.push((input, location.device));
                }
            }
        }
        for (position, &output) in graph.outputs.iter().enumerate() {
            uses.push((output, self.fetch_devices.get(position).copied().unwrap_or(Device::Cpu)));
        }
        uses
    }
}

/// The reason for the user's node of this name, which an optimised node stands for.
fn reason_for(name: &str, node: &Node, location: &Location) -> String {
    let main_name = &node.origins[0].name;
    if main_name == name {
        location.reason.clone()
    } else {
        format!("fused with '{main_name}': {}", location.reason)
    }
}

/// The names of the user's nodes that the session's precision applies to.
fn float32_products(lowered: &Graph) -> HashSet<&str> {
    let is_product =
        |node: &&Node| node.op.precision().is_some() && node.outputs[0].dtype == DType::F32;
    let origins = lowered.nodes().iter().filter(is_product).flat_map(|node| &node.origins);
    origins.map(|origin| origin.name.as_str()).collect()
}

/// Each of the user's nodes once: first those that compute, then the feeds and constants.
fn origins_in_report_order(lowered: &Graph) -> impl Iterator<Item = &Arc<Origin>> {
    let is_given = |node: &&Node| matches!(node.op, Op::Input(_) | Op::Const(_));
    let (given, computing): (Vec<_>, Vec<_>) = lowered.nodes().iter().partition(is_given);
    let origins = computing.into_iter().chain(given).flat_map(|node| &node.origins);

    let mut listed = HashSet::new();
    origins.filter(move |origin| listed.insert(origin.name.as_str()))
}

/// For the name of each of the user's nodes, the others of them that it reads, each once.
fn inputs_by_name(lowered: &Graph) -> HashMap<&str, Vec<Arc<Origin>>> {
    let mut inputs: HashMap<&str, Vec<Arc<Origin>>> = HashMap::new();
    let mut listed_edges = HashSet::new();
    for node in lowered.nodes() {
        let Some(reader) = node.origins.first() else { continue };
        for &input in &node.inputs {
            if let Some(producer) = lowered.producer(input).origins.first()
                && producer.name != reader.name
                && listed_edges.insert((&reader.name, &producer.name))
            {
                inputs.entry(&reader.name).or_default().push(producer.clone());
            }
        }
    }
    inputs
}
