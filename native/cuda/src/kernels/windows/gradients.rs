//! The gradients of filters and of pooling.
//!
//! A filter's gradient is a sum over all windows. Parts of the windows are summed on their own, and
//! those sums are then added in a fixed order, so that no atomic addition makes runs differ.

use tenon_core::op::{ConvGeometry, FilterGradient, PoolGeometry, PoolGradient};
use tenon_core::{Launch, Result, Tensor};

use super::im2col::Im2col;
use super::window::{THREADS, Window, prelude, window_count};
use crate::compiler::{SourceFile, source_file};
use crate::device::Function;
use crate::kernels::common::{CallSite, accumulator_typedefs};
use crate::stream::{CudaStream, Gemm, LaunchConfig};

static FILE: SourceFile = source_file!("window.cu", "backward.cu");

/// This many threads keep a multiprocessor's loads in flight.
const THREADS_PER_MULTIPROCESSOR: usize = 2048;

/// A part of fewer windows is not worth its threads.
const MIN_WINDOWS_PER_PART: usize = 64;

/// One thread adds up all parts of an element, so they must not be too many.
const MAX_PARTS: usize = 1024;

/// Compiles a kernel of `backward.cu`, which needs no activation and no constants.
fn function(site: &CallSite, name: &'static str) -> Result<Function> {
    site.check_32_bit_indices()?;
    site.function(&FILE, &prelude(&accumulator_typedefs(site.dtype()), None, &[]), name)
}

/// The inputs are x, the gradient dy of the convolution's result, and the filter's shape.
pub(in crate::kernels) fn filter_gradient(op: &FilterGradient, site: CallSite) -> Result<Launch> {
    let geometry = op.geometry(site.inputs, &site.outputs[0]);
    let ConvGeometry { axes, in_channels, out_channels, groups, .. } = geometry;
    let windows = window_count(&geometry);
    let count = site.output_len();
    let window = Window::new(axes)?;
    let add_parts = function(&site, "add_parts")?;
    let grouped_filter = function(&site, "grouped_filter")?;

    // Without groups the gradient is a matrix product of x's windows, one to a row, with dy.
    // `Im2col` makes that matrix in pieces of rows, and each piece gives a part.
    let im2col = if groups == 1 && windows > 0 {
        Some(Im2col::new(&geometry, site.dtype(), &site)?)
    } else {
        None
    };
    let part_count = match &im2col {
        Some(im2col) => windows.div_ceil(im2col.rows_per_piece),
        None => {
            let parts_to_fill_card = site.multiprocessors * THREADS_PER_MULTIPROCESSOR / count;
            parts_to_fill_card.min(windows / MIN_WINDOWS_PER_PART).clamp(1, MAX_PARTS)
        }
    };
    let parts_bytes = part_count * count * site.dtype().width();
    let per_element = LaunchConfig::linear(count, THREADS);
    let per_element_and_part =
        LaunchConfig { grid: [per_element.grid[0], part_count as u32, 1], ..per_element };

    site.launch(move |stream, inputs, outputs| {
        let parts = stream.scratch(parts_bytes)?;
        if let Some(im2col) = &im2col {
            multiply_pieces(stream, im2col, inputs, out_channels, &parts)?;
        } else {
            let builder = stream.kernel(&grouped_filter, per_element_and_part);
            let builder = builder.tensor(inputs[0]).tensor(inputs[1]).tensor(&parts).value(window);
            let builder = builder.size(in_channels / groups).size(out_channels / groups);
            builder.size(groups).size(windows).size(count).enqueue()?;
        }

        let builder = stream.kernel(&add_parts, per_element).tensor(&parts).tensor(&outputs[0]);
        builder.size(part_count).size(count).enqueue()
    })
}

/// Enqueues `parts[i] = piece[i]ᵀ × dy[the piece's rows]` for each piece of x's windows.
fn multiply_pieces(
    stream: &mut CudaStream,
    im2col: &Im2col,
    inputs: &[&Tensor],
    out_channels: usize,
    parts: &Tensor,
) -> Result<()> {
    let filter_len = im2col.row_length * out_channels;
    im2col.for_each_piece(stream, inputs[0], |stream, piece, rows| {
        let sizes = [im2col.row_length, rows.len(), out_channels];
        let mut gemm = Gemm::contiguous(1, sizes, [true, false]);
        gemm.b.offset = rows.start * out_channels;
        gemm.c.offset = rows.start / im2col.rows_per_piece * filter_len;
        stream.gemm(&gemm, piece, inputs[1], parts)
    })
}

/// The inputs are the gradient dy of the pooling's result, the window, the strides and the shape of
/// the pooling's input x. Max pooling also has x itself, as the fifth.
pub(in crate::kernels) fn pool_gradient(op: &PoolGradient, site: CallSite) -> Result<Launch> {
    let PoolGeometry { axes, channels, .. } = op.geometry(site.inputs, &site.outputs[0]);
    let window = Window::new(axes)?;
    let count = site.output_len();
    let unpool = function(&site, "unpool")?;

    site.launch(move |stream, inputs, outputs| {
        let x = inputs.get(4).copied();
        let builder = stream.kernel(&unpool, LaunchConfig::linear(count, THREADS));
        let builder = builder.optional(x).tensor(inputs[0]).tensor(&outputs[0]);
        builder.value(window).size(channels).size(count).enqueue()
    })
}
