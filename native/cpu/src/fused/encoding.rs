//! How a tensor stores the real numbers that an op on float32 reads or writes.

use tenon_core::{DType, Element};

use crate::simd::Level;

/// The form of one tensor of a [`Narrow`](super::Narrow) op.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    /// As the op itself has it: float32, or the type of a parameter.
    #[default]
    Plain,
    /// Rounded to bfloat16.
    BFloat16,
    /// As the 8-bit levels of a grid.
    Levels(Grid),
    /// As float32, which the reader rounds to 8 bits over the range that the values happen to have.
    /// It is only for inputs.
    DynamicRange(DynamicRange),
}

impl Encoding {
    /// The type of the tensor, given the one that the op itself has.
    pub fn dtype(self, plain: DType) -> DType {
        match self {
            Self::Plain | Self::DynamicRange(_) => plain,
            Self::BFloat16 => DType::BF16,
            Self::Levels(grid) => grid.dtype,
        }
    }

    /// Whether some encoding stores numbers in this type.
    #[inline]
    pub(crate) fn is_storage_type(dtype: DType) -> bool {
        matches!(dtype, DType::F32 | DType::BF16) || dtype.is_byte()
    }

    /// The bytes of an element that stands for a float32.
    pub(crate) fn width(self) -> usize {
        self.dtype(DType::F32).width()
    }

    pub(crate) fn grid(self) -> Option<Grid> {
        if let Self::Levels(grid) = self { Some(grid) } else { None }
    }
}

/// Evenly spaced numbers, each stored as an integer, its *level*:
///
/// ```text
/// number = (level − zero_point) × scale
/// level  = clamp(round(number / scale + nudge) + zero_point, lowest, highest)
/// ```
///
/// Ties round to even. A nudge moves them, which is how other ways of rounding are expressed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// `I8` or `U8`.
    pub dtype: DType,
    /// The distance between two numbers, which is positive.
    pub scale: f32,
    /// The level of zero, which the type can hold.
    pub zero_point: i32,
    /// The least level that is written. With it a rectifier costs nothing.
    pub lowest: i32,
    /// The greatest level that is written.
    pub highest: i32,
    /// A fraction of a level.
    pub nudge: f32,
    /// Whether a negative number is nudged down instead of up.
    pub nudges_away_from_zero: bool,
}

impl Grid {
    /// The type of levels that this architecture's products and depthwise convolutions read
    /// fastest.
    pub const NATIVE: DType = Level::DTYPE;

    /// The number of levels of 8 bits.
    pub(crate) const LEVELS: i32 = 256;

    /// A grid over all of a type's levels, with plain rounding.
    pub fn new(dtype: DType, scale: f32, zero_point: i32) -> Self {
        let lowest = Self::first_level(dtype);
        let highest = lowest + Self::LEVELS - 1;
        Self { dtype, scale, zero_point, lowest, highest, nudge: 0.0, nudges_away_from_zero: false }
    }

    /// The least level that a type can hold.
    pub(crate) fn first_level(dtype: DType) -> i32 {
        if dtype == DType::I8 { i8::MIN.into() } else { 0 }
    }

    /// The same numbers, as levels of another type.
    pub(crate) fn stored_as(self, dtype: DType) -> Self {
        let shift = Self::first_level(dtype) - Self::first_level(self.dtype);
        Self {
            dtype,
            zero_point: self.zero_point + shift,
            lowest: self.lowest + shift,
            highest: self.highest + shift,
            ..self
        }
    }

    /// The grid without what only a writer needs. Two tensors with equal ones can be mixed.
    pub(crate) fn for_reading(self) -> Self {
        Self::new(self.dtype, self.scale, self.zero_point)
    }

    /// Whether each level is its own number, so that a writer has only to round and clamp.
    pub(crate) fn is_identity(self) -> bool {
        self.scale == 1.0 && self.zero_point == 0 && self.nudge == 0.0
    }
}

/// How a dynamic-range model rounds the input of a product. Zero is always within the range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DynamicRange {
    /// Whether each image of a batch has a range. Otherwise each vector along the last axis has
    /// one.
    pub is_per_image: bool,
    /// Whether all 256 levels span the range. Otherwise ±127 stand for the largest magnitude.
    pub is_asymmetric: bool,
}

impl DynamicRange {
    /// The steps from zero to the largest magnitude of a symmetric range.
    pub(crate) const SYMMETRIC_STEPS: f32 = 127.0;
    /// The steps from one end of an asymmetric range to the other.
    pub(crate) const ASYMMETRIC_STEPS: f32 = 255.0;

    /// The axes that share a range, for a tensor of this rank.
    pub(crate) fn axes(self, rank: usize) -> std::ops::Range<usize> {
        if self.is_per_image { 1..rank } else { rank - 1..rank }
    }
}
