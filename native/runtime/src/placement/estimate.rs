//! Predicts how long a run takes on the CPU and on a GPU, from their measured speeds.
//!
//! Weights and variables are taken to lie where they are read, since they move only once. A loop
//! counts as one iteration, and every branch as taken.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use tenon_core::op::Control;
use tenon_core::{DType, Fact, Graph, Node, Op, Speed, Tensor, Value};
use tenon_gpu::check::Verdict;

use super::host_roles;
use crate::shape_inference::infer_shapes;

/// The seconds that a run should take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Estimates {
    pub on_cpu: f64,
    /// With its copies, its waits, and the ops that stay on the CPU.
    pub on_gpu: f64,
}

/// What is known of the two devices.
pub(crate) struct Estimator<'a> {
    pub cpu: Speed,
    pub gpu: Speed,
    /// The result of the GPU's self-test, which says what families of ops it may run.
    pub verdict: &'a Verdict,
}

/// Where a value is at hand without a copy.
#[derive(Clone, Copy, PartialEq)]
enum Location {
    Host,
    Gpu,
    /// A constant or a variable.
    Both,
}

impl Estimator<'_> {
    /// For feeds on the host, and results that are wanted there.
    pub fn estimate(&self, graph: &Graph, feeds: &[Tensor]) -> Estimates {
        // Some nodes, such as shape arithmetic, stay on the host even in a run on the GPU.
        let roles = host_roles(graph);
        let mut simulation = Simulation::new(self);
        // If the shape rules refuse the feeds, the run will report that.
        let facts = infer_shapes(graph, feeds, Fact::like, |node, inputs, outputs| {
            let belongs_on_host = roles[simulation.locations.len()].is_some();
            simulation.add(node, inputs, outputs, belongs_on_host);
        });
        if let Ok(facts) = facts {
            let results =
                graph.outputs.iter().map(|&value| (value, &facts[value.node][value.index]));
            simulation.copy_to(results, Location::Host);
        }
        simulation.estimates
    }

    /// A guess that needs no back end, since opening one would cost more than many runs.
    fn gpu_has_kernel(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> bool {
        let lacks_arithmetic = |fact: &Fact| fact.dtype == DType::String || fact.dtype.is_complex();
        op.needs_kernel()
            && !inputs.iter().copied().chain(outputs).any(lacks_arithmetic)
            && self.verdict.objection(op, inputs, outputs).is_none()
    }
}

/// Walks through a graph as a run on the GPU would, and adds up the time that each node takes
/// there and on the CPU.
struct Simulation<'a> {
    estimator: &'a Estimator<'a>,
    /// Where the outputs of each node so far are.
    locations: Vec<Location>,
    /// The values that have been copied between the host and the GPU.
    copied: HashSet<Value>,
    estimates: Estimates,
}

impl<'a> Simulation<'a> {
    fn new(estimator: &'a Estimator<'a>) -> Self {
        let estimates = Estimates::default();
        Self { estimator, locations: Vec::new(), copied: HashSet::new(), estimates }
    }

    /// Adds the next node.
    fn add(&mut self, node: &Node, inputs: &[&Fact], outputs: &[Fact], belongs_on_host: bool) {
        let op = &node.op;
        let location = match op {
            Op::Const(_) | Op::Read(_) => Location::Both,
            Op::Reshape(_) | Op::Expect(_) | Op::Assign(_) => self.locations[node.inputs[0].node],
            Op::Control(Control::Merge | Control::Carry(_)) => Location::Both,
            _ if belongs_on_host || !self.estimator.gpu_has_kernel(op, inputs, outputs) => {
                Location::Host
            }
            _ => Location::Gpu,
        };
        self.locations.push(location);

        let operands = || node.inputs.iter().copied().zip(inputs.iter().copied()).enumerate();
        let is_parameter = |position| op.is_parameter(position, inputs.len());
        let parameters = operands().filter(|&(position, _)| is_parameter(position));
        self.copy_to(parameters.map(|(_, operand)| operand), Location::Host);
        let computes = op.needs_kernel() || matches!(op, Op::Host(_));
        if !computes {
            return;
        }
        let data = operands().filter(|&(position, _)| !is_parameter(position));
        self.copy_to(data.map(|(_, operand)| operand), location);

        let cost = op.cost(inputs, outputs);
        let Estimator { cpu, gpu, .. } = self.estimator;
        self.estimates.on_cpu += cpu.kernel_seconds(cost);
        let speed_in_gpu_run = if location == Location::Gpu { gpu } else { cpu };
        self.estimates.on_gpu += speed_in_gpu_run.kernel_seconds(cost);
    }

    /// Adds the time to copy those values that are not there yet. The host waits once for all.
    fn copy_to<'f>(&mut self, values: impl Iterator<Item = (Value, &'f Fact)>, to: Location) {
        let gpu = &self.estimator.gpu;
        let mut has_copied = false;
        for (value, fact) in values {
            let from = self.locations[value.node];
            if from != to && from != Location::Both && self.copied.insert(value) {
                self.estimates.on_gpu += gpu.transfer_seconds(fact.estimated_bytes());
                has_copied = true;
            }
        }
        if has_copied && to == Location::Host {
            self.estimates.on_gpu += gpu.round_trip_seconds;
        }
    }
}

impl fmt::Display for Estimates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let gpu = time(self.on_gpu);
        let cpu = time(self.on_cpu);
        write!(f, "an estimated {gpu:.2?} on the GPU, copies included, and {cpu:.2?} on the CPU")
    }
}

#[cfg(test)]
mod tests {
    use tenon_core::op::{Input, MatMul, Unary};
    use tenon_core::{Dim, Shape};
    use tenon_gpu::check::{Family, Outcome};

    use super::*;

    const CPU: Speed = Speed {
        launch_seconds: 0.0,
        round_trip_seconds: 0.0,
        transfer_bytes_per_second: 1e10,
        memory_bytes_per_second: 2e10,
        flops_per_second: 2e11,
    };
    const DISCRETE: Speed = Speed {
        launch_seconds: 5e-6,
        round_trip_seconds: 3e-5,
        transfer_bytes_per_second: 1e10,
        memory_bytes_per_second: 1e12,
        flops_per_second: 2e13,
    };
    const INTEGRATED: Speed =
        Speed { memory_bytes_per_second: 2e10, flops_per_second: 1e11, ..DISCRETE };

    /// Estimates a graph that applies the ops in turn to a square feed. A matrix product multiplies
    /// by constant weights. `failed` is a family of ops that has failed the GPU's self-test.
    fn estimate(gpu: Speed, failed: Option<Family>, side: usize, ops: &[Op]) -> Estimates {
        let feed = Tensor::zeros(DType::F32, &[side, side]).unwrap();
        let mut graph = Graph::default();
        let shape = Shape::from(vec![Dim::UNKNOWN; 2]);
        let mut x = graph.add(Input { position: 0, dtype: DType::F32, shape }, &[]).unwrap();
        let weights = graph.constant(feed.clone());
        for op in ops {
            let arity = if matches!(op, Op::MatMul(_)) { 2 } else { 1 };
            x = graph.add(op.clone(), &[x, weights][..arity]).unwrap();
        }
        graph.outputs = vec![x];

        let mut verdict = Verdict::default();
        if let Some(family) = failed {
            verdict.record(family, Outcome::Failed("wrong".into()));
        }
        // A failure that was recorded is not overwritten by this.
        Family::ALL.into_iter().for_each(|family| verdict.record(family, Outcome::Passed));
        Estimator { cpu: CPU, gpu, verdict: &verdict }.estimate(&graph, &[feed])
    }

    fn product() -> Op {
        MatMul::default().into()
    }

    fn assert_near(got: f64, wanted: f64) {
        assert!((got / wanted - 1.0).abs() < 1e-9, "{got} for {wanted}");
    }

    #[test]
    fn a_product_costs_its_arithmetic_its_copies_and_one_wait() {
        let Estimates { on_cpu, on_gpu } = estimate(DISCRETE, None, 1000, &[product()]);
        // The product takes 2e9 flops. On the GPU it adds two copies of 4e6 bytes, three launches
        // (the kernel and the copies), and one round trip.
        assert_near(on_cpu, 2e9 / 2e11);
        assert_near(on_gpu, 2e9 / 2e13 + 2.0 * 4e6 / 1e10 + 3.0 * 5e-6 + 3e-5);
    }

    #[test]
    fn a_slow_card_loses_and_so_does_a_fast_one_if_the_copies_are_most_of_the_work() {
        let slow = estimate(INTEGRATED, None, 1000, &[product()]);
        let copying = estimate(DISCRETE, None, 1000, &[Unary::Tanh.into()]);
        assert!(slow.on_gpu > slow.on_cpu && copying.on_gpu > copying.on_cpu);
    }

    #[test]
    fn a_family_that_failed_costs_the_cpus_time_and_the_way_there_and_back() {
        let ops = [product(), Unary::Tanh.into(), product()];
        let sound = estimate(DISCRETE, None, 1000, &ops);
        let faulty = estimate(DISCRETE, Some(Family::Exponentials), 1000, &ops);
        // The `Tanh` moves 8e6 bytes on the CPU instead of the GPU. Getting there and back takes
        // two copies of 4e6 bytes and one more round trip.
        let detour = 2.0 * (5e-6 + 4e6 / 1e10) + 3e-5;
        assert_near(faulty.on_gpu - sound.on_gpu, detour + 8e6 / 2e10 - (5e-6 + 8e6 / 1e12));
    }
}
