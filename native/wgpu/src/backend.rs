//! One owner's use of an adapter.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::{
    Backend, Device, Fact, GpuOptions, Kernel, Launch, MemoryUse, Op, Result, Storage, Stream,
};

use crate::gpu::Gpu;
use crate::kernels::{self, Site};
use crate::memory::{Allocation, BufferAllocator, Pool, no_pointers};
use crate::program::Program;
use crate::stream::WgpuStream;

/// An adapter with a memory pool of its own. Each of its streams has a clone.
#[derive(Clone)]
pub(crate) struct WgpuBackend {
    pub gpu: Arc<Gpu>,
    pub pool: Arc<Pool>,
    pub device: Device,
    pub options: GpuOptions,
}

impl WgpuBackend {
    pub fn new(gpu: Arc<Gpu>, device: Device, options: GpuOptions) -> Self {
        let pool = Pool::new(BufferAllocator(gpu.clone()), device, options.memory_limit);
        Self { gpu, pool: Arc::new(pool), device, options }
    }
}

impl Backend for WgpuBackend {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        let kernel = WgpuKernel { op: op.clone(), gpu: self.gpu.clone(), options: self.options };
        kernels::check(op, kernel.site(inputs, outputs))?;
        Ok(Arc::new(kernel))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(WgpuStream::new(self.clone())))
    }

    fn memory(&self) -> MemoryUse {
        self.pool.usage()
    }

    fn trim(&self, unused_for: Duration) {
        self.pool.trim(unused_for);
    }

    fn adopt(&self, _: u64, _: usize) -> Result<Storage> {
        Err(no_pointers(self.device))
    }

    fn window(&self, whole: &Storage, bytes: Range<usize>) -> Result<Storage> {
        Ok(Allocation { start: bytes.start, ..Allocation::of(whole, &self.gpu)?.clone() }.into())
    }
}

struct WgpuKernel {
    op: Op,
    gpu: Arc<Gpu>,
    options: GpuOptions,
}

impl WgpuKernel {
    fn site<'a>(&'a self, inputs: &'a [&Fact], outputs: &'a [Fact]) -> Site<'a> {
        let multiprocessors = self.options.multiprocessors.unwrap_or(self.gpu.multiprocessors);
        Site { inputs, outputs, gpu: &self.gpu, multiprocessors }
    }
}

impl Kernel for WgpuKernel {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        let site = self.site(inputs, outputs);
        kernels::check(&self.op, site)?;
        let shaders = kernels::shaders(&self.op, site)?;
        Program::new(&self.gpu, shaders, self.options.speed)?.into_launch()
    }
}
