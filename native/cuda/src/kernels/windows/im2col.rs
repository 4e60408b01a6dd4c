//! Convolution by cuBLAS, over a copy of the input that has each window as a row of a matrix.
//!
//! The copy costs time and memory, but cuBLAS has the tensor cores. So this serves 16-bit floats,
//! float32 that may be rounded to bfloat16, and TF32, unless their channels are few or grouped.

use std::ops::Range;

use tenon_core::op::{Conv, ConvGeometry, WindowAxis};
use tenon_core::{DType, Launch, Result, Tensor};

use super::window::{THREADS, Window, aligned, lanes, prelude, window_count};
use crate::compiler::{SourceFile, source_file};
use crate::device::Function;
use crate::kernels::common::{CallSite, accumulator_typedefs};
use crate::kernels::elementwise::EpilogueKernel;
use crate::kernels::products::Rounding;
use crate::stream::{CudaStream, Gemm, LaunchConfig};

static FILE: SourceFile = source_file!("window.cu", "patches.cu");

/// The matrix is made and multiplied in pieces of about this size, which bounds the scratch memory.
const PIECE_BYTES: usize = 64 << 20;

// From this many output channels on, tensor cores save more time than copying the windows takes.
const MIN_CHANNELS_IN_16_BITS: usize = 32;
const MIN_CHANNELS_IN_TF32: usize = 128;

/// Whether this beats the kernel of `implicit_gemm`, which has no tensor cores, but copies nothing
/// and applies the epilogue (bias, activation and the like) without a second kernel.
pub(super) fn is_faster(conv: &Conv, geometry: &ConvGeometry, site: &CallSite) -> bool {
    if geometry.groups != 1 {
        return false;
    }
    let needs_no_copy = is_pointwise(geometry);
    match site.dtype() {
        DType::F16 | DType::BF16 => {
            needs_no_copy || geometry.out_channels >= MIN_CHANNELS_IN_16_BITS
        }
        DType::F32 if Rounding::applies(site, conv.precision, result_sizes(geometry)) => true,
        DType::F32 if site.tf32 => needs_no_copy || geometry.out_channels >= MIN_CHANNELS_IN_TF32,
        DType::F32 | DType::F64 => needs_no_copy && conv.epilogue.is_empty(),
        _ => false,
    }
}

/// The rows and the columns of the product's result.
fn result_sizes(geometry: &ConvGeometry) -> [usize; 2] {
    [window_count(geometry), geometry.out_channels]
}

/// Whether each window is exactly one pixel, so that the input is the matrix already.
fn is_pointwise(geometry: &ConvGeometry) -> bool {
    let is_identity = |axis: &WindowAxis| {
        axis.taps == 1 && axis.stride == 1 && axis.before == 0 && axis.output == axis.input
    };
    geometry.axes.iter().all(is_identity)
}

pub(super) fn conv(conv: &Conv, geometry: ConvGeometry, site: CallSite) -> Result<Launch> {
    let out_channels = geometry.out_channels;
    let rounding = Rounding::new(&site, conv.precision, result_sizes(&geometry))?;
    let im2col = Im2col::new(&geometry, rounding.dtype(&site), &site)?;
    let epilogue = EpilogueKernel::new(&site, conv.epilogue)?;
    site.launch(move |stream, inputs, outputs| {
        let [x, filter] = rounding.operands(stream, inputs)?;
        im2col.for_each_piece(stream, &x, |stream, piece, rows| {
            let sizes = [rows.len(), im2col.row_length, out_channels];
            let mut gemm = Gemm::contiguous(1, sizes, [false; 2]);
            gemm.c.offset = rows.start * out_channels;
            stream.gemm(&gemm, piece, &filter, &outputs[0])
        })?;
        epilogue.enqueue(stream, inputs, &outputs[0])
    })
}

/// Makes the matrix of a convolution's windows, a piece at a time. There is at least one window.
pub(super) struct Im2col {
    pub rows_per_piece: usize,
    /// The number of windows.
    rows: usize,
    /// The positions in a window, times the input's channels.
    pub row_length: usize,
    /// This is `None` if the input is the matrix already.
    copy: Option<CopyKernel>,
}

/// The kernel that copies windows into rows.
struct CopyKernel {
    function: Function,
    window: Window,
    channels: usize,
    /// The number of channels that a thread copies at once.
    lanes: usize,
}

impl Im2col {
    pub fn new(geometry: &ConvGeometry, dtype: DType, site: &CallSite) -> Result<Self> {
        let channels = geometry.in_channels;
        let rows = window_count(geometry);
        let row_length = channels * geometry.axes.iter().map(|axis| axis.taps).product::<usize>();
        if is_pointwise(geometry) {
            return Ok(Self { rows_per_piece: rows, rows, row_length, copy: None });
        }

        let pieces = (rows * row_length * dtype.width()).div_ceil(PIECE_BYTES);
        let lanes = lanes(dtype, channels);
        let prelude = prelude(&accumulator_typedefs(dtype), None, &[("LANES", lanes)]);
        let function = site.function(&FILE, &prelude, "patches")?;
        let copy = CopyKernel { function, window: Window::new(geometry.axes)?, channels, lanes };
        Ok(Self { rows_per_piece: rows.div_ceil(pieces), rows, row_length, copy: Some(copy) })
    }

    /// Enqueues the making of each piece, and calls `multiply` with the piece and its rows.
    /// All pieces share one buffer.
    pub fn for_each_piece(
        &self,
        stream: &mut CudaStream,
        x: &Tensor,
        mut multiply: impl FnMut(&mut CudaStream, &Tensor, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let Some(copy) = &self.copy else { return multiply(stream, x, 0..self.rows) };
        let piece = stream.scratch(self.rows_per_piece * self.row_length * x.dtype().width())?;
        let x = aligned(stream, x)?;

        for first in (0..self.rows).step_by(self.rows_per_piece) {
            let rows = first..self.rows.min(first + self.rows_per_piece);
            let threads = rows.len() * self.row_length / copy.lanes;
            let builder = stream.kernel(&copy.function, LaunchConfig::linear(threads, THREADS));
            let builder = builder.tensor(&x).tensor(&piece).value(copy.window).size(copy.channels);
            builder.size(self.row_length).size(first).size(threads).enqueue()?;
            multiply(stream, &piece, rows)?;
        }
        Ok(())
    }
}
