//! The gradient of pooling: each pixel of dy is added back to the pixels of its window.
//!
//! Windows may overlap, so a task takes a whole image and no two threads add to the same pixel.
//!
//! `x` is the pooling's input, `dy` is the gradient of its output, and `dx` is the gradient of `x`,
//! which is computed here. A *tap* is one pixel of a window.

use tenon_core::op::{PoolGeometry, PoolGradient};

use super::fold::{list_window_offsets, window_taps};
use super::{Site, Work};
use crate::general::STEPS_PER_NANO;
use crate::simd::Vector;

/// The kernel numbers a window's pixels in float lanes, which count exactly only so far.
const MAX_TAPS: usize = 1 << f32::MANTISSA_DIGITS;

/// The position of x among the inputs, after dy, the window, the strides and the shape of x. Only
/// the gradient of max pooling has it.
const X_INPUT: usize = 4;

/// Adds one pixel of dy to the pixels of dx at these offsets. Given x, each channel goes to the
/// first maximum of x among them. Without x they all get equal parts.
pub(super) type Unpool = fn(dy: &[f32], offsets: &[usize], x: Option<&[f32]>, dx: &mut [f32]);

pub(super) fn specialize(op: &PoolGradient, site: Site) -> Option<Work> {
    let geometry = op.geometry(site.inputs, site.output);
    let PoolGeometry { axes: [depth, height, width], channels, .. } = geometry;
    let taps = window_taps(&geometry);
    if taps > MAX_TAPS {
        return None;
    }

    let dx_image_len = depth.input * height.input * width.input * channels;
    let dy_image_len = depth.output * height.output * width.output * channels;
    site.work_on_floats(move |machine, inputs, output| {
        let nanos = inputs[0].len() * taps / STEPS_PER_NANO;
        machine.threads.for_each_chunk(output, dx_image_len, nanos, |start, dx| {
            let dy = &inputs[0][start / dx_image_len * dy_image_len..][..dy_image_len];
            let x = inputs.get(X_INPUT).map(|x| &x[start..]);
            unpool_image(&geometry, machine.routines.vector.unpool, dy, x, dx);
        });
    })
}

fn unpool_image(
    geometry: &PoolGeometry,
    unpool: Unpool,
    dy: &[f32],
    x: Option<&[f32]>,
    dx: &mut [f32],
) {
    let PoolGeometry { axes: [depth, height, width], channels, .. } = *geometry;
    dx.fill(0.0);

    let mut offsets = Vec::new();
    for (line, dy) in dy.chunks(width.output * channels).enumerate() {
        let planes = depth.covered(line / height.output);
        let lines = height.covered(line % height.output);
        let mut listed_columns = None;
        for (position, dy) in dy.chunks(channels).enumerate() {
            // The offsets from a window's first column change only at the edges.
            let columns = width.covered(position);
            if listed_columns != Some(columns.len()) {
                listed_columns = Some(columns.len());
                list_window_offsets(
                    geometry,
                    planes.clone(),
                    lines.clone(),
                    columns.len(),
                    &mut offsets,
                );
            }
            let start = columns.start * channels;
            unpool(dy, &offsets, x.map(|x| &x[start..]), &mut dx[start..]);
        }
    }
}

/// The [`Unpool`] for one vector type.
pub(super) fn unpool<V: Vector>(dy: &[f32], offsets: &[usize], x: Option<&[f32]>, dx: &mut [f32]) {
    V::enable(
        #[inline(always)]
        move || {
            let zero = V::zero();
            for (channel, dy) in (0..).step_by(V::LANES).zip(dy.chunks(V::LANES)) {
                let lanes = dy.len();
                let dy = zero.read(dy);
                let winner = match x {
                    Some(x) => first_maximum::<V>(x, offsets, channel, lanes),
                    None => zero,
                };
                let share = if x.is_some() { dy } else { dy * (1.0 / offsets.len() as f32) };

                let mut tap = zero;
                for offset in offsets {
                    let slots = &mut dx[offset + channel..][..lanes];
                    let term = if x.is_some() { winner.if_equal(tap, share, zero) } else { share };
                    (zero.read(slots) + term).write(slots);
                    tap = tap + 1.0;
                }
            }
        },
    );
}

/// For `lanes` channels from `channel` on, the index of the first offset at which x is largest.
#[inline(always)]
fn first_maximum<V: Vector>(x: &[f32], offsets: &[usize], channel: usize, lanes: usize) -> V {
    let mut best = V::splat(f32::NEG_INFINITY);
    let mut winner = V::zero();
    let mut tap = V::zero();
    for offset in offsets {
        let value = V::zero().read(&x[offset + channel..][..lanes]);
        winner = best.if_less(value, tap, winner);
        best = best.if_less(value, value, best);
        tap = tap + 1.0;
    }
    winner
}
