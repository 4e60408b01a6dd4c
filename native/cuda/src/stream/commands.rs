//! Work as plain data, so that a run can be recognised as one seen before.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use cudarc::driver::sys::CUstream;
use tenon_core::{DType, Error, Result};

use super::Dims;
use super::staging::Span;
use crate::api::Driver;
use crate::gemm::{Blas, Gemm};
use crate::gpu::Function;
use crate::memory::Pointer;

#[derive(Clone, PartialEq)]
pub(super) enum Command {
    Kernel { function: Function, dims: Dims, arguments: Range<usize> },
    Gemm { gemm: Gemm, dtype: DType, tensors: [u64; 3] },
    Upload { from: Span, to: Pointer },
    Download { from: Pointer, to: Span },
    Copy { from: Pointer, to: Pointer, bytes: usize },
    Zero { to: Pointer, bytes: usize },
}

/// Commands in order. Equal lists do the same work on the same memory.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Commands {
    pub list: Vec<Command>,
    /// The bytes of all kernels' arguments, each from the start of a word.
    words: Vec<u64>,
    /// Each argument's first word.
    starts: Vec<usize>,
}

/// Where commands go.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub driver: &'a Driver,
    pub stream: CUstream,
    pub blas: Option<&'a Blas>,
}

impl Commands {
    pub fn argument_count(&self) -> usize {
        self.starts.len()
    }

    pub fn push_argument(&mut self, bytes: &[u8]) {
        let start = self.words.len();
        self.starts.push(start);
        self.words.resize(start + bytes.len().div_ceil(size_of::<u64>()), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.words.clear();
        self.starts.clear();
    }

    /// Hands each command to the driver.
    ///
    /// # Safety
    /// The target's context is current, and the commands' memory stays until the stream is done.
    pub unsafe fn issue(&self, Target { driver, stream, blas }: Target) -> Result<()> {
        let pointer = |&start: &usize| self.words[start..].as_ptr().cast_mut().cast::<c_void>();
        let mut pointers = Vec::from_iter(self.starts.iter().map(pointer));
        // SAFETY: the caller's promise. A launcher gives its kernel the arguments that it declares,
        // and the driver has copied them when it returns.
        self.list.iter().try_for_each(|command| unsafe {
            match *command {
                Command::Kernel { ref function, dims, ref arguments } => {
                    let Dims { grid: [gx, gy, gz], block: [x, y, z], shared_bytes: shared } = dims;
                    let (kernel, none) = (function.handle.0, ptr::null_mut());
                    let values = pointers[arguments.clone()].as_mut_ptr();
                    driver
                        .cuLaunchKernel(kernel, gx, gy, gz, x, y, z, shared, stream, values, none)
                        .map_err(|failure| Error::from(failure).context(function.name))?;
                }
                Command::Gemm { ref gemm, dtype, tensors } => {
                    blas.expect("a product sets cuBLAS up").multiply(gemm, dtype, tensors)?;
                }
                Command::Upload { from, to } => {
                    driver.cuMemcpyHtoDAsync_v2(to.address, from.start(), from.bytes, stream)?;
                }
                Command::Download { from, to } => {
                    driver.cuMemcpyDtoHAsync_v2(to.start(), from.address, to.bytes, stream)?;
                }
                Command::Copy { from, to, bytes } => {
                    driver.cuMemcpyDtoDAsync_v2(to.address, from.address, bytes, stream)?;
                }
                Command::Zero { to, bytes } => {
                    driver.cuMemsetD8Async(to.address, 0, bytes, stream)?
                }
            }
            Ok(())
        })
    }
}
