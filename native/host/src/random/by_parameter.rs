//! What the distributions with one parameter share. Each number of theirs has its own part of the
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
    let count = tensor.len();
    let sample_at = |position: usize| {
        // The parts of the stream for one parameter are neighbours.
        let batch = position % parameters.len();
        let part = batch * (count / parameters.len()) + position / parameters.len();
        let stream = stream.skip(part as u64 * BLOCKS_PER_NUMBER);
        sample(parameters[batch], &mut Supply { stream, spare_normal: None, spare_uniform: None })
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
