//! The nodes that convert between integers and the real numbers that they stand for.
//!
//! A quantised operator becomes *dequantise → float op → quantise*. Both ends are written only here,
//! and always with these nodes, even where a zero point is zero:
//!
//! ```text
//! dequantise(q) = Mul(Sub(Cast(q), zero_point), scale)
//! quantise(x)   = Cast(ClipByValue(AddV2(Round(Mul(x, 1 / scale)), zero_point), lowest, highest))
//! ```
//!
//! The constants are float32: scalars, or one number for each channel. `Round` takes a tie to the
//! even integer.

use tenon_core::{DType, Result, Tensor, error};
use tenon_tensorflow::expr::math::{div_no_nan, maximum, minimum, round};
use tenon_tensorflow::expr::{Builder, Expr};
use tenon_tensorflow::{Attr, Quantization};

use crate::file::TensorInfo;

/// The largest magnitude of a symmetric int8, and the number of steps of an asymmetric one.
const SYMMETRIC_STEPS: f64 = 127.0;
const ASYMMETRIC_STEPS: f64 = 255.0;

/// The evenly spaced numbers that a quantised tensor can hold. A *level* is one of its integers.
#[derive(Clone)]
pub struct Grid {
    pub quantization: Quantization,
    /// The rank of the values, which matters if there is a scale for each channel.
    pub rank: usize,
    pub dtype: DType,
    pub bits: usize,
}

impl Grid {
    /// That of a tensor, if it has scales.
    pub fn of(tensor: &TensorInfo) -> Option<Self> {
        Some(Self {
            quantization: tensor.quantization.clone()?,
            rank: tensor.sizes.len(),
            dtype: tensor.dtype().ok()?,
            bits: tensor.bits().ok()?,
        })
    }

    /// That of a tensor which must have scales.
    pub fn required(tensor: &TensorInfo) -> Result<Self> {
        let missing = || error!(InvalidArgument, "tensor '{}' is not quantised", tensor.name);
        Self::of(tensor).ok_or_else(missing)
    }

    /// One with a zero point of zero, and with one scale or one for each element of a vector.
    pub fn symmetric(scales: Vec<f32>, dtype: DType) -> Self {
        let quantization = Quantization { zero_points: vec![0; scales.len()], scales, axis: 0 };
        Self { quantization, rank: 1, dtype, bits: dtype.width() * 8 }
    }

    pub fn dequantize<'a>(&self, q: Expr<'a>) -> Expr<'a> {
        dequantize(q, self.scale(q.builder), self.zero_point(q.builder))
    }

    pub fn quantize<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        self.level(x).cast(self.dtype)
    }

    /// The nearest level, as a float.
    pub fn level<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        let inverses = self.quantization.scales.iter().map(|scale| scale.recip());
        let level = round(x * self.constant(x.builder, inverses)) + self.zero_point(x.builder);
        let count = 2f64.powi(self.bits as i32);
        let lowest = if self.dtype.is_signed_integer() { -count / 2.0 } else { 0.0 };
        clip(level, lowest, lowest + count - 1.0)
    }

    /// The nearest number of the grid.
    pub fn snap<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        self.dequantize(self.level(x))
    }

    pub fn scale<'a>(&self, builder: &'a Builder) -> Expr<'a> {
        self.constant(builder, self.quantization.scales.iter().copied())
    }

    pub fn zero_point<'a>(&self, builder: &'a Builder) -> Expr<'a> {
        self.constant(builder, self.quantization.zero_points.iter().map(|&zero| zero as f32))
    }

    /// A scalar, or a number for each channel in a shape that broadcasts along the channels' axis.
    fn constant<'a>(&self, builder: &'a Builder, numbers: impl Iterator<Item = f32>) -> Expr<'a> {
        let numbers = Vec::from_iter(numbers);
        let mut shape = Vec::new();
        if numbers.len() > 1 {
            shape.push(numbers.len());
            shape.resize(self.rank - self.quantization.axis, 1);
        }
        Tensor::new(&shape, &numbers).map_or_else(|it| builder.fail(it), |it| builder.constant(it))
    }
}

pub fn dequantize<'a>(q: Expr<'a>, scale: Expr<'a>, zero_point: Expr<'a>) -> Expr<'a> {
    (q.cast(DType::F32) - zero_point) * scale
}

/// Rounds floats to 8 bits, with a scale that fits their range along some axes. The kernels of a
/// dynamic-range model do that to their inputs, so as to multiply integers by their weights.
pub fn snap_to_range<'a>(x: Expr<'a>, axes: &[i64], is_asymmetric: bool) -> Expr<'a> {
    let extreme = |op| x.builder.op(op, &[x, x.builder.ints(axes)], &[("keep_dims", true.into())]);
    let low = minimum(extreme("Min"), 0.0);
    let high = maximum(extreme("Max"), 0.0);
    if !is_asymmetric {
        let scale = maximum(high, -low) / SYMMETRIC_STEPS;
        return round(div_no_nan(x, scale)) * scale;
    }
    let scale = (high - low) / ASYMMETRIC_STEPS;
    // Zero must be a level, which moves the range by up to half a step.
    let last_step = round(div_no_nan(low, scale)) + ASYMMETRIC_STEPS;
    minimum(round(div_no_nan(x, scale)), last_step) * scale
}

pub fn clip(x: Expr, low: f64, high: f64) -> Expr {
    x.builder.op("ClipByValue", &[x, x.scalar(low), x.scalar(high)], &[])
}

/// The attributes by which a node tells users what a tensor's integers stand for.
pub fn quantization_attrs(tensor: &TensorInfo) -> Vec<(&'static str, Attr)> {
    tensor.quantization.as_ref().map_or(Vec::new(), Quantization::to_attrs)
}
