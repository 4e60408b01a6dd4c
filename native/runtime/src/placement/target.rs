//! The device that a run as a whole goes to.

use tenon_core::{Device, Result};

use super::Policy;
use crate::devices::{Devices, Machine};

/// All that a placement depends on, beside its graph and its session. Runs with equal targets
/// share a plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Target {
    /// The device of the nodes that name none.
    pub device: Device,
    pub basis: Basis,
    pub gpus_enabled: bool,
}

/// Why a target has its device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    /// The caller has asked for it.
    Asked,
    /// A feed lies on this GPU, or a fetch is wanted there.
    Tensors,
    /// The amount of work has decided. The reason in words depends on the feeds' sizes, and is kept
    /// with the [`Choices`](super::Choices).
    Work,
    /// There is no GPU that the session may use.
    NoGpu,
}

impl Target {
    /// The target of a run. The two closures cost something, and are called only if need be:
    /// `gpu_of_tensors` finds a GPU that a feed lies on or a fetch is wanted on, and
    /// `work_takes_gpu` weighs the run's work.
    #[inline]
    pub fn choose(
        asked: Option<Device>,
        machine: &Machine,
        policy: &Policy,
        gpu_of_tensors: impl FnOnce() -> Option<Device>,
        work_takes_gpu: impl FnOnce() -> bool,
    ) -> Result<Self> {
        let gpus_enabled = machine.gpus_enabled();
        let may_use_gpus = gpus_enabled && policy.gpu_count > 0;
        let target = |device, basis| Ok(Self { device, basis, gpus_enabled });

        if let Some(device) = asked {
            if may_use_gpus && let Device::Gpu(number) = device {
                // A GPU that does not exist is an error, not a reason to use the CPU.
                machine.gpu(number)?;
            }
            return target(device, Basis::Asked);
        }
        if !may_use_gpus || machine.has_no_gpu() {
            return target(Device::Cpu, Basis::NoGpu);
        }
        if let Some(gpu) = gpu_of_tensors() {
            return target(gpu, Basis::Tensors);
        }
        if work_takes_gpu() {
            return target(Device::Gpu(policy.first_gpu()), Basis::Work);
        }
        // Weighing the work may just have shown that there is no GPU.
        target(Device::Cpu, if machine.has_no_gpu() { Basis::NoGpu } else { Basis::Work })
    }

    /// Whether it is a GPU that nobody has asked for, and that was chosen for the amount of work.
    pub fn is_unasked_gpu(&self) -> bool {
        self.basis == Basis::Work && self.device != Device::Cpu
    }

    /// Why the run cannot use the machine's GPU of this number, if it cannot.
    pub fn obstacle(&self, number: u32, devices: &Devices, policy: &Policy) -> Option<String> {
        if self.device == Device::Cpu && self.basis == Basis::Asked {
            return Some("the run was asked to stay on the CPU".to_owned());
        }
        if !self.gpus_enabled {
            return Some("GPUs are switched off".to_owned());
        }
        if let Some(why) = policy.why_hidden(number) {
            return Some(why);
        }
        if let Err(absent) = devices.machine.gpu(number) {
            return Some(absent.to_string());
        }
        // The last obstacle is a card that has failed its whole self-test. If the test cannot be
        // made at all, that is reported when the GPU is opened.
        devices.verdict(number).ok()?.total_failure()
    }

    /// Where the nodes that name no device really go: to the CPU if the target's GPU is unusable.
    pub fn default_device(&self, devices: &Devices, policy: &Policy) -> DefaultDevice {
        if let Device::Gpu(number) = self.device
            && let Some(obstacle) = self.obstacle(number, devices, policy)
        {
            return DefaultDevice { device: Device::Cpu, reason: Some(obstacle) };
        }
        let reason = match self.basis {
            Basis::Asked => Some("the device that was asked for".to_owned()),
            Basis::Tensors => Some("the run's tensors are on this GPU".to_owned()),
            Basis::Work => None,
            Basis::NoGpu => self.obstacle(policy.first_gpu(), devices, policy),
        };
        DefaultDevice { device: self.device, reason }
    }
}

/// The device of the nodes that name none.
#[derive(Clone)]
pub(crate) struct DefaultDevice {
    pub device: Device,
    /// Why, in words. `None` if that depends on the feeds' sizes.
    pub reason: Option<String>,
}
