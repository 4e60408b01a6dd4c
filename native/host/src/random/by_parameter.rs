//! What the distributions with parameters share. Each number of theirs has its own part of the
//! stream, from which it takes as many uniform and normal numbers as it needs.

use tenon_core::{DType, Result, Tensor};

use super::distributions::{BLOCKS_PER_NUMBER, normals, store_floats, uniforms};
use super::philox::Philox;

/// Fills a tensor of floats, whose last axes have an element for each parameter.
pub fn fill_by_parameter(
    stream: Philox,
    tensor: &mut Tensor,
    parameters: &[f64],
    sample: fn(f64, &mut Supply) -> f64,
) -> Result<()> {
    fill_by_batch(tensor, parameters.len(), &|batch, part| {
        sample(parameters[batch], &mut Supply::at(stream.skip(part * BLOCKS_PER_NUMBER)))
    })
}

/// Fills a tensor of floats, whose last axes have an element for each of so many distributions.
/// `sample` gets the number of the distribution, and that of the stream's part.
pub fn fill_by_batch(
    tensor: &mut Tensor,
    batches: usize,
    sample: &dyn Fn(usize, u64) -> f64,
) -> Result<()> {
    let count = tensor.len();
    let sample_at = |position: usize| {
        // The parts of the stream for one distribution are neighbours.
        let batch = position % batches;
        let part = batch * (count / batches) + position / batches;
        sample(batch, part as u64)
    };
    store_floats(tensor, (0..count).map(sample_at))
}

/// Normal and uniform float64 from one stream. A block gives two of one kind, and as in TensorFlow
/// the second of them is used first.
pub struct Supply {
    stream: Philox,
    spare_normal: Option<f64>,
    spare_uniform: Option<f64>,
}

impl Supply {
    pub fn at(stream: Philox) -> Self {
        Self { stream, spare_normal: None, spare_uniform: None }
    }

    pub fn normal(&mut self) -> f64 {
        next_of_pair(normals(self.stream, DType::F64), &mut self.spare_normal, &mut self.stream)
    }

    pub fn uniform(&mut self) -> f64 {
        next_of_pair(uniforms(self.stream, DType::F64), &mut self.spare_uniform, &mut self.stream)
    }
}

/// The spare number if there is one, and otherwise the second of the stream's next block.
fn next_of_pair(
    mut numbers: impl Iterator<Item = f64>,
    spare: &mut Option<f64>,
    stream: &mut Philox,
) -> f64 {
    spare.take().unwrap_or_else(|| {
        *stream = stream.skip(1);
        *spare = numbers.next();
        numbers.next().expect("a stream has no end")
    })
}
