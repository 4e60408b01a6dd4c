//! The variables as one run sees them: their values when it began, and its own writes.
//!
//! Writes reach the session together, once the run has succeeded. A run that fails just drops its
//! snapshot.

use std::sync::Arc;

use tenon_core::op::Variable;
use tenon_core::{Fact, Result, Tensor, error};

use super::patch::{Difference, Patch, duplicate};
use super::{LastValues, VariableCell, Variables};
use crate::devices::is_unshared;

/// What a plan does with one variable.
pub(crate) struct Access {
    /// Where the session keeps the variable's value.
    pub cell: Arc<VariableCell>,
    pub is_read: bool,
    pub is_written: bool,
    /// The node after which the plan needs the value no more, if one is sure to be the last.
    pub last_reader: Option<usize>,
}

/// One run's view of the variables that its plan uses.
pub(crate) struct Snapshot<'a> {
    variables: &'a Variables,
    /// Where the next reset leaves the values that it replaces.
    last_values: &'a LastValues,
    /// One for each of the plan's [`Access`]es.
    entries: Vec<Entry<'a>>,
}

/// One run's view of one variable.
pub(crate) struct Entry<'a> {
    access: &'a Access,
    value: Option<Tensor>,
    change: Change,
    /// Sparse updates that `value` lacks. They wait, since the commit may apply them in place.
    pending_patches: Vec<Patch>,
}

/// How an entry's value differs from the session's.
enum Change {
    /// It is the session's own value.
    None,
    /// It is a copy in which these elements were changed.
    Parts(Difference),
    /// It is another tensor altogether.
    Whole,
}

impl<'a> Snapshot<'a> {
    /// Takes the values that a plan reads, all as of one moment.
    #[inline]
    pub fn take(
        variables: &'a Variables,
        accesses: &'a [Access],
        last_values: &'a LastValues,
    ) -> Self {
        if accesses.is_empty() {
            return Self { variables, last_values, entries: Vec::new() };
        }
        let _reading = variables.lock_for_reading();
        let entry = |access: &'a Access| Entry {
            access,
            value: if access.is_read { access.cell.value() } else { None },
            change: Change::None,
            pending_patches: Vec::new(),
        };
        Self { variables, last_values, entries: accesses.iter().map(entry).collect() }
    }

    /// Takes the values again, except those that the run has changed. After a reset they are those
    /// from just before it, which go with the lookup tables that the run still reads.
    #[cold]
    pub fn refresh(&mut self) {
        let _reading = self.variables.lock_for_reading();
        for entry in &mut self.entries {
            if entry.access.is_read && entry.has_session_value() && entry.pending_patches.is_empty()
            {
                entry.value = self.last_values.latest(&entry.access.cell);
            }
        }
    }

    /// The entry of the plan's access at this position.
    pub fn entry(&mut self, access: usize) -> &mut Entry<'a> {
        &mut self.entries[access]
    }

    /// Makes all writes visible at once, together with those to resources, or fails and makes
    /// none. The caller holds the session's writer lock. Returns the values that were replaced.
    pub fn commit(mut self, commit_resources: impl FnOnce()) -> Result<Vec<Tensor>> {
        let _writing = loop {
            // A pending patch can be applied in place only if no other run holds the value. The
            // lock keeps new runs from taking it between this test and the write.
            let writing = self.variables.lock_for_writing();
            if self.entries.iter().all(Entry::can_publish) {
                break writing;
            }
            // Copying is slow and may fail, so readers are not kept waiting for it.
            drop(writing);
            for entry in &mut self.entries {
                if !entry.can_publish() {
                    entry.apply_patches_to_own_copy()?;
                }
            }
        };
        commit_resources();
        Ok(self.entries.into_iter().filter_map(Entry::publish).collect())
    }
}

impl Entry<'_> {
    /// Whether the variable is initialised.
    pub fn is_set(&self) -> bool {
        self.value.is_some()
    }

    /// The value, without the sparse updates that are pending.
    pub fn unpatched(&self, variable: &Variable) -> Result<&Tensor> {
        let name = &variable.name;
        let value = self.value.as_ref().ok_or_else(|| {
            error!(
                FailedPrecondition,
                "variable '{name}' is uninitialized: run its initializer first"
            )
        })?;
        // Two nodes may share a name and disagree on the type. The full check allocates, so it is
        // made only to get its error.
        if value.dtype() != variable.dtype || !variable.shape.admits(value.shape()) {
            variable.check(&Fact::like(value))?;
        }
        Ok(value)
    }

    /// The value, as this node of the plan's graph reads it.
    pub fn read(&mut self, variable: &Variable, node: usize) -> Result<Tensor> {
        if !self.pending_patches.is_empty() {
            self.apply_patches_to_own_copy()?;
        }
        let value = self.unpatched(variable)?.clone();
        // The sooner a run lets go of a value, the sooner another can update it in place.
        if self.access.last_reader == Some(node) {
            self.value = None;
        }
        Ok(value)
    }

    /// Replaces the value. Returns the one before, if the run had made that too.
    pub fn assign(&mut self, value: Tensor) -> Option<Tensor> {
        let had_session_value = self.has_session_value();
        self.pending_patches.clear();
        self.change = Change::Whole;
        let before = self.value.replace(value);
        if had_session_value { None } else { before }
    }

    /// Changes some elements of a value that is on the host.
    pub fn patch(&mut self, patch: Patch) {
        self.pending_patches.push(patch);
    }

    fn has_session_value(&self) -> bool {
        matches!(self.change, Change::None)
    }

    /// Applies the pending patches, after making sure that no one else sees the value.
    fn apply_patches_to_own_copy(&mut self) -> Result<()> {
        let has_session_value = self.has_session_value();
        let value = self.value.as_mut().expect("only a value is patched");
        if has_session_value {
            // The spare is an earlier value of the variable. Copying the few elements that it lacks
            // is cheaper than copying the whole tensor.
            let spare = self.access.cell.take_spare().and_then(|spare| spare.catch_up(value));
            *value = match spare {
                Some(spare) => spare,
                None => duplicate(value)?,
            };
            self.change = Change::Parts(Difference::default());
        } else if !is_unshared(value.storage()) {
            *value = duplicate(value)?;
        }

        for patch in self.pending_patches.drain(..) {
            patch.apply(value);
            if let Change::Parts(difference) = &mut self.change {
                let difference = std::mem::take(difference).including(&patch, value);
                self.change = difference.map_or(Change::Whole, Change::Parts);
            }
        }
        Ok(())
    }

    /// Whether publishing needs no copy: no patch is pending, or the session's value can take the
    /// patches in place.
    fn can_publish(&self) -> bool {
        /// The references that are no readers: that of the variable's cell, and that of this entry.
        const OWN_REFERENCES: usize = 2;
        let has_no_reader = |value: &Tensor| {
            Arc::strong_count(value.storage()) == OWN_REFERENCES
                && Arc::weak_count(value.storage()) == 0
        };
        self.pending_patches.is_empty()
            || (self.has_session_value() && self.value.as_ref().is_some_and(has_no_reader))
    }

    /// Writes the changes to the variable's cell. Returns the value that the cell has given up.
    fn publish(self) -> Option<Tensor> {
        let cell = &self.access.cell;
        match self.change {
            Change::Whole => cell.write(self.value?),
            Change::Parts(difference) => {
                cell.write_keeping_spare(self.value?, difference);
                None
            }
            Change::None => {
                // The cell must be the value's only owner.
                drop(self.value);
                self.pending_patches.iter().for_each(|patch| cell.patch_in_place(patch));
                None
            }
        }
    }
}
