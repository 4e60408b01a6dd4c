//! The maximum or the mean of a sliding window.

use tenon_core::op::{Pool, PoolGeometry, PoolKind};
use tenon_core::{Launch, Result};

use super::source::{c_type, check_short_indices};
use super::window::{THREADS, Window, aligned, lanes, prelude};
use super::{Dims, Site, SourceFile};

static FILE: SourceFile = source!("window.cu", "pool.cu");

pub(super) fn specialize(pool: &Pool, site: Site) -> Result<Launch> {
    check_short_indices(&site)?;
    let PoolGeometry { axes, channels, .. } = pool.geometry(site.inputs);
    let (dtype, window) = (site.outputs[0].dtype, Window::new(axes)?);
    let lanes = lanes(dtype, channels);
    let typedefs = format!("typedef {} T;\ntypedef Wide<T> Sum;\n", c_type(dtype));
    let constants = [
        ("LANES", lanes),
        ("AVERAGE", usize::from(pool.kind == PoolKind::Average)),
        ("ZERO_PADDED", usize::from(pool.kind == PoolKind::ZeroPaddedMax)),
    ];
    let function = site.function(&FILE, &prelude(&typedefs, None, &constants), "pool")?;
    site.launch(move |stream, inputs, outputs| {
        let (x, threads) = (aligned(stream, inputs[0])?, outputs[0].len() / lanes);
        let kernel =
            stream.kernel(&function, Dims::linear(threads, THREADS)).tensor(&x).tensor(&outputs[0]);
        kernel.value(window).value(channels as u32).value(threads as u32).enqueue()
    })
}
