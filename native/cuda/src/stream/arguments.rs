//! How a kernel is launched.

use bytemuck::Pod;
use tenon_core::{Result, Tensor, error};

use super::commands::Command;
use super::{CudaStream, Describe};
use crate::gpu::Function;

/// What a kernel's arguments may take on every card and driver.
const MOST_ARGUMENT_BYTES: usize = 4096;

/// Declines a kernel whose arguments would not fit.
pub(crate) fn check_argument_bytes(bytes: usize) -> Result<()> {
    if bytes > MOST_ARGUMENT_BYTES {
        return Err(error!(
            Unimplemented,
            "its kernel would take {bytes} bytes of arguments, and CUDA allows {MOST_ARGUMENT_BYTES}"
        ));
    }
    Ok(())
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dims {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory, of which a block may have 48 KB.
    pub shared_bytes: u32,
}

impl Dims {
    /// Enough blocks of so many threads, in a row, to have a thread for each item.
    pub fn linear(items: usize, threads: usize) -> Self {
        // The driver refuses a grid that is too long.
        let blocks = u32::try_from(items.div_ceil(threads)).unwrap_or(u32::MAX);
        Self { grid: [blocks, 1, 1], block: [threads as u32, 1, 1], shared_bytes: 0 }
    }
}

/// A launch that is being given its arguments, in the order and types that its kernel declares.
#[must_use]
pub(crate) struct Arguments<'a> {
    stream: &'a mut CudaStream,
    function: Function,
    dims: Dims,
    first: usize,
    /// Holds the first error until `enqueue`.
    outcome: Result<()>,
}

impl CudaStream {
    /// Starts to describe a launch.
    pub fn kernel(&mut self, function: &Function, dims: Dims) -> Arguments<'_> {
        let first = self.queue.commands.argument_count();
        Arguments { stream: self, function: function.clone(), dims, first, outcome: Ok(()) }
    }
}

impl Arguments<'_> {
    /// A tensor's pointer. Its memory is kept until the kernel has run.
    pub fn tensor(self, tensor: &Tensor) -> Self {
        let address = self.stream.queue.hold(tensor).map(|start| start.address);
        self.fallible(address)
    }

    /// A tensor's pointer, or null.
    pub fn optional(self, tensor: Option<&Tensor>) -> Self {
        match tensor {
            Some(tensor) => self.tensor(tensor),
            None => self.value(0u64),
        }
    }

    /// A struct of `N` pointers: those of the tensors, then nulls.
    pub fn tensors<const N: usize>(self, tensors: &[&Tensor]) -> Self {
        let mut addresses = [0; N];
        let held = tensors.iter().zip(&mut addresses).try_for_each(|(tensor, address)| {
            self.stream.queue.hold(tensor).map(|start| *address = start.address)
        });
        self.stream.queue.commands.push_argument(bytemuck::cast_slice(&addresses));
        Self { outcome: self.outcome.and(held), ..self }
    }

    /// A scalar or a `#[repr(C)]` struct.
    pub fn value(self, value: impl Pod) -> Self {
        self.stream.queue.commands.push_argument(bytemuck::bytes_of(&value));
        self
    }

    /// A `Fault` of `common.cu`. What the kernel reports to it becomes an `InvalidArgument` of the
    /// marked node at the next synchronisation.
    pub fn fault(self, describe: &Describe) -> Self {
        let fault = self.stream.fault_site(describe);
        self.fallible(fault)
    }

    pub fn enqueue(self) -> Result<()> {
        let Self { stream, function, dims, first, outcome } = self;
        outcome?;
        let arguments = first..stream.queue.commands.argument_count();
        stream.queue.push(Command::Kernel { function, dims, arguments })
    }

    fn fallible(self, value: Result<impl Pod>) -> Self {
        match value {
            Ok(value) => self.value(value),
            Err(error) => Self { outcome: self.outcome.and(Err(error)), ..self },
        }
    }
}
