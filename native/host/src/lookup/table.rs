//! A lookup table's declaration, and the operations on the entries that a session keeps for it.
//!
//! A run's changes wait in its transaction, where only that run sees them, and are committed if it
//! succeeds. Each key and each value is handled as a *row* of bytes, which a `Column` converts to
//! and from tensors.

use std::cell::LazyCell;
use std::sync::Arc;

use tenon_core::{DType, Dim, Environment, Error, Result, Shape, Tensor, Text, ensure, error};

use super::buckets::Buckets;
use super::column::{Column, Row};
use super::entries::Entries;
use super::store::{PendingChanges, Store, VisibleEntries};

/// A table as a model declares it.
#[derive(Debug, PartialEq)]
pub struct LookupTable {
    /// Tables with the same name share their entries within a session. Errors show it too.
    pub name: String,
    /// The type and the shape of each key.
    pub keys: Column,
    /// The type and the shape of each value.
    pub values: Column,
    /// How it may change.
    pub kind: TableKind,
}

/// How a table may change.
#[derive(Debug, PartialEq)]
pub enum TableKind {
    /// It is filled once, and cannot be read before that.
    Static,
    /// It starts out empty.
    Mutable,
    /// It is mutable, and is exported and imported as an array of buckets. This is TensorFlow's
    /// `MutableDenseHashTable`.
    Dense(Buckets),
}

/// How a tensor divides into keys.
struct KeyLayout {
    key_count: usize,
    /// The shape of a tensor with a value for each key.
    values_shape: Vec<usize>,
}

impl LookupTable {
    /// Checks the type of some keys, and then that of values if a second type is given.
    pub fn check_types(&self, given: impl IntoIterator<Item = DType>) -> Result<()> {
        let columns = [("keys", &self.keys), ("values", &self.values)];
        for ((what, column), dtype) in columns.into_iter().zip(given) {
            ensure!(dtype == column.dtype, "table {} cannot have {what} of {dtype}", self.name);
        }
        Ok(())
    }

    /// The shape of the values for a tensor of keys, whose last axes are those of one key.
    pub(super) fn values_shape(&self, keys: &Shape) -> Result<Shape> {
        let Some(dims) = keys.dims() else { return Ok(Shape::UNKNOWN) };
        let key_shape = &self.keys.shape;
        let (batch, last_axes) = dims.split_at(dims.len().saturating_sub(key_shape.len()));
        let fits = Shape::from(last_axes).admits(key_shape);
        ensure!(fits, "the keys' shape {keys} must end with {key_shape:?}");

        let value_dims = self.values.shape.iter().map(|&size| Dim::from(size));
        Ok(batch.iter().copied().chain(value_dims).collect())
    }

    /// The ranks of the keys and of the values that [`Self::export`] gives.
    pub(super) fn exported_ranks(&self) -> [usize; 2] {
        match self.kind {
            TableKind::Dense(_) => [2, 2],
            _ => [1 + self.keys.shape.len(), 1 + self.values.shape.len()],
        }
    }

    pub(super) fn is_initialised(&self, environment: Environment) -> bool {
        self.read(environment, |_| Ok(())).is_ok()
    }

    /// A table that is not initialised has no entries.
    pub(super) fn len(&self, environment: Environment) -> usize {
        self.read(environment, |entries| Ok(entries.len())).unwrap_or(0)
    }

    /// The default is one value, or one for each key.
    pub(super) fn find(
        &self,
        environment: Environment,
        keys: &Tensor,
        default: &Tensor,
    ) -> Result<Tensor> {
        let KeyLayout { key_count, values_shape } = self.layout_of(keys)?;
        let value_shape = &self.values.shape;
        let has_one_default = default.shape() == value_shape;
        ensure!(
            has_one_default || default.shape() == values_shape,
            "the default must have the shape {value_shape:?} or {values_shape:?}, not {:?}",
            default.shape()
        );

        let mut found = Tensor::zeros(self.values.dtype, &values_shape)?;
        self.read(environment, |entries| {
            // The empty string often marks a missing value. It is looked up once, since glibc's
            // `memcmp` for AVX-512 is very slow on the dangling pointer of an empty slice.
            let of_empty_key = LazyCell::new(|| entries.get(&[]));
            for row in 0..key_count {
                let key = self.key(keys, row)?;
                let value = match if key.is_empty() { *of_empty_key } else { entries.get(&key) } {
                    Some(value) => value.into(),
                    None => self.values.row(default, if has_one_default { 0 } else { row }),
                };
                self.values.set_row(&mut found, row, &value);
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub(super) fn insert(
        &self,
        environment: Environment,
        keys: &Tensor,
        values: &Tensor,
    ) -> Result<()> {
        let entries = self.entries_of(keys, values)?;
        self.check_mutable()?;
        self.change(environment, |changes| changes.insert(entries))
    }

    pub(super) fn remove(&self, environment: Environment, keys: &Tensor) -> Result<()> {
        let rows = 0..self.layout_of(keys)?.key_count;
        let keys = rows.map(|row| self.key(keys, row)).collect::<Result<Vec<_>>>()?;
        self.check_mutable()?;
        self.change(environment, |changes| keys.iter().for_each(|key| changes.remove(key)));
        Ok(())
    }

    /// Replaces all entries. A static table that is filled takes only the same entries again.
    pub(super) fn import(
        &self,
        environment: Environment,
        keys: &Tensor,
        values: &Tensor,
    ) -> Result<()> {
        let imported = match &self.kind {
            TableKind::Dense(buckets) => self.entries_of_buckets(buckets, keys, values)?,
            _ => self.entries_of(keys, values)?,
        };
        if self.kind != TableKind::Static || !self.is_initialised(environment) {
            self.change(environment, |changes| changes.replace_all(imported));
            return Ok(());
        }

        self.read(environment, |present| {
            let is_imported = |(key, value)| imported.get(key).map(|it| &**it) == Some(value);
            if present.len() != imported.len() || !present.iter().all(is_imported) {
                return Err(self.state_error("was initialized already, with other entries"));
            }
            Ok(())
        })
    }

    /// All keys, and their values.
    pub(super) fn export(&self, environment: Environment) -> Result<[Tensor; 2]> {
        self.read(environment, |entries| {
            // The entries are sorted so that equal tables give equal checkpoints.
            let mut sorted = Vec::from_iter(entries.iter());
            sorted.sort_unstable();
            if let TableKind::Dense(buckets) = &self.kind {
                return buckets.arrange(&self.keys, &self.values, &sorted);
            }
            let keys = self.keys.stack(sorted.iter().map(|&(key, _)| key))?;
            let values = self.values.stack(sorted.iter().map(|&(_, value)| value))?;
            Ok([keys, values])
        })
    }

    fn layout_of(&self, keys: &Tensor) -> Result<KeyLayout> {
        // This checks that the tensor's shape ends with that of a key.
        self.values_shape(&Shape::of_sizes(keys.shape()))?;
        let batch = &keys.shape()[..keys.shape().len() - self.keys.shape.len()];
        let values_shape = [batch, &self.values.shape].concat();
        Ok(KeyLayout { key_count: batch.iter().product(), values_shape })
    }

    fn key<'a>(&self, keys: &'a Tensor, row: usize) -> Result<Row<'a>> {
        let key = self.keys.row(keys, row);
        let is_marker = matches!(&self.kind, TableKind::Dense(buckets) if buckets.is_marker(&key));
        ensure!(!is_marker, "the table's empty key and deleted key cannot be used as keys");
        Ok(key)
    }

    /// Pairs keys with their values. If a key comes with different values, the last counts, except
    /// that a static table refuses them.
    fn entries_of(&self, keys: &Tensor, values: &Tensor) -> Result<Entries> {
        let KeyLayout { key_count, values_shape } = self.layout_of(keys)?;
        let fits = values.shape() == values_shape;
        ensure!(fits, "keys {keys} need values of shape {values_shape:?}, not {values}");

        let mut entries = Entries::new();
        entries.reserve(key_count)?;
        for row in 0..key_count {
            let value = self.values.row(values, row);
            let earlier = entries.insert(&self.key(keys, row)?, &value)?;
            if self.kind == TableKind::Static && earlier.is_some_and(|earlier| *earlier != *value) {
                let key = describe_key(keys, row);
                return Err(self.state_error(&format!("is given two values for the key {key}")));
            }
        }
        Ok(entries)
    }

    /// The entries in the two matrices that a dense table exports.
    fn entries_of_buckets(
        &self,
        buckets: &Buckets,
        keys: &Tensor,
        values: &Tensor,
    ) -> Result<Entries> {
        let count = keys.shape().first().copied().unwrap_or(0);
        let fit = self.keys.has_rows(keys, count) && self.values.has_rows(values, count);
        ensure!(fit, "{keys} and {values} are not the buckets of table {}", self.name);

        let mut entries = Entries::new();
        for bucket in 0..count {
            let key = self.keys.row(keys, bucket);
            if !buckets.is_marker(&key) {
                entries.insert(&key, &self.values.row(values, bucket))?;
            }
        }
        Ok(entries)
    }

    fn store(&self, environment: Environment) -> Arc<Store> {
        environment.resources.get(&self.name)
    }

    /// Calls a function with the entries that this run sees. No commit changes them meanwhile.
    pub(super) fn read<T>(
        &self,
        environment: Environment,
        read: impl FnOnce(VisibleEntries) -> Result<T>,
    ) -> Result<T> {
        let store = self.store(environment);
        environment.transaction.view(&store, |changes| {
            let committed = store.read();
            // This lets the session tell whether the entries are newer than the run's variables.
            environment.transaction.note_read(committed.version);
            let entries = VisibleEntries::new(committed.entries.as_deref(), changes);
            if self.kind == TableKind::Static && !entries.were_written() {
                return Err(self.state_error("is not initialized: run its initializer first"));
            }
            read(entries)
        })
    }

    /// Calls a function with this run's changes, which start out empty.
    fn change<T>(
        &self,
        environment: Environment,
        change: impl FnOnce(&mut PendingChanges) -> T,
    ) -> T {
        let store = self.store(environment);
        let begin = || {
            let static_name = (self.kind == TableKind::Static).then(|| self.name.clone());
            PendingChanges::new(store.clone(), static_name)
        };
        environment.transaction.change(&store, begin, change)
    }

    fn check_mutable(&self) -> Result<()> {
        ensure!(self.kind != TableKind::Static, "table {} is not mutable", self.name);
        Ok(())
    }

    fn state_error(&self, complaint: &str) -> Error {
        error!(FailedPrecondition, "table {} {complaint}", self.name)
    }
}

/// One of a tensor's scalar keys, as an error shows it.
fn describe_key(keys: &Tensor, position: usize) -> String {
    if keys.dtype() == DType::String {
        return format!("'{}'", String::from_utf8_lossy(&keys.data::<Text>()[position]));
    }
    match keys.ints() {
        Some(ints) => ints[position].to_string(),
        None => format!("at position {position}"),
    }
}
