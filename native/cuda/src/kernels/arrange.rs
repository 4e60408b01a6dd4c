//! Padding, gathering and ranges.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use tenon_core::op::{self, Gather, GatherGeometry, PadMode};
use tenon_core::{DType, Launch, Result, Tensor};

use super::cells::{Cells, cell_dims};
use super::source::{Divisor, MOST_AXES, c_type, check_axes};
use super::{Site, SourceFile};
use crate::stream::Describe;

pub(super) static COPY: SourceFile = source!("copy.cu");
static RANGE: SourceFile = source!("range.cu");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Padding {
    cells: u64,
    rank: u64,
    element_width: u64,
    is_mirror: u64,
    edge: u64,
    axes: [PaddedAxis; MOST_AXES],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PaddedAxis {
    padded: Divisor,
    before: u64,
    size: u64,
}

pub(super) fn pad(mode: PadMode, site: Site) -> Result<Launch> {
    // Lengths that may be counted in any unit, since no element of the axis changes its neighbours.
    let scales =
        |&[before, _, after]: &[usize; 3]| mode == PadMode::Constant || before + after == 0;
    // Each axis as its padding before, its size and its padding after; the innermost is last.
    let mut axes = vec![[0, 1, 0]];
    for (size, [before, after]) in site.inputs[0].sizes().into_iter().zip(op::paddings(site.inputs))
    {
        match axes.last_mut() {
            Some(last) if before + after == 0 && scales(last) => *last = last.map(|n| n * size),
            Some(last @ [0, 1, 0]) => *last = [before, size, after],
            _ => axes.push([before, size, after]),
        }
    }
    check_axes(axes.len())?;
    axes.reverse();

    let (count, dtype) = (site.outputs[0].sizes().iter().product::<usize>(), site.outputs[0].dtype);
    let lengths = if scales(&axes[0]) { axes[0] } else { [1; 3] };
    let kernel = Cells::new(&site, &COPY, "pad", &lengths, |cell| {
        let mut padding = Padding {
            cells: (count / cell) as u64,
            rank: axes.len() as u64,
            element_width: dtype.width() as u64,
            is_mirror: (mode != PadMode::Constant).into(),
            edge: (mode == PadMode::Symmetric).into(),
            ..Padding::zeroed()
        };
        for (axis, lengths) in axes.iter().enumerate() {
            let [before, size, after] = lengths.map(|n| if axis == 0 { n / cell } else { n });
            let padded = Divisor::new(before + size + after);
            padding.axes[axis] = PaddedAxis { padded, before: before as u64, size: size as u64 };
        }
        padding
    })?;
    site.launch(move |stream, inputs, outputs| {
        let (function, padding) = kernel.pick([inputs[0], &outputs[0]]);
        let arguments = stream.kernel(function, cell_dims(padding.cells)).tensor(inputs[0]);
        arguments.optional(inputs.get(2).copied()).tensor(&outputs[0]).value(*padding).enqueue()
    })
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Gathering {
    cells: u64,
    length: u64,
    index_width: u64,
    sign: u64,
    inner: Divisor,
    picks: Divisor,
    outer: Divisor,
}

pub(super) fn gather(gather: &Gather, site: Site) -> Result<Launch> {
    let GatherGeometry { batch, outer, length, inner, picks } = gather.geometry(site.inputs);
    let index_type = site.inputs[1].dtype;
    let is_signed = matches!(index_type, DType::I8 | DType::I16 | DType::I32 | DType::I64);
    let kernel = Cells::new(&site, &COPY, "gather", &[inner], |cell| Gathering {
        cells: (batch * outer * picks * inner / cell) as u64,
        length: length as u64,
        index_width: index_type.width() as u64,
        sign: u64::from(is_signed) << (8 * index_type.width() - 1),
        inner: Divisor::new(inner / cell),
        picks: Divisor::new(picks),
        outer: Divisor::new(outer),
    })?;
    let describe: Describe = Arc::new(move |[index, position]| {
        let index = if is_signed { i128::from(index) } else { (index as u64).into() };
        format!("index {index}, at position {position}, is not in [0, {length})")
    });
    site.launch(move |stream, inputs, outputs| {
        let (function, shape) = kernel.pick([inputs[0], &outputs[0]]);
        let arguments = stream.kernel(function, cell_dims(shape.cells)).tensor(inputs[0]);
        arguments.tensor(inputs[1]).tensor(&outputs[0]).value(*shape).fault(&describe).enqueue()
    })
}

pub(super) fn range(site: Site) -> Result<Launch> {
    let prelude = format!("typedef {} T;\n", c_type(site.outputs[0].dtype));
    let function = site.function(&RANGE, &prelude, "range")?;
    let word = |bound: &Tensor| {
        let mut bytes = [0; 8];
        bytes[..bound.byte_len()].copy_from_slice(bound.bytes());
        u64::from_ne_bytes(bytes)
    };
    site.launch(move |stream, inputs, outputs| {
        let count = outputs[0].len() as u64;
        let arguments = stream.kernel(&function, cell_dims(count)).tensor(&outputs[0]).value(count);
        arguments.value(word(inputs[0])).value(word(inputs[2])).enqueue()
    })
}
