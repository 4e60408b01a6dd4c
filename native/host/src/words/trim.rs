//! Trimming the segments of each example, such as a question and a passage, to one total length.

use tenon_core::pattern::{SCALAR, VECTOR, match_shapes};
use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, ensure};

use crate::elements::{room, splice};
use crate::integers::count;
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;

/// Lets the segments of each row take turns at keeping their next item, until a budget is spent.
///
/// It takes the budget, the values of each segment, and then the row splits of each.
#[derive(Clone, Copy)]
pub enum RoundRobin {
    /// Gives the kept values of each segment, and then the row splits of each.
    Trim,
    /// Gives a boolean for each value of each segment, which tells whether it is kept.
    Mask,
}

impl HostKernel for RoundRobin {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let mut patterns = vec![VECTOR; inputs.len()];
        patterns[0] = SCALAR;
        match_shapes(inputs, &patterns, "the budget must be a scalar, and all else vectors")?;
        ensure!(inputs.iter().all(|it| it.dtype != DType::Variant), "variants cannot be trimmed");

        let (values, splits) = inputs[1..].split_at(inputs.len() / 2);
        Ok(match self {
            Self::Trim => {
                let trimmed = values.iter().map(|_| Shape::of_rank(1));
                trimmed.chain(splits.iter().map(|splits| splits.shape.clone())).collect()
            }
            Self::Mask => vec![Shape::of_rank(1); values.len()],
        })
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let budget = count(&inputs[0], "the maximum length")?;
        let (values, splits) = inputs[1..].split_at(inputs.len() / 2);
        let read = |(values, splits): (&Tensor, _)| Splits::covering(splits, values.len());
        let segments = values.iter().zip(splits).map(read).collect::<Result<Vec<_>>>()?;

        let mut outputs = Vec::new();
        let mut trimmed_splits = Vec::new();
        for (segment, kept) in kept_lengths(&segments, budget)?.into_iter().enumerate() {
            let values = &values[segment];
            let rows = segments[segment].iter().zip(&kept);
            let runs = rows.map(|(row, kept)| row.start..row.start + kept);
            match self {
                Self::Trim => {
                    let rows = Splits::of_lengths(kept.iter().copied())?;
                    outputs.push(splice(
                        values.dtype(),
                        &[rows.total()],
                        runs.map(|run| (values, run)),
                    )?);
                    trimmed_splits.push(rows.tensor(splits[segment].dtype())?);
                }
                Self::Mask => {
                    let mut mask = Tensor::zeros(DType::Bool, values.shape())?;
                    runs.for_each(|run| mask.data_mut()[run].fill(Bool::from(true)));
                    outputs.push(mask);
                }
            }
        }
        outputs.extend(trimmed_splits);
        Ok(outputs)
    }
}

/// For each segment, how many items each of its rows keeps.
fn kept_lengths(segments: &[Splits], budget: usize) -> Result<Vec<Vec<usize>>> {
    let row_count = segments.first().map_or(0, Splits::len);
    let have_as_many = segments.iter().all(|segment| segment.len() == row_count);
    ensure!(have_as_many, "all segments must have the same number of rows");

    let mut kept = segments.iter().map(|_| room(row_count)).collect::<Result<Vec<_>>>()?;
    for row in 0..row_count {
        let lengths = segments.iter().map(|segment| segment.row(row).len());
        let spent_after = |rounds: usize| lengths.clone().map(|it| it.min(rounds)).sum::<usize>();

        // A binary search finds how many full rounds the budget pays for.
        let mut rounds = 0;
        let mut too_many = lengths.clone().max().unwrap_or(0) + 1;
        while rounds + 1 < too_many {
            let middle = rounds.midpoint(too_many);
            if spent_after(middle) <= budget { rounds = middle } else { too_many = middle }
        }

        let mut left = budget - spent_after(rounds);
        for (kept, length) in kept.iter_mut().zip(lengths) {
            let extra = usize::from(length > rounds && left > 0);
            left -= extra;
            kept.push(length.min(rounds) + extra);
        }
    }
    Ok(kept)
}
