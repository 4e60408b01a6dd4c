//! How single and double precision differ.
//!
//! RustFFT's planner brings in all of its algorithms, which are a large part of the library for
//! each type. Double precision is rare, so it makes do with two of them, and is slower for that.

use std::sync::Arc;

use rustfft::algorithm::{BluesteinsAlgorithm, Radix4};
use rustfft::{Fft, FftNum, FftPlanner};
use tenon_core::{Complex64, Fact, Result, Shape, Tensor};

use super::{Direction, LineSizes, PlanCache, bin_count, transformed_shape};
use crate::FillKernel;
use crate::elements::last_size;
use crate::inputs::unpack;

/// The type of the parts of complex numbers: `f32` or `f64`.
pub trait Part: FftNum {
    /// The transform of this many complex numbers, which does not scale them.
    fn plan(length: usize, direction: Direction) -> Arc<dyn Fft<Self>>;

    /// `1 / length`.
    fn reciprocal(length: usize) -> Self;
}

impl Part for f32 {
    fn plan(length: usize, direction: Direction) -> Arc<dyn Fft<Self>> {
        FftPlanner::new().plan_fft(length, direction)
    }

    fn reciprocal(length: usize) -> Self {
        1.0 / length as f32
    }
}

impl Part for f64 {
    fn plan(length: usize, direction: Direction) -> Arc<dyn Fft<Self>> {
        if length.is_power_of_two() {
            return Arc::new(Radix4::new(length, direction));
        }
        // Bluestein's algorithm is a convolution, which may be padded to a power of two.
        let padded = Self::plan((2 * length - 1).next_power_of_two(), direction);
        Arc::new(BluesteinsAlgorithm::new(length, padded))
    }

    fn reciprocal(length: usize) -> Self {
        1.0 / length as f64
    }
}

/// [`RealFft`](super::RealFft) or its inverse, between float64 and complex128. It transforms the
/// whole spectrum as complex numbers.
pub struct DoubleRealFft {
    direction: Direction,
    plans: PlanCache<dyn Fft<f64>>,
}

impl DoubleRealFft {
    /// The forward direction takes real signals, and the inverse gives them.
    pub fn new(direction: Direction) -> Self {
        Self { direction, plans: PlanCache::default() }
    }
}

impl FillKernel for DoubleRealFft {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let line_sizes = match self.direction {
            Direction::Forward => |n| LineSizes { input: n, output: bin_count(n) },
            Direction::Inverse => |n| LineSizes { input: bin_count(n), output: n },
        };
        transformed_shape(inputs, 1, line_sizes)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [x, lengths] = unpack(inputs);
        let length = lengths.data::<i32>()[lengths.len() - 1] as usize;
        let bins = bin_count(length);
        let plan = self.plans.get(length, || f64::plan(length, self.direction));
        let mut line = vec![Complex64::ZERO; length];
        let mut scratch = vec![Complex64::ZERO; plan.get_inplace_scratch_len()];

        if self.direction == Direction::Forward {
            let signals = x.data::<f64>().chunks_exact(last_size(x));
            for (signal, spectrum) in signals.zip(output.data_mut().chunks_exact_mut(bins)) {
                line.iter_mut().zip(signal).for_each(|(slot, sample)| *slot = sample.into());
                plan.process_with_scratch(&mut line, &mut scratch);
                spectrum.copy_from_slice(&line[..bins]);
            }
            return Ok(());
        }
        let spectra = x.data::<Complex64>().chunks_exact(last_size(x));
        for (spectrum, signal) in spectra.zip(output.data_mut::<f64>().chunks_exact_mut(length)) {
            // The negative frequencies are the conjugates of the positive ones.
            for (bin, slot) in line.iter_mut().enumerate() {
                *slot = if bin < bins { spectrum[bin] } else { spectrum[length - bin].conj() };
            }
            plan.process_with_scratch(&mut line, &mut scratch);
            signal.iter_mut().zip(&line).for_each(|(slot, z)| *slot = z.re / length as f64);
        }
        Ok(())
    }
}
