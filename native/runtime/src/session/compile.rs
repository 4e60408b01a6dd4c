//! Finds what a call has compiled for some feeds, and compiles it if there is nothing yet.
//!
//! A *call* is one request: its feeds, fetches and targets. It has a *program*, an optimised graph,
//! for each pattern of the feeds' ranks and equal sizes. A program has an *executable*, a plan with
//! kernels, for each `Target`: the device that a run goes to, and the reason for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tenon_core::{Device, Error, ErrorKind, Graph, Node, Op, Result, Tensor, ensure, lock, stack};

use super::call::{Call, Executable, Footprint, Program};
use super::constants::{Weights, constants_of, large_tensors};
use super::{RunOptions, Session};
use crate::feed_pattern::FeedPattern;
use crate::passes::Context;
use crate::placement::{Basis, Choices, Chooser, DefaultDevice, Target, place};
use crate::plan::Plan;
use crate::variables::Outdated;

/// How many programs a call keeps, and how many executables a program keeps.
const MOST_VARIANTS: usize = 8;

/// Whether a plan for the CPU may compute in other types than the graph has.
#[derive(Clone, Copy, PartialEq)]
enum Arithmetic {
    Fastest,
    AsWritten,
}

impl Session {
    /// What runs a call on these feeds, with these options.
    #[inline]
    pub(super) fn executable(
        &self,
        call: &Call,
        feeds: &[Tensor],
        options: RunOptions,
    ) -> Result<Arc<Executable>> {
        for &device in options.fetch_devices {
            self.policy.check_fetch_device(device, &self.devices.machine)?;
        }
        let mut programs = lock(&call.programs);
        let program = self.program(call, &mut programs, feeds)?;
        let target = self.target(program, feeds, options)?;
        if let Some(known) = program.executables.iter().find(|known| known.target == target) {
            return Ok(known.replacement().unwrap_or(known).clone());
        }

        let executable = Arc::new(self.new_executable(program, target)?);
        program.executables.truncate(MOST_VARIANTS - 1);
        program.executables.insert(0, executable.clone());
        Ok(executable)
    }

    #[inline]
    fn target(
        &self,
        program: &mut Program,
        feeds: &[Tensor],
        options: RunOptions,
    ) -> Result<Target> {
        let gpu_of_tensors = || {
            let devices =
                feeds.iter().map(Tensor::device).chain(options.fetch_devices.iter().copied());
            devices.filter(|&device| device != Device::Cpu).min()
        };
        let work_takes_gpu =
            || program.choices.get(&self.chooser(), &program.optimised, feeds).takes_gpu();
        Target::choose(
            options.device,
            &self.devices.machine,
            &self.policy,
            gpu_of_tensors,
            work_takes_gpu,
        )
    }

    /// Why the work of a run with these feeds takes it to a GPU, or does not.
    pub(super) fn explain_choice(&self, call: &Call, feeds: &[Tensor]) -> Result<String> {
        let mut programs = lock(&call.programs);
        let program = self.program(call, &mut programs, feeds)?;
        let choice = program.choices.get(&self.chooser(), &program.optimised, feeds);
        Ok(choice.reason(self.policy.threshold))
    }

    #[inline]
    fn chooser(&self) -> Chooser<'_> {
        Chooser {
            devices: &self.devices,
            gpu: self.policy.first_gpu(),
            threshold: self.policy.threshold,
        }
    }

    /// The one of a call's programs that suits these feeds. It is compiled if there is none.
    #[inline]
    fn program<'a>(
        &self,
        call: &Call,
        programs: &'a mut Vec<Program>,
        feeds: &[Tensor],
    ) -> Result<&'a mut Program> {
        let expected = call.request.feeds.len();
        ensure!(feeds.len() == expected, "the call takes {expected} feeds, not {}", feeds.len());
        let suits =
            |program: &Program| program.pattern.holds_for(feeds) && !program.outdated.is_set();
        if let Some(position) = programs.iter().position(suits) {
            return Ok(&mut programs[position]);
        }

        let same_ranks = programs.iter().find(|program| program.pattern.has_ranks_of(feeds));
        let pattern = FeedPattern::of(feeds, same_ranks.map(|program| &program.pattern));
        let compiled = self.compile(call, pattern);
        // Calls that fail to compile must not pile up either.
        self.calls.evict();
        let program = compiled?;

        // The new program assumes no more than the one of the same ranks, so it replaces that.
        programs.retain(|old| !old.outdated.is_set() && !old.pattern.has_ranks_of(feeds));
        programs.truncate(MOST_VARIANTS - 1);
        programs.insert(0, program);
        Ok(&mut programs[0])
    }

    /// Lowers a call's request, and applies the passes that serve every device.
    fn compile(&self, call: &Call, pattern: FeedPattern) -> Result<Program> {
        let frontend = call.frontend.as_ref().unwrap_or(&self.frontend);
        let lower = || frontend.lower(&call.request, &pattern.ranks());
        let lowered = Arc::new(stack::with_room(frontend.stack_bytes(), lower)?);
        self.policy.check_device_kinds(&lowered)?;

        let outdated = Arc::default();
        let is_for_cpu = self.passes.singles_out_cpu(&lowered, &self.devices);
        let optimised = self.optimise(&lowered, is_for_cpu, &self.context(&pattern, &outdated))?;

        let model_weights = self.model_weights(&lowered);
        let mut derived_weights = large_tensors(constants_of(&optimised));
        derived_weights.retain(|address, _| !model_weights.contains_key(address));
        let nodes = lowered.nodes().len() + optimised.nodes().len();
        *lock(&call.footprint) = Footprint { nodes, model_weights, derived_weights };

        Ok(Program {
            pattern,
            outdated,
            lowered,
            optimised,
            is_for_cpu,
            choices: Choices::default(),
            executables: Vec::new(),
        })
    }

    fn optimise(&self, lowered: &Graph, is_for_cpu: bool, context: &Context) -> Result<Arc<Graph>> {
        let optimised = Arc::new(self.passes.optimise(lowered, is_for_cpu, context)?);
        let optimised = self.constants.deduplicate(optimised, &self.model_weights(lowered))?;
        log::trace!("optimised graph:\n{optimised}");
        Ok(optimised)
    }

    fn context<'a>(&'a self, pattern: &'a FeedPattern, outdated: &'a Arc<Outdated>) -> Context<'a> {
        let Self { devices, variables, .. } = self;
        Context { devices, pattern, variables, outdated, precision: self.precision }
    }

    /// The model's own weights that a graph uses: its constants, and the variables that it reads.
    fn model_weights(&self, lowered: &Graph) -> Weights {
        let variable_value = |node: &Node| match &node.op {
            Op::Read(variable) => self.variables.value(variable),
            _ => None,
        };
        let values = Vec::from_iter(lowered.nodes().iter().filter_map(variable_value));
        large_tensors(constants_of(lowered).chain(&values))
    }

    fn new_executable(&self, program: &Program, target: Target) -> Result<Executable> {
        match self.plan(program, target, Arithmetic::Fastest) {
            Ok(plan) => {
                let default = target.default_device(&self.devices, &self.policy);
                Ok(Executable::new(program, target, plan, default))
            }
            // A GPU that nobody has asked for must not fail a run that the CPU could make.
            Err(error) if target.is_unasked_gpu() && error.kind() != ErrorKind::InvalidArgument => {
                self.new_cpu_fallback(program, target, &error)
            }
            Err(error) => Err(error),
        }
    }

    /// The executable that stands in for one that has failed in a run.
    #[cold]
    pub(super) fn fall_back(
        &self,
        call: &Call,
        failed: &Executable,
        feeds: &[Tensor],
        error: &Error,
    ) -> Result<Arc<Executable>> {
        let mut programs = lock(&call.programs);
        let program = self.program(call, &mut programs, feeds)?;
        let fallback = match failed.fallback.get() {
            Some(fallback) => fallback.clone(),
            None => {
                let made = if error.needs_floats() {
                    let plan = self.plan(program, failed.target, Arithmetic::AsWritten)?;
                    Executable::new(program, failed.target, plan, failed.default.clone())
                } else {
                    self.new_cpu_fallback(program, failed.target, error)?
                };
                failed.fallback.get_or_init(|| Arc::new(made)).clone()
            }
        };
        // The next run may find memory free again, or have other data.
        if error.kind() != ErrorKind::ResourceExhausted && !error.needs_floats() {
            failed.is_broken.store(true, Ordering::Release);
        }
        Ok(fallback)
    }

    fn new_cpu_fallback(
        &self,
        program: &Program,
        target: Target,
        error: &Error,
    ) -> Result<Executable> {
        let reason = format!("{} failed: {error}", target.device);
        log::warn!("a run falls back to the CPU, since {reason}");

        // Asking for the CPU also moves the nodes that name the GPU, which only soft placement
        // allows.
        let basis = if self.policy.soft { Basis::Asked } else { target.basis };
        let plan = self.plan(
            program,
            Target { device: Device::Cpu, basis, ..target },
            Arithmetic::Fastest,
        )?;
        let default = DefaultDevice { device: Device::Cpu, reason: Some(reason) };
        Ok(Executable::new(program, target, plan, default))
    }

    /// Applies the passes that depend on the device, places the nodes, and makes the plan.
    fn plan(&self, program: &Program, target: Target, arithmetic: Arithmetic) -> Result<Plan> {
        let Self { devices, policy, variables, .. } = self;
        let Program { optimised, pattern, outdated, .. } = program;

        let is_usable = |graph_number| {
            let number = policy.machine_number(graph_number);
            number.is_ok_and(|number| target.obstacle(number, devices, policy).is_none())
        };
        let names_gpu =
            |node: &Node| matches!(node.device(), Some(Device::Gpu(number)) if is_usable(number));
        let stays_on_cpu = target.default_device(devices, policy).device == Device::Cpu
            && !optimised.nodes().iter().any(names_gpu);

        let context = self.context(pattern, outdated);
        let suits_program = stays_on_cpu && arithmetic == Arithmetic::Fastest;
        let optimised = if program.is_for_cpu && !suits_program {
            self.optimise(&program.lowered, false, &context)?
        } else {
            optimised.clone()
        };
        let graph = self.passes.tune(optimised, stays_on_cpu, &context)?;
        let placements = place(&graph, target, devices, policy)?;
        Plan::new(graph, placements, devices, variables)
    }
}
