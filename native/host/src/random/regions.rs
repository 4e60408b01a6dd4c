//! The random regions of Graham's "Fractional max-pooling" (2014).
//!
//! An axis is cut into regions whose lengths differ by at most 1. Its *boundaries* are 0 and the
//! end of each region.

use tenon_core::{Dim, Environment, Fact, Result, Shape, Tensor, ensure};

use super::distributions::{F64_FRACTION_BITS, permutation};
use super::generator::Generator;
use super::philox::{Philox, WORDS_PER_BLOCK};
use crate::HostKernel;
use crate::elements::collect;

/// Draws the regions for a pooling.
///
/// Input: images `[batch, height, width, channels]`. Outputs: the int64 boundaries of the height,
/// and those of the width.
pub struct PoolingRegions {
    /// By how much the height and the width shrink, which is 1 or more.
    pub ratios: [f32; 2],
    /// Whether the longer regions are spread evenly from a random start. If not they are shuffled.
    pub is_evenly_spread: bool,
    /// Whether all runs of a session draw the same regions.
    pub is_repeated: bool,
    /// The name under which the session keeps the stream.
    pub name: String,
    /// Two zeros ask for seeds that differ in each session.
    pub seeds: [u64; 2],
}

impl HostKernel for PoolingRegions {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let dims = inputs[0].dims_of_rank(4, "the images")?;
        let boundaries = |(dim, ratio): (&Dim, f32)| match dim.size() {
            Some(length) => Ok(Shape::of_sizes(&[region_count(length, ratio)? + 1])),
            None => Ok(Shape::of_rank(1)),
        };
        dims[1..].iter().zip(self.ratios).map(boundaries).collect()
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let lengths = &inputs[0].shape()[1..];
        let counts =
            [region_count(lengths[0], self.ratios[0])?, region_count(lengths[1], self.ratios[1])?];
        let blocks = counts.map(|count| self.blocks_for(count));

        // Reserving nothing leaves the stream where it is for the next run.
        let reserved = if self.is_repeated { 0 } else { blocks[0] + blocks[1] };
        let generator = environment.resources.get::<Generator>(&self.name);
        let stream = generator.reserve(environment.transaction, self.seeds, reserved);

        let draw = if self.is_evenly_spread { evenly_spread } else { shuffled };
        let rows = draw(stream, lengths[0], counts[0])?;
        let columns = draw(stream.skip(blocks[0]), lengths[1], counts[1])?;
        Ok(vec![rows, columns])
    }

    fn has_effects(&self) -> bool {
        true
    }
}

impl PoolingRegions {
    /// How much of the stream an axis with so many regions takes.
    fn blocks_for(&self, count: usize) -> u64 {
        if self.is_evenly_spread { 1 } else { count.div_ceil(WORDS_PER_BLOCK) as u64 }
    }
}

fn region_count(length: usize, ratio: f32) -> Result<usize> {
    let count = (length as f32 / ratio) as usize;
    ensure!(count > 0, "the pooling ratio {ratio} exceeds the size {length}");
    // A great length may have been rounded up.
    Ok(count.min(length))
}

fn shuffled(stream: Philox, length: usize, count: usize) -> Result<Tensor> {
    let longer_regions = (length % count) as i64;
    let order = permutation(stream, count)?;
    let ends = order.data::<i64>().iter().scan(0, |end, &region| {
        *end += (length / count) as i64 + i64::from(region < longer_regions);
        Some(*end)
    });
    collect(&[count + 1], std::iter::once(0).chain(ends).map(Ok))
}

/// Boundary i is `⌈step × (i + shift)⌉ - 1`, for one random shift.
fn evenly_spread(stream: Philox, length: usize, count: usize) -> Result<Tensor> {
    let step = length as f64 / count as f64;
    let shortest = length / count;
    // A greater shift would make the first region too long, or the last too short.
    let limit_of_first = (shortest + 2) as f64 / step - 1.0;
    let limit_of_last = (length + 1 - shortest) as f64 / step - (count - 1) as f64;
    let shift = stream.words().next_fraction(F64_FRACTION_BITS) * limit_of_first.min(limit_of_last);

    let boundary = |i: usize| match i {
        0 => 0,
        _ if i == count => length as i64,
        _ => (step * (i as f64 + shift)).ceil() as i64 - 1,
    };
    collect(&[count + 1], (0..=count).map(boundary).map(Ok))
}
