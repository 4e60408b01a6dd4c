//! A session: a model's variables, and the plans that were made for its requests.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tenon_core::account::Account;
use tenon_core::{
    Device, Environment, Error, ErrorKind, FedPaths, FileAccess, Frontend, Graph, Node, PathFeed,
    Request, Resources, Result, Tensor, ensure, lock,
};

use crate::auto::{Choices, Chooser};
use crate::devices::Devices;
use crate::executor::{Run, Workspace};
use crate::flow::Interrupts;
use crate::idle::Idle;
use crate::passes::{Context, Passes};
use crate::pattern::Pattern;
use crate::placement::place;
use crate::plan::Plan;
use crate::profile::Timing;
use crate::report::{self, Report};
use crate::rules::diagnose;
use crate::target::{Basis, Policy, Target};
use crate::variables::{Outdated, Variables, Writes};

/// How many programs a call keeps, and how many plans a program does.
const MOST_KEPT: usize = 8;

/// Runs a model. Any number of threads may do so at once, and only runs that update variables
/// wait for each other.
pub struct Session {
    frontend: Arc<dyn Frontend>,
    devices: Devices,
    passes: Passes,
    policy: Policy,
    files: FileAccess,
    /// What its weights, variables, buffers and results take on the host.
    memory: Arc<Account>,
    variables: Variables,
    /// Held by runs that compute a variable from its own value, so that no update is lost.
    updating: Mutex<()>,
    resources: Resources,
    calls: Mutex<HashMap<Request, Arc<Call>>>,
}

/// What may differ from one run of a call to the next, beside its feeds.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions<'a> {
    /// The device of the nodes that name none. By default the amount of work decides.
    /// The CPU keeps the whole run there, whatever the nodes name.
    pub device: Option<Device>,
    /// Where each fetch is wanted; by default, on the host.
    pub fetch_devices: &'a [Device],
    /// The feeds whose strings name files.
    pub paths: &'a [PathFeed],
    /// What can end the run early.
    pub interrupts: Interrupts<'a>,
}

/// A request, with all that its session has worked out for it.
pub struct Call {
    request: Request,
    /// Held while compiling, so that callers who arrive together share the work.
    programs: Mutex<Vec<Program>>,
}

/// A request compiled for feeds of a certain pattern.
struct Program {
    pattern: Pattern,
    /// Set when a variable that was taken for a constant is written.
    outdated: Arc<Outdated>,
    lowered: Arc<Graph>,
    optimised: Arc<Graph>,
    choices: Choices,
    placed: Vec<Arc<Placed>>,
}

/// A program on certain devices.
struct Placed {
    target: Target,
    /// The device of the nodes that name none, and why: the target's, unless that GPU failed.
    /// There is no reason here if it depends on the feeds' sizes.
    default: (Device, Option<String>),
    lowered: Arc<Graph>,
    plan: Plan,
    workspaces: Idle<Workspace>,
    /// The same on the CPU, once the GPU has failed in a way that allows it.
    fallback: OnceLock<Arc<Placed>>,
    /// Whether that GPU failed for good, rather than for want of memory.
    is_broken: AtomicBool,
}

impl Session {
    /// A session whose variables are not yet initialised.
    pub fn new(
        frontend: Arc<dyn Frontend>,
        devices: Devices,
        passes: Passes,
        policy: Policy,
    ) -> Self {
        let (files, variables, updating, resources, calls) = Default::default();
        let memory = Arc::new(Account::with_limit(usize::MAX));
        Self {
            frontend,
            devices,
            passes,
            policy,
            files,
            memory,
            variables,
            updating,
            resources,
            calls,
        }
    }

    /// The same session, whose graph may use these files beside those whose paths are fed.
    #[must_use]
    pub fn allowing(self, files: FileAccess) -> Self {
        Self { files, ..self }
    }

    /// The same session, which may hold so many bytes on the host.
    #[must_use]
    pub fn within(self, bytes: usize) -> Self {
        Self { memory: Arc::new(Account::with_limit(bytes)), ..self }
    }

    /// The session's devices.
    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    /// The call for a request. It is compiled when it first runs.
    pub fn call(&self, request: Request) -> Arc<Call> {
        let new = |request: &Request| {
            Arc::new(Call { request: request.clone(), programs: Mutex::default() })
        };
        lock(&self.calls).entry(request).or_insert_with_key(new).clone()
    }

    /// Runs one of this session's calls, with a tensor for each feed, and returns the fetches.
    pub fn run(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Vec<Tensor>> {
        self.memory.pay_for(|| self.execute(call, feeds, options, None))
    }

    /// As [`Self::run`], and times each step.
    pub fn profile(
        &self,
        call: &Call,
        feeds: &[Tensor],
        options: RunOptions,
    ) -> Result<(Vec<Tensor>, Vec<Timing>)> {
        let mut timings = Vec::new();
        let results =
            self.memory.pay_for(|| self.execute(call, feeds, options, Some(&mut timings)));
        Ok((results?, timings))
    }

    /// Where each node of a call runs when it is given these feeds. Nothing is run.
    pub fn placement(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Report> {
        let placed = self.memory.pay_for(|| self.placed(call, feeds, options))?;
        let (device, reason) = placed.default.clone();
        let reason =
            reason.map_or_else(|| self.memory.pay_for(|| self.explain_choice(call, feeds)), Ok)?;
        let (plan, default) = (&placed.plan, (device, reason));
        let run = report::Run { plan, feeds, fetch_devices: options.fetch_devices, default };
        Ok(run.report(&placed.lowered))
    }

    /// Why the work of a run with these feeds takes it to a GPU, or does not.
    fn explain_choice(&self, call: &Call, feeds: &[Tensor]) -> Result<String> {
        let mut programs = lock(&call.programs);
        let program = self.program(call, &mut programs, feeds)?;
        let choice = program.choices.get(&self.chooser(), &program.optimised, feeds);
        Ok(choice.reason(self.policy.threshold))
    }

    #[inline]
    fn chooser(&self) -> Chooser<'_> {
        let Self { devices, policy, .. } = self;
        Chooser { devices, gpu: policy.first_gpu(), threshold: policy.threshold }
    }

    /// The graph that runs for a call, after all passes.
    pub fn optimised(&self, call: &Call, feeds: &[Tensor]) -> Result<Arc<Graph>> {
        Ok(self.placed(call, feeds, RunOptions::default())?.plan.graph.clone())
    }

    #[inline]
    fn execute(
        &self,
        call: &Call,
        feeds: &[Tensor],
        options: RunOptions,
        mut timings: Option<&mut Vec<Timing>>,
    ) -> Result<Vec<Tensor>> {
        let placed = self.placed(call, feeds, options)?;
        match self.attempt(&placed, feeds, options, timings.as_deref_mut()) {
            Err(error) if placed.can_fall_back(&error, &self.policy) => {
                let fallback = self.fall_back(call, &placed, feeds, &error)?;
                // What the run has done to variables, tables or files must not be done twice.
                if placed.plan.has_effects() {
                    return Err(error);
                }
                timings.iter_mut().for_each(|timings| timings.clear());
                self.attempt(&fallback, feeds, options, timings)
            }
            outcome => outcome,
        }
    }

    #[cold]
    fn fall_back(
        &self,
        call: &Call,
        failed: &Placed,
        feeds: &[Tensor],
        error: &Error,
    ) -> Result<Arc<Placed>> {
        let mut programs = lock(&call.programs);
        let program = self.program(call, &mut programs, feeds)?;
        let fallback = match failed.fallback.get() {
            Some(fallback) => fallback.clone(),
            None => Arc::new(self.place_on_cpu(program, failed.target, error)?),
        };
        failed.fallback.get_or_init(|| fallback.clone());
        failed.is_broken.fetch_or(error.kind() != ErrorKind::ResourceExhausted, Ordering::Release);
        Ok(fallback)
    }

    #[inline]
    fn attempt(
        &self,
        placed: &Placed,
        feeds: &[Tensor],
        options: RunOptions,
        timings: Option<&mut Vec<Timing>>,
    ) -> Result<Vec<Tensor>> {
        let (Placed { plan, workspaces, lowered, .. }, devices) = (placed, &self.devices);
        let wait = || options.interrupts.wait_for(&self.updating);
        let _turn = plan.updates_variables.then(wait).transpose()?;
        let fed = FedPaths { feeds, paths: options.paths, graph: Some(lowered) };
        let environment = Environment { resources: &self.resources, files: &self.files, fed };
        let (mut writes, interrupts) = (Writes::default(), options.interrupts);
        interrupts.check()?;
        let results = devices.with_lane(|lane| {
            let mut run =
                Run { devices, lane, feeds, environment, interrupts, writes: &mut writes, timings };
            let execute =
                |workspace: &mut Workspace| workspace.run(plan, &mut run, options.fetch_devices);
            workspaces.lend(|| Workspace::new(plan), execute)
        });
        match &results {
            Ok(_) => writes.publish(),
            Err(error) if error.kind() == ErrorKind::ResourceExhausted => {
                devices.drop_idle_buffers()
            }
            Err(_) => {}
        }
        results.map_err(|error| diagnose(error, lowered, feeds))
    }

    #[inline]
    fn placed(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Arc<Placed>> {
        for &device in options.fetch_devices {
            self.policy.admit_fetch(device, &self.devices.machine)?;
        }
        let mut programs = lock(&call.programs);
        let program = self.program(call, &mut programs, feeds)?;
        let gpu_tensors = || {
            let places =
                feeds.iter().map(Tensor::device).chain(options.fetch_devices.iter().copied());
            places.filter(|&device| device != Device::Cpu).min()
        };
        let work_takes_gpu =
            || program.choices.get(&self.chooser(), &program.optimised, feeds).takes_gpu();
        let target = Target::choose(
            options.device,
            (&self.devices.machine, &self.policy),
            gpu_tensors,
            work_takes_gpu,
        )?;
        if let Some(placed) = program.placed.iter().find(|placed| placed.target == target) {
            let fallback = placed.is_broken.load(Ordering::Acquire).then(|| placed.fallback.get());
            return Ok(fallback.flatten().unwrap_or(placed).clone());
        }
        let placed = Arc::new(self.place(program, target)?);
        program.placed.truncate(MOST_KEPT - 1);
        program.placed.insert(0, placed.clone());
        Ok(placed)
    }

    #[inline]
    fn program<'a>(
        &self,
        call: &Call,
        programs: &'a mut Vec<Program>,
        feeds: &[Tensor],
    ) -> Result<&'a mut Program> {
        let (wanted, given) = (call.request.feeds.len(), feeds.len());
        ensure!(wanted == given, "the call takes {wanted} feeds, not {given}");
        let suits = |program: &Program| program.pattern.holds_for(feeds) && !program.outdated.get();
        if let Some(position) = programs.iter().position(suits) {
            return Ok(&mut programs[position]);
        }
        let earlier = programs.iter().find(|program| program.pattern.has_ranks_of(feeds));
        let pattern = Pattern::of(feeds, earlier.map(|program| &program.pattern));
        let program = self.compile(&call.request, pattern)?;
        programs.retain(|old| !old.outdated.get() && !old.pattern.has_ranks_of(feeds));
        programs.truncate(MOST_KEPT - 1);
        programs.insert(0, program);
        Ok(&mut programs[0])
    }

    fn compile(&self, request: &Request, pattern: Pattern) -> Result<Program> {
        let lowered = Arc::new(self.frontend.lower(request, &pattern.ranks())?);
        let (Self { devices, variables, .. }, outdated) = (self, Arc::default());
        let context = Context { devices, pattern: &pattern, variables, outdated: &outdated };
        let optimised = Arc::new(self.passes.optimise(&lowered, &context)?);
        log::trace!("optimised graph:\n{optimised}");
        Ok(Program {
            pattern,
            outdated,
            lowered,
            optimised,
            choices: Choices::default(),
            placed: Vec::new(),
        })
    }

    fn place(&self, program: &Program, target: Target) -> Result<Placed> {
        match self.plan(program, target) {
            Err(error) if target.is_unasked_gpu() && error.kind() != ErrorKind::InvalidArgument => {
                self.place_on_cpu(program, target, &error)
            }
            plan => {
                Ok(Placed::new(program, target, plan?, target.default(&self.devices, &self.policy)))
            }
        }
    }

    /// What stands in for a target whose GPU has failed.
    fn place_on_cpu(&self, program: &Program, target: Target, error: &Error) -> Result<Placed> {
        let reason = format!("{} failed: {error}", target.device);
        log::warn!("a run falls back to the CPU, since {reason}");
        // Soft placement lets the nodes that name the GPU leave it too.
        let basis = if self.policy.soft { Basis::Asked } else { target.basis };
        let plan = self.plan(program, Target { device: Device::Cpu, basis, ..target })?;
        Ok(Placed::new(program, target, plan, (Device::Cpu, Some(reason))))
    }

    fn plan(&self, program: &Program, target: Target) -> Result<Plan> {
        let Self { devices, policy, variables, .. } = self;
        let is_usable = |number| target.obstacle(number, devices, policy).is_none();
        let names_gpu =
            |node: &Node| matches!(node.device(), Some(Device::Gpu(number)) if is_usable(number));
        let mut graph = program.optimised.clone();
        if target.default(devices, policy).0 == Device::Cpu && !graph.nodes().iter().any(names_gpu)
        {
            let Program { pattern, outdated, .. } = program;
            graph = self
                .passes
                .tune_for_cpu(graph, &Context { devices, pattern, variables, outdated })?;
        }
        let seats = place(&graph, target, devices, policy)?;
        Plan::new(graph, seats, devices, variables)
    }
}

impl Placed {
    fn new(
        program: &Program,
        target: Target,
        plan: Plan,
        default: (Device, Option<String>),
    ) -> Self {
        let (lowered, (workspaces, fallback, is_broken)) =
            (program.lowered.clone(), Default::default());
        Self { target, default, lowered, plan, workspaces, fallback, is_broken }
    }

    /// Whether a run that ends in this error may be made on the CPU instead.
    fn can_fall_back(&self, error: &Error, policy: &Policy) -> bool {
        let kind = error.kind();
        // That is a kernel which is lacking, found late.
        let is_declined = error.is_from_driver() && kind == ErrorKind::Unimplemented;
        let may_be_the_gpus = error.is_from_driver()
            || matches!(kind, ErrorKind::Internal | ErrorKind::ResourceExhausted);
        let is_unasked = self.target.is_unasked_gpu() && self.default.0 != Device::Cpu;
        (is_unasked && may_be_the_gpus) || (is_declined && policy.soft)
    }
}
