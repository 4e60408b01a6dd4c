//! Which device a run goes to.

use tenon_core::{Device, Result, error};

use crate::auto::Threshold;
use crate::devices::Devices;
use crate::machine::Machine;

/// How a session chooses devices.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Whether an op may leave the device that was asked for, if it cannot run there.
    pub soft: bool,
    /// For runs for which no device is asked.
    pub threshold: Threshold,
    /// The machine's GPUs that a graph knows as `gpu:0`, `gpu:1` and so on; empty for all, in order.
    /// Tensors, runs and reports keep the machine's numbers.
    pub visible_gpus: Vec<u32>,
    /// How many of those the session sees.
    pub gpu_count: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            soft: true,
            threshold: Threshold::default(),
            visible_gpus: Vec::new(),
            gpu_count: u32::MAX,
        }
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

    pub(crate) fn first_gpu(&self) -> u32 {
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
    /// A [`Choice`](crate::auto::Choice), which has the reason for each size of the feeds.
    Work,
    NoGpu,
}

impl Target {
    /// `gpu_tensors` is a GPU that a feed lies on or a fetch is wanted on.
    #[inline]
    pub fn choose(
        asked: Option<Device>,
        (machine, policy): (&Machine, &Policy),
        gpu_tensors: impl FnOnce() -> Option<Device>,
        work_takes_gpu: impl FnOnce() -> bool,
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
                None if work_takes_gpu() => (Device::Gpu(policy.first_gpu()), Basis::Work),
                // Weighing the work may just have shown that.
                None if machine.has_no_gpu() => (Device::Cpu, Basis::NoGpu),
                None => (Device::Cpu, Basis::Work),
            },
        };
        Ok(Self { device, basis, gpus_enabled })
    }

    /// Whether it is a GPU that only the run's work has led to.
    pub fn is_unasked_gpu(&self) -> bool {
        self.basis == Basis::Work && self.device != Device::Cpu
    }

    /// Why the run cannot use a GPU, if it cannot.
    pub fn obstacle(&self, number: u32, devices: &Devices, policy: &Policy) -> Option<String> {
        if (self.device, self.basis) == (Device::Cpu, Basis::Asked) {
            return Some("the run was asked to stay on the CPU".to_owned());
        }
        if !self.gpus_enabled {
            return Some("GPUs are switched off".to_owned());
        }
        let absence = || Some(devices.machine.gpu(number).err()?.to_string());
        // A check that cannot be made is an error of whoever opens the GPU.
        let failure = || devices.verdict(number).ok()?.total_failure();
        policy.hides(number).or_else(absence).or_else(failure)
    }

    /// Where the nodes that name no device go, and why, unless the run's work has decided.
    pub fn default(&self, devices: &Devices, policy: &Policy) -> (Device, Option<String>) {
        if let Device::Gpu(number) = self.device
            && let Some(obstacle) = self.obstacle(number, devices, policy)
        {
            return (Device::Cpu, Some(obstacle));
        }
        let reason = match self.basis {
            Basis::Asked => Some("the device that was asked for".to_owned()),
            Basis::Tensors => Some("the run's tensors are on this GPU".to_owned()),
            Basis::Work => None,
            Basis::NoGpu => self.obstacle(policy.first_gpu(), devices, policy),
        };
        (self.device, reason)
    }
}
