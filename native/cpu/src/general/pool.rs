//! The maximum or the mean of a sliding window.

use std::array;

use tenon_core::op::{Pool, PoolGeometry, PoolKind};
use tenon_core::{Launch, Result, launch};

use super::Site;
use super::conv::coordinates;
use super::number::{Float, Real, by_type};
use super::walk::{in_chunks, row_pieces};

pub(super) fn specialize(pool: &Pool, site: Site) -> Result<Launch> {
    let geometry = pool.geometry(site.inputs);
    match pool.kind {
        PoolKind::Max => by_type!(reals, max(geometry; site)),
        PoolKind::ZeroPaddedMax => by_type!(reals, zero_padded_max(geometry; site)),
        PoolKind::Average => by_type!([f32, f64], average(geometry; site)),
    }
}

fn max<T: Real>(geometry: PoolGeometry, site: Site) -> Result<Launch> {
    slide(geometry, T::LOWEST_FINITE, larger, |peak, _| peak, site)
}

fn zero_padded_max<T: Real>(geometry: PoolGeometry, site: Site) -> Result<Launch> {
    let whole = geometry.whole_window();
    let finish = move |peak, count| if count < whole { larger(peak, T::ZERO) } else { peak };
    slide(geometry, T::LOWEST_FINITE, larger, finish, site)
}

/// Passes over an x that is NaN.
#[inline]
fn larger<T: PartialOrd>(peak: T, x: T) -> T {
    if x > peak { x } else { peak }
}

fn average<T: Float>(geometry: PoolGeometry, site: Site) -> Result<Launch> {
    slide(geometry, T::ZERO, T::plus, |sum, count| sum / T::of(count as f64), site)
}

/// Combines the elements of each window. `finish` also gets their number, padding left out.
fn slide<T: Real>(
    PoolGeometry { axes, channels, .. }: PoolGeometry,
    identity: T,
    combine: impl Fn(T, T) -> T + Send + Sync + 'static,
    finish: impl Fn(T, usize) -> T + Send + Sync + 'static,
    Site { threads, .. }: Site,
) -> Result<Launch> {
    let steps = axes.iter().map(|axis| axis.taps.min(axis.input)).product();
    launch(move |_, inputs, outputs| {
        let x = inputs[0].data::<T>();
        in_chunks(&threads, outputs[0].data_mut(), channels, steps, &|start, chunk| {
            for (pixel, _, totals) in row_pieces(start, chunk, channels) {
                let (image, position) = coordinates(pixel, axes.map(|axis| axis.output));
                let [planes, rows, columns] = array::from_fn(|i| {
                    let (axis, start) = (axes[i], position[i] * axes[i].stride);
                    let inside = |at: usize| at.saturating_sub(axis.before).min(axis.input);
                    inside(start)..inside(start + axis.taps)
                });
                let count = planes.len() * rows.len() * columns.len();
                totals.fill(identity);
                for (plane, row) in planes.flat_map(|d| rows.clone().map(move |h| (d, h))) {
                    let row = (image * axes[0].input + plane) * axes[1].input + row;
                    let run = &x[(row * axes[2].input + columns.start) * channels..];
                    for pixel in run.chunks(channels).take(columns.len()) {
                        totals.iter_mut().zip(pixel).for_each(|(to, &x)| *to = combine(*to, x));
                    }
                }
                totals.iter_mut().for_each(|total| *total = finish(*total, count));
            }
        });
        Ok(())
    })
}
