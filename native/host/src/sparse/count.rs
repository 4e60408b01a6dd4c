//! Counts how often each value occurs in each row, into a sparse tensor.

use tenon_core::pattern::VECTOR;
use tenon_core::pattern::match_shapes;
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, ensure, refuse};

use super::accumulate::scatter_add;
use super::coordinates::Coordinates;
use super::patterns::match_sparse;
use super::splits::Splits;
use crate::HostKernel;
use crate::elements::{broadcast, take};
use crate::inputs::unpack;
use crate::integers::{ints, sizes};

/// The kind of tensor whose values are counted.
#[derive(Clone, Copy)]
pub enum Counted {
    /// A vector or a matrix of `values`.
    Dense,
    /// `indices`, `values` and `dense_shape`. All but the first axis belong to a row.
    Sparse,
    /// Row `splits` and `values`.
    Ragged,
}

/// Gives `[rows, bins]` counts, or `[bins]` for a vector, with an entry for each value that occurs.
///
/// Inputs: those of the [`Counted`] tensor; `weights`, which are empty or one for each value; and
/// the scalar `one` of the weights' type. Outputs: `indices`, `values` and `dense_shape`.
pub struct Count {
    /// What the first inputs are.
    pub counted: Counted,
    /// The least number of bins.
    pub min_length: i64,
    /// If given, the number of bins. Values beyond those are not counted.
    pub max_length: Option<i64>,
    /// Whether each count is 1, however often its value occurs.
    pub is_binary: bool,
}

/// The rows that the counted values are in.
struct Rows {
    count: usize,
    of_value: Vec<usize>,
}

impl Rows {
    fn of_splits(splits: &Splits) -> Self {
        let rows = splits.iter().enumerate();
        let of_value = rows.flat_map(|(row, values)| values.map(move |_| row)).collect();
        Self { count: splits.len(), of_value }
    }
}

impl Count {
    /// The values, and their rows unless they are a vector.
    fn values_and_rows<'a>(&self, inputs: &'a [Tensor]) -> Result<(&'a Tensor, Option<Rows>)> {
        match self.counted {
            Counted::Dense => {
                let values = &inputs[0];
                let &[count, width] = values.shape() else { return Ok((values, None)) };
                let of_value = (0..values.len()).map(|position| position / width).collect();
                Ok((values, Some(Rows { count, of_value })))
            }
            Counted::Sparse => {
                let [indices, values, shape] = unpack(inputs);
                let shape = sizes(shape, "the shape")?;
                let indices = Coordinates::read(indices)?;
                indices.check_inside(&shape)?;
                let Some(&count) = shape.first() else { refuse!("a scalar cannot be counted") };
                let of_value = indices.iter().map(|index| index[0] as usize).collect();
                Ok((values, (shape.len() > 1).then_some(Rows { count, of_value })))
            }
            Counted::Ragged => {
                let [splits, values] = unpack(inputs);
                Ok((values, Some(Rows::of_splits(&Splits::covering(splits, values.len())?))))
            }
        }
    }
}

impl HostKernel for Count {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let rank = match self.counted {
            Counted::Dense => {
                let rank = inputs[0].rank();
                ensure!(matches!(rank, None | Some(1 | 2)), "it counts a vector or a matrix");
                rank
            }
            Counted::Sparse => {
                match_sparse(inputs, &[])?;
                inputs[2].last_size().map(|rank| rank.min(2))
            }
            Counted::Ragged => {
                match_shapes(inputs, &[VECTOR], "the row splits must be a vector")?;
                Some(2)
            }
        };
        let rank = rank.map_or(Dim::UNKNOWN, Dim::from);
        Ok(vec![vec![Dim::UNKNOWN, rank].into(), Shape::of_rank(1), vec![rank].into()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [.., weights, one] = &inputs[..] else { unreachable!("those are the last inputs") };
        let (values, rows) = self.values_and_rows(&inputs)?;
        let weights_fit = weights.is_empty() || weights.shape() == values.shape();
        ensure!(weights_fit, "the weights {weights} must have the shape of the values {values}");
        ensure!(rows.as_ref().is_none_or(|rows| rows.count > 0), "there are no rows to count");

        // The position of each value that is counted, and the index of its count.
        let mut positions = Vec::new();
        let mut bins = Coordinates::new(if rows.is_some() { 2 } else { 1 });
        let mut greatest = 0;
        for (position, value) in ints(values)?.into_iter().enumerate() {
            ensure!(value >= 0, "the values must not be negative, but one is {value}");
            if self.max_length.is_none_or(|limit| value < limit) {
                match &rows {
                    Some(rows) => bins.push(&[rows.of_value[position] as i64, value]),
                    None => bins.push(&[value]),
                };
                positions.push(position);
                greatest = greatest.max(value);
            }
        }

        let groups = bins.groups();
        let mut counts = Tensor::zeros(one.dtype(), &[groups.first_entries.len()])?;
        if self.is_binary {
            counts = broadcast(one, counts.shape())?;
        } else if weights.is_empty() {
            scatter_add(&mut counts, &groups.of_entry, &broadcast(one, &[positions.len()])?)?;
        } else {
            let weights = take(&weights.reshaped(&[weights.len()])?, 0, &positions)?;
            scatter_add(&mut counts, &groups.of_entry, &weights)?;
        }

        let length = self.max_length.unwrap_or(greatest.saturating_add(1).max(self.min_length));
        let shape = Vec::from_iter(rows.map(|rows| rows.count as i64).into_iter().chain([length]));
        let shape = Tensor::from_ints(DType::I64, &[shape.len()], &shape)?;
        Ok(vec![bins.take(&groups.first_entries)?, counts, shape])
    }
}
