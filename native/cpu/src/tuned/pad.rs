//! Pads narrow images whose pixels are a few bytes, as the input of a first convolution.

use std::ops::Range;

use tenon_core::op::paddings;

use super::{Site, Work};
use crate::general::chunk_count;

/// A pixel is read and written as one of these.
type Pixel = u64;
const PIXEL_BYTES: usize = size_of::<Pixel>();

/// The position of the value to fill with, among the op's inputs.
const FILL_INPUT: usize = 2;

/// Plans a constant padding of `[batch, height, width, channels]` that adds no image, and channels
/// only at their end. Returns `None` for any other.
pub(super) fn specialize(site: Site) -> Option<Work> {
    let [batch, height, width, channels] = site.inputs[0].sizes()[..] else { return None };
    let [_, padded_height, padded_width, padded_channels] = site.output.sizes()[..] else {
        return None;
    };
    let [[0, 0], [top, _], [left, _], [0, _]] = paddings(site.inputs)[..] else { return None };
    let element_bytes = site.output.dtype.width();
    let source_bytes = channels * element_bytes;
    let target_bytes = padded_channels * element_bytes;
    let has_fill = site.inputs.len() > FILL_INPUT;
    if !has_fill || source_bytes >= PIXEL_BYTES || !PIXEL_BYTES.is_multiple_of(target_bytes) {
        return None;
    }

    let line_bytes = padded_width * target_bytes;
    let lines = batch * padded_height;
    // A pixel takes about half a nanosecond.
    let nanos = lines * padded_width / 2;
    let chunk_len = lines.div_ceil(chunk_count(site.threads, nanos)) * line_bytes;
    site.work(move |machine, inputs, output| {
        let fill =
            Pixel::from_le_bytes(std::array::from_fn(|at| inputs[FILL_INPUT][at % element_bytes]));
        machine.threads.for_each_chunk(output, chunk_len, nanos, |start, chunk| {
            for (line, target) in (start / line_bytes..).zip(chunk.chunks_mut(line_bytes)) {
                let y = (line % padded_height).wrapping_sub(top);
                let first_pixel =
                    (line / padded_height * height).wrapping_add(y).wrapping_mul(width);
                let (source, inside) = if y < height {
                    (&inputs[0][first_pixel * source_bytes..], left..left + width)
                } else {
                    (&[][..], 0..0)
                };
                match target_bytes {
                    8 => pad_line::<8>(source, source_bytes, fill, inside, target),
                    4 => pad_line::<4>(source, source_bytes, fill, inside, target),
                    2 => pad_line::<2>(source, source_bytes, fill, inside, target),
                    _ => pad_line::<1>(source, source_bytes, fill, inside, target),
                }
            }
        });
    })
}

/// Writes a line of pixels of `N` bytes, of which those `inside` come from the source.
fn pad_line<const N: usize>(
    source: &[u8],
    source_bytes: usize,
    fill: Pixel,
    inside: Range<usize>,
    target: &mut [u8],
) {
    let first_bytes =
        |pixel: Pixel| *pixel.to_le_bytes().first_chunk::<N>().expect("a pixel has N bytes");
    let (pixels, _) = target.as_chunks_mut::<N>();
    pixels[..inside.start].fill(first_bytes(fill));
    pixels[inside.end..].fill(first_bytes(fill));

    // Reading a whole word and masking it is faster than reading the few bytes.
    let mask = (1 << (8 * source_bytes)) - 1;
    for (index, pixel) in pixels[inside].iter_mut().enumerate() {
        let rest = &source[index * source_bytes..];
        let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut last = [0; PIXEL_BYTES];
            last[..rest.len()].copy_from_slice(rest);
            last
        });
        *pixel = first_bytes(Pixel::from_le_bytes(bytes) & mask | fill & !mask);
    }
}
