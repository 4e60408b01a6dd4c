//! How many candidates XLA's approximate top k gives, when it does not pick the best k of them.
//!
//! XLA cuts an axis into bins and keeps the best element of each. There are enough bins for the
//! best k to be likely to lie in different ones. Tenon gives as many elements, but the very best.

use tenon_core::{Fact, Result, Shape, Tensor, ensure};

use crate::FillKernel;

/// The bins come in tiles of this many, or of the second number for a vector.
const TILE: usize = 128;
const VECTOR_TILE: usize = 1024;

/// Gives the number of candidates, as an int64 scalar.
///
/// Inputs: the int64 scalars `length`, of the axis that is searched, and `rank`, of its tensor.
pub struct CandidateCount {
    /// The number of best elements that are looked for.
    pub k: usize,
    /// The share of those that is expected among the candidates, above 0 and up to 1.
    pub recall: f32,
    /// The length that decides the recall, if the axis is one part of a longer one.
    pub whole_length: Option<usize>,
}

impl CandidateCount {
    fn count(&self, length: usize, tile: usize) -> Result<usize> {
        if length <= tile {
            return Ok(length);
        }
        let whole_length = self.whole_length.unwrap_or(length);
        ensure!(length <= whole_length, "the axis is longer than the {whole_length} given for it");
        if self.k == 1 {
            return Ok(tile);
        }
        if self.recall == 1.0 {
            return Ok(length);
        }

        // With b bins, the recall is about exp((1 - k) / b).
        let bins = (1.0 - self.k as f64) / f64::from(self.recall).ln();
        let bins = (bins as usize).clamp(tile, length);
        // A bin's size is a power of two.
        let bin_size = 1 << (whole_length / bins).ilog2();
        if bin_size == 1 {
            return Ok(length);
        }
        let bin_size = (length / tile).next_power_of_two().min(bin_size);
        Ok(length.min(length.div_ceil(tile).div_ceil(bin_size) * tile))
    }
}

impl FillKernel for CandidateCount {
    fn shape(&self, _: &[&Fact]) -> Result<Shape> {
        Ok(Shape::SCALAR)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [length, rank] = [0, 1].map(|input| inputs[input].data::<i64>()[0] as usize);
        ensure!(self.k <= length, "cannot take the top {} of {length} elements", self.k);
        let tile = if rank == 1 { VECTOR_TILE } else { TILE };
        output.data_mut()[0] = self.count(length, tile)? as i64;
        Ok(())
    }
}
