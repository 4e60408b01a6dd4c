//! Sums and extremes of many floats: reductions and pooling.

use tenon_core::op::{Pool, PoolGeometry, PoolKind, Reduce, ReduceGeometry, Reduction};

use super::{Site, Work};
use crate::general::{in_chunks, row_pieces};
use crate::simd::{Compiled, Vector};

/// A running total takes this many terms before it joins the grand total, which keeps the rounding
/// error of a long sum small.
const GROUP: usize = 256;

/// The vectors that are folded side by side.
const TOGETHER: usize = 4;

/// The inner loops for one way to combine elements.
#[derive(Clone, Copy)]
struct Fold {
    /// Folds adjacent elements into one.
    along: fn(&[f32]) -> f32,
    /// Folds the runs that start at these offsets into one run, and scales it.
    down: fn(&[f32], &[usize], f32, &mut [f32]),
}

/// The folds of one instruction set.
pub(super) struct Table {
    sum: Fold,
    max: Fold,
    min: Fold,
    peak: Fold,
}

impl Compiled for Table {
    fn compile<V: Vector>() -> Self {
        fn of<V: Vector, C: Combine>() -> Fold {
            Fold { along: along::<V, C>, down: down::<V, C> }
        }
        Self {
            sum: of::<V, Sum>(),
            max: of::<V, Max>(),
            min: of::<V, Min>(),
            peak: of::<V, Peak>(),
        }
    }
}

pub(super) fn reduce(reduce: Reduce, site: Site) -> Option<Work> {
    /// Beyond this, a table of the folded offsets would rival the input in size.
    const MOST_OFFSETS: usize = 1 << 18;
    let ReduceGeometry { kept, folded } = Reduce::geometry(site.inputs);
    let (folds, count) = (&site.machine.routines.folds, folded.count());
    let (fold, scale) = match reduce.reduction {
        Reduction::Sum => (folds.sum, 1.0),
        Reduction::Mean => (folds.sum, 1.0 / count as f32),
        Reduction::Max => (folds.max, 1.0),
        Reduction::Min => (folds.min, 1.0),
        Reduction::Prod => return None,
    };
    if folded.strides == [1] {
        return site.work(move |machine, inputs, output| {
            in_chunks(&machine.threads, output, 1, count / 4 + 8, &|start, chunk| {
                let runs = inputs[0][start * count..].chunks(count);
                chunk
                    .iter_mut()
                    .zip(runs)
                    .for_each(|(slot, run)| *slot = (fold.along)(run) * scale);
            });
        });
    }
    if kept.strides.last() != Some(&1) || count > MOST_OFFSETS {
        return None;
    }
    let (offsets, width) = (Vec::from_iter(folded.offsets()), *kept.sizes.last()?);
    site.work(move |machine, inputs, output| {
        in_chunks(&machine.threads, output, 16, count / 4 + 1, &|start, chunk| {
            for (row, column, piece) in row_pieces(start, chunk, width) {
                let x = &inputs[0][kept.offset_at(row * width) + column..];
                (fold.down)(x, &offsets, scale, piece);
            }
        });
    })
}

pub(super) fn pool(pool: &Pool, site: Site) -> Option<Work> {
    let geometry = pool.geometry(site.inputs);
    let PoolGeometry { axes: [depth, height, width], channels, .. } = geometry;
    let (folds, averages) = (&site.machine.routines.folds, pool.kind == PoolKind::Average);
    let fold = if averages { folds.sum } else { folds.peak };
    let (pads_with_zeros, whole) = (pool.kind == PoolKind::ZeroPaddedMax, geometry.whole_window());
    let taps =
        [depth, height, width].map(|axis| axis.taps.min(axis.input)).iter().product::<usize>();
    let line_len = width.output * channels;
    site.work(move |machine, inputs, output| {
        in_chunks(&machine.threads, output, line_len, taps / 4 + 1, &|start, chunk| {
            let (mut offsets, mut columns) = (Vec::new(), 0);
            for (line, pixels) in (start / line_len..).zip(chunk.chunks_mut(line_len)) {
                let (plane, y) = (line / height.output, line % height.output);
                let (image, z) = (plane / depth.output, plane % depth.output);
                let (planes, lines) = (depth.covered(z), height.covered(y));
                let corner = (image * depth.input + planes.start) * height.input + lines.start;
                offsets.clear();
                for (position, pixel) in pixels.chunks_mut(channels).enumerate() {
                    let covered = width.covered(position);
                    // The offsets from a window's corner change only at the edges.
                    if offsets.is_empty() || columns != covered.len() {
                        columns = covered.len();
                        let lines = |plane| (0..lines.len()).map(move |i| plane * height.input + i);
                        let pixels =
                            |line| (0..columns).map(move |i| (line * width.input + i) * channels);
                        offsets.clear();
                        offsets.extend((0..planes.len()).flat_map(lines).flat_map(pixels));
                    }
                    let x = &inputs[0][(corner * width.input + covered.start) * channels..];
                    let scale = if averages { 1.0 / offsets.len() as f32 } else { 1.0 };
                    (fold.down)(x, &offsets, scale, pixel);
                    if pads_with_zeros && offsets.len() < whole {
                        pixel.iter_mut().for_each(|peak| *peak = peak.max(0.0));
                    }
                }
            }
        });
    })
}

trait Combine {
    const IDENTITY: f32;
    fn combine<V: Vector>(a: V, b: V) -> V;
}

macro_rules! combinations {
    ($($name:ident: $identity:expr, $function:path;)+) => {$(
        struct $name;

        impl Combine for $name {
            const IDENTITY: f32 = $identity;

            #[inline(always)]
            fn combine<V: Vector>(a: V, b: V) -> V {
                $function(a, b)
            }
        }
    )+};
}

combinations! {
    Sum: 0.0, std::ops::Add::add;
    Max: f32::NEG_INFINITY, V::maximum;
    Min: f32::INFINITY, V::minimum;
    Peak: f32::MIN, larger;
}

/// Passes over an x that is NaN.
#[inline(always)]
fn larger<V: Vector>(peak: V, x: V) -> V {
    peak.if_less(x, x, peak)
}

fn along<V: Vector, C: Combine>(run: &[f32]) -> f32 {
    V::enable(
        #[inline(always)]
        move || {
            let identity = V::splat(C::IDENTITY);
            let mut total = identity;
            for group in run.chunks(GROUP * TOGETHER * V::LANES) {
                let mut parts = [identity; TOGETHER];
                let mut wide = group.chunks_exact(TOGETHER * V::LANES);
                for elements in &mut wide {
                    for (index, part) in parts.iter_mut().enumerate() {
                        *part = C::combine(*part, identity.read(&elements[index * V::LANES..]));
                    }
                }
                for elements in wide.remainder().chunks(V::LANES) {
                    parts[0] = C::combine(parts[0], identity.read(elements));
                }
                let [a, b, c, d] = parts;
                total = C::combine(total, C::combine(C::combine(a, b), C::combine(c, d)));
            }
            total.fold(C::combine)
        },
    )
}

fn down<V: Vector, C: Combine>(x: &[f32], offsets: &[usize], scale: f32, target: &mut [f32]) {
    assert!(offsets.iter().all(|offset| offset + target.len() <= x.len()));
    V::enable(
        #[inline(always)]
        // SAFETY: the assertion covers the loads.
        move || unsafe {
            let mut x = x.as_ptr();
            let mut wide = target.chunks_exact_mut(TOGETHER * V::LANES);
            for slots in &mut wide {
                columns::<V, C, TOGETHER>(x, offsets, scale, slots);
                x = x.add(slots.len());
            }
            for slots in wide.into_remainder().chunks_mut(V::LANES) {
                columns::<V, C, 1>(x, offsets, scale, slots);
                x = x.add(slots.len());
            }
        },
    );
}

/// Safety: `x` has as many elements as the target from each offset on. The target is `N` vectors
/// long, or shorter than one.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn columns<V: Vector, C: Combine, const N: usize>(
    x: *const f32,
    offsets: &[usize],
    scale: f32,
    target: &mut [f32],
) {
    let identity = V::splat(C::IDENTITY);
    let lanes = if N == 1 { target.len() } else { V::LANES };
    let mut totals = [identity; N];
    for group in offsets.chunks(GROUP) {
        let mut parts = [identity; N];
        for offset in group {
            for index in 0..N {
                // SAFETY: the caller's promise.
                let value = unsafe { identity.load_up_to(x.add(offset + index * V::LANES), lanes) };
                parts[index] = C::combine(parts[index], value);
            }
        }
        for index in 0..N {
            totals[index] = C::combine(totals[index], parts[index]);
        }
    }
    for index in 0..N {
        (totals[index] * scale).write(&mut target[index * V::LANES..]);
    }
}
