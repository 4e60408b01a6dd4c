//! Convolution and its transpose, as a sum over the filter's taps.
//!
//! One tap is a matrix from the channels of one pixel to those of another. For each tap, the pixels
//! that a block of results reads are gathered and multiplied by it.

use tenon_core::op::{Conv, ConvGeometry, ConvKind, WindowAxis};
use tenon_core::{Launch, Result, launch};

use super::Site;
use super::number::by_type;
use super::product::{Matrix, Product};
use super::walk::in_chunks;

/// A block has at most so many pixels, and so many elements unless one pixel has more.
const BLOCK_PIXELS: usize = 256;
const BLOCK_ELEMENTS: usize = 1 << 17;

pub(super) fn specialize(conv: &Conv, site: Site) -> Result<Launch> {
    let geometry = conv.geometry(site.inputs, &site.outputs[0]);
    let flow = Flow { geometry, transposed: conv.kind == ConvKind::Transposed };
    by_type!(reals, convolve(flow; site))
}

fn convolve<T: Product>(flow: Flow, Site { threads, .. }: Site) -> Result<Launch> {
    let (reads, writes) = flow.channels();
    let block_len = writes * (BLOCK_ELEMENTS / reads.max(writes)).clamp(1, BLOCK_PIXELS);
    launch(move |_, inputs, outputs| {
        let (x, filter) = (inputs[0].data::<T>(), inputs[1].data::<T>());
        let steps = (filter.len() / writes).div_ceil(2);
        in_chunks(&threads, outputs[0].data_mut(), writes, steps, &|start, chunk| {
            chunk.fill(T::ZERO);
            if !x.is_empty() {
                for (i, block) in chunk.chunks_mut(block_len).enumerate() {
                    flow.accumulate(x, filter, (start + i * block_len) / writes, block);
                }
            }
        });
        Ok(())
    })
}

/// A convolution, and the direction in which it runs.
#[derive(Clone, Copy)]
struct Flow {
    geometry: ConvGeometry,
    transposed: bool,
}

impl Flow {
    /// Orders the forward convolution's input and output as what is read and what is written.
    fn orient<T>(&self, input: T, output: T) -> (T, T) {
        if self.transposed { (output, input) } else { (input, output) }
    }

    fn channels(&self) -> (usize, usize) {
        self.orient(self.geometry.in_channels, self.geometry.out_channels)
    }

    /// The pixel that a tap reads for the pixel at these coordinates, if any.
    fn source(&self, (image, position): (usize, [usize; 3]), tap: [usize; 3]) -> Option<usize> {
        (0..3).try_fold(image, |pixel, i| {
            let axis @ WindowAxis { input, output, .. } = &self.geometry.axes[i];
            if !self.transposed {
                return Some(pixel * input + axis.source(position[i], tap[i])?);
            }
            let reach = (position[i] + axis.before).checked_sub(tap[i] * axis.dilation)?;
            let source = reach / axis.stride;
            (reach % axis.stride == 0 && source < *output).then_some(pixel * output + source)
        })
    }

    /// Adds every tap's share to a block of whole pixels.
    fn accumulate<T: Product>(&self, x: &[T], filter: &[T], first_pixel: usize, block: &mut [T]) {
        let ConvGeometry { axes, in_channels, out_channels, groups, .. } = self.geometry;
        let (reads, writes) = self.channels();
        let extents = axes.map(|axis| self.orient(axis.input, axis.output).1);
        let pixels = (first_pixel..).take(block.len() / writes);
        let pixels: Vec<_> = pixels.map(|pixel| coordinates(pixel, extents)).collect();
        let (mut links, mut gathered, mut shares) = (Vec::new(), Vec::new(), Vec::new());

        for (tap, weights) in filter.chunks(in_channels / groups * out_channels).enumerate() {
            let (_, tap) = coordinates(tap, axes.map(|axis| axis.taps));
            let link = |(row, &pixel)| Some((row * writes, self.source(pixel, tap)? * reads));
            links.clear();
            links.extend(pixels.iter().enumerate().filter_map(link));
            if groups == reads && groups == writes {
                for &(to, from) in &links {
                    let terms = weights.iter().zip(&x[from..]).map(|(w, &x)| w.times(x));
                    add(&mut block[to..], terms);
                }
            } else if !links.is_empty() {
                gathered.clear();
                links.iter().for_each(|&(_, from)| gathered.extend_from_slice(&x[from..][..reads]));
                shares.resize(links.len() * writes, T::ZERO);
                self.multiply(&gathered, weights, &mut shares);
                for (&(to, _), share) in links.iter().zip(shares.chunks(writes)) {
                    add(&mut block[to..], share.iter().copied());
                }
            }
        }
    }

    /// Maps pixels through one tap's weights, `[in / groups, out]`.
    fn multiply<T: Product>(&self, pixels: &[T], weights: &[T], results: &mut [T]) {
        let ConvGeometry { out_channels, groups, .. } = self.geometry;
        let (reads, writes) = self.channels();
        let (m, k, n) = (pixels.len() / reads, reads / groups, writes / groups);
        for group in 0..groups {
            let a = Matrix::new(&pixels[group * k..], [m, k], [reads, 1]);
            let weights = &weights[group * (out_channels / groups)..];
            let b = Matrix::new(weights, [k, n], self.orient(out_channels, 1).into());
            T::product(a, b, &mut results[group * n..], writes);
        }
    }
}

fn add<T: Product>(sums: &mut [T], terms: impl Iterator<Item = T>) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.plus(term));
}

/// Which of a batch of volumes an index falls in, and where in that volume.
pub(super) fn coordinates(index: usize, [depth, height, width]: [usize; 3]) -> (usize, [usize; 3]) {
    let (row, plane) = (index / width, index / width / height);
    (plane / depth, [plane % depth, row % height, index % width])
}
