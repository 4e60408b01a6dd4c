//! Softmax and its logarithm.

use tenon_core::{Launch, Result, launch};

use super::Site;
use super::number::{Float, by_type, maximum};
use super::walk::in_chunks;

pub(super) fn specialize(log: bool, site: Site) -> Result<Launch> {
    by_type!([f32, f64], softmax(log; site))
}

fn softmax<T: Float>(log: bool, Site { inputs, threads, .. }: Site) -> Result<Launch> {
    let width = inputs[0].sizes().pop().expect("the rule asks for an axis");
    launch(move |_, inputs, outputs| {
        in_chunks(&threads, outputs[0].data_mut(), width, 24, &|start, chunk: &mut [T]| {
            let rows = inputs[0].data::<T>()[start..].chunks(width);
            for (row, x) in chunk.chunks_mut(width).zip(rows) {
                let peak = x.iter().copied().fold(T::LOWEST, maximum);
                row.iter_mut().zip(x).for_each(|(slot, &x)| *slot = (x - peak).exp());
                let total = T::of(row.iter().map(|weight| weight.as_()).sum());
                if log {
                    let shift = total.ln();
                    row.iter_mut().zip(x).for_each(|(slot, &x)| *slot = x - peak - shift);
                } else {
                    row.iter_mut().for_each(|weight| *weight = *weight / total);
                }
            }
        });
        Ok(())
    })
}
