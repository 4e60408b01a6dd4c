//! Concatenation and splitting: matrices that lie side by side in a whole one.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::concat_axis;
use tenon_core::{Fact, Launch, Result, Tensor, resolve_axis};

use super::Site;
use super::arrange::COPY;
use super::cells::{Cells, cell_dims};
use super::source::Divisor;
use crate::stream::CudaStream;

/// How many parts one launch moves, as in `copy.cu`.
const MOST_PARTS: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parts {
    cells: u64,
    count: u64,
    whole_width: u64,
    first_column: u64,
    width: Divisor,
    ends: [u64; MOST_PARTS],
}

pub(super) fn concat(site: Site) -> Result<Launch> {
    let count = site.inputs.len() - 1;
    let kernel = plan(&site, "concat", &site.inputs[..count], concat_axis(site.inputs))?;
    site.launch(move |stream, inputs, outputs| {
        enqueue(&kernel, stream, &outputs[0], &inputs[..count])
    })
}

pub(super) fn split(site: Site) -> Result<Launch> {
    let axis = site.inputs[1].ints().expect("parameters are known in a run")[0];
    let axis = resolve_axis(axis, site.inputs[0].sizes().len())?;
    let kernel = plan(&site, "split", &Vec::from_iter(site.outputs), axis)?;
    site.launch(move |stream, inputs, outputs| {
        enqueue(&kernel, stream, inputs[0], &Vec::from_iter(&*outputs))
    })
}

fn plan(
    site: &Site,
    name: &'static str,
    parts: &[&Fact],
    axis: usize,
) -> Result<Cells<Vec<Parts>>> {
    let rows: usize = parts[0].sizes()[..axis].iter().product();
    let widths =
        Vec::from_iter(parts.iter().map(|part| part.sizes()[axis..].iter().product::<usize>()));
    Cells::new(site, &COPY, name, &widths, |cell| {
        let (whole_width, mut column) = ((widths.iter().sum::<usize>() / cell) as u64, 0);
        let group = |widths: &[usize]| {
            let (first_column, mut total, mut ends) = (column, 0, [0; MOST_PARTS]);
            for (end, width) in ends.iter_mut().zip(widths) {
                total += (width / cell) as u64;
                *end = total;
            }
            column += total;
            let (cells, count) = (rows as u64 * total, widths.len() as u64);
            Parts {
                cells,
                count,
                whole_width,
                first_column,
                width: Divisor::new(total as usize),
                ends,
            }
        };
        widths.chunks(MOST_PARTS).map(group).collect()
    })
}

fn enqueue(
    kernel: &Cells<Vec<Parts>>,
    stream: &mut CudaStream,
    whole: &Tensor,
    parts: &[&Tensor],
) -> Result<()> {
    let (function, groups) = kernel.pick(parts.iter().copied().chain([whole]));
    for (group, parts) in
        groups.iter().zip(parts.chunks(MOST_PARTS)).filter(|(group, _)| group.cells > 0)
    {
        let arguments = stream.kernel(function, cell_dims(group.cells)).tensor(whole).value(*group);
        arguments.tensors::<MOST_PARTS>(parts).enqueue()?;
    }
    Ok(())
}
