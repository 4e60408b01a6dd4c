//! Convolution by cuBLAS, of a matrix that has each output pixel's window as a row.

use tenon_core::op::{ConvGeometry, Epilogue, WindowAxis};
use tenon_core::{DType, Launch, Result};

use crate::kernels::epilogue::apply_in_place;
use crate::kernels::product::product_typedefs;
use crate::kernels::window::{THREADS, Window, aligned, lanes, prelude};
use crate::kernels::{Dims, Gemm, Site, SourceFile};

static FILE: SourceFile = source!("window.cu", "patches.cu");

/// The matrix is made and multiplied in pieces of about this size.
const PIECE_BYTES: usize = 64 << 20;

// From so many output channels on, tensor cores save more time than copying the windows takes.
const LEAST_CHANNELS_OF_HALVES: usize = 32;
const LEAST_CHANNELS_OF_TF32: usize = 128;

/// Whether this beats the implicit product, which fuses its epilogue but has no tensor cores.
pub(super) fn pays(epilogue: Epilogue, geometry: &ConvGeometry, site: &Site) -> bool {
    let is_pointwise = is_pointwise(geometry);
    geometry.groups == 1
        && match site.outputs[0].dtype {
            DType::F16 | DType::BF16 => {
                is_pointwise || geometry.out_channels >= LEAST_CHANNELS_OF_HALVES
            }
            DType::F32 if site.tf32 => {
                is_pointwise || geometry.out_channels >= LEAST_CHANNELS_OF_TF32
            }
            DType::F32 | DType::F64 => is_pointwise && epilogue.is_empty(),
            _ => false,
        }
}

/// Whether the input is that matrix already.
fn is_pointwise(geometry: &ConvGeometry) -> bool {
    let is_identity = |axis: &WindowAxis| {
        (axis.taps, axis.stride, axis.before, axis.output) == (1, 1, 0, axis.input)
    };
    geometry.axes.iter().all(is_identity)
}

pub(super) fn specialize(epilogue: Epilogue, geometry: ConvGeometry, site: Site) -> Result<Launch> {
    let ConvGeometry { batch, axes, in_channels, out_channels, .. } = geometry;
    let pixels = batch * axes.iter().map(|axis| axis.output).product::<usize>();
    let depth = in_channels * axes.iter().map(|axis| axis.taps).product::<usize>();
    let product = move |rows| Gemm::packed(1, [rows, depth, out_channels], [false; 2]);
    let mut finish = apply_in_place(&site, epilogue)?;
    if is_pointwise(&geometry) {
        return site.launch(move |stream, inputs, outputs| {
            stream.gemm(&product(pixels), inputs[0], inputs[1], &outputs[0])?;
            finish(stream, inputs, &outputs[0])
        });
    }

    let (dtype, window) = (site.outputs[0].dtype, Window::new(axes)?);
    let (lanes, row_bytes) = (lanes(dtype, in_channels), depth * dtype.width());
    let piece = pixels.div_ceil((pixels * row_bytes).div_ceil(PIECE_BYTES));
    let prelude = prelude(&product_typedefs(dtype), None, &[("LANES", lanes)]);
    let function = site.function(&FILE, &prelude, "patches")?;
    site.launch(move |stream, inputs, outputs| {
        let (x, matrix) = (aligned(stream, inputs[0])?, stream.scratch(piece * row_bytes)?);
        for first in (0..pixels).step_by(piece) {
            let mut gemm = product(piece.min(pixels - first));
            gemm.c.offset = first * out_channels;
            let threads = gemm.m * depth / lanes;
            let kernel = stream.kernel(&function, Dims::linear(threads, THREADS));
            let kernel = kernel.tensor(&x).tensor(&matrix).value(window).value(in_channels as u32);
            kernel.value(depth as u32).value(first as u32).value(threads as u32).enqueue()?;
            stream.gemm(&gemm, &matrix, inputs[1], &outputs[0])?;
        }
        finish(stream, inputs, &outputs[0])
    })
}
