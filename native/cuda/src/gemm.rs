//! Matrix products by cuBLAS.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::cublas::sys::cublasComputeType_t::*;
use cudarc::cublas::sys::cublasContext;
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use cudarc::cublas::sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType_t::*;
use cudarc::driver::sys::CUstream;
use tenon_core::{DType, Result, error};

use crate::api::Handle;
use crate::backend::CudaBackend;
use crate::capturing;
use crate::gpu::Gpu;
use crate::memory::Memory;

/// Some versions of cuBLAS fail on over 65,535 products in one call, which is the limit of a grid's
/// third axis. A round number below that keeps the later calls' matrices aligned.
const MOST_BATCH: usize = 0xff00;

/// `c = a × b` for a batch of `[m, k] × [k, n]` products of one float type. No size is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gemm {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub batch: usize,
    pub transpose_a: bool,
    pub transpose_b: bool,
    pub a: Matrices,
    pub b: Matrices,
    pub c: Matrices,
}

/// Where a batch of row-major matrices lies in a tensor, counted in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Matrices {
    /// Where the first starts.
    pub offset: usize,
    /// From one stored row to the next.
    pub leading: usize,
    /// From one matrix to the next; zero repeats an input.
    pub stride: usize,
}

impl Gemm {
    /// Products of matrices that are stored one after another, with no gaps.
    pub fn packed(batch: usize, [m, k, n]: [usize; 3], transposed: [bool; 2]) -> Self {
        let [transpose_a, transpose_b] = transposed;
        let packed = |rows: usize, columns, transposed| Matrices {
            offset: 0,
            leading: if transposed { rows } else { columns },
            stride: rows * columns,
        };
        let (a, b, c) = (packed(m, k, transpose_a), packed(k, n, transpose_b), packed(m, n, false));
        Self { m, k, n, batch, transpose_a, transpose_b, a, b, c }
    }

    /// The calls that do the same work: about so many, or more if the batch is too long for one.
    pub fn cut(self, pieces: usize) -> impl Iterator<Item = Self> {
        let batch_step = self.batch.div_ceil(pieces).min(MOST_BATCH);
        let row_step = self.m.div_ceil(pieces.div_ceil(self.batch));
        (0..self.batch).step_by(batch_step).flat_map(move |first_product| {
            (0..self.m).step_by(row_step).map(move |first_row| {
                let mut piece = self;
                piece.batch = batch_step.min(self.batch - first_product);
                piece.m = row_step.min(self.m - first_row);
                for matrices in [&mut piece.a, &mut piece.b, &mut piece.c] {
                    matrices.offset += first_product * matrices.stride;
                }
                piece.a.offset += first_row * if self.transpose_a { 1 } else { self.a.leading };
                piece.c.offset += first_row * self.c.leading;
                piece
            })
        })
    }

    /// Declines sizes that cuBLAS does not take.
    pub fn check(&self) -> Result<()> {
        let Self { m, k, n, a, b, c, .. } = *self;
        let sizes = [m, k, n, a.leading, b.leading, c.leading];
        match sizes.into_iter().find(|&size| i32::try_from(size).is_err()) {
            Some(size) => Err(error!(Unimplemented, "a size of {size} is too large for cuBLAS")),
            None => Ok(()),
        }
    }
}

/// A cuBLAS handle that works on one stream.
pub(crate) struct Blas {
    handle: Handle<cublasContext>,
    gpu: Arc<Gpu>,
    tf32: bool,
    /// Left to itself cuBLAS would allocate while it is captured, and tie the graph to that memory.
    workspace: Arc<Memory>,
}

impl Blas {
    /// What NVIDIA recommends for the card, unless the pool's limit is tight, and never so little
    /// that a product may fail.
    pub fn workspace_bytes(backend: &CudaBackend) -> usize {
        let is_hopper_or_later = backend.gpu.context.card.architecture >= 90;
        let recommended = if is_hopper_or_later { 32 << 20 } else { 4 << 20 };
        let room = backend.options.memory_limit.unwrap_or(backend.gpu.context.card.memory);
        (room / 16).clamp(16 << 10, recommended)
    }

    /// # Safety
    /// The stream is of the back end's context, and outlives the result.
    pub unsafe fn new(
        backend: &CudaBackend,
        stream: CUstream,
        workspace: Arc<Memory>,
    ) -> Result<Self> {
        let (gpu, mut handle) = (&backend.gpu, ptr::null_mut());
        // SAFETY: the context is current, and the handle holds its workspace.
        gpu.context.enter(|_| unsafe {
            let (cublas, tf32) = (gpu.cublas, backend.options.tf32);
            cublas.cublasCreate_v2(&mut handle)?;
            let blas = Self { handle: Handle(handle), gpu: gpu.clone(), tf32, workspace };
            // Setting the stream resets the workspace, so it comes first.
            cublas.cublasSetStream_v2(handle, stream.cast())?;
            let Memory { start, bytes, .. } = *blas.workspace;
            cublas.cublasSetWorkspace_v2(handle, start.address as *mut c_void, bytes)?;
            // Else partial sums of halves may be rounded to halves.
            cublas.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)?;
            Ok(blas)
        })
    }

    /// Enqueues products of the tensors at these addresses.
    ///
    /// # Safety
    /// The context is current, the products have passed [`Gemm::check`] and are no more than one call
    /// takes, and the tensors stay allocated until the stream is done.
    pub unsafe fn multiply(&self, gemm: &Gemm, dtype: DType, [a, b, c]: [u64; 3]) -> Result<()> {
        let (data, arithmetic) = match dtype {
            DType::F32 if self.tf32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32),
            DType::F32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F),
            DType::F64 => (CUDA_R_64F, CUBLAS_COMPUTE_64F),
            DType::F16 => (CUDA_R_16F, CUBLAS_COMPUTE_32F),
            DType::BF16 => (CUDA_R_16BF, CUBLAS_COMPUTE_32F),
            _ => return Err(error!(Internal, "cuBLAS was asked to multiply {dtype}")),
        };
        let (doubles, singles) = ([1f64, 0.0], [1f32, 0.0]);
        let [alpha, beta] = match dtype {
            DType::F64 => doubles.each_ref().map(|factor| ptr::from_ref(factor).cast()),
            _ => singles.each_ref().map(|factor| ptr::from_ref(factor).cast()),
        };
        let [a, b, c] = [(a, gemm.a), (b, gemm.b), (c, gemm.c)].map(|(address, matrices)| {
            let start = address + (matrices.offset * dtype.width()) as u64;
            (start as *mut c_void, matrices.leading as i32, matrices.stride as i64)
        });
        let operation = |transposed| if transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
        // cuBLAS is column-major and so sees each matrix transposed: it computes cᵀ = bᵀ × aᵀ.
        // SAFETY: the caller's promise; the factors are read before the call returns.
        #[rustfmt::skip]
        unsafe {
            self.gpu.cublas.cublasGemmStridedBatchedEx(
                self.handle.0, operation(gemm.transpose_b), operation(gemm.transpose_a),
                gemm.n as i32, gemm.m as i32, gemm.k as i32,
                alpha, b.0, data, b.1, b.2, a.0, data, a.1, a.2,
                beta, c.0, data, c.1, c.2,
                gemm.batch as i32, arithmetic, CUBLAS_GEMM_DFALT,
            )
        }?;
        Ok(())
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // Destroying a handle waits for the whole device.
        let _no_capture = capturing::pause();
        // SAFETY: this is the handle's last use.
        self.gpu.context.clean_up(|_| unsafe { self.gpu.cublas.cublasDestroy_v2(self.handle.0) });
    }
}
