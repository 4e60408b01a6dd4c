//! One owner's use of a card.

use std::sync::Arc;

use tenon_core::{
    Backend, Device, Fact, GpuOptions, Kernel, Launch, MemoryUse, Op, Result, Storage, Stream,
};

use crate::gpu::Gpu;
use crate::kernels::{self, Site};
use crate::memory::{DriverAllocator, Memory, Pool};
use crate::stream::CudaStream;

/// A card with a memory pool of its own. Each of its streams has a clone.
#[derive(Clone)]
pub(crate) struct CudaBackend {
    pub gpu: Arc<Gpu>,
    pub pool: Arc<Pool>,
    pub device: Device,
    pub options: GpuOptions,
}

impl CudaBackend {
    pub fn new(gpu: Arc<Gpu>, device: Device, options: GpuOptions) -> Self {
        let pool = Pool::new(DriverAllocator(gpu.context.clone()), device, options.memory_limit);
        Self { gpu, pool: Arc::new(pool), device, options }
    }
}

impl Backend for CudaBackend {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        kernels::check(op, inputs, outputs)?;
        Ok(Arc::new(CudaKernel { op: op.clone(), gpu: self.gpu.clone(), tf32: self.options.tf32 }))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(self.clone())?))
    }

    fn memory(&self) -> MemoryUse {
        self.pool.usage()
    }

    fn adopt(&self, address: u64, bytes: usize) -> Result<Storage> {
        Ok(Memory::adopt(&self.gpu.context, address, bytes)?.into_storage(self.device))
    }
}

struct CudaKernel {
    op: Op,
    gpu: Arc<Gpu>,
    tf32: bool,
}

impl Kernel for CudaKernel {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        kernels::specialize(&self.op, Site { inputs, outputs, gpu: &self.gpu, tf32: self.tf32 })
    }
}
