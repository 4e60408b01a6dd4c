//! What computes. Work is split by when it becomes known: weights, then shapes, then buffers.

use std::any::Any;
use std::sync::Arc;

use crate::{Device, Fact, Op, Result, Storage, Tensor};

/// One device's way to run ops.
pub trait Backend: Send + Sync {
    /// The device.
    fn device(&self) -> Device;

    /// Prepares a kernel that serves every shape that the facts allow, packing or uploading
    /// the inputs that are constant. Declines with an `Unimplemented` error that says why.
    ///
    /// The op's rule has accepted the facts. Ops that are not [`Op::needs_kernel`] never come here.
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>>;

    /// Opens a queue of work for one caller.
    fn stream(&self) -> Result<Box<dyn Stream>>;
}

/// An op made ready for a device. It is immutable and shared by all callers.
pub trait Kernel: Send + Sync {
    /// Does the work that depends on shapes and [parameters](Op::is_parameter), which are concrete
    /// here and have passed the op's rule. At least one output has elements; an input may have none.
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch>;
}

/// Enqueues a kernel's work on tensors of the shapes that it was specialised for.
///
/// The outputs arrive with stale contents, and every element must be written.
pub type Launch = Box<dyn FnMut(&mut dyn Stream, &[&Tensor], &mut [Tensor]) -> Result<()> + Send>;

/// Boxes a closure as a [`Launch`], which spares it the parameter types.
pub fn launch(
    work: impl FnMut(&mut dyn Stream, &[&Tensor], &mut [Tensor]) -> Result<()> + Send + 'static,
) -> Result<Launch> {
    Ok(Box::new(work))
}

/// One caller's queue of work on a device, done in order. A back end's kernels downcast it.
pub trait Stream: Any + Send {
    /// Memory on the device, with any contents.
    fn allocate(&mut self, bytes: usize) -> Result<Storage>;

    /// Waits for all that was enqueued, and reports the first error in the data.
    fn synchronize(&mut self) -> Result<()>;
}
