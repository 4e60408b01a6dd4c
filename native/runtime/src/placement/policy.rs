//! A session's settings for choosing devices.

use tenon_core::{Device, Graph, Result, error, refuse};

use super::Threshold;
use crate::devices::Machine;

/// How a session chooses devices.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Whether an op may leave the device that was asked for, if it cannot run there.
    pub soft: bool,
    /// How much work takes a run to a GPU, if no device is asked for.
    pub threshold: Threshold,
    /// The machine's GPUs that a graph knows as `gpu:0`, `gpu:1` and so on; empty for all, in order.
    /// Tensors, runs and reports keep the machine's numbers.
    pub visible_gpus: Vec<u32>,
    /// How many of the visible GPUs the session may use.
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
    pub(crate) fn check_fetch_device(&self, device: Device, machine: &Machine) -> Result<()> {
        let Device::Gpu(number) = device else { return Ok(()) };
        match self.why_hidden(number) {
            None => machine.require(device),
            Some(why) => Err(error!(FailedPrecondition, "cannot use {device}: {why}")),
        }
    }

    /// Refuses a node that names a kind of device which Tenon lacks, such as a TPU. Under soft
    /// placement it runs as if it named none.
    pub(crate) fn check_device_kinds(&self, graph: &Graph) -> Result<()> {
        let origins = graph.nodes().iter().flat_map(|node| &node.origins);
        for origin in origins.filter(|_| !self.soft) {
            if let Some(device) = &origin.unknown_device {
                let why = "which is neither a CPU nor a GPU; soft placement would let it run";
                refuse!("node '{}' asks for the device '{device}', {why}", origin.name);
            }
        }
        Ok(())
    }

    /// The machine's number for the GPU that a graph knows by this one, or why there is none.
    pub(crate) fn machine_number(&self, graph_number: u32) -> Result<u32, String> {
        if self.visible_gpus.is_empty() {
            return Ok(graph_number);
        }
        let visible = self.visible_gpus.get(graph_number as usize);
        visible.copied().ok_or_else(|| self.describe_visible_gpus())
    }

    /// The machine's number for the GPU that runs go to by themselves.
    pub(crate) fn first_gpu(&self) -> u32 {
        self.visible_gpus.first().copied().unwrap_or(0)
    }

    /// Why the session does not see one of the machine's GPUs, if it does not.
    pub(super) fn why_hidden(&self, machine_number: u32) -> Option<String> {
        let graph_number = if self.visible_gpus.is_empty() {
            Some(machine_number as usize)
        } else {
            self.visible_gpus.iter().position(|&visible| visible == machine_number)
        };
        match graph_number {
            None => Some(self.describe_visible_gpus()),
            Some(number) if number >= self.gpu_count as usize => {
                Some(format!("the session's GPU count is {}", self.gpu_count))
            }
            Some(_) => None,
        }
    }

    fn describe_visible_gpus(&self) -> String {
        format!("the session's visible GPUs are {:?}", self.visible_gpus)
    }
}
