//! The values of many features of one type, gathered into one vector.
//!
//! A *feature* is the list of strings, floats or integers that a `tf.train.Example` record has
//! under one key. A column usually holds one key's feature from each record of a batch.

use tenon_core::{DType, Result, Tensor, Text, ensure};

use super::messages::{for_each_list, read_floats, read_ints, read_strings};
use crate::elements::vector;
use crate::sparse::splits::Splits;

/// A ragged tensor with a row for each feature.
pub struct Column {
    pub rows: Splits,
    pub values: Tensor,
}

/// Collects a [`Column`]. Only the vector of its type is ever used.
pub struct ColumnBuilder {
    dtype: DType,
    strings: Vec<Text>,
    floats: Vec<f32>,
    ints: Vec<i64>,
    row_lengths: Vec<usize>,
}

impl ColumnBuilder {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, strings: vec![], floats: vec![], ints: vec![], row_lengths: vec![] }
    }

    /// Decodes a feature as the next row, and returns the row's length.
    ///
    /// A feature may have no list at all, which is not the same as an empty list. Then the row is
    /// empty and the result is `None`.
    pub fn push(&mut self, feature: &[u8]) -> Result<Option<usize>> {
        let start = self.len();
        let mut last_dtype = None;
        for_each_list(feature, |dtype, list| {
            // Lists of one type join, and a list of another type replaces them.
            if last_dtype.replace(dtype).is_some_and(|earlier| earlier != dtype) {
                self.truncate(start);
            }
            match dtype {
                _ if dtype != self.dtype => Ok(()),
                DType::String => read_strings(list, &mut self.strings),
                DType::F32 => read_floats(list, &mut self.floats),
                _ => read_ints(list, &mut self.ints),
            }
        })?;
        let length = self.len() - start;
        self.row_lengths.push(length);
        let Some(dtype) = last_dtype else { return Ok(None) };
        ensure!(dtype == self.dtype, "it holds {dtype}, but the model takes {}", self.dtype);
        Ok(Some(length))
    }

    fn len(&self) -> usize {
        self.strings.len() + self.floats.len() + self.ints.len()
    }

    fn truncate(&mut self, length: usize) {
        self.strings.truncate(length);
        self.floats.truncate(length);
        self.ints.truncate(length);
    }

    pub fn finish(self) -> Result<Column> {
        let values = match self.dtype {
            DType::String => vector(self.strings)?,
            DType::F32 => vector(self.floats)?,
            _ => vector(self.ints)?,
        };
        Ok(Column { rows: Splits::of_lengths(self.row_lengths)?, values })
    }
}
