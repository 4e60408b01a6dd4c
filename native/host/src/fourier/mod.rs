//! Fourier transforms along one axis.
//!
//! A transform of several dimensions is one of these kernels for each of the last axes. The input
//! `fft_length`, an int32 vector, has a length for each of those axes, and the kernel crops its
//! own axis to that. The inverse transforms divide by the length.

mod any_axes;
mod precision;

use std::sync::{Arc, Mutex};

use realfft::{ComplexToReal, FftError, RealFftPlanner, RealToComplex};
use rustfft::Fft;
use rustfft::num_complex::Complex;
use tenon_core::op::AxisGeometry;
use tenon_core::{
    Complex32, Dim, Element, Error, Fact, Result, Shape, Tensor, ensure, error, lock,
};

pub use rustfft::FftDirection as Direction;

pub use self::any_axes::FftAlongAxes;
pub use self::precision::{DoubleRealFft, Part};

use crate::FillKernel;
use crate::elements::last_size;
use crate::inputs::unpack;

/// The transform of complex numbers.
///
/// Inputs: complex `x` with parts of type T, and optionally `fft_length`.
pub struct ComplexFft<T> {
    axis_from_end: usize,
    direction: Direction,
    plans: PlanCache<dyn Fft<T>>,
}

impl<T> ComplexFft<T> {
    /// A transform along one axis. `axis_from_end` is 1 for the last, 2 for the one before, and
    /// so on.
    pub fn new(axis_from_end: usize, direction: Direction) -> Self {
        Self { axis_from_end, direction, plans: PlanCache::default() }
    }
}

impl<T: Part> FillKernel for ComplexFft<T>
where
    Complex<T>: Element,
{
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        transformed_shape(inputs, self.axis_from_end, |n| LineSizes { input: n, output: n })
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let x = &inputs[0];
        let axis = output.shape().len() - self.axis_from_end;
        let AxisGeometry { length, inner, .. } = AxisGeometry::new(output.shape(), axis);
        let plan = self.plans.get(length, || T::plan(length, self.direction));
        let scale = match self.direction {
            Direction::Forward => T::one(),
            Direction::Inverse => T::reciprocal(length),
        };

        // The elements along the axis lie `inner` apart, so each line goes through a buffer.
        let mut line = vec![Complex::default(); length];
        let mut scratch = vec![Complex::default(); plan.get_inplace_scratch_len()];
        let sources = x.data::<Complex<T>>().chunks_exact(x.shape()[axis] * inner);
        let targets = output.data_mut::<Complex<T>>().chunks_exact_mut(length * inner);
        for (source, target) in sources.zip(targets) {
            for column in 0..inner {
                let source_line = source[column..].iter().step_by(inner);
                line.iter_mut().zip(source_line).for_each(|(slot, z)| *slot = z * scale);
                plan.process_with_scratch(&mut line, &mut scratch);
                let target_line = target[column..].iter_mut().step_by(inner);
                target_line.zip(&line).for_each(|(slot, z)| *slot = *z);
            }
        }
        Ok(())
    }
}

/// The transform of real signals along the last axis. It gives only the frequencies that are not
/// negative, since the others are their conjugates.
///
/// Inputs: float32 `signals`, `fft_length`. Output: complex64 spectra.
#[derive(Default)]
pub struct RealFft {
    plans: PlanCache<dyn RealToComplex<f32>>,
}

impl FillKernel for RealFft {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        transformed_shape(inputs, 1, |n| LineSizes { input: n, output: bin_count(n) })
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [signals, lengths] = unpack(inputs);
        let length = lengths.data::<i32>()[lengths.len() - 1] as usize;
        let plan = self.plans.get(length, || RealFftPlanner::new().plan_fft_forward(length));

        // The transform overwrites its input, so it gets a copy.
        let mut line = plan.make_input_vec();
        let mut scratch = plan.make_scratch_vec();
        let signals = signals.data::<f32>().chunks_exact(last_size(signals));
        let spectra = output.data_mut::<Complex32>().chunks_exact_mut(bin_count(length));
        for (signal, spectrum) in signals.zip(spectra) {
            line.copy_from_slice(&signal[..length]);
            plan.process_with_scratch(&mut line, spectrum, &mut scratch).map_err(internal)?;
        }
        Ok(())
    }
}

/// The inverse of [`RealFft`].
///
/// Inputs: complex64 `spectra`, `fft_length`. Output: float32 signals.
#[derive(Default)]
pub struct InverseRealFft {
    plans: PlanCache<dyn ComplexToReal<f32>>,
}

impl FillKernel for InverseRealFft {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        transformed_shape(inputs, 1, |n| LineSizes { input: bin_count(n), output: n })
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let spectra = &inputs[0];
        let length = last_size(output);
        let plan = self.plans.get(length, || RealFftPlanner::new().plan_fft_inverse(length));

        let mut line = plan.make_input_vec();
        let mut scratch = plan.make_scratch_vec();
        let spectra = spectra.data::<Complex32>().chunks_exact(last_size(spectra));
        let signals = output.data_mut::<f32>().chunks_exact_mut(length);
        for (spectrum, signal) in spectra.zip(signals) {
            line.iter_mut().zip(spectrum).for_each(|(slot, bin)| *slot = bin / length as f32);
            // A real signal has no imaginary part at frequency 0 or at the Nyquist frequency.
            // TensorFlow ignores one there, where the library would report an error.
            line[0].im = 0.0;
            if length.is_multiple_of(2) {
                line[length / 2].im = 0.0;
            }
            plan.process_with_scratch(&mut line, signal, &mut scratch).map_err(internal)?;
        }
        Ok(())
    }
}

/// How many frequencies describe a real signal of this length.
fn bin_count(length: usize) -> usize {
    if length == 0 { 0 } else { length / 2 + 1 }
}

/// The library fails only for buffers that do not suit the plan, which no model can cause.
fn internal(error: FftError) -> Error {
    error!(Internal, "{error}")
}

/// How many elements a transform reads along its axis, and how many it writes.
struct LineSizes {
    input: usize,
    output: usize,
}

/// The shape rule of all the kernels. `line_sizes` takes the length of the transform.
fn transformed_shape(
    inputs: &[&Fact],
    axis_from_end: usize,
    line_sizes: fn(usize) -> LineSizes,
) -> Result<Shape> {
    let x = inputs[0];
    let Some(dims) = x.dims() else { return Ok(Shape::UNKNOWN) };
    ensure!(dims.len() >= axis_from_end, "shape {} has too few axes to transform", x.shape);
    let Some(lengths) = inputs.get(1) else { return Ok(x.shape.clone()) };

    let lengths = lengths.shape_parameter("fft_length")?;
    let length = lengths.dims().and_then(|lengths| lengths[lengths.len() - axis_from_end].size());
    let axis = dims.len() - axis_from_end;
    let mut dims = dims.to_vec();
    dims[axis] = match length.map(line_sizes) {
        Some(LineSizes { input, output }) => {
            let is_enough = dims[axis].size().is_none_or(|size| size >= input);
            ensure!(is_enough, "fft_length {lengths} needs {input} elements, not {}", dims[axis]);
            output.into()
        }
        None => Dim::UNKNOWN,
    };
    Ok(dims.into())
}

/// Keeps the plan for the length that a kernel saw last. Making one costs more than a transform.
struct PlanCache<P: ?Sized> {
    /// The length, and the plan for it.
    latest: Mutex<Option<(usize, Arc<P>)>>,
}

impl<P: ?Sized> Default for PlanCache<P> {
    fn default() -> Self {
        Self { latest: Mutex::new(None) }
    }
}

impl<P: ?Sized> PlanCache<P> {
    fn get(&self, length: usize, make_plan: impl FnOnce() -> Arc<P>) -> Arc<P> {
        let mut latest = lock(&self.latest);
        latest.take_if(|(planned_length, _)| *planned_length != length);
        let (_, plan) = latest.get_or_insert_with(|| (length, make_plan()));
        plan.clone()
    }
}
