//! Kernels that prepare quantised operands for plain arithmetic on integers.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Workers};

use super::grid::{Grid, check_ranges, with_range};
use super::map::{check_levels, map_levels};
use crate::HostKernel;

/// The level of zero in a range, even if the type cannot hold it.
pub fn zero_point(dtype: DType, min: f32, max: f32) -> Result<i32> {
    check_levels(dtype)?;
    Ok(Grid { dtype, min, max }.unclamped_level(0.0) as i32)
}

/// The level nearest to a number, such as the bound of a rectifier. Inputs: a range.
pub struct LevelOf {
    /// The type of the level.
    pub dtype: DType,
    /// The number.
    pub number: f32,
}

impl HostKernel for LevelOf {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        check_levels(self.dtype)?;
        check_ranges(inputs)?;
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let level = Grid::read(self.dtype, &inputs).level(self.number);
        Ok(vec![Tensor::from_ints(self.dtype, &[], &[level.into()])?])
    }
}

/// The int32 [`zero_point`] of a range, which is its input.
pub struct ZeroPoint {
    /// The type of the levels.
    pub dtype: DType,
    /// Whether a range without width is an error.
    pub requires_width: bool,
}

impl HostKernel for ZeroPoint {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        check_ranges(inputs)?;
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let grid = Grid::read(self.dtype, &inputs);
        if self.requires_width {
            grid.require_width()?;
        }
        Ok(vec![Tensor::scalar(zero_point(self.dtype, grid.min, grid.max)?)])
    }
}

/// The range of the int32 products `(a − a's zero point) × (b − b's zero point)`.
///
/// Inputs: the ranges of a and b. Outputs: the minimum and the maximum.
pub struct ProductRange {
    /// The types of a and b.
    pub dtypes: [DType; 2],
}

impl HostKernel for ProductRange {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        self.dtypes.into_iter().try_for_each(check_levels)?;
        check_ranges(inputs)?;
        Ok(with_range(&[]))
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let mut step = 1.0;
        for (dtype, range) in self.dtypes.into_iter().zip(inputs.chunks(2)) {
            let grid = Grid::read(dtype, range);
            step *= grid.width() / grid.steps() as f32;
        }
        Ok(Grid::symmetric(step * i32::MAX as f32).range().into())
    }
}

/// Moves two tensors to one symmetric range of int32, with room to spare for their sum.
///
/// Inputs: x, y, and the range of each. Outputs: the levels of x and of y, and their range.
#[derive(Clone, Copy, PartialEq)]
pub enum Addends {
    /// As `QuantizedAdd` does it.
    Tensors,
    /// As `QuantizedBiasAdd` does it, for which y is the bias.
    Bias,
}

impl Addends {
    /// How many times wider the range of the sum is than that of the wider addend.
    fn headroom(self) -> f32 {
        match self {
            Self::Tensors => (1 << 14) as f32,
            Self::Bias => (1 << 17) as f32,
        }
    }
}

impl HostKernel for Addends {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[..2].iter().try_for_each(|levels| check_levels(levels.dtype))?;
        check_ranges(&inputs[2..])?;
        Ok(with_range(&inputs[..2]))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let workers = environment.workers;
        let x = &inputs[0];
        let y = &inputs[1];
        let x_grid = Grid::read(x.dtype(), &inputs[2..]);
        let y_grid = Grid::read(y.dtype(), &inputs[4..]);
        let sum = Grid::symmetric(x_grid.magnitude().max(y_grid.magnitude()) * self.headroom());

        let mut outputs = if *self == Self::Bias {
            // The level of zero may round to -1, and goes into the sum once.
            vec![
                with_offset(workers, x, x_grid, sum, 0)?,
                with_offset(workers, y, y_grid, sum, sum.level(0.0))?,
            ]
        } else {
            // The first operand that has one element is converted more exactly.
            let x_is_single = x.len() == 1;
            let convert_x = if x_is_single { exactly } else { by_first_step };
            let convert_y = if y.len() == 1 && !x_is_single { exactly } else { by_first_step };
            vec![
                convert_x(workers, x, x_grid.require_width()?, sum)?,
                convert_y(workers, y, y_grid.require_width()?, sum)?,
            ]
        };
        outputs.extend(sum.range());
        Ok(outputs)
    }
}

/// Converts by way of float32, and adds an offset.
fn with_offset(
    workers: &dyn Workers,
    levels: &Tensor,
    from: Grid,
    to: Grid,
    offset: i32,
) -> Result<Tensor> {
    let decoder = from.decoder();
    let encoder = to.encoder();
    map_levels(workers, levels, to.dtype, |level| {
        encoder.level(decoder.number(level)).wrapping_add(offset)
    })
}

/// Converts by way of float64.
pub(super) fn exactly(
    workers: &dyn Workers,
    levels: &Tensor,
    from: Grid,
    to: Grid,
) -> Result<Tensor> {
    map_levels(workers, levels, to.dtype, |level| to.level(from.number(level)))
}

/// Converts levels 0 and 1, and takes the distance between them for every step.
fn by_first_step(workers: &dyn Workers, levels: &Tensor, from: Grid, to: Grid) -> Result<Tensor> {
    let [first, second] = [0, 1].map(|level| to.unclamped_level(from.number(level)));
    let step = i64::from(second.wrapping_sub(first) as i32);
    map_levels(workers, levels, to.dtype, |level| {
        first.saturating_add(i64::from(level) * step).clamp(to.lowest(), to.highest()) as i32
    })
}
