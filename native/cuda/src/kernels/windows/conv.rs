//! Chooses among the three kernels of convolution, and launches the depthwise one.
//!
//! The other two are `im2col`, which copies the windows into a matrix for cuBLAS, and
//! `implicit_gemm`, which reads them in place and serves every other case. The *epilogue* is the
//! scale, bias, residual and activation that are fused into the convolution.

use tenon_core::op::{Conv, ConvGeometry, ConvKind, Epilogue};
use tenon_core::{Launch, Result};

use super::window::{ConvInputs, THREADS, Window, lanes, prelude};
use super::{im2col, implicit_gemm};
use crate::compiler::{SourceFile, source_file};
use crate::kernels::common::{CallSite, accumulator_typedefs};
use crate::stream::LaunchConfig;

static DEPTHWISE: SourceFile = source_file!("window.cu", "depthwise.cu");

pub(in crate::kernels) fn conv(conv: &Conv, site: CallSite) -> Result<Launch> {
    site.check_32_bit_indices()?;
    let geometry = conv.geometry(site.inputs, &site.outputs[0]);
    let is_depthwise = geometry.groups > 1 && geometry.groups == geometry.in_channels;

    if conv.kind == ConvKind::Transposed {
        implicit_gemm::conv(conv, geometry, site)
    } else if is_depthwise {
        depthwise(conv.epilogue, geometry, site)
    } else if im2col::is_faster(conv, &geometry, &site) {
        im2col::conv(conv, geometry, site)
    } else {
        implicit_gemm::conv(conv, geometry, site)
    }
}

/// A convolution in which each output channel reads one input channel.
fn depthwise(epilogue: Epilogue, geometry: ConvGeometry, site: CallSite) -> Result<Launch> {
    let ConvGeometry { axes, in_channels, out_channels, .. } = geometry;
    let window = Window::new(axes)?;
    let multiplier = out_channels / in_channels;
    // A thread computes `lanes` neighbouring channels with vector loads. That needs one output
    // channel for each input channel, since only then do neighbours read neighbours.
    let lanes = if multiplier == 1 { lanes(site.dtype(), in_channels) } else { 1 };
    let threads = site.output_len() / lanes;

    let typedefs = accumulator_typedefs(site.dtype());
    let prelude = prelude(&typedefs, epilogue.activation, &[("LANES", lanes)]);
    let function = site.function(&DEPTHWISE, &prelude, "depthwise")?;
    site.launch(move |stream, inputs, outputs| {
        let inputs = ConvInputs::new(stream, epilogue, inputs)?;
        let builder = stream.kernel(&function, LaunchConfig::linear(threads, THREADS));
        let builder = inputs.pass_epilogue(builder.tensor(&inputs.x).tensor(&inputs.filter));
        let builder = builder.tensor(&outputs[0]).value(window);
        builder.size(in_channels).size(multiplier).size(threads).enqueue()
    })
}
