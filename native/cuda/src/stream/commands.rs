//! A stream's work as plain data, so that a run can be recognised as one seen before. Such a run is
//! replayed as a CUDA graph.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use cudarc::driver::sys::CUstream;
use tenon_core::{Error, Result};

use super::LaunchConfig;
use super::blas::Blas;
use super::gemm::{Gemm, GemmTypes};
use super::staging::PinnedSpan;
use crate::api::Driver;
use crate::device::{Function, Pointer};

/// One call of the driver or of cuBLAS. A kernel's `arguments` are positions in its list's
/// arguments, and a product's `tensors` are the addresses of a, b and c.
#[derive(Clone, PartialEq)]
pub(super) enum Command {
    Kernel { function: Function, config: LaunchConfig, arguments: Range<usize> },
    Gemm { gemm: Gemm, types: GemmTypes, tensors: [u64; 3] },
    Upload { from: PinnedSpan, to: Pointer },
    Download { from: Pointer, to: PinnedSpan },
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

/// The stream that commands are issued to, with the libraries that take them.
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
    pub unsafe fn issue(&self, target: Target) -> Result<()> {
        // The driver takes a kernel's arguments as an array of pointers to their values.
        let pointer = |&start: &usize| self.words[start..].as_ptr().cast_mut().cast::<c_void>();
        let mut pointers = Vec::from_iter(self.starts.iter().map(pointer));
        for command in &self.list {
            // SAFETY: the caller upholds the conditions, and the pointers are this list's.
            unsafe { command.issue(target, &mut pointers) }?;
        }
        Ok(())
    }
}

impl Command {
    /// # Safety
    /// As for [`Commands::issue`]. `pointers` point to the arguments of the command's list.
    unsafe fn issue(&self, target: Target, pointers: &mut [*mut c_void]) -> Result<()> {
        let Target { driver, stream, blas } = target;
        // SAFETY: the caller upholds the conditions. A launcher gives its kernel the arguments that
        // the kernel declares, and the driver has copied them when it returns.
        unsafe {
            match *self {
                Self::Kernel { ref function, config, ref arguments } => {
                    let LaunchConfig { grid, block } = config;
                    let dynamic_shared_bytes = 0;
                    let values = pointers[arguments.clone()].as_mut_ptr();
                    #[rustfmt::skip]
                    let launched = driver.cuLaunchKernel(
                        function.handle.0,
                        grid[0], grid[1], grid[2],
                        block[0], block[1], block[2],
                        dynamic_shared_bytes, stream, values, ptr::null_mut(),
                    );
                    launched.map_err(|failure| Error::from(failure).context(function.name))?;
                }
                Self::Gemm { ref gemm, types, tensors } => {
                    blas.expect("a product sets cuBLAS up").multiply(gemm, types, tensors)?;
                }
                Self::Upload { from, to } => {
                    driver.cuMemcpyHtoDAsync_v2(to.address, from.start(), from.bytes, stream)?;
                }
                Self::Download { from, to } => {
                    driver.cuMemcpyDtoHAsync_v2(to.start(), from.address, to.bytes, stream)?;
                }
                Self::Copy { from, to, bytes } => {
                    driver.cuMemcpyDtoDAsync_v2(to.address, from.address, bytes, stream)?;
                }
                Self::Zero { to, bytes } => driver.cuMemsetD8Async(to.address, 0, bytes, stream)?,
            }
        }
        Ok(())
    }
}
