//! Ops that go along one axis in order: running totals, and the position of an extreme.

use tenon_core::op::{ArgReduce, AxisGeometry, Scan};
use tenon_core::{DType, Launch, Result, Tensor, launch};

use super::Site;
use super::cast::store_ints;
use super::number::{Number, Real, by_type};
use super::walk::{in_chunks, row_pieces};

/// How many columns are searched side by side.
const COLUMNS: usize = 64;

pub(super) fn specialize(scan: Scan, site: Site) -> Result<Launch> {
    by_type!(numbers, running(scan; site))
}

fn running<T: Number>(scan: Scan, Site { inputs, threads, .. }: Site) -> Result<Launch> {
    let Scan { product, exclusive, reverse } = scan;
    let AxisGeometry { length, inner, .. } = AxisGeometry::of(inputs);
    let row = move |step: usize| inner * if reverse { length - 1 - step } else { step };
    launch(move |_, inputs, outputs| {
        in_chunks(&threads, outputs[0].data_mut(), length * inner, 4, &|start, chunk: &mut [T]| {
            let planes = inputs[0].data::<T>()[start..].chunks(length * inner);
            for (totals, x) in chunk.chunks_mut(length * inner).zip(planes) {
                match exclusive {
                    true => totals[row(0)..][..inner].fill(if product { T::ONE } else { T::ZERO }),
                    false => totals[row(0)..][..inner].copy_from_slice(&x[row(0)..][..inner]),
                }
                for step in 1..length {
                    let (from, to) = (row(step - 1), row(step));
                    let [before, after] = totals
                        .get_disjoint_mut([from..from + inner, to..to + inner])
                        .expect("rows do not overlap");
                    let terms = before.iter().zip(&x[if exclusive { from } else { to }..]);
                    for (slot, (total, &x)) in after.iter_mut().zip(terms) {
                        *slot = if product { total.times(x) } else { total.plus(x) };
                    }
                }
            }
        });
        Ok(())
    })
}

pub(super) fn arg_reduce(op: ArgReduce, site: Site) -> Result<Launch> {
    by_type!(reals, search(op.largest; site))
}

/// The first extreme wins, and NaN never does, as in TensorFlow.
fn search<T: Real>(largest: bool, Site { inputs, threads, .. }: Site) -> Result<Launch> {
    let AxisGeometry { outer, length, inner } = AxisGeometry::of(inputs);
    let worst = if largest { T::LOWEST } else { T::HIGHEST };
    let challenge = move |best: &mut T, winner: &mut i64, x: T, position: i64| {
        if if largest { x > *best } else { x < *best } {
            (*best, *winner) = (x, position);
        }
    };
    let mut positions = Tensor::zeros(DType::I64, &[outer, inner])?;
    launch(move |_, inputs, outputs| {
        let x = inputs[0].data::<T>();
        in_chunks(&threads, positions.data_mut(), 1, 2 * length, &|start, chunk| {
            chunk.fill(0);
            if inner == 1 {
                for (winner, row) in chunk.iter_mut().zip(x[start * length..].chunks(length)) {
                    let mut best = worst;
                    row.iter().zip(0..).for_each(|(&x, at)| challenge(&mut best, winner, x, at));
                }
                return;
            }
            for (plane, column, piece) in row_pieces(start, chunk, inner) {
                for (i, winners) in piece.chunks_mut(COLUMNS).enumerate() {
                    let rows = x[plane * length * inner + column + i * COLUMNS..].chunks(inner);
                    let mut bests = [worst; COLUMNS];
                    for (row, at) in rows.take(length).zip(0..) {
                        for ((best, winner), &x) in bests.iter_mut().zip(&mut *winners).zip(row) {
                            challenge(best, winner, x, at);
                        }
                    }
                }
            }
        });
        store_ints(positions.data(), &mut outputs[0]);
        Ok(())
    })
}
