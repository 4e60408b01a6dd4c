//! Ops that work on each row of their last axes: softmax, layer normalisation and concatenation.
//!
//! This file shares the rows among the threads, and `kernels` has the inner loops.

mod kernels;

pub(super) use kernels::RowKernels;
use tenon_core::Fact;
use tenon_core::op::{LayerNorm, concat_axis};

use super::site::byte_count;
use super::{Site, Work};
use crate::general::{chunk_count, in_chunks};

/// About so many floats are taken at a time. They stay in the first-level cache while an op passes
/// over them several times.
const BLOCK_LEN: usize = 2048;

/// The estimated cost of an element of a softmax, where one of a copy costs 1. `in_chunks` decides
/// by it how many threads to use.
const SOFTMAX_STEPS: usize = 2;

/// About how fast a core copies data that lies in its cache.
const COPIED_BYTES_PER_NANO: usize = 16;

pub(super) fn specialize_softmax(log: bool, site: Site) -> Option<Work> {
    let width = *site.output.sizes().last()?;
    let block_len = BLOCK_LEN.next_multiple_of(width);
    site.work_on_floats(move |machine, inputs, output| {
        let kernels = &machine.routines.vector.rows;
        in_chunks(&machine.threads, output, width, SOFTMAX_STEPS, &|start, chunk| {
            let input_blocks = inputs[0][start..].chunks(block_len);
            for (block, x) in chunk.chunks_mut(block_len).zip(input_blocks) {
                // The kernels work in place, as attention needs them to.
                block.copy_from_slice(&x[..block.len()]);
                if log {
                    (kernels.log_softmax)(block, width);
                } else {
                    (kernels.softmax)(block, width, 1.0);
                }
            }
        });
    })
}

pub(super) fn specialize_layer_norm(LayerNorm { epsilon }: LayerNorm, site: Site) -> Option<Work> {
    let width = *site.output.sizes().last()?;
    site.work_on_floats(move |machine, inputs, output| {
        let x = inputs[0];
        let scale = inputs[1];
        let offset = inputs[2];
        in_chunks(&machine.threads, output, width, 1, &|start, chunk| {
            (machine.routines.vector.rows.layer_norm)(&x[start..], scale, offset, epsilon, chunk);
        });
    })
}

/// A row is everything from the concatenated axis on, so each output row is a row of each part.
pub(super) fn specialize_concat(site: Site) -> Option<Work> {
    let axis = concat_axis(site.inputs);
    // The last input is the axis.
    let parts = &site.inputs[..site.inputs.len() - 1];
    let element_width = site.output.dtype.width();
    let row_bytes = |part: &&Fact| part.sizes()[axis..].iter().product::<usize>() * element_width;
    let part_widths: Vec<usize> = parts.iter().map(row_bytes).collect();
    let width: usize = part_widths.iter().sum();
    let block_len = (BLOCK_LEN * size_of::<f32>()).next_multiple_of(width);
    let rows = byte_count(site.output) / width;
    let nanos = rows * width / COPIED_BYTES_PER_NANO;
    let chunk_len = rows.div_ceil(chunk_count(site.threads, nanos)) * width;

    site.work(move |machine, inputs, output| {
        let copy_rows = machine.routines.vector.rows.copy_rows;
        machine.threads.for_each_chunk(output, chunk_len, nanos, |start, chunk| {
            for (start, block) in (start..).step_by(block_len).zip(chunk.chunks_mut(block_len)) {
                let first_row = start / width;
                let rows = block.len() / width;
                let mut column = 0;
                for (part, &part_width) in inputs.iter().zip(&part_widths) {
                    let source = &part[first_row * part_width..][..rows * part_width];
                    copy_rows(source, part_width, &mut block[column..], width);
                    column += part_width;
                }
            }
        });
    })
}
