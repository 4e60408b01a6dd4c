//! The gradients of filters and of pooling.

use tenon_core::op::{ConvGeometry, FilterGradient, PoolGeometry, PoolGradient};
use tenon_core::{Launch, Result};

use super::conv::Unfolding;
use super::product::product_typedefs;
use super::source::check_short_indices;
use super::window::{THREADS, Window, prelude};
use super::{Dims, Function, Gemm, Site, SourceFile};

static FILE: SourceFile = source!("window.cu", "backward.cu");

/// So many threads keep a multiprocessor's loads in flight, and each is worth so many pixels.
const THREADS_PER_MULTIPROCESSOR: usize = 2048;
const LEAST_PIXELS: usize = 64;

fn function(site: &Site, name: &'static str) -> Result<Function> {
    check_short_indices(site)?;
    site.function(&FILE, &prelude(&product_typedefs(site.outputs[0].dtype), None, &[]), name)
}

/// Parts of the pixels are summed on their own, and those sums are added up in a fixed order.
pub(super) fn filter(op: &FilterGradient, site: Site) -> Result<Launch> {
    let geometry @ ConvGeometry { batch, axes, in_channels, out_channels, groups } =
        op.geometry(site.inputs, &site.outputs[0]);
    let pixels = batch * axes.iter().map(|axis| axis.output).product::<usize>();
    let (count, width) =
        (site.outputs[0].sizes().iter().product::<usize>(), site.outputs[0].dtype.width());
    let (window, add_parts, grouped) =
        (Window::new(axes)?, function(&site, "add_parts")?, function(&site, "grouped_filter")?);
    let unfolding =
        (groups == 1 && pixels > 0).then(|| Unfolding::new(&geometry, &site)).transpose()?;
    let part_count = match &unfolding {
        Some(unfolding) => pixels.div_ceil(unfolding.piece),
        None => (site.multiprocessors * THREADS_PER_MULTIPROCESSOR / count)
            .min(pixels / LEAST_PIXELS)
            .clamp(1, 1024),
    };
    site.launch(move |stream, inputs, outputs| {
        let (parts, dims) =
            (stream.scratch(part_count * count * width)?, Dims::linear(count, THREADS));
        if let Some(unfolding) = &unfolding {
            unfolding.each_piece(stream, inputs[0], |stream, matrix, rows| {
                let mut gemm = Gemm::packed(
                    1,
                    [count / out_channels, rows.len(), out_channels],
                    [true, false],
                );
                (gemm.b.offset, gemm.c.offset) =
                    (rows.start * out_channels, rows.start / unfolding.piece * count);
                stream.gemm(&gemm, matrix, inputs[1], &parts)
            })?;
        } else {
            let kernel = stream
                .kernel(&grouped, Dims { grid: [dims.grid[0], part_count as u32, 1], ..dims });
            let kernel = kernel.tensor(inputs[0]).tensor(inputs[1]).tensor(&parts).value(window);
            let sizes = [in_channels / groups, out_channels / groups, groups, pixels, count];
            sizes.into_iter().fold(kernel, |kernel, size| kernel.value(size as u32)).enqueue()?;
        }
        let kernel = stream.kernel(&add_parts, dims).tensor(&parts).tensor(&outputs[0]);
        kernel.value(part_count as u32).value(count as u32).enqueue()
    })
}

pub(super) fn pool(op: &PoolGradient, site: Site) -> Result<Launch> {
    let PoolGeometry { axes, channels, .. } = op.geometry(site.inputs, &site.outputs[0]);
    let (window, unpool) = (Window::new(axes)?, function(&site, "unpool")?);
    site.launch(move |stream, inputs, outputs| {
        let count = outputs[0].len();
        let kernel =
            stream.kernel(&unpool, Dims::linear(count, THREADS)).optional(inputs.get(4).copied());
        kernel
            .tensor(inputs[0])
            .tensor(&outputs[0])
            .value(window)
            .value(channels as u32)
            .value(count as u32)
            .enqueue()
    })
}
