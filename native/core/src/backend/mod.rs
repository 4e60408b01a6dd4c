//! The traits that a device implements.
//!
//! Work is done as early as its inputs are known:
//!
//! | Known | Method | Its result is kept by |
//! |---|---|---|
//! | ranks and weights | [`Backend::prepare`] | the session, for all callers and all sizes |
//! | sizes | [`Kernel::specialize`] | each caller, until the sizes change |
//! | data | the [`Launch`] | nobody |
//!
//! So a new batch size or sequence length compiles nothing.

mod platform;
mod speed;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use platform::{GpuInfo, GpuOptions, Platform, Survey, Unavailable};
pub use speed::Speed;

use crate::rewrite::{EarlyPass, Pass};
use crate::{CallerAlone, Fact, Op, Origin, Result, Storage, Tensor, Workers, error};

/// One device's way to run ops.
pub trait Backend: Send + Sync {
    /// Prepares a kernel that serves every shape that the facts allow, packing the inputs that
    /// are constant if that pays. Declines with an `Unimplemented` error that says why.
    ///
    /// The op's shape rule has accepted the facts, and the op is one that [needs a
    /// kernel](Op::needs_kernel). A fact is what is known of a value before a run: its type, its
    /// shape as far as known, and a constant's elements.
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>>;

    /// Opens a queue of work for one caller.
    fn stream(&self) -> Result<Box<dyn Stream>>;

    /// The back end's own passes, in order. They may make [fused ops](crate::op::FusedOp) that no
    /// other back end runs, so the runtime applies them only to a run that is sure to stay here.
    /// That is known only of the CPU, since a GPU may decline any op, so a GPU's would be ignored.
    fn passes(&self) -> &[Pass] {
        &[]
    }

    /// Its passes that come before the general ones, under the same condition as [`Self::passes`].
    /// They see what those would fuse, and weights of which only scalars and vectors are folded.
    fn early_passes(&self) -> &[EarlyPass] {
        &[]
    }

    /// Why it computes in float32 where an op's [precision](Op::precision) allows bfloat16, if it
    /// does so.
    fn why_not_bfloat16(&self) -> Option<String> {
        Some("its back end has no bfloat16 kernels".to_owned())
    }

    /// The settings that decide its speed on given hardware, such as its number of threads.
    fn speed_settings(&self) -> String {
        String::new()
    }

    /// The threads that it lends to host ops.
    fn workers(&self) -> &dyn Workers {
        &CallerAlone
    }

    /// The state of the pool that its streams allocate from, if it has one.
    fn memory(&self) -> MemoryUse {
        MemoryUse::default()
    }

    /// Frees the memory that it keeps for reuse, and that has gone unused for this long.
    fn trim(&self, _unused_for: Duration) {}

    /// Storage over device memory that another library owns, and that is never freed from here.
    fn adopt(&self, _address: u64, _bytes: usize) -> Result<Storage> {
        Err(error!(Unimplemented, "this device's memory has no raw pointers"))
    }

    /// A view of some bytes of a storage on this device, for a download. It is valid only while
    /// the whole storage lives.
    fn window(&self, _whole: &Storage, _bytes: Range<usize>) -> Result<Storage> {
        Err(error!(Unimplemented, "this device's memory is not downloaded"))
    }
}

/// The bytes of a memory pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryUse {
    /// In tensors and buffers.
    pub in_use: usize,
    /// Taken from the driver: those in use, and those kept for reuse.
    pub reserved: usize,
    /// The most that were ever reserved.
    pub peak: usize,
}

/// An op made ready for a device. It is immutable and shared by all callers.
pub trait Kernel: Send + Sync {
    /// Does the work that depends on shapes and [parameters](Op::is_parameter), which are concrete
    /// here and have passed the op's rule. At least one output has elements; an input may have
    /// none.
    ///
    /// A GPU's kernel may still decline these shapes, as [`Backend::prepare`] does.
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch>;
}

/// Enqueues a kernel's work on tensors of the shapes that it was specialised for.
///
/// Parameters are on the host, and all other inputs on the kernel's device. The outputs arrive with
/// stale contents, and every element must be written.
pub type Launch = Box<dyn FnMut(&mut dyn Stream, &[&Tensor], &mut [Tensor]) -> Result<()> + Send>;

/// Boxes a closure as a [`Launch`]. The closure then needs no types on its parameters.
pub fn launch(
    work: impl FnMut(&mut dyn Stream, &[&Tensor], &mut [Tensor]) -> Result<()> + Send + 'static,
) -> Result<Launch> {
    Ok(Box::new(work))
}

/// One caller's queue of work on a device, done in order. A back end's kernels downcast it.
///
/// A stream keeps alive the memory of its unfinished work, so a tensor may be dropped at any time.
/// It does so without sharing the tensor's [`Storage`], whose count of owners stays the caller's.
pub trait Stream: Any + Send {
    /// Allocates memory on the device, with any contents. `bytes` may be zero.
    fn allocate(&mut self, bytes: usize) -> Result<Storage>;

    /// Enqueues a copy into a tensor on this device, from one of as many bytes.
    ///
    /// A source on the host has been read when this returns. One on another GPU is complete, and
    /// stays as it is until this stream is synchronised; if the back end cannot reach it, the error
    /// is `Unimplemented`.
    fn copy(&mut self, from: &Tensor, to: &mut Tensor) -> Result<()>;

    /// Copies tensors of this device into host tensors of the same sizes, and synchronises once.
    fn download(&mut self, from: &[&Tensor], to: &mut [Tensor]) -> Result<()>;

    /// Says which of the user's nodes the next work belongs to, for errors that surface later.
    fn mark(&mut self, _origin: &Arc<Origin>) {}

    /// Waits for all that was enqueued, and reports the first error in the data.
    /// After such an error the stream works as before.
    fn synchronize(&mut self) -> Result<()>;
}
