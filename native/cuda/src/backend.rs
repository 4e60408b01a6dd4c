//! The back end as the runtime sees it: one session's way to run ops on a card.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::{
    Backend, Fact, GpuOptions, Kernel, Launch, MemoryUse, Op, Result, Storage, Stream,
};

use crate::device::{Gpu, Memory, SessionGpu};
use crate::kernels::{self, CallSite};
use crate::stream::CudaStream;
use crate::watchdog;

/// A card, with a memory pool of its own.
pub(crate) struct CudaBackend {
    pub session: Arc<SessionGpu>,
}

impl Backend for CudaBackend {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        kernels::check_types(op, inputs, outputs)?;
        let SessionGpu { gpu, options, .. } = &*self.session;
        Ok(Arc::new(CudaKernel { op: op.clone(), gpu: gpu.clone(), options: *options }))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(self.session.clone())?))
    }

    fn why_not_bfloat16(&self) -> Option<String> {
        let is_too_old = !self.session.card().has_bfloat16();
        is_too_old.then(|| "bfloat16 needs a card of compute capability 8.0 or later".to_owned())
    }

    fn memory(&self) -> MemoryUse {
        self.session.pool.usage()
    }

    fn trim(&self, unused_for: Duration) {
        self.session.pool.trim(unused_for);
    }

    fn adopt(&self, address: u64, bytes: usize) -> Result<Storage> {
        let memory = Memory::adopt(&self.session.gpu.context, address, bytes)?;
        Ok(memory.into_storage(self.session.device))
    }

    fn window(&self, whole: &Storage, bytes: Range<usize>) -> Result<Storage> {
        Ok(Memory::of_storage(whole)?.window(bytes).into_storage(self.session.device))
    }
}

/// An op whose types have a kernel. Which kernel it gets depends on its shapes, so nothing is
/// compiled until it is specialised.
struct CudaKernel {
    op: Op,
    gpu: Arc<Gpu>,
    options: GpuOptions,
}

impl Kernel for CudaKernel {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        let Self { op, gpu, options } = &*self;
        let card = &gpu.context.card;
        // The op's time matters only on a card whose long kernels the system's watchdog ends.
        let watched_seconds = match options.speed {
            Some(speed) if card.has_watchdog => {
                watchdog::estimate_seconds(&speed, op, inputs, outputs)
            }
            _ => 0.0,
        };
        let site = CallSite {
            inputs,
            outputs,
            gpu,
            tf32: options.tf32,
            multiprocessors: options.multiprocessors.unwrap_or(card.multiprocessors),
            watched_seconds,
        };
        kernels::specialize(op, site)
    }
}
