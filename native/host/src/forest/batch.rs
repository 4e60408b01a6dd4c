//! The input tensors of a forest, which [`Predict`](super::Predict) lists.

use tenon_core::{Dim, Fact, Result, Tensor, ensure, refuse};

use super::condition::Source;
use super::engine::Engine;
use super::features::{Input, Widths};

const MATRICES: [&str; 3] = ["numerical features", "boolean features", "categorical features"];

/// The category that marks a missing value.
const MISSING: i32 = -1;
/// The category of all values that are out of the vocabulary.
const UNKNOWN: u32 = 0;

/// Checks the ranks of the inputs, and gives the number of examples. An input that the forest has
/// no feature for may have no rows.
pub fn size(inputs: &[&Fact]) -> Result<Dim> {
    let mut row_counts = Vec::new();
    let mut of_a_matrix = Dim::UNKNOWN;
    for (input, what) in inputs.iter().zip(MATRICES) {
        let dims = input.dims_of_rank(2, what)?;
        row_counts.push(dims[0].size());
        if dims[1].size().is_some_and(|columns| columns > 0) {
            of_a_matrix = dims[0];
        }
    }
    inputs[3].dims_of_rank(1, "the items of the sets")?;
    inputs[4].dims_of_rank(1, "the splits of the items")?;
    let splits = inputs[5].dims_of_rank(1, "the splits of the sets")?[0];
    row_counts.push(splits.size().map(|count| count.saturating_sub(1)));

    let most = row_counts.iter().flatten().copied().max().unwrap_or(0);
    if let Some(other) = row_counts.iter().flatten().find(|&&rows| rows != 0 && rows != most) {
        refuse!("the features must have one number of examples, not {most} and {other}");
    }
    let is_known = most > 0 || row_counts.iter().all(Option::is_some);
    Ok(if is_known { most.into() } else { of_a_matrix })
}

/// Inputs that fit their forest.
pub struct Batch<'a> {
    pub len: usize,
    widths: Widths,
    engine: Engine,
    numbers: &'a [f32],
    booleans: &'a [f32],
    categories: &'a [i32],
    items: &'a [i32],
    /// Where each set starts among the items, and where the last one ends.
    item_splits: &'a [i64],
}

impl<'a> Batch<'a> {
    /// The inputs have passed [`size`].
    pub fn new(inputs: &'a [Tensor], widths: Widths, engine: Engine) -> Result<Self> {
        let set_splits = inputs[5].data::<i64>();
        let rows = inputs[..3].iter().map(|matrix| matrix.shape()[0]);
        let len = rows.fold(set_splits.len().saturating_sub(1), usize::max);

        let columns = [widths.numbers, widths.booleans, widths.categories];
        for ((matrix, what), columns) in inputs.iter().zip(MATRICES).zip(columns) {
            let shape = matrix.shape();
            let fits = shape[1] == columns && (shape[0] == len || columns == 0);
            ensure!(fits, "the {what} must have the shape [{len}, {columns}], not {shape:?}");
        }

        let batch = Self {
            len,
            widths,
            engine,
            numbers: inputs[0].data(),
            booleans: inputs[1].data(),
            categories: inputs[2].data(),
            items: inputs[3].data(),
            item_splits: inputs[4].data(),
        };
        if widths.sets > 0 && len > 0 {
            batch.check_sets(set_splits)?;
        }
        Ok(batch)
    }

    fn check_sets(&self, set_splits: &[i64]) -> Result<()> {
        let width = self.widths.sets;
        let starts = (0..).step_by(width).take(self.len);
        let is_regular = set_splits.iter().copied().take(self.len).eq(starts);
        ensure!(is_regular, "each example must have {width} sets");

        let splits = self.item_splits.get(..=self.len.saturating_mul(width));
        let is_valid = splits.is_some_and(|splits| {
            splits[0] >= 0
                && splits.is_sorted()
                && splits[splits.len() - 1] <= self.items.len() as i64
        });
        ensure!(is_valid, "the splits of the items do not make {width} sets for each example");
        Ok(())
    }

    /// An example's numerical features. NaN marks a missing one.
    pub fn numbers(&self, example: usize) -> &[f32] {
        &self.numbers[example * self.widths.numbers..][..self.widths.numbers]
    }

    /// Calls `visit` with an example's category, or with each in its set. A missing one is `None`,
    /// and any other is less than the feature's number of categories.
    #[inline]
    pub fn for_each_category(
        &self,
        example: usize,
        source: Source,
        mut visit: impl FnMut(Option<u32>),
    ) {
        let Source { feature, assumes_sorted } = source;
        let at = |width: usize| example * width + feature.position;
        let category = |value: i32| {
            let is_known = value.cast_unsigned() < feature.category_count;
            (value != MISSING).then_some(if is_known { value as u32 } else { UNKNOWN })
        };
        match feature.input {
            Input::Booleans => {
                let value = self.booleans[at(self.widths.booleans)];
                let is_true = if self.engine == Engine::Fast { value != 0.0 } else { value >= 0.5 };
                visit((!value.is_nan()).then_some(is_true.into()));
            }
            Input::Categories => visit(category(self.categories[at(self.widths.categories)])),
            Input::Sets => {
                let splits = &self.item_splits[at(self.widths.sets)..];
                let items = &self.items[splits[0] as usize..splits[1] as usize];
                if items.first() == Some(&MISSING) {
                    return visit(None);
                }
                let mut greatest = None;
                for item in items.iter().map(|&item| category(item)) {
                    greatest = greatest.max(item);
                    let is_overlooked = (assumes_sorted && item < greatest)
                        || (item.is_none() && self.engine == Engine::Slow);
                    if !is_overlooked {
                        visit(item);
                    }
                }
            }
        }
    }
}
