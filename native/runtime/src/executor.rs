//! Runs a plan's steps in order.

use std::time::Instant;

use smallvec::SmallVec;
use tenon_core::{Backend, Device, Fact, Op, Result, Sizes, Stream, Tensor};

use crate::buffers::{self, Buffers};
use crate::plan::{Action, Plan, Source, Step};
use crate::profile::{self, Timing};
use crate::task::{Outputs, Task};

/// One caller's way to the device, whichever plan it runs.
pub(crate) struct Lane {
    stream: Box<dyn Stream>,
    buffers: Buffers,
}

impl Lane {
    pub fn open(backend: &dyn Backend) -> Result<Self> {
        Ok(Self { stream: backend.stream()?, buffers: Buffers::default() })
    }
}

/// One caller's state for one plan.
pub(crate) struct Workspace {
    slots: Vec<Option<Tensor>>,
    /// Each step as it was last bound. A run on the same shapes applies no rule at all.
    bindings: Vec<Option<Binding>>,
}

struct Binding {
    task: Task,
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
        Self { slots: vec![None; plan.slots], bindings: plan.steps.iter().map(|_| None).collect() }
    }

    /// Runs the plan and returns its results.
    pub fn run(
        &mut self,
        plan: &Plan,
        lane: &mut Lane,
        feeds: &[Tensor],
        timings: Option<&mut Vec<Timing>>,
    ) -> Result<Vec<Tensor>> {
        let outcome =
            check_feeds(plan, feeds).and_then(|()| self.run_steps(plan, lane, feeds, timings));
        let outcome = outcome.and(lane.stream.synchronize());
        lane.buffers.settle();
        if let Err(error) = outcome {
            self.slots.fill(None);
            return Err(error);
        }
        let results =
            plan.results.iter().map(|source| find(source, feeds, &self.slots).clone()).collect();
        for source in &plan.results {
            if let Source::Slot(slot) = source {
                self.slots[*slot] = None;
            }
        }
        Ok(results)
    }

    fn run_steps(
        &mut self,
        plan: &Plan,
        lane: &mut Lane,
        feeds: &[Tensor],
        mut timings: Option<&mut Vec<Timing>>,
    ) -> Result<()> {
        for (step, binding) in plan.steps.iter().zip(&mut self.bindings) {
            let node = &plan.graph.nodes()[step.node];
            let inputs: SmallVec<[&Tensor; 8]> =
                step.inputs.iter().map(|source| find(source, feeds, &self.slots)).collect();
            let watch = timings.as_deref_mut().map(|timings| (timings, Instant::now()));
            let outputs = run_step(step, &node.op, binding, lane, &inputs)
                .map_err(|error| node.blame(error, &inputs))?;
            if let Some((timings, since)) = watch {
                profile::record(timings, since, (node, Device::Cpu), &inputs, &outputs);
            }
            drop(inputs);
            for (slot, output) in step.outputs.clone().zip(outputs) {
                self.slots[slot] = Some(output);
            }
            for dead in step.releases.iter().filter_map(|&slot| self.slots[slot].take()) {
                lane.buffers.reclaim(dead);
            }
        }
        Ok(())
    }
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

#[inline]
fn find<'a>(source: &'a Source, feeds: &'a [Tensor], slots: &'a [Option<Tensor>]) -> &'a Tensor {
    match source {
        Source::Feed(position) => &feeds[*position],
        Source::Constant(tensor) => tensor,
        Source::Slot(slot) => slots[*slot].as_ref().expect("a value lives until its last reader"),
    }
}

#[inline]
fn run_step(
    step: &Step,
    op: &Op,
    binding: &mut Option<Binding>,
    lane: &mut Lane,
    inputs: &[&Tensor],
) -> Result<Outputs> {
    let kernel = match &step.action {
        Action::Compute(kernel) => kernel.as_ref(),
        Action::Read(cell, variable) => return Ok([cell.read(variable)?].into()),
        Action::Assign(cell, variable) => {
            variable.check(&Fact::like(inputs[0]))?;
            cell.write(inputs[0].clone());
            return Ok(Outputs::new());
        }
    };
    let binding = match binding {
        Some(binding) if binding.suits(inputs) => binding,
        _ => binding.insert(Binding::new(Task::bind(op, kernel, inputs)?, step, op, inputs)),
    };
    binding.task.run(&mut *lane.stream, inputs, |stream, dtype, sizes| match step.escapes {
        true => buffers::allocate(stream, dtype, sizes),
        false => lane.buffers.lend(stream, dtype, sizes),
    })
}

impl Binding {
    fn new(task: Task, step: &Step, op: &Op, inputs: &[&Tensor]) -> Self {
        let varies = |position: &usize| !matches!(step.inputs[*position], Source::Constant(_));
        let seen = |position: usize| Seen {
            position,
            sizes: inputs[position].shape().into(),
            parameter: op
                .is_parameter(position, inputs.len())
                .then(|| inputs[position].bytes().into()),
        };
        Self { task, inputs: (0..inputs.len()).filter(varies).map(seen).collect() }
    }

    #[inline]
    fn suits(&self, inputs: &[&Tensor]) -> bool {
        self.inputs.iter().all(|seen| {
            let input = inputs[seen.position];
            input.shape().iter().eq(&seen.sizes)
                && seen.parameter.as_deref().is_none_or(|bytes| bytes == input.bytes())
        })
    }
}
