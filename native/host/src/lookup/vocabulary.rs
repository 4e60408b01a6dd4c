//! A table from strings to ids, as a tokenizer reads it.

use tenon_core::{Environment, Result, ensure};

use super::store::VisibleEntries;
use super::table::LookupTable;

/// The id of a string that a table has but its vocabulary does not.
const NO_ID: [u8; 8] = (-1i64).to_ne_bytes();

/// The strings that a table has int64 ids for. All threads of a run can read it at once.
pub struct Vocabulary<'a> {
    entries: VisibleEntries<'a>,
    longest: usize,
}

impl Vocabulary<'_> {
    pub fn contains(&self, text: &[u8]) -> bool {
        self.entries.get(text).is_some_and(|id| id != NO_ID)
    }

    /// No string has more bytes.
    pub fn longest(&self) -> usize {
        self.longest
    }
}

impl LookupTable {
    /// Calls a function with the vocabulary that this run sees.
    pub(crate) fn as_vocabulary<T>(
        &self,
        environment: Environment,
        read: impl FnOnce(&Vocabulary) -> Result<T>,
    ) -> Result<T> {
        let has_scalars = self.keys.shape.is_empty() && self.values.shape.is_empty();
        ensure!(has_scalars, "table {} must have scalars to be a vocabulary", self.name);
        self.read(environment, |entries| {
            read(&Vocabulary { longest: entries.longest_key(), entries })
        })
    }
}
