//! The nodes that convert between integers and the real numbers that they stand for.
//!
//! A quantised operator becomes *dequantise → float op → quantise*. Both ends are written only here,
//! and always with these nodes, even where a zero point is zero:
//!
//! ```text
//! dequantise(q) = Mul(Sub(Cast(q), zero_point), scale)
//! quantise(x)   = Cast(ClipByValue(AddV2(level, zero_point), lowest, highest))
//!         level = Floor(AddV2(Mul(Round(Mul(x, 2ⁿ / scale)), 2⁻ⁿ), 1/2))
//! ```
//!
//! The constants are float32: scalars, or one number for each channel.
//!
//! # Rounding
//!
//! LiteRT scales an integer sum by a fraction in `[1/2, 1)` and then by `2⁻ⁿ`, and rounds after each.
//! That changes about one result in `2ⁿ⁺¹`, always the same way, and a deep model amplifies it. So
//! quantising rounds twice too: to n *guard bits*, and then to a level. With n = 0 it is plain
//! rounding, with ties to even.
//!
//! The second rounding takes a tie up, as LiteRT's products and convolutions do. For the kernels
//! that take it away from zero, `2⁻ⁿ` is enlarged by two units in its last place.

use tenon_core::{DType, Result, Tensor, error};
use tenon_tensorflow::expr::math::{div_no_nan, floor, maximum, minimum, round};
use tenon_tensorflow::expr::{Builder, Expr};
use tenon_tensorflow::{Attr, Quantization};

use crate::file::TensorInfo;

/// The largest magnitude of a symmetric int8, and the number of steps of an asymmetric one.
const SYMMETRIC_STEPS: f64 = 127.0;
const ASYMMETRIC_STEPS: f64 = 255.0;

/// With more guard bits than this, rounding twice hardly differs from rounding once.
pub const MAX_GUARD_BITS: i32 = 12;

/// Where the second rounding takes a tie.
#[derive(Clone, Copy)]
pub enum Ties {
    Up,
    AwayFromZero,
}

/// The evenly spaced numbers that a quantised tensor can hold. A *level* is one of its integers.
#[derive(Clone)]
pub struct Grid {
    pub quantization: Quantization,
    /// The rank of the values, which matters if there is a scale for each channel.
    pub rank: usize,
    pub dtype: DType,
    pub bits: usize,
    /// One number, or one for each position of the last axis.
    pub guard_bits: Vec<i32>,
    pub ties: Ties,
}

impl Grid {
    /// That of a tensor, if it has scales.
    pub fn of(tensor: &TensorInfo) -> Option<Self> {
        Some(Self {
            quantization: tensor.quantization.clone()?,
            rank: tensor.sizes.len(),
            dtype: tensor.dtype().ok()?,
            bits: tensor.bits().ok()?,
            guard_bits: vec![0],
            ties: Ties::AwayFromZero,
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
        Self {
            quantization,
            rank: 1,
            dtype,
            bits: dtype.width() * 8,
            guard_bits: vec![0],
            ties: Ties::AwayFromZero,
        }
    }

    /// It, rounding as a kernel does that rescales integers with these scales to it.
    pub fn rescaling_from(&self, scales: &[f32]) -> Self {
        let guard_bits = |&scale: &f32| {
            let multiplier = f64::from(scale) / f64::from(self.quantization.scales[0]);
            let bits = (-multiplier.log2().floor() - 1.0) as i32;
            if (0..=MAX_GUARD_BITS).contains(&bits) { bits } else { 0 }
        };
        let guard_bits =
            if scales.is_empty() { vec![0] } else { scales.iter().map(guard_bits).collect() };
        Self { guard_bits, ..self.clone() }
    }

    pub fn dequantize<'a>(&self, q: Expr<'a>) -> Expr<'a> {
        dequantize(q, self.scale(q.builder), self.zero_point(q.builder))
    }

    pub fn quantize<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        self.level(x).cast(self.dtype)
    }

    /// The nearest level, as a float.
    pub fn level<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        let builder = x.builder;
        let guards = || self.guard_bits.iter().map(|&bits| 2f32.powi(bits));
        let scales = &self.quantization.scales;
        // Only a tensor with one scale has guard bits.
        let to_guarded = match scales[..] {
            [scale] => constant(builder, guards().map(|guard| guard / scale), 1),
            _ => self.per_channel(builder, scales.iter().map(|scale| scale.recip())),
        };
        let stretch = match self.ties {
            Ties::Up => 1.0,
            Ties::AwayFromZero => 1.0 + 2.0 * f32::EPSILON,
        };
        let to_level = constant(builder, guards().map(|guard| stretch / guard), 1);
        let level = floor(round(x * to_guarded) * to_level + 0.5) + self.zero_point(builder);
        let count = 2f64.powi(self.bits as i32);
        let lowest = if self.dtype.is_signed_integer() { -count / 2.0 } else { 0.0 };
        clip(level, lowest, lowest + count - 1.0)
    }

    /// The nearest number of the grid.
    pub fn snap<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        self.dequantize(self.level(x))
    }

    pub fn scale<'a>(&self, builder: &'a Builder) -> Expr<'a> {
        self.per_channel(builder, self.quantization.scales.iter().copied())
    }

    pub fn zero_point<'a>(&self, builder: &'a Builder) -> Expr<'a> {
        self.per_channel(builder, self.quantization.zero_points.iter().map(|&zero| zero as f32))
    }

    fn per_channel<'a>(
        &self,
        builder: &'a Builder,
        numbers: impl Iterator<Item = f32>,
    ) -> Expr<'a> {
        constant(builder, numbers, self.rank.saturating_sub(self.quantization.axis))
    }
}

/// A scalar, or several numbers along the first of `rank` axes.
fn constant(builder: &Builder, numbers: impl Iterator<Item = f32>, rank: usize) -> Expr<'_> {
    let numbers = Vec::from_iter(numbers);
    let mut shape = Vec::new();
    if numbers.len() > 1 {
        shape.push(numbers.len());
        shape.resize(rank, 1);
    }
    Tensor::new(&shape, &numbers).map_or_else(|it| builder.fail(it), |it| builder.constant(it))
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
