//! Functions of one element that are too rare to have a kernel on every device.

use std::f64::consts::SQRT_2;

use statrs::function::erf::{erf_inv, erfc_inv};
use statrs::function::gamma::digamma;
use tenon_core::{Complex32, DType, Fact, Result, Shape, Tensor, ensure};

use crate::FillKernel;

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
/// Input: complex64. Output: float32.
pub struct ComplexAbs;

impl FillKernel for ComplexAbs {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        ensure!(inputs[0].dtype == DType::Complex64, "the input must be complex");
        Ok(inputs[0].shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        for (y, z) in output.data_mut::<f32>().iter_mut().zip(inputs[0].data::<Complex32>()) {
            // In float64 the squares cannot overflow, and unlike with `hypot` the loop vectorises.
            *y = (f64::from(z.re).powi(2) + f64::from(z.im).powi(2)).sqrt() as f32;
        }
        Ok(())
    }
}
