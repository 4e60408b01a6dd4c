//! The gradients of filters and of pooling.

use tenon_core::op::{ConvGeometry, Epilogue, FilterGradient, PoolGeometry, PoolGradient};
use tenon_core::{Result, Strided};
use tenon_gpu::Products;

use super::epilogue::Sink;
use super::product::{Matrices, Results, Side, multiply};
use super::window::Window;
use super::{Site, check_turns, reduce};
use crate::cell::Cell;
use crate::shader::{Place, Shader, wgsl};

/// The left side: each tap, with `reads` of the input's `channels`, across all windows.
struct Taps {
    window: Window,
    channels: usize,
    reads: usize,
}

impl Side for Taps {
    fn define(&self, _: &'static str, shader: &mut Shader, _: usize, _: usize) -> [bool; 2] {
        self.window.define(shader);
        shader.numbers([("channels", self.channels), ("reads", self.reads)]).include(wgsl!("taps"));
        let is_packed = self.reads.is_multiple_of(4);
        [!is_packed, is_packed]
    }

    fn place(&self) -> Place {
        Place::Input(0)
    }
}

pub(super) fn filter(op: &FilterGradient, site: Site) -> Result<Vec<Shader>> {
    let ConvGeometry { batch, axes, in_channels: channels, out_channels: made, groups } =
        op.geometry(site.inputs, &site.outputs[0]);
    let (window, pixels) =
        (Window::new(axes, false)?, batch * axes.iter().map(|axis| axis.output).product::<usize>());
    let (reads, makes) = (channels / groups, made / groups);
    if reads == 1 {
        return Ok(reduce::sums([site.count(), pixels], site, |shader| {
            window.define(shader);
            shader.read("x", Place::Input(0), Cell::Float, false).read(
                "dy",
                Place::Input(1),
                Cell::Float,
                false,
            );
            shader
                .numbers([("made", made), ("multiplier", makes)])
                .include(wgsl!("depthwise_filter"));
        }));
    }
    let starts = Strided::contiguous(&[groups, makes]).select([0]);
    let dy = Matrices::new(Place::Input(1), &starts, [1, made]);
    let results = Results {
        sink: Sink::output(Epilogue::default()),
        starts,
        row_stride: made,
        channels_per_product: 0,
    };
    let products =
        Products { count: groups, rows: window.taps() * reads, depth: pixels, columns: makes };
    Ok(multiply(products, [&Taps { window, channels, reads }, &dy], &results, site))
}

pub(super) fn pool(op: &PoolGradient, site: Site) -> Result<Shader> {
    let PoolGeometry { axes, channels, .. } = op.geometry(site.inputs, &site.outputs[0]);
    let (window, averages) = (Window::new(axes, true)?, site.inputs.len() == 4);
    let windows =
        axes.iter().map(|axis| axis.taps.div_ceil(axis.stride)).fold(1, usize::saturating_mul);
    let mut shader = Shader::computing(Cell::Float);
    shader.turns = if averages { windows } else { windows.saturating_mul(window.taps()) };
    check_turns(shader.turns)?;
    window.define(&mut shader);
    shader
        .read("dy", Place::Input(0), Cell::Float, false)
        .read("x", Place::Input(if averages { 0 } else { 4 }), Cell::Float, false)
        .write("y", Place::Output(0), Cell::Float, false)
        .number("channels", channels)
        .flag("AVERAGES", averages)
        .include(wgsl!("unpool"));
    Ok(shader.for_each(site.count()))
}
