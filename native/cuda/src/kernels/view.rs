//! Copies along a strided walk.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::View;
use tenon_core::{Launch, Result, Strided};

use super::arrange::COPY;
use super::cells::cell_function;
use super::elementwise::{Elementwise, copy_formula};
use super::source::{Divisor, Walk};
use super::{Dims, Site, parts};

/// The side of a tile, and the rows of threads that turn it, as in `copy.cu`.
const TILE: usize = 32;
const BANDS: u32 = 4;

pub(super) fn specialize(view: &View, site: Site) -> Result<Launch> {
    if let View::Split(_) = view {
        return parts::split(site);
    }
    let walks = view.walks(site.inputs, site.outputs);
    if let Some([rows, columns]) = as_transposed(&walks[0]) {
        return transpose(&rows, &columns, site);
    }
    let kernel = Elementwise::new(&site, copy_formula(site.outputs[0].dtype), &walks)?;
    site.launch(move |stream, inputs, outputs| kernel.enqueue(stream, &inputs[..1], &outputs[0]))
}

/// The output as a matrix along whose columns the input runs, if its tiles would be well filled.
fn as_transposed(walk: &Strided) -> Option<[Strided; 2]> {
    let rank = walk.sizes.len();
    let axis = walk.strides.iter().rposition(|stride| stride.abs() == 1)?;
    let rows = walk.select(0..=axis);
    let columns = Strided { offset: 0, ..walk.select(axis + 1..rank) };
    let pays = rows.count().min(columns.count()) >= TILE / 4 && walk.strides[rank - 1] != 0;
    pays.then_some([rows, columns])
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Transposition {
    rows: Walk,
    columns: Walk,
    height: u64,
    width: u64,
    tiles_across: Divisor,
}

fn transpose(rows: &Strided, columns: &Strided, site: Site) -> Result<Launch> {
    let [down, across] = [rows, columns].map(|side| side.count().div_ceil(TILE));
    let shape = Transposition {
        rows: Walk::new(rows)?,
        columns: Walk::new(columns)?,
        height: rows.count() as u64,
        width: columns.count() as u64,
        tiles_across: Divisor::new(across),
    };
    let function = cell_function(&site, &COPY, "transpose", 1)?;
    let dims = Dims { block: [TILE as u32, BANDS, 1], ..Dims::linear(down * across, 1) };
    site.launch(move |stream, inputs, outputs| {
        stream.kernel(&function, dims).tensor(inputs[0]).tensor(&outputs[0]).value(shape).enqueue()
    })
}
