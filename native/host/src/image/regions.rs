//! Pooling over regions of unequal sizes, and its gradients.
//!
//! The *boundaries* of an axis are an int64 vector: where each region starts, and where the last
//! one ends. Every kernel here has the images and the boundaries of their height and their width as
//! its first three inputs.

use std::ops::Range;

use tenon_core::op::Binary;
use tenon_core::{Dim, Fact, Result, Shape, Tensor, ensure};

use super::ImageSizes;
use crate::FillKernel;
use crate::combine::{RowPair, combine_rows};
use crate::elements::Copier;
use crate::inputs::unpack;
use crate::integers::sizes;

/// Reduces each region to a pixel.
pub struct ReduceRegions {
    /// `Add` or `Maximum`.
    pub op: Binary,
    /// Whether a region also has the first row and column of the next ones.
    pub overlapping: bool,
}

impl FillKernel for ReduceRegions {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        pooled_shape(inputs)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let images = &inputs[0];
        let regions = Regions::new(inputs, self.overlapping)?;
        let channels = regions.sizes.channels;
        if self.op != Binary::Add {
            // The output's zeros must not take part in a maximum.
            let mut copier = Copier::new(images, output);
            for (region, mut pixels) in regions.iter().enumerate() {
                let first = pixels.next().expect("no region is empty");
                copier.copy(first * channels, region * channels, channels);
            }
        }
        combine_rows(self.op, images, output, channels, &mut regions.pairs())
    }
}

/// The gradient of a [`ReduceRegions`]. That of a maximum goes to the first of the greatest pixels.
///
/// Inputs: float64 images, the boundaries, and the float64 gradient of the reduced images.
pub struct RegionsGradient(pub ReduceRegions);

impl FillKernel for RegionsGradient {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [images, _, _, dy] = unpack(inputs);
        let wanted = pooled_shape(inputs)?;
        let given = &dy.shape;
        ensure!(
            wanted.merge(given).is_some(),
            "the gradient must have shape {wanted}, not {given}"
        );
        Ok(images.shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, _, _, dy] = unpack(inputs);
        let regions = Regions::new(inputs, self.0.overlapping)?;
        let channels = regions.sizes.channels;
        if self.0.op == Binary::Add {
            let mut back = regions.pairs().map(|pair| RowPair { from: pair.to, to: pair.from });
            return combine_rows(Binary::Add, dy, output, channels, &mut back);
        }

        let x = images.data::<f64>();
        let dx = output.data_mut::<f64>();
        for (pixels, dy) in regions.iter().zip(dy.data::<f64>().chunks_exact(channels)) {
            for (channel, dy) in dy.iter().enumerate() {
                let positions = pixels.clone().map(|pixel| pixel * channels + channel);
                let greatest = positions.reduce(|best, at| if x[at] > x[best] { at } else { best });
                dx[greatest.expect("no region is empty")] += dy;
            }
        }
        Ok(())
    }
}

fn pooled_shape(inputs: &[&Fact]) -> Result<Shape> {
    let [images, rows, columns] = unpack(inputs);
    let mut dims = images.dims_of_rank(4, "the images")?;
    for (dim, boundaries) in dims[1..].iter_mut().zip([rows, columns]) {
        let count = boundaries.dims_of_rank(1, "a pooling sequence")?[0].size();
        ensure!(count != Some(0), "a pooling sequence must not be empty");
        *dim = count.map_or(Dim::UNKNOWN, |count| (count - 1).into());
    }
    Ok(dims.into())
}

/// The regions of a batch of images. Regions and pixels are numbered in row-major order.
struct Regions {
    sizes: ImageSizes,
    rows: Vec<Range<usize>>,
    columns: Vec<Range<usize>>,
}

impl Regions {
    fn new(inputs: &[Tensor], overlapping: bool) -> Result<Self> {
        let [images, rows, columns] = unpack(inputs);
        let sizes = ImageSizes::of(images);
        let rows = spans(rows, sizes.height, overlapping)?;
        let columns = spans(columns, sizes.width, overlapping)?;
        Ok(Self { sizes, rows, columns })
    }

    /// The pixels of each region.
    fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = usize> + Clone> {
        let ImageSizes { batch, height, width, .. } = self.sizes;
        let per_image = self.rows.len() * self.columns.len();
        (0..batch * per_image).map(move |region| {
            let image = region / per_image;
            let rows = self.rows[region % per_image / self.columns.len()].clone();
            let columns = self.columns[region % self.columns.len()].clone();
            rows.flat_map(move |row| {
                let row_start = (image * height + row) * width;
                row_start + columns.start..row_start + columns.end
            })
        })
    }

    /// Each pixel with each region that it is in.
    fn pairs(&self) -> impl Iterator<Item = RowPair> {
        let regions = self.iter().enumerate();
        regions.flat_map(|(to, pixels)| pixels.map(move |from| RowPair { from, to }))
    }
}

/// The pixels of each region along an axis of this length.
fn spans(boundaries: &Tensor, length: usize, overlapping: bool) -> Result<Vec<Range<usize>>> {
    let span = |pair: &[usize]| {
        let span = pair[0]..(pair[1] + usize::from(overlapping)).min(length);
        ensure!(!span.is_empty(), "the pooling region {pair:?} has none of the {length} pixels");
        Ok(span)
    };
    sizes(boundaries, "a pooling sequence")?.windows(2).map(span).collect()
}
