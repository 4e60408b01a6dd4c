//! Kernels that move levels to another range.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Workers, ensure};

use super::grid::{Grid, check_ranges, with_range};
use super::map::{check_levels, map_levels};
use crate::HostKernel;

/// Moves levels from one grid to another, by way of their numbers in float32.
pub(super) fn through_floats(
    workers: &dyn Workers,
    levels: &Tensor,
    from: Grid,
    to: Grid,
) -> Result<Tensor> {
    let decoder = from.decoder();
    let encoder = to.encoder();
    map_levels(workers, levels, to.dtype, move |level| encoder.level(decoder.number(level)))
}

/// Moves int32 levels to uint8, in fixed point.
fn to_unsigned_bytes(
    workers: &dyn Workers,
    levels: &Tensor,
    from: Grid,
    to: Grid,
) -> Result<Tensor> {
    const FRACTION_BITS: u32 = 16;
    const ONE: f32 = (1 << FRACTION_BITS) as f32;

    // A level is `old level × 2⁻³² × scale + offset`, in units of `1 / ONE`.
    let mut scale = 0;
    let mut offset = ONE as i64 / 2;
    if to.width() != 0.0 {
        let width = f64::from(to.width());
        scale = (to.steps() * f64::from(ONE) * f64::from(from.width()) / width) as i64;
        let middle = (from.min + from.max) / 2.0;
        let steps_to_middle = (middle * (to.steps() / width) as f32 * ONE) as i64;
        let steps_to_min =
            (f64::from(ONE) * (f64::from(to.min) * to.steps()) / width).round() as i64;
        offset = offset.wrapping_add(steps_to_middle).wrapping_sub(steps_to_min);
    }
    map_levels(workers, levels, to.dtype, move |level| {
        let fixed = (i64::from(level).wrapping_mul(scale) >> i32::BITS).wrapping_add(offset);
        (fixed >> FRACTION_BITS).clamp(0, u8::MAX.into()) as i32
    })
}

/// The levels of the same numbers in another range and type.
///
/// Inputs: the levels, their range, and the new range. Outputs: the new levels and that range.
pub struct Requantize {
    /// The type of the new levels.
    pub dtype: DType,
}

impl HostKernel for Requantize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        check_levels(inputs[0].dtype)?;
        check_levels(self.dtype)?;
        check_ranges(&inputs[1..])?;
        Ok(with_range(&inputs[..1]))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let levels = &inputs[0];
        let from = Grid::read(levels.dtype(), &inputs[1..]);
        let to = Grid::read(self.dtype, &inputs[3..]);
        let Grid { min, max, .. } = to;
        // The used range of no levels is reversed.
        let is_valid = min <= 0.0 && (min <= max || levels.is_empty());
        ensure!(
            is_valid,
            "the new range must start at or below 0 and go up, not from {min} to {max}"
        );

        let is_usual = from.dtype == DType::I32 && to.dtype == DType::U8;
        let convert = if is_usual { to_unsigned_bytes } else { through_floats };
        Ok(to.with_levels(convert(environment.workers, levels, from, to)?))
    }
}

/// The part of their range that int32 levels use, extended down to zero.
///
/// Inputs: the levels and their range. Outputs: the minimum and the maximum.
pub struct UsedRange;

impl HostKernel for UsedRange {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        ensure!(inputs[0].dtype == DType::I32, "the levels must be qint32");
        check_ranges(&inputs[1..])?;
        Ok(with_range(&[]))
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let mut least = i32::MAX;
        let mut greatest = i32::MIN;
        for &level in inputs[0].data::<i32>() {
            least = least.min(level);
            greatest = greatest.max(level);
        }
        let grid = Grid::read(DType::I32, &inputs[1..]);
        let used = Grid { min: grid.number(least).min(0.0), max: grid.number(greatest), ..grid };
        Ok(used.range().into())
    }
}

/// Moves tensors to one range that holds all of theirs, so that they can be joined. It reaches down
/// to zero, and is symmetric for a signed type.
///
/// Inputs: the tensors, their minima, and their maxima. Outputs: the tensors, and the range.
pub struct CommonRange;

impl HostKernel for CommonRange {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let (tensors, ends) = inputs.split_at(inputs.len() / 3);
        check_levels(tensors[0].dtype)?;
        check_ranges(ends)?;
        Ok(with_range(tensors))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let (tensors, ends) = inputs.split_at(inputs.len() / 3);
        let dtype = tensors[0].dtype();
        let ends = Vec::from_iter(ends.iter().map(|end| end.data::<f32>()[0]));
        let (mins, maxes) = ends.split_at(tensors.len());

        let min = mins.iter().copied().fold(0.0, f32::min);
        let max = maxes.iter().copied().fold(f32::MIN, f32::max);
        let mut common = Grid { dtype, min, max };
        if dtype.is_signed_integer() {
            common = Grid { dtype, ..Grid::symmetric(common.magnitude()) };
        }

        let mut outputs = Vec::new();
        for ((levels, &min), &max) in tensors.iter().zip(mins).zip(maxes) {
            let own = Grid { dtype, min, max };
            outputs.push(if own == common {
                levels.clone()
            } else {
                through_floats(environment.workers, levels, own, common)?
            });
        }
        outputs.extend(common.range());
        Ok(outputs)
    }
}
