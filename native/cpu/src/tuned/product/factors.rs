//! The arithmetic of a product, which follows from its precision and its operands' encodings.

use std::sync::Arc;

use bytemuck::cast_slice;
use tenon_core::op::Precision;

use super::kernels::TileKernels;
use super::levels::measure_ranges;
use crate::fused::{Encoding, Grid};
use crate::simd::Arithmetic;
use crate::tuned::{Machine, Routines};

/// How a product reads its two operands.
#[derive(Clone)]
pub(in crate::tuned) struct Factors {
    pub tiles: Arc<TileKernels>,
    pub left: Encoding,
    pub(super) right_zero_point: i32,
}

impl Factors {
    /// Returns `None` for encodings that no kernel multiplies. Levels must have a scale of 1, which
    /// a pass achieves by moving their scales into the epilogue.
    pub fn new(
        precision: Precision,
        [left, right]: [Encoding; 2],
        routines: &Routines,
    ) -> Option<Self> {
        use Encoding::{BFloat16, DynamicRange, Levels, Plain};

        let bfloat16 = routines.bfloat16.as_ref().ok().filter(|_| precision == Precision::BFloat16);
        let is_weights = |grid: Grid| grid.dtype == tenon_core::DType::I8 && grid.scale == 1.0;
        let tiles = match (left, right, bfloat16) {
            (Levels(x), Levels(w), _) if x.scale == 1.0 && is_weights(w) => &routines.int8,
            (DynamicRange(_), Levels(w), _) if is_weights(w) && w.zero_point == 0 => &routines.int8,
            (Plain | BFloat16, Plain, Some(bfloat16)) => &bfloat16.tiles,
            (Plain, Plain, None) => &routines.vector.tiles,
            _ => return None,
        };
        let right_zero_point = right.grid().map_or(0, |grid| grid.zero_point);
        Some(Self { tiles: tiles.clone(), left, right_zero_point })
    }

    #[inline]
    pub fn arithmetic(&self) -> Arithmetic {
        self.tiles.arithmetic
    }

    /// For a left operand with a dynamic range, the grid of each of its `count` equal parts. Any
    /// other has none.
    #[inline]
    pub fn ranges(&self, machine: &Machine, left: &[u8], count: usize) -> Vec<Grid> {
        match self.left {
            Encoding::DynamicRange(range) => {
                measure_ranges(machine, cast_slice(left), count, range)
            }
            _ => Vec::new(),
        }
    }
}
