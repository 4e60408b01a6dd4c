//! The CPU back end. It has a kernel for every op, so it runs whatever another device declines.
//!
//! | Module | What it holds |
//! |---|---|
//! | `passes` | the graph rewrites for runs that stay on the CPU |
//! | `fused` | the ops that those passes make |
//! | `tuned` | fast kernels for the work that models spend their time in |
//! | `general` | a plain kernel for every op and type, which is also the reference for the tuned ones |
//! | `simd` | the vector trait, its implementations, and the choice among them by the CPU's features |
//! | `threads` | the thread pool |
//! | `scratch` | temporary memory that kernels borrow from their thread |
//!
//! A new op needs a kernel in `general`, and for speed may get one in `tuned`. A new instruction
//! set or number type goes into `simd`, and a new fusion into `fused`. Each of those modules lists
//! the steps.

pub mod fused;
mod general;
mod passes;
mod scratch;
mod simd;
mod threads;
mod tuned;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

pub use simd::Isa;
use tenon_core::rewrite::{EarlyPass, Pass};
use tenon_core::{
    Backend, DType, Fact, HostBuffer, Kernel, Op, Result, Storage, Stream, Tensor, Text, Workers,
};
pub use threads::TaskLog;
use threads::Threads;

/// How much of the machine a [`CpuBackend`] may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuOptions {
    /// Threads for one run, the caller's included; by default, the cores that the process may use.
    pub threads: Option<NonZeroUsize>,
    /// The widest instructions to use; by default, the widest that the CPU has.
    pub simd: Option<Isa>,
}

/// Runs every op on the host.
pub struct CpuBackend {
    /// The instruction set that the tuned kernels use.
    isa: Isa,
    threads: Arc<Threads>,
    tuned: tuned::Kernels,
}

impl CpuBackend {
    /// A back end whose threads start when there is work for them, and end with their last user.
    pub fn new(options: CpuOptions) -> Self {
        Self::on(Threads::shared(options.threads), options.simd)
    }

    /// A back end for simulating a machine of so many cores. It cuts its work as it would there,
    /// but runs the tasks one by one, and logs their times.
    pub fn recording(cores: NonZeroUsize, log: Arc<TaskLog>) -> Self {
        Self::on(Threads::recording(cores, log), None)
    }

    fn on(threads: Arc<Threads>, simd: Option<Isa>) -> Self {
        let (routines, isa) = tuned::Routines::best(simd::CpuFeatures::up_to(simd));
        Self { isa, tuned: tuned::Kernels::new(routines, threads.clone()), threads }
    }
}

impl Backend for CpuBackend {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        match self.tuned.prepare(op, inputs, outputs)? {
            Some(kernel) => Ok(kernel),
            None => general::prepare(op, inputs, outputs, &self.threads),
        }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Immediate))
    }

    fn passes(&self) -> &[Pass] {
        passes::PASSES
    }

    fn early_passes(&self) -> &[EarlyPass] {
        passes::EARLY_PASSES
    }

    fn why_not_bfloat16(&self) -> Option<String> {
        self.tuned.why_not_bfloat16().map(str::to_owned)
    }

    fn workers(&self) -> &dyn Workers {
        &*self.threads
    }

    fn trim(&self, unused_for: Duration) {
        scratch::trim(unused_for);
    }

    fn speed_settings(&self) -> String {
        format!("{:?}, {} threads", self.isa, self.threads.count())
    }
}

impl Workers for Threads {
    fn count(&self) -> usize {
        self.count()
    }

    fn for_each(&self, tasks: usize, nanos: usize, work: &(dyn Fn(usize) + Sync)) {
        self.for_each(tasks, nanos, work);
    }
}

/// CPU kernels have finished when they return, so nothing is ever queued.
struct Immediate;

impl Stream for Immediate {
    fn allocate(&mut self, bytes: usize) -> Result<Storage> {
        HostBuffer::zeroed(bytes).map(Storage::Host)
    }

    fn copy(&mut self, from: &Tensor, to: &mut Tensor) -> Result<()> {
        match from.dtype() {
            DType::String => to.data_mut::<Text>().clone_from_slice(from.data()),
            _ => to.bytes_mut().copy_from_slice(from.bytes()),
        }
        Ok(())
    }

    fn download(&mut self, from: &[&Tensor], to: &mut [Tensor]) -> Result<()> {
        from.iter().zip(to).try_for_each(|(from, to)| self.copy(from, to))
    }

    /// Every run ends with this call, so it is where the caller's thread gives up its large
    /// buffers.
    fn synchronize(&mut self) -> Result<()> {
        scratch::release_large();
        Ok(())
    }
}
