//! One owner's use of a card.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::{
    Backend, Device, Fact, GpuOptions, Kernel, Launch, MemoryUse, Op, Result, Storage, Stream,
};

use crate::gpu::Gpu;
use crate::kernels::{self, Site};
use crate::memory::{DriverAllocator, Memory, Pool};
use crate::stream::CudaStream;
use crate::watchdog;

/// A card with a memory pool of its own. Each of its streams has a clone.
#[derive(Clone)]
pub(crate) struct CudaBackend {
    pub gpu: Arc<Gpu>,
    pub pool: Arc<Pool>,
    pub device: Device,
    pub options: GpuOptions,
    pub uses_graphs: bool,
}

impl CudaBackend {
    pub fn new(gpu: Arc<Gpu>, device: Device, options: GpuOptions, uses_graphs: bool) -> Self {
        let pool = Pool::new(DriverAllocator(gpu.context.clone()), device, options.memory_limit);
        Self { gpu, pool: Arc::new(pool), device, options, uses_graphs }
    }
}

impl Backend for CudaBackend {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        kernels::check(op, inputs, outputs)?;
        Ok(Arc::new(CudaKernel { op: op.clone(), gpu: self.gpu.clone(), options: self.options }))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(self.clone())?))
    }

    fn memory(&self) -> MemoryUse {
        self.pool.usage()
    }

    fn trim(&self, unused_for: Duration) {
        self.pool.trim(unused_for);
    }

    fn adopt(&self, address: u64, bytes: usize) -> Result<Storage> {
        Ok(Memory::adopt(&self.gpu.context, address, bytes)?.into_storage(self.device))
    }

    fn window(&self, whole: &Storage, bytes: Range<usize>) -> Result<Storage> {
        Ok(Memory::behind(whole)?.window(bytes).into_storage(self.device))
    }
}

struct CudaKernel {
    op: Op,
    gpu: Arc<Gpu>,
    options: GpuOptions,
}

impl Kernel for CudaKernel {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        let Self { op, gpu, options } = &*self;
        let card = &gpu.context.card;
        let multiprocessors = options.multiprocessors.unwrap_or(card.multiprocessors);
        let watched_seconds = match options.speed {
            Some(speed) if card.has_watchdog => watchdog::seconds(&speed, op, inputs, outputs),
            _ => 0.0,
        };
        let tf32 = options.tf32;
        kernels::specialize(
            op,
            Site { inputs, outputs, gpu, tf32, multiprocessors, watched_seconds },
        )
    }
}
