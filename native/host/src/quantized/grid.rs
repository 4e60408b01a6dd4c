//! The numbers that levels stand for, in the mode that TensorFlow calls `MIN_FIRST`.
//!
//! The ends of the range are moved by under half a step, so that zero is a level. Single values
//! are converted in float64. Whole tensors are converted in float32, by an [`Encoder`] or a
//! [`Decoder`].

use tenon_core::{DType, Dim, Fact, Result, Shape, Tensor, ensure};

/// The greatest float32 that an int32 holds.
const GREATEST_INT32_FLOAT: f32 = 2_147_483_520.0;

/// From this magnitude on, every float32 is an integer.
const ALL_INTEGERS: f32 = 8_388_608.0;

/// A type of levels, with the numbers that its ends stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Grid {
    pub dtype: DType,
    pub min: f32,
    pub max: f32,
}

impl Grid {
    /// The grid whose range is the first two of these inputs, which have passed [`check_ranges`].
    pub fn read(dtype: DType, range: &[Tensor]) -> Self {
        Self { dtype, min: range[0].data()[0], max: range[1].data()[0] }
    }

    /// The grid of int32 from `-bound` to `bound`.
    pub fn symmetric(bound: f32) -> Self {
        Self { dtype: DType::I32, min: -bound, max: bound }
    }

    /// The range, as two outputs.
    pub fn range(self) -> [Tensor; 2] {
        [self.min, self.max].map(Tensor::scalar)
    }

    /// A kernel's usual outputs: levels, and this range.
    pub fn with_levels(self, levels: Tensor) -> Vec<Tensor> {
        [levels].into_iter().chain(self.range()).collect()
    }

    /// Fails unless the range has some width.
    pub fn require_width(self) -> Result<Self> {
        let Self { min, max, .. } = self;
        ensure!(max > min, "the maximum of a range, {max}, must be above its minimum, {min}");
        Ok(self)
    }

    pub fn magnitude(self) -> f32 {
        self.min.abs().max(self.max.abs())
    }

    fn level_count(self) -> i64 {
        1 << (8 * self.dtype.width())
    }

    pub fn lowest(self) -> i64 {
        if self.dtype.is_signed_integer() { -self.level_count() / 2 } else { 0 }
    }

    pub fn highest(self) -> i64 {
        self.lowest() + self.level_count() - 1
    }

    /// The number of steps from the lowest level to the highest.
    pub fn steps(self) -> f64 {
        (self.level_count() - 1) as f64
    }

    pub fn width(self) -> f32 {
        self.max - self.min
    }

    /// The width of the range and one more step.
    fn padded_width(self) -> f64 {
        f64::from(self.width()) * (self.level_count() as f64 / self.steps())
    }

    /// The level that a number would have if the levels went on beyond the range.
    pub fn unclamped_level(self, number: f32) -> i64 {
        if self.min == self.max {
            return self.lowest();
        }
        let scale = self.level_count() as f64 / self.padded_width();
        let steps = (f64::from(number) * scale).round() - (f64::from(self.min) * scale).round();
        (steps as i64).saturating_add(self.lowest())
    }

    /// The level nearest to a number.
    pub fn level(self, number: f32) -> i32 {
        self.unclamped_level(number).clamp(self.lowest(), self.highest()) as i32
    }

    /// The number that a level stands for.
    pub fn number(self, level: i32) -> f32 {
        if self.min == self.max {
            return self.min;
        }
        let step = self.padded_width() / self.level_count() as f64;
        let first = (self.min / step as f32).round() * step as f32;
        (f64::from(first) + (widen(level) - self.lowest()) as f64 * step) as f32
    }

    pub fn encoder(self) -> Encoder {
        let scale = if self.min == self.max {
            0.0
        } else {
            (self.steps() / f64::from(self.width())) as f32
        };
        let lowest = self.lowest() as f32;
        let highest = (self.highest() as f32).min(GREATEST_INT32_FLOAT);
        Encoder { scale, offset: (self.min * scale).round() - lowest, lowest, highest }
    }

    pub fn decoder(self) -> Decoder {
        let step = (f64::from(self.width()) / self.steps()) as f32;
        let first = if self.min == self.max { self.min } else { (self.min / step).round() * step };
        Decoder { shift: 0.0, step, offset: first - self.lowest() as f32 * step }
    }
}

/// `clamp(round(number × scale) − offset)`.
#[derive(Clone, Copy)]
pub(super) struct Encoder {
    scale: f32,
    offset: f32,
    lowest: f32,
    highest: f32,
}

impl Encoder {
    #[inline]
    pub fn level(self, number: f32) -> i32 {
        clamp(round_half_away(number * self.scale) - self.offset, self.lowest, self.highest) as i32
    }
}

/// `(level + shift) × step + offset`.
#[derive(Clone, Copy)]
pub(super) struct Decoder {
    pub shift: f32,
    pub step: f32,
    pub offset: f32,
}

impl Decoder {
    #[inline]
    pub fn number(self, level: i32) -> f32 {
        (level as f32 + self.shift) * self.step + self.offset
    }
}

/// A level as int64. TensorFlow converts by way of float32, which rounds those beyond 2²⁴.
#[inline]
pub(super) fn widen(level: i32) -> i64 {
    level as f32 as i64
}

/// Unlike `f32::clamp`, it takes any bounds.
#[inline]
pub(super) fn clamp(number: f32, low: f32, high: f32) -> f32 {
    let capped = if number > high { high } else { number };
    if capped > low { capped } else { low }
}

/// `f32::round_ties_even` is a call on x86 without SSE4, where this is vectorised.
#[inline]
pub(super) fn round_half_even(number: f32) -> f32 {
    let magnitude = number.abs();
    let rounded = magnitude + ALL_INTEGERS - ALL_INTEGERS;
    if magnitude < ALL_INTEGERS { rounded.copysign(number) } else { number }
}

/// The same for `f32::round`.
#[inline]
pub(super) fn round_half_away(number: f32) -> f32 {
    let magnitude = number.abs();
    let even = round_half_even(magnitude);
    (if magnitude - even == 0.5 { even + 1.0 } else { even }).copysign(number)
}

/// Checks that each end of a range is one number.
pub(super) fn check_ranges(ends: &[&Fact]) -> Result<()> {
    for end in ends {
        let is_single = end.shape.count().merge(Dim::ONE).is_some();
        ensure!(is_single, "each end of a range must be one number, not {end}");
    }
    Ok(())
}

/// The shapes of some tensors of levels, and of the range that follows them.
pub(super) fn with_range(levels: &[&Fact]) -> Vec<Shape> {
    levels.iter().map(|fact| fact.shape.clone()).chain([Shape::SCALAR; 2]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_roundings_are_those_of_the_standard_library() {
        let quarters = (-40..40).map(|quarter| quarter as f32 / 4.0);
        let edges = [0.5, 1.5, ALL_INTEGERS - 0.5, ALL_INTEGERS, 2.0 * ALL_INTEGERS, f32::MAX];
        let near_edges = edges.into_iter().flat_map(|x| [x.next_down(), x, x.next_up(), -x]);
        for number in quarters.chain(near_edges) {
            assert_eq!(round_half_away(number), number.round());
            assert_eq!(round_half_even(number), number.round_ties_even());
        }
    }
}
