//! The messages in a record. A feature stays encoded until it is asked for.

use std::collections::HashMap;

use prost::Message;
use prost::bytes::Bytes;
use tenon_core::{Error, Result, Tensor, Text, error};

use crate::ops::text::quoted;

/// An `Example` is a `SequenceExample` without feature lists.
#[derive(Message)]
pub struct Record {
    #[prost(message, optional, tag = "1")]
    pub features: Option<Map>,
    #[prost(message, optional, tag = "2")]
    pub feature_lists: Option<Map>,
}

#[derive(Message)]
pub struct Map {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Message)]
pub struct Feature {
    #[prost(oneof = "Kind", tags = "1, 2, 3")]
    pub kind: Option<Kind>,
}

#[derive(prost::Oneof)]
pub enum Kind {
    #[prost(message, tag = "1")]
    Strings(BytesList),
    #[prost(message, tag = "2")]
    Floats(FloatList),
    #[prost(message, tag = "3")]
    Ints(Int64List),
}

/// Also a `FeatureList`, whose items are encoded features.
#[derive(Message)]
pub struct BytesList {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub items: Vec<Text>,
}

#[derive(Message)]
pub struct FloatList {
    #[prost(float, repeated, tag = "1")]
    pub items: Vec<f32>,
}

#[derive(Message)]
pub struct Int64List {
    #[prost(int64, repeated, tag = "1")]
    pub items: Vec<i64>,
}

pub fn decode<M: Message + Default>(bytes: impl prost::bytes::Buf) -> Result<M> {
    M::decode(bytes).map_err(|why| error!(InvalidArgument, "it is not a serialized Example: {why}"))
}

/// One key's encoded value in each record.
pub type Cells<'a> = Vec<Option<&'a [u8]>>;

/// A batch of records, or a single one.
pub struct Records<'a> {
    records: Vec<Record>,
    /// For error messages: one for each record, or none.
    names: &'a [Text],
    pub is_batch: bool,
}

impl<'a> Records<'a> {
    pub fn decode(serialized: &Tensor, names: &'a Tensor) -> Result<Self> {
        let is_batch = !serialized.shape().is_empty();
        let mut batch = Self { records: Vec::new(), names: names.data(), is_batch };
        for (row, bytes) in serialized.data::<Text>().iter().enumerate() {
            let record = decode(Bytes::copy_from_slice(bytes));
            batch.records.push(record.map_err(|error| batch.blame(error, row))?);
        }
        Ok(batch)
    }

    /// The cells of each key in one of the records' maps. Of equal entries the last counts.
    pub fn cells(
        &self,
        map: fn(&Record) -> &Option<Map>,
        keys: &[&[Text]],
    ) -> HashMap<Text, Cells<'_>> {
        let empty = |key: &Text| (key.clone(), vec![None; self.records.len()]);
        let mut cells: HashMap<_, _> = keys.iter().copied().flatten().map(empty).collect();
        for (row, record) in self.records.iter().enumerate() {
            for entry in map(record).iter().flat_map(|map| &map.entries) {
                if let Some(cells) = cells.get_mut(&entry.key[..]) {
                    cells[row] = Some(&entry.value[..]);
                }
            }
        }
        cells
    }

    /// These sizes, after that of the batch if there is one.
    pub fn shape(&self, sizes: &[usize]) -> Vec<usize> {
        [&[self.records.len()][..usize::from(self.is_batch)], sizes].concat()
    }

    fn blame(&self, error: Error, row: usize) -> Error {
        let name = self.names.get(row).map_or(row.to_string(), |name| quoted(name));
        error.context(format_args!("record {name}"))
    }

    /// Calls a function for each record's item, and names the record and the key in its error.
    pub fn each<T>(
        &self,
        key: &[u8],
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        items.into_iter().enumerate().try_for_each(|(row, item)| {
            visit(row, item).map_err(|error| {
                self.blame(error.context(format_args!("feature {}", quoted(key))), row)
            })
        })
    }
}
