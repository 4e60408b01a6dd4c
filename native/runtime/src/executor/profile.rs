//! What each step of a run cost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_core::{Device, Fact, Node, Op, Origin, Tensor};

use crate::bound_op::concrete_facts;

/// One step of a profiled run.
#[derive(Clone, Debug)]
pub struct Timing {
    /// The step's position in its plan. A step in a loop has a timing for each iteration.
    pub step: usize,
    /// The user's nodes that the step stands for.
    pub origins: Vec<Arc<Origin>>,
    /// What it computes, in Tenon's terms.
    pub op: String,
    /// Where it ran.
    pub device: Device,
    /// The types and shapes of its inputs.
    pub inputs: Vec<Fact>,
    /// The types and shapes of its outputs.
    pub outputs: Vec<Fact>,
    /// About how many arithmetic operations it stands for.
    pub flops: f64,
    /// From the start of the first step to the start of this one, less the time spent measuring.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
}

/// A step that is being timed.
pub(super) struct Stopwatch {
    inputs: Vec<Fact>,
    since: Instant,
}

impl Stopwatch {
    pub fn start(op: &Op, inputs: &[&Tensor]) -> Self {
        Self { inputs: concrete_facts(op, inputs).unwrap_or_default(), since: Instant::now() }
    }

    /// Adds the step, which has just finished.
    pub fn record<'a>(
        self,
        timings: &mut Vec<Timing>,
        step: usize,
        node: &Node,
        device: Device,
        outputs: impl Iterator<Item = &'a Tensor>,
    ) {
        let duration = self.since.elapsed();
        let start = timings.last().map_or(Duration::ZERO, |last| last.start + last.duration);
        let outputs = Vec::from_iter(outputs.map(Fact::like));
        timings.push(Timing {
            step,
            origins: node.origins.clone(),
            op: node.op.name(),
            device,
            flops: node.op.flops(&Vec::from_iter(&self.inputs), &outputs),
            inputs: self.inputs,
            outputs,
            start,
            duration,
        });
    }
}
