//! Joining each few neighbouring tokens into one string.

use std::ops::Range;

use tenon_core::pattern::Part::{AnyAxes, AnyAxis};
use tenon_core::pattern::match_shapes;
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, account, stop};

use crate::elements::{collect, join, last_size};
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;

/// Joins the strings in each window that slides along the innermost rows.
///
/// It takes strings, and the levels of their int64 row splits if they are ragged. It gives the same.
pub struct JoinWindows {
    /// The strings in a window, of which there is at least one.
    pub width: usize,
    /// What comes between them.
    pub separator: Text,
}

impl HostKernel for JoinWindows {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        if let [_, levels @ ..] = inputs
            && !levels.is_empty()
        {
            let splits = levels.iter().map(|level| level.shape.clone());
            return Ok([Shape::of_rank(1)].into_iter().chain(splits).collect());
        }

        match_shapes(inputs, &[&[AnyAxes, AnyAxis]], "the strings must have an axis")?;
        let Some([outer @ .., last]) = inputs[0].dims() else { return Ok(vec![Shape::UNKNOWN]) };
        let count = last.size().map_or(Dim::UNKNOWN, |size| self.window_count(size).into());
        Ok(vec![outer.iter().copied().chain([count]).collect()])
    }

    fn run(&self, mut inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let strings = inputs[0].clone();
        let levels = Splits::nested(&inputs[1..], strings.len(), Splits::within)?;
        let Some(rows) = levels.last() else {
            let length = last_size(&strings);
            let mut shape = strings.shape().to_vec();
            shape.pop();
            shape.push(self.window_count(length));
            let starts = (0..strings.len()).step_by(length.max(1));
            let mut rows = starts.map(|start| start..start + length);
            return Ok(vec![self.join_windows(&strings, &mut rows, &shape)?]);
        };

        let joined_rows = Splits::of_lengths(rows.iter().map(|row| self.window_count(row.len())))?;
        inputs[0] = self.join_windows(&strings, &mut rows.iter(), &[joined_rows.total()])?;
        let innermost = &mut inputs[levels.len()];
        *innermost = joined_rows.tensor(DType::I64)?.reshaped(innermost.shape())?;
        Ok(inputs)
    }
}

impl JoinWindows {
    fn window_count(&self, row_length: usize) -> usize {
        row_length.saturating_sub(self.width - 1)
    }

    fn join_windows(
        &self,
        strings: &Tensor,
        rows: &mut dyn Iterator<Item = Range<usize>>,
        shape: &[usize],
    ) -> Result<Tensor> {
        let windows = rows.flat_map(|row| strings.data::<Text>()[row].windows(self.width));
        // Wide windows make far more text than they are given.
        let mut bytes = 0;
        let join_window = |window: &[Text]| {
            let joined = join(window.iter(), &self.separator)?;
            bytes += joined.len();
            account::admit(bytes).and_then(|()| stop::check())?;
            Ok(joined)
        };
        collect(shape, windows.map(join_window))
    }
}
