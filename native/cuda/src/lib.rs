//! The NVIDIA back end. It needs the driver, cuBLAS and NVRTC of CUDA 12 or 13, and finds them
//! when it runs.

mod api;
mod backend;
mod capturing;
mod compiler;
mod context;
mod folders;
mod gemm;
mod gpu;
mod isolation;
mod kernels;
mod memory;
mod platform;
mod search;
mod stream;
mod watchdog;

pub use platform::{CudaOptions, CudaPlatform};
