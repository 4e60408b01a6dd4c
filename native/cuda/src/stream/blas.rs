//! A cuBLAS handle, which enqueues matrix products on one stream.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::cublas::sys::cublasComputeType_t::*;
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use cudarc::cublas::sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType_t::*;
use cudarc::cublas::sys::{cublasContext, cublasOperation_t, cudaDataType_t};
use cudarc::driver::sys::CUstream;
use tenon_core::{DType, Result, error};

use super::gemm::{Gemm, GemmTypes, MatrixLayout};
use crate::api::Handle;
use crate::device::{Gpu, Memory, SessionGpu, capturing};

// These are the workspaces that NVIDIA recommends.
const WORKSPACE_BYTES_SINCE_HOPPER: usize = 32 << 20;
const WORKSPACE_BYTES_BEFORE_HOPPER: usize = 4 << 20;

/// With a smaller workspace a product may fail.
const MIN_WORKSPACE_BYTES: usize = 16 << 10;

/// The session's memory must hold at least this many workspaces, since each stream has one.
const MIN_WORKSPACES_IN_MEMORY: usize = 16;

/// A cuBLAS handle that is bound to one stream.
pub(super) struct Blas {
    handle: Handle<cublasContext>,
    gpu: Arc<Gpu>,
    tf32: bool,
    /// The scratch memory of cuBLAS. Without it, cuBLAS would allocate its own while the stream is
    /// captured as a CUDA graph, and tie the graph to that memory.
    workspace: Arc<Memory>,
}

impl Blas {
    /// The size of workspace that a session's handles should have.
    pub fn workspace_bytes(session: &SessionGpu) -> usize {
        let card = session.card();
        let recommended = if card.is_hopper_or_later() {
            WORKSPACE_BYTES_SINCE_HOPPER
        } else {
            WORKSPACE_BYTES_BEFORE_HOPPER
        };
        let memory = session.options.memory_limit.unwrap_or(card.memory);
        (memory / MIN_WORKSPACES_IN_MEMORY).clamp(MIN_WORKSPACE_BYTES, recommended)
    }

    /// # Safety
    /// The stream belongs to the session's context, and outlives the result.
    pub unsafe fn new(
        session: &SessionGpu,
        stream: CUstream,
        workspace: Arc<Memory>,
    ) -> Result<Self> {
        let gpu = &session.gpu;
        let cublas = gpu.cublas;
        let tf32 = session.options.tf32;
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, and the handle holds its workspace.
        gpu.context.enter(|_| unsafe {
            cublas.cublasCreate_v2(&mut handle)?;
            // From here on, an error destroys the handle.
            let blas = Self { handle: Handle(handle), gpu: gpu.clone(), tf32, workspace };

            // Setting the stream resets the workspace, so it comes first.
            cublas.cublasSetStream_v2(handle, stream.cast())?;
            let Memory { start, bytes, .. } = *blas.workspace;
            cublas.cublasSetWorkspace_v2(handle, start.address as *mut c_void, bytes)?;
            // By default, partial sums of 16-bit floats may be rounded to 16 bits.
            cublas.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)?;
            Ok(blas)
        })
    }

    /// Enqueues products of the tensors a, b and c at these addresses.
    ///
    /// # Safety
    /// The context is current, the products have passed [`Gemm::check`] and are no more than one
    /// call takes, and the tensors stay allocated until the stream is done.
    pub unsafe fn multiply(
        &self,
        gemm: &Gemm,
        types: GemmTypes,
        [a, b, c]: [u64; 3],
    ) -> Result<()> {
        let GemmTypes { operands, result } = types;
        let operand_type = data_type(operands)?;
        let result_type = data_type(result)?;
        let compute_type = match operands {
            DType::F32 if self.tf32 => CUBLAS_COMPUTE_32F_FAST_TF32,
            DType::F64 => CUBLAS_COMPUTE_64F,
            _ => CUBLAS_COMPUTE_32F,
        };
        // BLAS computes c = alpha × a × b + beta × c, with factors of the compute type.
        let [alpha, beta] = match operands {
            DType::F64 => [&1f64, &0f64].map(|factor| ptr::from_ref(factor).cast()),
            _ => [&1f32, &0f32].map(|factor| ptr::from_ref(factor).cast()),
        };
        let start = |tensor: u64, layout: MatrixLayout, dtype: DType| {
            (tensor + (layout.offset * dtype.width()) as u64) as *mut c_void
        };

        // cuBLAS is column-major and so sees each matrix transposed: it computes cᵀ = bᵀ × aᵀ.
        // SAFETY: the caller vouches for the tensors and the sizes, and the factors are static.
        #[rustfmt::skip]
        unsafe {
            self.gpu.cublas.cublasGemmStridedBatchedEx(
                self.handle.0, operation(gemm.transpose_b), operation(gemm.transpose_a),
                gemm.n as i32, gemm.m as i32, gemm.k as i32,
                alpha,
                start(b, gemm.b, operands), operand_type,
                gemm.b.row_stride as i32, gemm.b.batch_stride as i64,
                start(a, gemm.a, operands), operand_type,
                gemm.a.row_stride as i32, gemm.a.batch_stride as i64,
                beta,
                start(c, gemm.c, result), result_type,
                gemm.c.row_stride as i32, gemm.c.batch_stride as i64,
                gemm.batch as i32, compute_type, CUBLAS_GEMM_DFALT,
            )
        }?;
        Ok(())
    }
}

fn data_type(dtype: DType) -> Result<cudaDataType_t> {
    Ok(match dtype {
        DType::F32 => CUDA_R_32F,
        DType::F64 => CUDA_R_64F,
        DType::F16 => CUDA_R_16F,
        DType::BF16 => CUDA_R_16BF,
        _ => return Err(error!(Internal, "cuBLAS was asked to multiply {dtype}")),
    })
}

fn operation(is_transposed: bool) -> cublasOperation_t {
    if is_transposed { CUBLAS_OP_T } else { CUBLAS_OP_N }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // Destroying a handle waits for the whole device, which would spoil another thread's
        // capture.
        let _no_capture = capturing::pause();
        // SAFETY: this is the handle's last use.
        self.gpu.context.clean_up(|_| unsafe { self.gpu.cublas.cublasDestroy_v2(self.handle.0) });
    }
}
