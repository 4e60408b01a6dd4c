//! Sums, means, products and extremes over some axes.

use tenon_core::op::{Reduce, ReduceGeometry, Reduction};
use tenon_core::{Bool, DType, Element, Launch, Op, Result, Strided, dispatch, launch};

use super::number::{Number, Real, by_type, computed_as, maximum, minimum};
use super::walk::{in_chunks, row_pieces};
use super::{Site, compose};

/// How many outputs are accumulated side by side when the input runs along a kept axis.
const COLUMNS: usize = 256;

/// How many partial results a run is folded into, so that the loop is one over vectors.
const LANES: usize = 16;

pub(super) fn specialize(reduce: Reduce, site: Site) -> Result<Launch> {
    let (dtype, reduction) = (site.dtype(), reduce.reduction);
    let (largest, is_extreme) =
        (reduction == Reduction::Max, matches!(reduction, Reduction::Max | Reduction::Min));
    if dtype == DType::Bool {
        // "All" is "not any that is false".
        let is_witness = move |x: Bool| x.get() == largest;
        let verdict = move |any: bool, _| Bool::from(any == largest);
        return fold(false, is_witness, |a, b| a | b, verdict, site);
    }
    if is_extreme && dtype.is_integer() && site.inputs[0].sizes().contains(&0) {
        // The extreme of nothing is the type's own limit, which a wider type does not know.
        return launch(move |_, _, outputs| {
            dispatch!(dtype, integers, T => {
                outputs[0].data_mut().fill(if largest { T::MIN } else { T::MAX });
            }, _ => ());
            Ok(())
        });
    }
    match reduction {
        _ if computed_as(dtype) != dtype => compose::widened(&Op::Reduce(reduce), site),
        Reduction::Sum | Reduction::Mean => by_type!(numbers, sum(reduction; site)),
        Reduction::Prod => by_type!(numbers, product(; site)),
        Reduction::Max | Reduction::Min => by_type!(reals, extreme(largest; site)),
    }
}

fn sum<T: Number>(reduction: Reduction, site: Site) -> Result<Launch> {
    let finish =
        move |sum, count| T::share(sum, if reduction == Reduction::Mean { count } else { 1 });
    fold(num_traits::ConstZero::ZERO, T::widen, T::add_sums, finish, site)
}

fn product<T: Number>(site: Site) -> Result<Launch> {
    fold(T::ONE, |x| x, T::times, |x: T, _| x, site)
}

fn extreme<T: Real>(largest: bool, site: Site) -> Result<Launch> {
    match largest {
        true => fold(T::LOWEST, |x| x, maximum, |x: T, _| x, site),
        false => fold(T::HIGHEST, |x| x, minimum, |x: T, _| x, site),
    }
}

/// Each output is `finish(identity ∘ lift(x₁) ∘ … ∘ lift(xₙ), n)`, where ∘ is `combine` in any order.
fn fold<T: Element + Copy, A: Copy + Send + Sync + 'static>(
    identity: A,
    lift: impl Fn(T) -> A + Copy + Send + Sync + 'static,
    combine: impl Fn(A, A) -> A + Copy + Send + Sync + 'static,
    finish: impl Fn(A, usize) -> T + Send + Sync + 'static,
    Site { inputs, threads, .. }: Site,
) -> Result<Launch> {
    let ReduceGeometry { kept, folded } = Reduce::geometry(inputs);
    let count = folded.count();
    let absorb = move |totals: &mut [A], run: &[T]| {
        totals.iter_mut().zip(run).for_each(|(total, &x)| *total = combine(*total, lift(x)));
    };
    let fold_run = move |total: A, run: &[T]| {
        let (groups, rest) = run.as_chunks::<LANES>();
        let total = rest.iter().map(|&x| lift(x)).fold(total, combine);
        if groups.is_empty() {
            return total;
        }
        let mut lanes = [identity; LANES];
        groups.iter().for_each(|group| absorb(&mut lanes, group));
        lanes.into_iter().fold(total, combine)
    };

    // The input's last axis is either folded or kept, and the inner loop runs along it.
    let runs = (count > 1 && folded.strides.last() == Some(&1)).then(|| rows_of(&folded));
    let width = kept.sizes[kept.sizes.len() - 1];
    launch(move |_, inputs, outputs| {
        let x = inputs[0].data::<T>();
        in_chunks(&threads, outputs[0].data_mut(), 1, count, &|start, chunk| {
            if let Some((starts, length)) = &runs {
                for (slot, position) in chunk.iter_mut().zip(start..) {
                    let x = &x[kept.offset_at(position)..];
                    let runs = starts.offsets().map(|start| &x[start..][..*length]);
                    *slot = finish(runs.fold(identity, fold_run), count);
                }
                return;
            }
            let mut totals = [identity; COLUMNS];
            for (row, column, piece) in row_pieces(start, chunk, width) {
                for (i, block) in piece.chunks_mut(COLUMNS).enumerate() {
                    let first = kept.offset_at(row * width + column + i * COLUMNS);
                    let totals = &mut totals[..block.len()];
                    totals.fill(identity);
                    folded.offsets().for_each(|offset| absorb(totals, &x[first + offset..]));
                    block.iter_mut().zip(totals).for_each(|(to, from)| *to = finish(*from, count));
                }
            }
        });
        Ok(())
    })
}

/// Where the runs along a walk's last axis start, and their length.
fn rows_of(walk: &Strided) -> (Strided, usize) {
    let last = walk.sizes.len() - 1;
    (walk.select(0..last), walk.sizes[last])
}
