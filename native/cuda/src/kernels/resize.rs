//! Images at another size.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::Resize;
use tenon_core::{Launch, Result};

use super::cells::{Cells, cell_dims};
use super::source::Divisor;
use super::{Site, SourceFile};

static FILE: SourceFile = source!("resize.cu");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Resizing {
    cells: u64,
    channels: Divisor,
    sides: [Side; 2],
    centre: f32,
    rounds: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    output: Divisor,
    input: u32,
    scale: f32,
}

pub(super) fn specialize(resize: Resize, site: Site) -> Result<Launch> {
    let sizes = site.outputs[0].sizes();
    let sides = resize.axes(site.inputs[0], &site.outputs[0]).map(|axis| Side {
        output: Divisor::new(axis.output),
        input: axis.input as u32,
        scale: axis.scale,
    });
    let name = if resize.bilinear { "bilinear" } else { "nearest" };
    let kernel = Cells::new(&site, &FILE, name, &sizes[3..], |cell| Resizing {
        cells: (sizes.iter().product::<usize>() / cell) as u64,
        channels: Divisor::new(sizes[3] / cell),
        sides,
        centre: if resize.half_pixel { 0.5 } else { 0.0 },
        rounds: resize.align_corners.into(),
    })?;
    site.launch(move |stream, inputs, outputs| {
        let (function, shape) = kernel.pick([inputs[0], &outputs[0]]);
        let arguments = stream.kernel(function, cell_dims(shape.cells));
        arguments.tensor(inputs[0]).tensor(&outputs[0]).value(*shape).enqueue()
    })
}
