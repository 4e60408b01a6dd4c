//! The devices of a process, and the tensors on them that belong to no session.
//!
//! A GPU is *checked* by a self-test of its kernels against the CPU's. The result, its *verdict*,
//! says which kinds of op the GPU may run.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tenon_core::{Backend, DType, Device, GpuOptions, MemoryUse, Platform, Result, Speed, Tensor};
use tenon_cpu::{CpuBackend, CpuOptions};
use tenon_cuda::CudaPlatform;
use tenon_runtime::{CheckOptions, Devices, Machine, Verdict};
use tenon_wgpu::WgpuPlatform;

use crate::eager::Eager;
use crate::graph::Graph;
use crate::identity;
use crate::model::Model;
use crate::options::{EngineOptions, GpuBackend, LoadOptions, SessionOptions};
use crate::session::Session;

/// Opens sessions on the CPU and on the GPUs that it finds. It looks for none until one is needed.
pub struct Engine {
    machine: Arc<Machine>,
    /// The memory pools of tensors that belong to no session.
    own_devices: OnceLock<Devices>,
}

impl Engine {
    /// An engine with these back ends.
    pub fn new(options: &EngineOptions) -> Self {
        let platform = |backend: &GpuBackend| -> Arc<dyn Platform> {
            match backend {
                GpuBackend::Cuda => Arc::new(CudaPlatform::new(options.cuda.clone())),
                GpuBackend::Wgpu => Arc::new(WgpuPlatform::new(options.allows_software_gpus)),
            }
        };
        let platforms = options.backends.0.iter().map(platform).collect();
        let checks = CheckOptions {
            build: Some(format!("{} on {}", identity::FINGERPRINT, options.system)),
            timeout: options.check_timeout.unwrap_or(CheckOptions::default().timeout),
        };
        Self { machine: Arc::new(Machine::new(platforms, checks)), own_devices: OnceLock::new() }
    }

    /// A session of a graph, whose variables are not yet initialised.
    pub fn session(&self, graph: &Graph, options: &SessionOptions) -> Session {
        Session::open(&self.machine, graph, options)
    }

    /// A context in which ops run at once, with variables and tables of its own.
    pub fn eager(&self, options: &SessionOptions) -> Eager {
        Eager::new(self.session(&Graph::new(), options))
    }

    /// Reads a model, and restores and initialises it in a new session.
    ///
    /// The path is that of the model's file, of its checkpoint, or of a folder that leads to them.
    /// Of a folder of numbered versions, the newest complete one is loaded.
    pub fn load(&self, path: &Path, options: &LoadOptions) -> Result<Model> {
        Model::load(&self.machine, path, options)
    }

    /// The list of GPUs, with the setting that turns all of them on or off.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// What a GPU is trusted with. It is checked unless an earlier verdict is on record.
    pub fn verdict(&self, gpu: u32) -> Result<Arc<Verdict>> {
        self.machine.verdict(gpu, &default_cpu())
    }

    /// Checks a GPU whatever is on record, and measures the CPU for comparison.
    pub fn check_again(&self, gpu: u32) -> Result<(Arc<Verdict>, Speed)> {
        let cpu = default_cpu();
        let verdict = self.machine.check_again(gpu, &cpu)?;
        Ok((verdict, self.machine.cpu_speed(&cpu)?))
    }

    /// A copy of a tensor on a device, in memory of its own.
    pub fn copy(&self, tensor: &Tensor, to: Device) -> Result<Tensor> {
        self.machine.require(to)?;
        self.own_devices().copy(tensor, to)
    }

    /// The tensor if it is on the host, or else a copy that is.
    pub fn on_host(&self, tensor: Tensor) -> Result<Tensor> {
        if tensor.device() == Device::Cpu { Ok(tensor) } else { self.copy(&tensor, Device::Cpu) }
    }

    /// A copy on the host of some bytes of a tensor on a GPU.
    pub fn download(&self, tensor: &Tensor, bytes: Range<usize>) -> Result<Tensor> {
        self.own_devices().download(tensor, bytes)
    }

    /// A tensor over GPU memory that another library owns.
    pub fn adopt(&self, on: Device, address: u64, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        self.machine.require(on)?;
        self.own_devices().adopt(on, address, dtype, shape)
    }

    /// The state of the pool that [`Self::copy`] takes a device's memory from.
    pub fn memory(&self, device: Device) -> MemoryUse {
        self.own_devices().memory(device)
    }

    fn own_devices(&self) -> &Devices {
        self.own_devices.get_or_init(|| {
            // `Devices` needs a CPU back end, but these only copy tensors. It gets a single thread,
            // so that no worker threads stay alive after the last session.
            let one_thread = CpuOptions { threads: Some(NonZeroUsize::MIN), ..Default::default() };
            let cpu = Arc::new(CpuBackend::new(one_thread));
            Devices::new(cpu, self.machine.clone(), GpuOptions::default())
        })
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new(&EngineOptions::default())
    }
}

fn default_cpu() -> Arc<dyn Backend> {
    Arc::new(CpuBackend::new(CpuOptions::default()))
}
