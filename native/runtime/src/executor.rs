//! Runs a plan's steps in order.

use smallvec::SmallVec;
use tenon_core::{
    Bool, Device, Environment, ErrorKind, Fact, Graph, Op, Result, Sizes, Tensor, stop,
};

use crate::devices::Devices;
use crate::flow::{Interrupts, Tokens};
use crate::lane::{Lane, Lifetime};
use crate::patch::Patch;
use crate::placement::stuck;
use crate::plan::{Action, Plan, Source, Spill, Step};
use crate::profile::{Stopwatch, Timing};
use crate::snapshot::Snapshot;
use crate::task::{Outputs, Task, run_host};
use crate::values::{Inputs, Values};

/// One run, and all that it borrows.
pub(crate) struct Run<'a, 'plan> {
    pub devices: &'a Devices,
    pub lane: &'a mut Lane,
    pub feeds: &'a [Tensor],
    pub environment: Environment<'a>,
    pub interrupts: Interrupts<'a>,
    pub variables: Snapshot<'plan>,
    pub timings: Option<&'a mut Vec<Timing>>,
}

/// One caller's state for one plan.
pub(crate) struct Workspace {
    values: Values,
    tokens: Tokens,
    /// Each step as it was last bound. A run on the same shapes applies no rule at all.
    bindings: Vec<Option<Binding>>,
}

struct Binding {
    task: Task,
    device: Device,
    inputs: Vec<Seen>,
}

/// What a task was bound to, for an input that can change.
struct Seen {
    position: usize,
    sizes: Sizes,
    parameter: Option<Box<[u8]>>,
}

impl Workspace {
    pub fn new(plan: &Plan) -> Self {
        Self {
            values: Values::new(plan),
            tokens: Tokens::new(plan.slots),
            bindings: plan.steps.iter().map(|_| None).collect(),
        }
    }

    /// Enqueues the plan, and returns its results on these devices, or else on the host.
    pub fn run(&mut self, plan: &Plan, run: &mut Run, wanted: &[Device]) -> Result<Vec<Tensor>> {
        let interrupts = run.interrupts;
        let results = check_feeds(plan, run.feeds)
            .and_then(|()| stop::watching(&|| interrupts.check(), || self.run_steps(plan, run)))
            .and_then(|()| self.values.deliver(&plan.results, wanted, run));
        self.values.end_run(plan, run.lane, results.is_ok());
        results
    }

    fn run_steps(&mut self, plan: &Plan, run: &mut Run) -> Result<()> {
        let mut next = 0;
        while let Some(step) = plan.steps.get(next) {
            let node = &plan.graph.nodes()[step.node];
            let back = match &node.op {
                _ if !self.tokens.admit(step) => {
                    self.tokens.skip(step, &mut self.values, run);
                    Ok(None)
                }
                Op::Control(control) => self.tokens.run(step, control, &mut self.values, run),
                _ => self.compute(plan, next, run).map(|()| None),
            };
            let back =
                back.map_err(|error| node.blame(error, self.values.describe(step, run.feeds)))?;
            next = back.unwrap_or(next + 1);
            run.interrupts.check()?;
        }
        Ok(())
    }

    #[inline]
    fn compute(&mut self, plan: &Plan, position: usize, run: &mut Run) -> Result<()> {
        let (step, values) = (&plan.steps[position], &mut self.values);
        let (node, binding) = (&plan.graph.nodes()[step.node], &mut self.bindings[position]);
        let start = || Stopwatch::start(&node.op, &values.inputs(step, run.feeds));
        let watch = run.timings.is_some().then(start);
        if !run_in_place(step, binding, run, values)? {
            run_anew(step, &plan.graph, binding, run, values)?;
        }
        if let (Some(timings), Some(watch)) = (&mut run.timings, watch) {
            let device = binding.as_ref().map_or(step.seat.device, |binding| binding.device);
            run.lane.synchronize(device)?;
            watch.record(timings, (position, node), device, values.outputs(step));
        }
        values.complete(step, run.lane);
        Ok(())
    }
}

/// Runs a step as it last ran, into the same small outputs, if nothing has changed but the data.
/// That spares it most of its cost, in a small model or a loop.
#[inline]
fn run_in_place(
    step: &Step,
    binding: &mut Option<Binding>,
    run: &mut Run,
    values: &mut Values,
) -> Result<bool> {
    let Some(Binding { task: Task::Launch(launch, layouts), device: Device::Cpu, inputs: seen }) =
        binding
    else {
        return Ok(false);
    };
    values.overwrite((step, run.feeds), layouts, |inputs, outputs| {
        let is_as_before =
            |seen: &Seen| inputs[seen.position].device() == Device::Cpu && seen.suits(inputs);
        if !seen.iter().all(is_as_before) {
            return Ok(false);
        }
        launch(&mut *run.lane.port(run.devices, Device::Cpu)?.stream, inputs, outputs)?;
        Ok(true)
    })
}

/// Runs a step into new outputs.
#[inline(never)]
fn run_anew(
    step: &Step,
    graph: &Graph,
    binding: &mut Option<Binding>,
    run: &mut Run,
    values: &mut Values,
) -> Result<()> {
    let inputs = values.inputs(step, run.feeds);
    let is_direct = step.seat.device == Device::Cpu
        && !matches!(graph.nodes()[step.node].op, Op::Host(_))
        && inputs.iter().all(|input| input.device() == Device::Cpu);
    let outputs = if is_direct || !matches!(step.action, Action::Compute) {
        run_step(step, graph, binding, run, &{ inputs })?
    } else {
        drop(inputs);
        fetch_and_run(step, graph, binding, run, values)?
    };
    values.store_outputs(step, outputs, run.lane);
    Ok(())
}

fn check_feeds(plan: &Plan, feeds: &[Tensor]) -> Result<()> {
    for node in plan.feeds.iter().map(|&node| &plan.graph.nodes()[node]) {
        if let Op::Input(input) = &node.op {
            input
                .check(&feeds[input.position])
                .map_err(|error| node.blame(error, None::<&Tensor>))?;
        }
    }
    Ok(())
}

/// Runs a step whose inputs need no copying.
#[inline]
fn run_step(
    step: &Step,
    graph: &Graph,
    binding: &mut Option<Binding>,
    run: &mut Run,
    inputs: &[&Tensor],
) -> Result<Outputs> {
    match &step.action {
        Action::Compute | Action::Repeat { .. } => {
            let binding = Binding::refresh(binding, step, graph, run.devices, inputs)?;
            binding.task.run(inputs, step.lifetime, || run.lane.port(run.devices, Device::Cpu))
        }
        Action::Read(access, variable) => {
            // Tables are read as they are now. A key that another run has just added must not meet
            // an embedding from before that run.
            if run.environment.transaction.take_has_read_newer() {
                run.variables.refresh();
            }
            Ok([run.variables.entry(*access).read(variable, step.node)?].into())
        }
        Action::IsSet(access) => {
            Ok([Tensor::scalar(Bool::from(run.variables.entry(*access).is_set()))].into())
        }
        Action::Assign(access, variable) => {
            variable.check(&Fact::like(inputs[0]))?;
            let value = run.detached(inputs[0], run.is_fed(inputs[0]))?;
            if let Some(earlier) = run.variables.entry(*access).assign(value) {
                run.lane.retire(earlier);
            }
            Ok(Outputs::new())
        }
        Action::Patch(access, variable) => {
            let entry = run.variables.entry(*access);
            let base = entry.base(variable)?;
            let patch = Patch::new(base, inputs[0], inputs[1])?;
            if base.device() != Device::Cpu {
                let mut on_host =
                    run.lane.transfer(run.devices, &[base], Device::Cpu, Lifetime::Own)?;
                entry.assign(on_host.remove(0));
            }
            entry.patch(patch);
            Ok(Outputs::new())
        }
    }
}

/// Brings a step's parameters to the host and its data to its device, and runs it.
fn fetch_and_run(
    step: &Step,
    graph: &Graph,
    binding: &mut Option<Binding>,
    run: &mut Run,
    values: &mut Values,
) -> Result<Outputs> {
    let node = &graph.nodes()[step.node];
    let mut inputs: SmallVec<[Tensor; 4]> =
        values.inputs(step, run.feeds).into_iter().cloned().collect();
    let is_parameter = |input| node.op.is_parameter(input, step.inputs.len());
    values.bring(step, &mut inputs, is_parameter, Device::Cpu, run)?;
    let Binding { task, device, .. } =
        Binding::refresh(binding, step, graph, run.devices, &Inputs::from_iter(&inputs))?;
    if matches!(task, Task::Launch(..) | Task::Host(..)) {
        values.bring(step, &mut inputs, |input| !is_parameter(input), *device, run)?;
    }
    if let Task::Host(host, promised) = task {
        values.surrender_variants(step);
        return run_host(host, promised, inputs.into_vec(), run.environment);
    }
    task.run(&Inputs::from_iter(&inputs), step.lifetime, || {
        let port = run.lane.port(run.devices, *device)?;
        node.origins.first().inspect(|origin| port.stream.mark(origin));
        Ok(port)
    })
}

impl Run<'_, '_> {
    fn is_fed(&self, tensor: &Tensor) -> bool {
        self.feeds.iter().any(|feed| std::sync::Arc::ptr_eq(feed.storage(), tensor.storage()))
    }

    /// The tensor, or a copy of it if it is on a GPU and `is_shared`: whoever holds such a tensor
    /// can write to it through its address.
    pub fn detached(&mut self, tensor: &Tensor, is_shared: bool) -> Result<Tensor> {
        if tensor.device() == Device::Cpu || !is_shared {
            return Ok(tensor.clone());
        }
        Ok(self.lane.transfer(self.devices, &[tensor], tensor.device(), Lifetime::Own)?.remove(0))
    }
}

impl Binding {
    /// The binding for these inputs: the last one, if it suits them.
    #[inline]
    fn refresh<'a>(
        binding: &'a mut Option<Self>,
        step: &Step,
        graph: &Graph,
        devices: &Devices,
        inputs: &[&Tensor],
    ) -> Result<&'a mut Self> {
        if !binding.as_ref().is_some_and(|last| last.inputs.iter().all(|seen| seen.suits(inputs))) {
            *binding = Some(Self::new(step, graph, devices, inputs)?);
        }
        Ok(binding.as_mut().expect("it was just bound"))
    }

    fn new(step: &Step, graph: &Graph, devices: &Devices, inputs: &[&Tensor]) -> Result<Self> {
        let (op, seat) = (&graph.nodes()[step.node].op, &step.seat);
        let (task, device) = match Task::bind(op, seat.kernel.as_ref(), inputs) {
            Err(error)
                if error.kind() == ErrorKind::Unimplemented && seat.device != Device::Cpu =>
            {
                if !seat.is_soft {
                    return Err(stuck(seat.device, error.message()));
                }
                let Spill { kernel, .. } = spill(step, graph, devices, error.message())?;
                (Task::bind(op, Some(kernel), inputs)?, Device::Cpu)
            }
            task => (task?, seat.device),
        };
        let varies = |position: &usize| !matches!(step.inputs[*position], Source::Constant { .. });
        let seen = |position: usize| Seen {
            position,
            sizes: inputs[position].shape().into(),
            parameter: op
                .is_parameter(position, inputs.len())
                .then(|| inputs[position].bytes().into()),
        };
        Ok(Self { task, device, inputs: (0..inputs.len()).filter(varies).map(seen).collect() })
    }
}

impl Seen {
    #[inline]
    fn suits(&self, inputs: &[&Tensor]) -> bool {
        let input = inputs[self.position];
        input.shape().iter().eq(&self.sizes)
            && self.parameter.as_deref().is_none_or(|bytes| bytes.iter().eq(input.bytes()))
    }
}

/// The CPU's kernel for a step whose GPU has declined some shapes.
fn spill<'a>(step: &'a Step, graph: &Graph, devices: &Devices, why: &str) -> Result<&'a Spill> {
    let node = &graph.nodes()[step.node];
    if let Some(spill) = step.spill.get() {
        return Ok(spill);
    }
    let kernel = devices.cpu.prepare(&node.op, &graph.facts(&node.inputs), &node.outputs)?;
    let reason = format!("not on {} at some sizes: {why}", step.seat.device);
    log::info!(
        "'{}' runs on the CPU, {reason}",
        node.origins.first().map_or("", |origin| &origin.name)
    );
    Ok(step.spill.get_or_init(|| Spill { kernel, reason }))
}
