//! A batch of serialized `Example` or `SequenceExample` records, and the lookup of a key in each.
//! The value under a key is a *feature*, which is a list of strings, floats or integers, or a list
//! of features. It stays encoded until it is read.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use tenon_core::{DType, Dim, Error, Fact, Result, Shape, Tensor, Text, ensure};

use super::column::{Column, ColumnBuilder};
use super::messages::{Entry, Map, read_entries};
use crate::text::quoted;

/// What is known of the records' shape before a run. They are a vector, or one scalar.
pub struct BatchShape(Shape);

impl BatchShape {
    /// Checks the shapes of the records and of their names.
    pub fn new(records: &Fact, names: &Fact) -> Result<Self> {
        let is_flat = records.rank().is_none_or(|rank| rank <= 1);
        ensure!(is_flat, "the records must be a scalar or a vector");

        let name_count = names.shape.count();
        let may_be_empty = name_count.size().is_none_or(|count| count == 0);
        let may_match = name_count.merge(records.shape.count()).is_some();
        ensure!(may_be_empty || may_match, "there must be a name for each record, or none");
        Ok(Self(records.shape.clone()))
    }

    /// The batch's axis, if there is one, followed by these.
    pub fn followed_by(&self, dims: &[Dim]) -> Shape {
        self.0.dims().map_or(Shape::UNKNOWN, |batch| [batch, dims].concat().into())
    }

    /// The shapes of the outputs for `count` sparse tensors that have `own_axes` after the batch's.
    pub fn sparse_outputs(&self, count: usize, own_axes: usize) -> Vec<Shape> {
        let rank = self.0.rank().map_or(Dim::UNKNOWN, |rank| (rank + own_axes).into());
        let indices = Shape::from(vec![Dim::UNKNOWN, rank]);
        let values = Shape::of_rank(1);
        let dense_shape = Shape::from(vec![rank]);
        [indices, values, dense_shape].into_iter().flat_map(|shape| vec![shape; count]).collect()
    }
}

/// A batch of records, or a single one, whose features are still encoded.
pub struct Records<'a> {
    /// The entries of all records' maps.
    entries: Vec<Entry<'a>>,
    /// Where each record's entries end.
    ends: Vec<usize>,
    /// What error messages call each record. If this is empty, they give its position.
    names: &'a [Text],
    /// Whether the outputs have an axis for the records.
    pub is_batch: bool,
}

impl<'a> Records<'a> {
    pub fn decode(serialized: &'a Tensor, names: &'a Tensor) -> Result<Self> {
        let is_batch = !serialized.shape().is_empty();
        let mut batch =
            Self { entries: Vec::new(), ends: Vec::new(), names: names.data(), is_batch };
        for (row, bytes) in serialized.data::<Text>().iter().enumerate() {
            read_entries(bytes, &mut batch.entries)
                .map_err(|error| batch.name_record(error, row))?;
            batch.ends.push(batch.entries.len());
        }
        Ok(batch)
    }

    /// Finds some keys in one of each record's maps. If a map repeats a key, the last counts.
    pub fn select<'b>(&'b self, map: Map, keys: impl Iterator<Item = &'b Text>) -> Selection<'b> {
        let absent = |key: &'b Text| (&key[..], vec![None; self.ends.len()]);
        let mut by_key: ByKey = keys.map(absent).collect();
        let mut start = 0;
        for (row, &end) in self.ends.iter().enumerate() {
            for entry in self.entries[start..end].iter().filter(|entry| entry.map == map) {
                if let Some(encoded) = by_key.get_mut(entry.key) {
                    encoded[row] = Some(entry.value);
                }
            }
            start = end;
        }
        Selection { records: self, by_key }
    }

    /// These sizes, after that of the batch if there is one.
    pub fn batched(&self, sizes: &[usize]) -> Vec<usize> {
        if self.is_batch { [&[self.ends.len()], sizes].concat() } else { sizes.to_vec() }
    }

    fn name_record(&self, error: Error, row: usize) -> Error {
        let name = self.names.get(row).map_or(row.to_string(), |name| quoted(name));
        error.context(format_args!("record {name}"))
    }
}

/// The encoded values of some keys in each record.
pub struct Selection<'a> {
    records: &'a Records<'a>,
    by_key: ByKey<'a>,
}

/// Every entry of every record is looked up here, so the hash is a fast one.
type ByKey<'a> = HashMap<&'a [u8], Vec<Option<&'a [u8]>>, RandomState>;

impl Selection<'_> {
    /// The key must be among those that were selected.
    pub fn get<'a>(&'a self, key: &'a [u8]) -> EncodedColumn<'a> {
        EncodedColumn { records: self.records, key, encoded: &self.by_key[key] }
    }
}

/// One key's encoded feature, or feature list, in each record.
pub struct EncodedColumn<'a> {
    pub records: &'a Records<'a>,
    pub key: &'a [u8],
    /// `None` where a record lacks the key.
    encoded: &'a [Option<&'a [u8]>],
}

impl EncodedColumn<'_> {
    /// Visits each record's position and encoded value. An error gets the record's name and the key.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        for (row, &encoded) in self.encoded.iter().enumerate() {
            visit(row, encoded).map_err(|error| self.name_feature(error, row))?;
        }
        Ok(())
    }

    /// Decodes the features into a row for each record, which is empty where the key is missing.
    pub fn decode(&self, dtype: DType) -> Result<Column> {
        let mut builder = ColumnBuilder::new(dtype);
        self.for_each(|_, feature| {
            builder.push(feature.unwrap_or_default())?;
            Ok(())
        })?;
        builder.finish()
    }

    fn name_feature(&self, error: Error, row: usize) -> Error {
        self.records.name_record(error.context(format_args!("feature {}", quoted(self.key))), row)
    }
}
