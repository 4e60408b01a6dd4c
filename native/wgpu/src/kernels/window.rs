//! Windows that slide over images, and the kernels that take each channel on its own.

use tenon_core::Result;
use tenon_core::op::{Epilogue, Pool, PoolGeometry, PoolKind, WindowAxis};
use tenon_gpu::check_reach;

use super::epilogue::Sink;
use super::{Site, check_turns};
use crate::shader::{Place, Shader, wgsl};

/// The geometry of a convolution or a pooling, and whether it is run backwards.
#[derive(Clone, Copy)]
pub(super) struct Window {
    axes: [WindowAxis; 3],
    is_transposed: bool,
}

impl Window {
    pub fn new(axes: [WindowAxis; 3], is_transposed: bool) -> Result<Self> {
        check_reach(&axes).map(|()| Self { axes, is_transposed })
    }

    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.taps).product()
    }

    /// Includes `window.wgsl`. An axis that is not there is spelled out, and so costs nothing.
    pub fn define(&self, shader: &mut Shader) {
        let fields = |axis: &WindowAxis| {
            let sizes = if self.is_transposed {
                [axis.output, axis.input]
            } else {
                [axis.input, axis.output]
            };
            [sizes[0], sizes[1], axis.taps, axis.stride, axis.dilation, axis.before]
        };
        for (field, name) in
            ["read", "made", "taps", "stride", "dilation", "before"].into_iter().enumerate()
        {
            let components = [0, 1, 2].map(|index| {
                let value = fields(&self.axes[index])[field];
                if self.axes[index] == WindowAxis::UNIT {
                    return format!("{value}u");
                }
                shader.number(format_args!("{name}{index}"), value);
                format!("p.{name}{index}")
            });
            shader.define(format_args!(
                "fn window_{name}() -> vec3<u32> {{ return vec3({}); }}",
                components.join(", ")
            ));
        }
        shader.flag("TRANSPOSED", self.is_transposed).include(wgsl!("window"));
    }
}

/// How a thread folds its taps: expressions in `total`, a quad `v`, the offset `weight` of its
/// filter, and at the end the `count` of taps that fell inside.
struct Folding {
    start: &'static str,
    take: &'static str,
    conclude: &'static str,
}

pub(super) fn pool(pool: &Pool, site: Site) -> Result<Shader> {
    const LEAST_PEAK: &str = "lowest_finite()";
    // The comparison passes over NaN.
    const LARGER: &str = "select(total, v, vec4(op_less(total.x, v.x), op_less(total.y, v.y), op_less(total.z, v.z), op_less(total.w, v.w)))";
    let PoolGeometry { axes, channels, .. } = pool.geometry(site.inputs);
    let folding = match pool.kind {
        PoolKind::Average => Folding {
            start: "T()",
            take: "total + v",
            conclude: "vec4(op_div(total.x, T(count)), op_div(total.y, T(count)), op_div(total.z, T(count)), op_div(total.w, T(count)))",
        },
        PoolKind::Max => Folding { start: LEAST_PEAK, take: LARGER, conclude: "total" },
        PoolKind::ZeroPaddedMax => Folding {
            start: LEAST_PEAK,
            take: LARGER,
            conclude: "select(total, max(total, vec4(T())), count < window_taps().x * window_taps().y * window_taps().z)",
        },
    };
    by_channel(
        Shader::computing(site.cell()),
        Window::new(axes, false)?,
        channels,
        &folding,
        Epilogue::default(),
        site,
    )
}

/// A convolution in which each channel comes from the same one of the input.
pub(super) fn depthwise(
    window: Window,
    channels: usize,
    epilogue: Epilogue,
    site: Site,
) -> Result<Shader> {
    let mut shader = Shader::computing(site.cell());
    shader.read("weights", Place::Input(1), site.cell(), channels.is_multiple_of(4));
    let folding = Folding { start: "T()", take: "v * weights4(weight) + total", conclude: "total" };
    by_channel(shader, window, channels, &folding, epilogue, site)
}

fn by_channel(
    mut shader: Shader,
    window: Window,
    channels: usize,
    folding: &Folding,
    epilogue: Epilogue,
    site: Site,
) -> Result<Shader> {
    shader.turns = window.taps();
    check_turns(shader.turns)?;
    let (Folding { start, take, conclude }, is_packed) = (folding, channels.is_multiple_of(4));
    window.define(&mut shader);
    Sink::output(epilogue).define(&mut shader, site, is_packed);
    shader
        .read("x", Place::Input(0), site.cell(), is_packed)
        .number("channels", channels)
        .define(format_args!("fn start() -> vec4<T> {{ return vec4({start}); }}"))
        .define(format_args!(
            "fn take(total: vec4<T>, v: vec4<T>, weight: u32) -> vec4<T> {{ return {take}; }}"
        ))
        .define(format_args!(
            "fn conclude(total: vec4<T>, count: u32) -> vec4<T> {{ return {conclude}; }}"
        ))
        .include(wgsl!("channels"));
    Ok(shader.for_each(site.count() / channels * channels.div_ceil(4)))
}
