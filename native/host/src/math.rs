//! Functions of numbers that are too rare to have a kernel on every device.

use std::f64::consts::{LN_2, SQRT_2};

use statrs::function::erf::{erf_inv, erfc_inv};
use statrs::function::gamma::digamma;
use tenon_core::op::AxisGeometry;
use tenon_core::{
    Complex32, Complex64, DType, Element, Fact, Result, Shape, Tensor, ensure, resolve_axis,
};

use crate::FillKernel;
use crate::inputs::unpack;
use crate::integers::int;

/// A special function of each element. Outside its domain the result is NaN.
///
/// Input and output: float64.
#[derive(Clone, Copy)]
pub enum SpecialFunction {
    /// The logarithm of the absolute value of the gamma function.
    LogGamma,
    /// The derivative of `LogGamma`.
    Digamma,
    /// The inverse of the error function.
    InverseErf,
    /// The inverse of the standard normal distribution function.
    NormalQuantile,
}

impl FillKernel for SpecialFunction {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        for (y, &x) in output.data_mut::<f64>().iter_mut().zip(inputs[0].data::<f64>()) {
            *y = self.at(x);
        }
        Ok(())
    }
}

impl SpecialFunction {
    fn at(self, x: f64) -> f64 {
        match self {
            Self::LogGamma => libm::lgamma(x),
            // At the poles below zero, the limits from the two sides differ.
            Self::Digamma if x >= 0.0 || x != x.floor() => digamma(x),
            Self::InverseErf if x.abs() <= 1.0 => erf_inv(x),
            // `erf_inv(2x - 1)` would lose the digits of a small x.
            Self::NormalQuantile if (0.0..=1.0).contains(&x) => -SQRT_2 * erfc_inv(2.0 * x),
            _ => f64::NAN,
        }
    }
}

/// The magnitude of complex numbers.
///
/// Input: a complex type. Output: the type of its parts.
pub struct ComplexAbs;

impl FillKernel for ComplexAbs {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        ensure!(inputs[0].dtype.is_complex(), "the input must be complex");
        Ok(inputs[0].shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        if output.dtype() == DType::F64 {
            for (y, z) in output.data_mut::<f64>().iter_mut().zip(inputs[0].data::<Complex64>()) {
                *y = z.norm();
            }
            return Ok(());
        }
        for (y, z) in output.data_mut::<f32>().iter_mut().zip(inputs[0].data::<Complex32>()) {
            // In float64 the squares cannot overflow, and unlike with `hypot` the loop vectorises.
            *y = (f64::from(z.re).powi(2) + f64::from(z.im).powi(2)).sqrt() as f32;
        }
        Ok(())
    }
}

/// The float that is next to each x in the direction of y.
///
/// Inputs: `x` and `y`, of one shape. They and the output are float32 or float64.
pub struct NextAfter;

impl FillKernel for NextAfter {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        fn each<T: Element + Copy>(inputs: &[Tensor], output: &mut Tensor, next: fn(T, T) -> T) {
            let pairs = inputs[0].data().iter().zip(inputs[1].data());
            output.data_mut().iter_mut().zip(pairs).for_each(|(slot, (&x, &y))| *slot = next(x, y));
        }
        match output.dtype() {
            DType::F32 => each(inputs, output, libm::nextafterf),
            _ => each(inputs, output, libm::nextafter),
        }
        Ok(())
    }
}

/// The logarithm of the cumulative sum of exponentials along an axis, without overflow.
///
/// Inputs: float64 `x`, `axis`. Output: float64.
pub struct CumulativeLogSumExp {
    /// Whether each sum leaves out its own element, so that the first is −∞.
    pub exclusive: bool,
    /// Whether the sums start from the end of the axis.
    pub reverse: bool,
}

impl FillKernel for CumulativeLogSumExp {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        if let Some((axis, rank)) = inputs[1].int_parameter("the axis")?.zip(inputs[0].rank()) {
            resolve_axis(axis, rank)?;
        }
        Ok(inputs[0].shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [x, axis] = unpack(inputs);
        let axis = resolve_axis(int(axis, "the axis")?, x.shape().len())?;
        let AxisGeometry { length, inner, .. } = AxisGeometry::new(x.shape(), axis);
        let sources = x.data::<f64>().chunks_exact(length * inner);
        for (source, target) in sources.zip(output.data_mut().chunks_exact_mut(length * inner)) {
            for column in 0..inner {
                let mut total = f64::NEG_INFINITY;
                for step in 0..length {
                    let at = if self.reverse { length - 1 - step } else { step } * inner + column;
                    let before = total;
                    total = log_add_exp(total, source[at]);
                    target[at] = if self.exclusive { before } else { total };
                }
            }
        }
        Ok(())
    }
}

/// `ln(eᵃ + eᵇ)`.
fn log_add_exp(a: f64, b: f64) -> f64 {
    // Equal infinities have no difference.
    if a == b { a + LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}
