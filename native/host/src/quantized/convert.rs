//! Between float32 numbers and levels, with one range or with one for each slice along an axis.

use std::ops::Range;

use tenon_core::op::AxisGeometry;
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, ensure};

use super::grid::{Decoder, Encoder, Grid, clamp, round_half_away, round_half_even};
use super::map::{check_levels, make_levels, make_numbers};
use crate::HostKernel;
use crate::elements::collect;
use crate::inputs::unpack;

/// How a range is laid over the levels.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Its ends are the lowest and the highest level.
    MinCombined,
    /// The same, but moved by under half a step, so that zero is a level.
    MinFirst,
    /// Level 0 is zero, and the steps are as large as the wider side of the range needs.
    Scaled,
}

/// The settings that quantising and dequantising share.
#[derive(Clone, Copy)]
pub struct Scheme {
    /// How a range is laid over the levels.
    pub mode: Mode,
    /// Whether [`Mode::Scaled`] leaves out the lowest level.
    pub is_narrow: bool,
    /// The axis whose slices each have a range. Without one there is a single range.
    pub axis: Option<usize>,
}

impl Scheme {
    /// Checks the tensor and the two ends of its ranges, and gives the number of ranges.
    fn range_count(self, inputs: &[&Fact]) -> Result<Dim> {
        let mut count = match (self.axis, inputs[0].dims()) {
            (None, _) => Dim::ONE,
            (Some(_), None) => Dim::UNKNOWN,
            (Some(axis), Some(dims)) => {
                ensure!(axis < dims.len(), "a tensor of rank {} has no axis {axis}", dims.len());
                dims[axis]
            }
        };
        for end in &inputs[1..] {
            let merged = count.merge(end.shape.count());
            ensure!(merged.is_some(), "each end of the range needs {count} number(s), not {end}");
            count = merged.unwrap_or(count);
        }
        let is_supported = self.mode != Mode::MinFirst || count.merge(Dim::ONE).is_some();
        ensure!(is_supported, "the mode MIN_FIRST takes only one range");
        Ok(count)
    }

    /// Calls `visit` for each run of a block's elements that share a range. It gets the number of
    /// that range, and the run's positions in the block.
    fn for_each_run(
        self,
        shape: &[usize],
        block: Range<usize>,
        visit: &mut dyn FnMut(usize, Range<usize>),
    ) {
        let Some(axis) = self.axis else { return visit(0, 0..block.len()) };
        let AxisGeometry { length, inner, .. } = AxisGeometry::new(shape, axis);
        for run in block.start / inner..block.end.div_ceil(inner) {
            let start = (run * inner).max(block.start);
            let end = ((run + 1) * inner).min(block.end);
            visit(run % length, start - block.start..end - block.start);
        }
    }

    fn lowest_scaled_level(self, grid: Grid) -> f32 {
        (grid.lowest() + i64::from(self.is_narrow)) as f32
    }
}

fn grids(dtype: DType, mins: &Tensor, maxes: &Tensor) -> Result<Vec<Grid>> {
    check_levels(dtype)?;
    let ranges = mins.data::<f32>().iter().zip(maxes.data::<f32>());
    Ok(ranges.map(|(&min, &max)| Grid { dtype, min, max }).collect())
}

/// The float32 numbers of some levels. Inputs: the levels, the minimum and the maximum.
pub struct Dequantize(pub Scheme);

impl HostKernel for Dequantize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        self.0.range_count(inputs)?;
        Ok(vec![inputs[0].shape.clone()])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [levels, mins, maxes] = unpack(&inputs);
        let grids = grids(levels.dtype(), mins, maxes)?;
        let decoders = Vec::from_iter(grids.into_iter().map(|grid| self.decoder(grid)));
        let numbers = make_numbers(environment.workers, levels, |start, block, numbers| {
            self.0.for_each_run(levels.shape(), start..start + block.len(), &mut |range, run| {
                let decoder = decoders[range];
                for (number, &level) in numbers[run.clone()].iter_mut().zip(&block[run]) {
                    *number = decoder.number(level);
                }
            });
        })?;
        Ok(vec![numbers])
    }
}

impl Dequantize {
    fn decoder(&self, grid: Grid) -> Decoder {
        match self.0.mode {
            Mode::MinFirst => grid.decoder(),
            Mode::MinCombined => {
                let step = grid.width() / grid.steps() as f32;
                Decoder { shift: -grid.lowest() as f32, step, offset: grid.min }
            }
            Mode::Scaled => {
                let mut step = grid.max / grid.highest() as f32;
                if grid.lowest() < 0 {
                    step = step.max(grid.min / self.0.lowest_scaled_level(grid));
                }
                Decoder { shift: 0.0, step, offset: 0.0 }
            }
        }
    }
}

/// The levels of float32 numbers.
///
/// Inputs: the numbers, the minimum and the maximum. Outputs: the levels, and the minimum and the
/// maximum that were used, which enclose zero.
pub struct Quantize {
    /// The type of the levels.
    pub dtype: DType,
    /// How the ranges apply.
    pub scheme: Scheme,
    /// Whether [`Mode::Scaled`] takes ties to the even level, and not away from zero.
    pub rounds_to_even: bool,
    /// A range is at least this wide, in proportion to its magnitude if that is above 1.
    pub least_width: f32,
}

impl HostKernel for Quantize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        // As in TensorFlow, a single range is given as scalars, even if there is an axis.
        let count = self.scheme.range_count(inputs)?;
        let ends = match count.size() {
            Some(1) => Shape::SCALAR,
            Some(_) => vec![count].into(),
            None => Shape::UNKNOWN,
        };
        Ok(vec![inputs[0].shape.clone(), ends.clone(), ends])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [numbers, mins, maxes] = unpack(&inputs);
        let grids = grids(self.dtype, mins, maxes)?;
        let rounders =
            grids.into_iter().map(|grid| self.rounder(grid)).collect::<Result<Vec<_>>>()?;
        let levels =
            make_levels(environment.workers, self.dtype, numbers.shape(), &|start, block| {
                let own_numbers = &numbers.data::<f32>()[start..];
                self.scheme.for_each_run(
                    numbers.shape(),
                    start..start + block.len(),
                    &mut |range, run| {
                        rounders[range].round(&own_numbers[run.clone()], &mut block[run]);
                    },
                );
            })?;

        let shape = if rounders.len() == 1 { &[][..] } else { &[rounders.len()] };
        let mins = collect(shape, rounders.iter().map(|rounder| Ok(rounder.grid.min)))?;
        let maxes = collect(shape, rounders.iter().map(|rounder| Ok(rounder.grid.max)))?;
        Ok(vec![levels, mins, maxes])
    }
}

impl Quantize {
    fn rounder(&self, asked: Grid) -> Result<Rounder> {
        let Grid { min, max, .. } = asked;
        let is_reversed = max < min;
        ensure!(!is_reversed, "the maximum of a range, {max}, is below its minimum, {min}");
        let min = min.min(0.0);
        let least_width = asked.magnitude().max(1.0) * self.least_width;
        let mut grid = Grid { min, max: max.max(min + least_width).max(0.0), ..asked };

        let formula = match self.scheme.mode {
            Mode::MinFirst => Formula::MinFirst(grid.encoder()),
            Mode::MinCombined => {
                Formula::MinCombined { scale: (grid.steps() / f64::from(grid.width())) as f32 }
            }
            Mode::Scaled => {
                let lowest = self.scheme.lowest_scaled_level(grid);
                let highest = grid.highest() as f32;
                let side_scale =
                    |level: f32, end: f32| if level * end > 0.0 { level / end } else { f32::MAX };
                let scale = side_scale(lowest, grid.min).min(side_scale(highest, grid.max));
                grid = Grid { min: lowest / scale, max: highest / scale, ..grid };
                Formula::Scaled { scale, rounds_to_even: self.rounds_to_even }
            }
        };
        Ok(Rounder { grid, formula })
    }
}

/// Rounds numbers to the levels of one range.
struct Rounder {
    grid: Grid,
    formula: Formula,
}

/// A scale is the number of steps in 1.
enum Formula {
    MinFirst(Encoder),
    MinCombined { scale: f32 },
    Scaled { scale: f32, rounds_to_even: bool },
}

impl Rounder {
    fn round(&self, numbers: &[f32], levels: &mut [i32]) {
        let Grid { min, max, .. } = self.grid;
        let lowest = self.grid.lowest() as f32;
        let clamped = |number| clamp(number, min, max);
        match self.formula {
            Formula::MinFirst(encoder) => fill(numbers, levels, |x| encoder.level(x)),
            Formula::MinCombined { scale } if lowest == 0.0 => {
                fill(numbers, levels, |x| truncate((clamped(x) - min) * scale + 0.5));
            }
            Formula::MinCombined { scale } => {
                fill(numbers, levels, |x| {
                    truncate(round_half_away((clamped(x) - min) * scale + lowest))
                });
            }
            Formula::Scaled { scale, rounds_to_even: true } => {
                fill(numbers, levels, |x| truncate(round_half_even(clamped(x) * scale)));
            }
            Formula::Scaled { scale, rounds_to_even: false } => {
                fill(numbers, levels, |x| truncate(round_half_away(clamped(x) * scale)));
            }
        }
    }
}

fn fill(numbers: &[f32], levels: &mut [i32], level_of: impl Fn(f32) -> i32) {
    levels.iter_mut().zip(numbers).for_each(|(level, &number)| *level = level_of(number));
}

/// Converts as TensorFlow does on x86. The top of a range of int32 rounds to 2³¹, which becomes the
/// lowest level.
#[inline]
fn truncate(number: f32) -> i32 {
    if number < -(i32::MIN as f32) { number as i32 } else { i32::MIN }
}
