//! The NVIDIA back end. It needs the driver, cuBLAS and NVRTC of CUDA 12 or 13, and finds them
//! when it runs.

mod api;
mod backend;
mod cache;
mod compiler;
mod context;
mod folders;
mod gemm;
mod gpu;
mod kernels;
mod memory;
mod platform;
mod search;
mod stream;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use platform::CudaPlatform;

/// Locks a mutex whose contents stay valid through a panic, as all of this crate's do.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
