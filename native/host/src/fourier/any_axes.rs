//! Transforms along axes that an input lists.

use tenon_core::op::AxisGeometry;
use tenon_core::{Complex64, DType, Dim, Fact, Result, Shape, Tensor, ensure, resolve_axis, stop};

use super::{Direction, Part, bin_count};
use crate::FillKernel;
use crate::elements::{copy_all, room};
use crate::inputs::unpack;
use crate::integers::{ints, sizes};

/// A transform in several dimensions. Each axis is cropped, or padded with zeros, to its length.
///
/// Inputs: complex128 `x`, and the int32 vectors `fft_length` and `axes`. Output: complex128.
pub struct FftAlongAxes {
    /// Which way it goes. The inverse divides by the lengths.
    pub direction: Direction,
    /// Whether the signal is real, so that the spectrum lacks the negative frequencies along the
    /// last of the axes.
    pub is_real: bool,
}

/// The transform along one axis.
struct Step {
    axis: usize,
    length: usize,
    /// Whether the spectrum lacks its negative frequencies.
    is_half: bool,
}

impl FillKernel for FftAlongAxes {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [x, lengths, axes] = unpack(inputs);
        let Some(dims) = x.dims() else { return Ok(Shape::UNKNOWN) };
        let Some((lengths, axes)) = lengths.constant().zip(axes.constant()) else {
            return Ok(Shape::of_rank(dims.len()));
        };
        let mut dims = dims.to_vec();
        for step in self.steps(dims.len(), lengths, axes)? {
            dims[step.axis] = Dim::from(self.output_size(&step));
        }
        Ok(dims.into())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [x, lengths, axes] = unpack(inputs);
        let mut x = x.clone();
        for step in self.steps(x.shape().len(), lengths, axes)? {
            x = self.transform(&x, &step)?;
        }
        copy_all(&x, output);
        Ok(())
    }
}

impl FftAlongAxes {
    /// The last axis is the one next to the real signal: first going forward, and last going back.
    fn steps(&self, rank: usize, lengths: &Tensor, axes: &Tensor) -> Result<Vec<Step>> {
        let are_vectors = axes.shape().len() == 1 && lengths.shape() == axes.shape();
        ensure!(are_vectors && !axes.is_empty(), "there must be one length for each of some axes");
        let mut steps: Vec<Step> = Vec::new();
        for (axis, length) in ints(axes)?.into_iter().zip(sizes(lengths, "fft_length")?) {
            let axis = resolve_axis(axis, rank)?;
            ensure!(steps.iter().all(|step| step.axis != axis), "axis {axis} is given twice");
            let is_half = self.is_real && steps.len() + 1 == axes.len();
            steps.push(Step { axis, length, is_half });
        }
        if self.direction == Direction::Forward {
            steps.reverse();
        }
        Ok(steps)
    }

    fn output_size(&self, step: &Step) -> usize {
        let is_halved = step.is_half && self.direction == Direction::Forward;
        if is_halved { bin_count(step.length) } else { step.length }
    }

    fn transform(&self, x: &Tensor, step: &Step) -> Result<Tensor> {
        let &Step { axis, length, is_half } = step;
        let mut shape = x.shape().to_vec();
        shape[axis] = self.output_size(step);
        let mut result = Tensor::zeros(DType::Complex128, &shape)?;
        if x.is_empty() || result.is_empty() {
            return Ok(result);
        }

        let is_inverse = self.direction == Direction::Inverse;
        let given = if is_half && is_inverse { bin_count(length) } else { length };
        let scale = if is_inverse { f64::reciprocal(length) } else { 1.0 };
        let mut line = room(length)?;
        let plan = f64::plan(length, self.direction);
        let mut scratch = vec![Complex64::ZERO; plan.get_inplace_scratch_len()];

        let AxisGeometry { inner, .. } = AxisGeometry::new(&shape, axis);
        let sources = x.data::<Complex64>().chunks_exact(x.shape()[axis] * inner);
        let targets = result.data_mut::<Complex64>().chunks_exact_mut(shape[axis] * inner);
        for (source, target) in sources.zip(targets) {
            for column in 0..inner {
                stop::check()?;
                line.clear();
                line.extend(source[column..].iter().step_by(inner).take(given).map(|z| z * scale));
                line.resize(length, Complex64::ZERO);
                // The negative frequencies are the conjugates of the positive ones.
                for bin in given..length {
                    line[bin] = line[length - bin].conj();
                }
                plan.process_with_scratch(&mut line, &mut scratch);
                let target_line = target[column..].iter_mut().step_by(inner);
                target_line.zip(&line).for_each(|(slot, z)| *slot = *z);
            }
        }
        Ok(result)
    }
}
