//! Features that become dense tensors.
//!
//! A *feature* is the list of values that a `tf.train.Example` record has under one key. An
//! `EncodedColumn` has one key's feature from each record of a batch, not yet decoded.

use std::ops::Range;

use tenon_core::{DType, Dim, Result, Shape, Sizes, Tensor, element_count, ensure, refuse};

use super::column::{Column, ColumnBuilder};
use super::records::EncodedColumn;
use crate::elements::{Copier, broadcast, splice};
use crate::text::quoted;

/// A feature whose values fill a block of a fixed shape, or any number of such blocks.
pub struct DenseFeature {
    pub(super) dtype: DType,
    /// Whether a record has any number of blocks, along an axis of their own.
    pub(super) has_variable_length: bool,
    pub(super) block_shape: Sizes,
}

impl DenseFeature {
    /// `shape` is that of one record's values. Its first size may be unknown, and no other.
    pub fn new(dtype: DType, shape: &Shape) -> Result<Self> {
        let dims = shape.dims().unwrap_or_default();
        let has_variable_length = dims.first().is_some_and(|first| first.size().is_none());
        let block_shape =
            if has_variable_length { Shape::from(&dims[1..]).sizes() } else { shape.sizes() };
        let Some(block_shape) = block_shape else {
            refuse!("only the first size of {shape} may be unknown");
        };
        // This refuses a shape whose number of elements overflows, so `block_length` need not
        // check.
        element_count(&block_shape)?;
        Ok(Self { dtype, has_variable_length, block_shape })
    }

    pub(super) fn block_length(&self) -> usize {
        self.block_shape.iter().product()
    }

    /// The shape of a list of blocks: an axis of unknown size, and then the axes of one block.
    pub(super) fn dims_of_blocks(&self) -> Vec<Dim> {
        let block_dims = self.block_shape.iter().map(|&size| Dim::from(size));
        [Dim::UNKNOWN].into_iter().chain(block_dims).collect()
    }

    /// The axes of one record's values.
    pub(super) fn dims(&self) -> Vec<Dim> {
        let mut dims = self.dims_of_blocks();
        if !self.has_variable_length {
            dims.remove(0);
        }
        dims
    }

    /// Checks that so many values fill exactly one block.
    pub(super) fn check_length(&self, length: usize) -> Result<()> {
        let shape = &self.block_shape;
        let fits = length == self.block_length();
        ensure!(fits, "it has {length} values, but the model takes {shape:?}");
        Ok(())
    }

    pub(super) fn read(&self, encoded: &EncodedColumn, default: &Tensor) -> Result<Tensor> {
        if self.has_variable_length {
            self.read_padded(encoded, default)
        } else {
            self.read_fixed(encoded, default)
        }
    }

    /// A record without the feature gets the default. If that is empty, the feature is required.
    fn read_fixed(&self, encoded: &EncodedColumn, default: &Tensor) -> Result<Tensor> {
        let shape = &self.block_shape;
        let fits = default.is_empty() || default.shape() == &shape[..];
        ensure!(fits, "the default of {} must have shape {shape:?}", quoted(encoded.key));

        let mut builder = ColumnBuilder::new(self.dtype);
        encoded.for_each(|_, feature| match builder.push(feature.unwrap_or_default())? {
            Some(length) => self.check_length(length),
            None if default.is_empty() => refuse!("it is missing, and has no default"),
            None => Ok(()),
        })?;
        let Column { rows, values } = builder.finish()?;

        let shape = encoded.records.batched(shape);
        if rows.iter().all(|row| !row.is_empty()) {
            return values.reshaped(&shape);
        }
        let source = |row: Range<usize>| {
            if row.is_empty() { (default, 0..default.len()) } else { (&values, row) }
        };
        splice(self.dtype, &shape, rows.iter().map(source))
    }

    /// Each record is padded with one value to the length of the longest.
    fn read_padded(&self, encoded: &EncodedColumn, padding: &Tensor) -> Result<Tensor> {
        ensure!(padding.len() == 1, "the padding of {} must be one value", quoted(encoded.key));
        let Column { rows, values } = encoded.decode(self.dtype)?;
        let block = self.block_length();
        encoded.for_each(|record, _| {
            let length = rows.row(record).len();
            ensure!(length.is_multiple_of(block), "its {length} values are no multiple of {block}");
            Ok(())
        })?;

        let longest = rows.longest();
        let record_shape = [&[longest / block.max(1)], &self.block_shape[..]].concat();
        let shape = encoded.records.batched(&record_shape);
        let mut padded = broadcast(&padding.reshaped(&[])?, &shape)?;
        for (record, row) in rows.iter().enumerate() {
            Copier::new(&values, &mut padded).copy(row.start, record * longest, row.len());
        }
        Ok(padded)
    }
}
