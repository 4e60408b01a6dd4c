//! What a user can set: for the process, for a session, and for loading a model.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::op::Precision;
use tenon_core::{Backend, Error, FileAccess, GpuOptions, Result, refuse};
use tenon_cpu::CpuOptions;
use tenon_cuda::CudaOptions;
use tenon_keras::SuppliedLayers;
use tenon_runtime::{Interrupts, Passes, Policy};
use tenon_tensorflow::{CustomOps, DeviceFields};

/// How an [`Engine`](crate::Engine) finds GPUs and checks them. The check is a self-test of a GPU's
/// kernels.
#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// The back ends that may have GPUs.
    pub backends: Backends,
    /// Where CUDA's libraries are, and how they are used.
    pub cuda: CudaOptions,
    /// Whether wgpu may count a software adapter, which computes on the CPU, as a GPU.
    pub allows_software_gpus: bool,
    /// The name and version of the system. On macOS the GPU's driver is part of the system, so a
    /// card is checked again when it changes.
    pub system: String,
    /// How long one step of a card's check may take before it counts as a hang, if not 30 seconds.
    pub check_timeout: Option<Duration>,
}

/// The GPU back ends to use, the preferred one first. It parses from a list such as
/// `cuda,wgpu,cpu`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backends(pub(crate) Vec<GpuBackend>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GpuBackend {
    Cuda,
    Wgpu,
}

impl Backends {
    /// No GPU at all.
    pub const CPU_ONLY: Self = Self(Vec::new());
}

impl Default for Backends {
    fn default() -> Self {
        Self(vec![GpuBackend::Cuda, GpuBackend::Wgpu])
    }
}

impl FromStr for Backends {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut backends = Vec::new();
        // The CPU runs whatever reaches it, so a back end after it would get nothing.
        let mut is_after_cpu = false;
        for name in list.split(',').map(str::trim) {
            let backend = match name {
                "cuda" => GpuBackend::Cuda,
                "wgpu" => GpuBackend::Wgpu,
                "cpu" => {
                    is_after_cpu = true;
                    continue;
                }
                _ => refuse!("tenon.backends must list some of cuda, wgpu and cpu, not '{name}'"),
            };
            if !is_after_cpu && !backends.contains(&backend) {
                backends.push(backend);
            }
        }
        Ok(Self(backends))
    }
}

/// How a [`Session`](crate::Session) computes, and what it may use.
#[derive(Clone, Default)]
pub struct SessionOptions {
    /// The CPU's threads and instructions.
    pub cpu: CpuOptions,
    /// What float32 products, convolutions and attention may round their operands to.
    pub precision: Precision,
    /// A back end that stands in for the built-in one of the CPU.
    pub cpu_backend: Option<Arc<dyn Backend>>,
    /// The precision and the memory of GPUs.
    pub gpu: GpuOptions,
    /// How a device is chosen for each op.
    pub policy: Policy,
    /// Which passes optimise the graph.
    pub passes: Passes,
    /// The most bytes that the session may hold on the host, if not
    /// [the default](crate::default_memory_limit).
    pub memory_limit: Option<u64>,
    /// The files that ops may use, beside those whose paths are fed and the model's own.
    pub files: FileAccess,
    /// Ops that the session's owner supplies, by name.
    pub custom_ops: CustomOps,
}

/// How [`Engine::load`](crate::Engine::load) reads a model and starts its session.
#[derive(Clone, Default)]
pub struct LoadOptions<'a> {
    /// The tags of the graph to load. If the model has only one graph, none need be given.
    pub tags: Vec<String>,
    /// Changes to the devices that the nodes name.
    pub devices: DeviceFields,
    /// The options of the model's session.
    pub session: SessionOptions,
    /// What can end the runs that restore and initialise the model. Reading it is not interrupted.
    pub interrupts: Interrupts<'a>,
    /// How long those runs may take together, counted from the first of them.
    pub startup_timeout: Option<Duration>,
    /// The file with a Keras model's weights, if they are not with its config.
    pub weights: Option<PathBuf>,
    /// The layers and activations of a Keras model that the program supplies.
    pub layers: SuppliedLayers,
    /// Whether to keep no initial state. What changes then takes its memory only once, and
    /// [`Session::reset`](crate::Session::reset) fails.
    pub forgoes_reset: bool,
}

#[cfg(test)]
mod tests {
    use super::GpuBackend::{Cuda, Wgpu};
    use super::*;

    #[test]
    fn back_ends_count_once_and_up_to_the_cpu() {
        let parse = |list: &str| list.parse::<Backends>().map(|backends| backends.0);
        assert_eq!(parse("wgpu, cuda,wgpu").unwrap(), [Wgpu, Cuda]);
        assert_eq!(parse("cuda,cpu,wgpu").unwrap(), [Cuda]);
        assert!(parse("cpu,metal").unwrap_err().message().contains("not 'metal'"));
    }
}
