//! Images at another size.

use tenon_core::op::Resize;
use tenon_core::{Launch, Result, launch};

use super::Site;
use super::walk::{Cell, by_width, copy, in_chunks};

pub(super) fn specialize(resize: Resize, site: Site) -> Result<Launch> {
    match resize.bilinear {
        true => bilinear(resize, site),
        false => by_width!(site.dtype(), nearest(resize, site)),
    }
}

fn nearest<T: Cell>(resize: Resize, site: Site) -> Result<Launch> {
    by_pixel(resize, site, |pixel: &mut [T], corners, _| copy(corners[0], pixel))
}

fn bilinear(resize: Resize, site: Site) -> Result<Launch> {
    by_pixel(resize, site, |pixel: &mut [u32], corners, [down, across]| {
        let mix = |a: f32, b: f32, weight: f32| a + (b - a) * weight;
        let [a, b, c, d] = corners.map(|corner| bytemuck::cast_slice(&corner[..pixel.len()]));
        for (i, slot) in pixel.iter_mut().enumerate() {
            *slot = mix(mix(a[i], b[i], across), mix(c[i], d[i], across), down).to_bits();
        }
    })
}

/// `fill` gets a pixel, the four around its place in the input, and the lower and right weights.
fn by_pixel<T: Cell>(
    resize: Resize,
    site: Site,
    fill: impl Fn(&mut [T], [&[T]; 4], [f32; 2]) + Send + Sync + 'static,
) -> Result<Launch> {
    let [height, width] = resize.axes(site.inputs[0], &site.outputs[0]);
    let (channels, threads) = (site.inputs[0].sizes()[3], site.threads);
    let line_len = width.output * channels;
    launch(move |_, inputs, outputs| {
        let x = T::of(inputs[0]);
        let columns = Vec::from_iter((0..width.output).map(|column| resize.sources(width, column)));
        in_chunks(&threads, T::of_mut(&mut outputs[0]), line_len, 2, &|start, chunk| {
            for (line, pixels) in (start / line_len..).zip(chunk.chunks_mut(line_len)) {
                let (rows, down) = resize.sources(height, line % height.output);
                let top = line / height.output * height.input;
                let [upper, lower] = rows.map(|row| &x[(top + row) * width.input * channels..]);
                for (pixel, &(sides, across)) in pixels.chunks_mut(channels).zip(&columns) {
                    let [left, right] = sides.map(|column| column * channels);
                    let corners =
                        [&upper[left..], &upper[right..], &lower[left..], &lower[right..]];
                    fill(pixel, corners, [down, across]);
                }
            }
        });
        Ok(())
    })
}
