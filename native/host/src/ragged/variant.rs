//! Ragged tensors to and from variants, which is how they pass through lists and loops.
//!
//! `tf.map_fn` makes a variant of each row, takes those apart one by one, makes a variant of each
//! result, and stacks them again.

use tenon_core::{
    DType, Dim, Environment, Fact, Result, Shape, Tensor, account, ensure, refuse, stop,
};

use super::MALFORMED;
use crate::HostKernel;
use crate::elements::{copy_rows, room, splice};
use crate::sparse::splits::Splits;

/// The object in a variant. Without levels it is a dense tensor, and may be a scalar.
struct Ragged {
    /// From the outermost. Each covers the next, and the last one the values.
    levels: Vec<Splits>,
    values: Tensor,
}

impl Ragged {
    /// The size of the first axis, which must exist.
    fn row_count(&self) -> usize {
        self.levels.first().map_or_else(|| self.values.shape()[0], Splits::len)
    }

    /// A copy of one row, which has one axis less.
    fn row(&self, row: usize) -> Result<Self> {
        let inner_sizes = &self.values.shape()[1..];
        let Some((outermost, inner_levels)) = self.levels.split_first() else {
            let values = copy_rows(&self.values, row, inner_sizes)?;
            return Ok(Self { levels: Vec::new(), values });
        };

        let mut items = outermost.row(row);
        let mut levels = Vec::new();
        for level in inner_levels {
            levels.push(Splits::of_lengths(items.clone().map(|item| level.row(item).len()))?);
            items = level.span(items);
        }
        let shape = [&[items.len()], inner_sizes].concat();
        Ok(Self { levels, values: copy_rows(&self.values, items.start, &shape)? })
    }
}

/// Makes a variant of a ragged tensor, or one of each of its rows.
///
/// Inputs: any number of levels of row splits, and the `values`. Output: a scalar or a vector.
pub struct ToVariant {
    /// Whether each row gets a variant.
    pub by_row: bool,
}

impl HostKernel for ToVariant {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let (values, levels) = inputs.split_last().expect("the values are the last input");
        let are_vectors = levels.iter().all(|level| level.rank().is_none_or(|rank| rank == 1));
        let needs_rows = self.by_row || !levels.is_empty();
        ensure!(are_vectors && !(needs_rows && values.rank() == Some(0)), "{MALFORMED}");
        if !self.by_row {
            return Ok(vec![Shape::SCALAR]);
        }

        let rows = match levels.first() {
            Some(splits) => splits.last_size().and_then(|size| size.checked_sub(1)).map(Dim::from),
            None => values.dims().map(|dims| dims[0]),
        };
        Ok(vec![vec![rows.unwrap_or(Dim::UNKNOWN)].into()])
    }

    fn run(&self, mut inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let values = inputs.pop().expect("the values are the last input");
        let count = values.shape().first().copied().unwrap_or(0);
        let whole = Ragged { levels: Splits::nested(&inputs, count, Splits::covering)?, values };
        if !self.by_row {
            return Ok(vec![Tensor::from_object(whole)]);
        }

        // Values without elements can claim any number of rows, and even an empty row takes memory.
        let row_count = whole.row_count();
        let row_bytes = size_of::<Ragged>() + whole.levels.len() * size_of::<Splits>();
        account::admit(row_count.saturating_mul(row_bytes))?;
        let mut variants = room(row_count)?;
        for row in 0..row_count {
            stop::check()?;
            variants.push(Tensor::from_object(whole.row(row)?));
        }
        Ok(vec![Tensor::from_variants(&[row_count], variants)?])
    }
}

/// Stacks the ragged tensors in a tensor of variants. Each axis of that adds a level, unless the
/// output has no levels: dense tensors of one shape are then stacked along one new axis.
///
/// Input: `variants`. Outputs: the levels of row splits, and the `values`.
pub struct FromVariant {
    /// The levels of each variant. If not given, it follows from the other ranks.
    pub input_ragged_rank: Option<usize>,
    /// The levels of the output.
    pub output_ragged_rank: usize,
    /// The type of the row splits.
    pub splits_dtype: DType,
    /// The type of the values.
    pub values_dtype: DType,
}

impl FromVariant {
    /// The levels that each variant must have, in a tensor of variants of this rank.
    fn depth_of_each(&self, rank: usize) -> Result<usize> {
        let output = self.output_ragged_rank;
        let depth = if output == 0 { Some(0) } else { output.checked_sub(rank) };
        match depth {
            Some(depth) if self.input_ragged_rank.is_none_or(|given| given == depth) => Ok(depth),
            _ => refuse!("variants of rank {rank} do not give the ragged rank {output}"),
        }
    }

    /// The values of all parts along their first axis, or along a new one.
    fn join_values(&self, parts: &[&Ragged], adds_axis: bool) -> Result<Tensor> {
        let row_shape = |part: &Ragged| part.values.shape()[usize::from(!adds_axis)..].to_vec();
        // TensorFlow gives a vector if there are no parts, whatever shape they would have had.
        let mut shape =
            [vec![0], parts.first().map_or(Vec::new(), |part| row_shape(part))].concat();
        for part in parts {
            let fits = row_shape(part) == shape[1..];
            ensure!(fits, "the values {} and {} cannot be stacked", parts[0].values, part.values);
            shape[0] = shape[0].saturating_add(if adds_axis { 1 } else { part.values.shape()[0] });
        }
        let runs = parts.iter().map(|part| (&part.values, 0..part.values.len()));
        splice(self.values_dtype, &shape, runs)
    }

    /// Stacks parts that have `depth` levels each, and lie in a tensor with these `batch` sizes.
    fn stack(&self, parts: &[&Ragged], batch: &[usize], depth: usize) -> Result<Ragged> {
        if self.output_ragged_rank == 0 {
            return Ok(Ragged { levels: Vec::new(), values: self.join_values(parts, true)? });
        }
        let have_rows = parts.iter().all(|part| !part.values.shape().is_empty());
        ensure!(have_rows, "{MALFORMED}");

        let mut levels = Vec::new();
        for axis in 1..batch.len() {
            let rows = batch[..axis].iter().product();
            levels.push(Splits::of_lengths(std::iter::repeat_n(batch[axis], rows))?);
        }
        levels.push(Splits::of_lengths(parts.iter().map(|part| part.row_count()))?);
        for level in 0..depth {
            // The parts may all be one tensor, which makes the result far larger than the input.
            let row_count: usize = parts.iter().map(|part| part.levels[level].len()).sum();
            account::admit(row_count.saturating_mul(size_of::<usize>()))?;
            let rows = parts.iter().flat_map(|part| part.levels[level].iter());
            levels.push(Splits::of_lengths(rows.map(|row| row.len()))?);
        }
        Ok(Ragged { levels, values: self.join_values(parts, false)? })
    }

    fn outputs(&self, ragged: &Ragged) -> Result<Vec<Tensor>> {
        let levels = ragged.levels.iter().map(|level| level.tensor(self.splits_dtype));
        levels.chain([Ok(ragged.values.clone())]).collect()
    }
}

impl HostKernel for FromVariant {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        if let Some(rank) = inputs[0].rank() {
            self.depth_of_each(rank)?;
        }
        let mut shapes = vec![Shape::of_rank(1); self.output_ragged_rank];
        shapes.push(Shape::UNKNOWN);
        Ok(shapes)
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let batch = inputs[0].shape();
        let depth = self.depth_of_each(batch.len())?;
        let variants = Vec::from_iter((0..inputs[0].len()).map(|at| inputs[0].variant(at)));

        let mut parts = Vec::new();
        for variant in &variants {
            let Some(part) = variant.object::<Ragged>() else {
                refuse!("the variant is not a ragged tensor");
            };
            let (levels, dtype) = (part.levels.len(), part.values.dtype());
            ensure!(levels == depth, "the variant has the ragged rank {levels}, not {depth}");
            let expected = self.values_dtype;
            ensure!(dtype == expected, "the variant has values of {dtype}, not {expected}");
            parts.push(part);
        }

        if batch.is_empty() {
            self.outputs(parts[0])
        } else {
            self.outputs(&self.stack(&parts, batch, depth)?)
        }
    }
}
