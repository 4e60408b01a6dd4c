//! What each step of a run cost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_core::{Device, Fact, Node, Origin, Tensor};

/// One step of a profiled run.
#[derive(Clone, Debug)]
pub struct Timing {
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

/// Adds a step that began at `since` and has just finished.
pub(crate) fn record(
    timings: &mut Vec<Timing>,
    since: Instant,
    (node, device): (&Node, Device),
    inputs: &[&Tensor],
    outputs: &[Tensor],
) {
    let duration = since.elapsed();
    let start = timings.last().map_or(Duration::ZERO, |last| last.start + last.duration);
    let inputs: Vec<_> = inputs.iter().copied().map(Fact::like).collect();
    let outputs: Vec<_> = outputs.iter().map(Fact::like).collect();
    let flops = node.op.flops(&Vec::from_iter(&inputs), &outputs);
    let (origins, op) = (node.origins.clone(), node.op.name());
    timings.push(Timing { origins, op, device, inputs, outputs, flops, start, duration });
}
