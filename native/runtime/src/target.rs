//! Which device a run goes to.

use std::collections::VecDeque;

use tenon_core::{Device, Fact, Graph, Result, Sizes, Tensor, error};

use crate::machine::Machine;
use crate::rules;

/// How a session chooses devices.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Whether an op may leave the device that was asked for, if it cannot run there.
    pub soft: bool,
    /// When no device is asked for, a run with less arithmetic than this stays on the CPU.
    pub least_gpu_flops: f64,
    /// The machine's GPUs that a graph knows as `gpu:0`, `gpu:1` and so on; empty for all, in order.
    /// Tensors, runs and reports keep the machine's numbers.
    pub visible_gpus: Vec<u32>,
    /// How many of those the session sees.
    pub gpu_count: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self { soft: true, least_gpu_flops: 1e7, visible_gpus: Vec::new(), gpu_count: u32::MAX }
    }
}

impl Policy {
    /// Refuses to leave a result on a GPU that the session cannot use.
    #[inline]
    pub(crate) fn admit_fetch(&self, device: Device, machine: &Machine) -> Result<()> {
        let Device::Gpu(number) = device else { return Ok(()) };
        match self.hides(number) {
            None => machine.require(device),
            Some(why) => Err(error!(FailedPrecondition, "cannot use {device}: {why}")),
        }
    }

    /// The machine's number for the GPU that a graph knows by this one, or why there is none.
    pub(crate) fn renumber(&self, number: u32) -> Result<u32, String> {
        match &self.visible_gpus[..] {
            [] => Ok(number),
            visible => visible.get(number as usize).copied().ok_or_else(|| self.only_visible()),
        }
    }

    fn first_gpu(&self) -> u32 {
        self.visible_gpus.first().copied().unwrap_or(0)
    }

    /// Why the session does not see one of the machine's GPUs, if it does not.
    fn hides(&self, number: u32) -> Option<String> {
        let position = match &self.visible_gpus[..] {
            [] => Some(number as usize),
            visible => visible.iter().position(|&own| own == number),
        };
        let Some(position) = position else { return Some(self.only_visible()) };
        let count = self.gpu_count;
        (position >= count as usize).then(|| format!("the session's GPU count is {count}"))
    }

    fn only_visible(&self) -> String {
        format!("the session's visible GPUs are {:?}", self.visible_gpus)
    }
}

/// All that a placement depends on, beside its graph and its session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Target {
    /// For the nodes that name no device.
    pub device: Device,
    pub basis: Basis,
    pub gpus_enabled: bool,
}

/// Why a target has its device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    Asked,
    Tensors,
    MuchWork,
    LittleWork,
    NoGpu,
}

impl Target {
    /// `gpu_tensors` is a GPU that a feed lies on or a fetch is wanted on.
    #[inline]
    pub fn choose(
        asked: Option<Device>,
        (machine, policy): (&Machine, &Policy),
        gpu_tensors: impl FnOnce() -> Option<Device>,
        flops: impl FnOnce() -> f64,
    ) -> Result<Self> {
        let gpus_enabled = machine.gpus_enabled();
        let may_use_gpus = gpus_enabled && policy.gpu_count > 0;
        let (device, basis) = match asked {
            Some(Device::Gpu(number)) if may_use_gpus => {
                machine.gpu(number).map(|_| (Device::Gpu(number), Basis::Asked))?
            }
            Some(device) => (device, Basis::Asked),
            None if !may_use_gpus || machine.has_no_gpu() => (Device::Cpu, Basis::NoGpu),
            None => match gpu_tensors() {
                Some(device) => (device, Basis::Tensors),
                None if flops() < policy.least_gpu_flops => (Device::Cpu, Basis::LittleWork),
                None if machine.inventory().gpus.is_empty() => (Device::Cpu, Basis::NoGpu),
                None => (Device::Gpu(policy.first_gpu()), Basis::MuchWork),
            },
        };
        Ok(Self { device, basis, gpus_enabled })
    }

    /// Why the run cannot use a GPU, if it cannot.
    pub fn obstacle(&self, number: u32, machine: &Machine, policy: &Policy) -> Option<String> {
        if (self.device, self.basis) == (Device::Cpu, Basis::Asked) {
            Some("the run was asked to stay on the CPU".to_owned())
        } else if !self.gpus_enabled {
            Some("GPUs are switched off".to_owned())
        } else {
            policy.hides(number).or_else(|| Some(machine.gpu(number).err()?.to_string()))
        }
    }

    /// Where the nodes that name no device go, and why.
    pub fn default(&self, machine: &Machine, policy: &Policy) -> (Device, String) {
        if let Device::Gpu(number) = self.device
            && let Some(obstacle) = self.obstacle(number, machine, policy)
        {
            return (Device::Cpu, obstacle);
        }
        let threshold = format!("tenon.gpu.minFlops ({:e})", policy.least_gpu_flops);
        let reason = match self.basis {
            Basis::Asked => "the device that was asked for".to_owned(),
            Basis::Tensors => "the run's tensors are on this GPU".to_owned(),
            Basis::MuchWork => format!("the run's work reaches {threshold}"),
            Basis::LittleWork => format!("the run's work is less than {threshold}"),
            Basis::NoGpu => self.obstacle(policy.first_gpu(), machine, policy).unwrap_or_default(),
        };
        (self.device, reason)
    }
}

/// The arithmetic of a graph, for the feeds' last few shapes.
#[derive(Default)]
pub(crate) struct Work(VecDeque<(Vec<Sizes>, f64)>);

impl Work {
    pub fn flops(&mut self, graph: &Graph, feeds: &[Tensor]) -> f64 {
        const REMEMBERED: usize = 16;
        let shapes = || feeds.iter().map(Tensor::shape);
        let known =
            self.0.iter().find(|(seen, _)| shapes().eq(seen.iter().map(|sizes| &sizes[..])));
        if let Some(&(_, flops)) = known {
            return flops;
        }
        let mut flops = 0.0;
        // Feeds that the rules refuse are for the run to report.
        let _ = rules::apply(graph, feeds, Fact::like, |node, inputs, outputs| {
            flops += node.op.flops(inputs, outputs);
        });
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((shapes().map(Sizes::from).collect(), flops));
        flops
    }
}
