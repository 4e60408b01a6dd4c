//! The variables as one run sees them: their values when it began, and its own writes.
//!
//! Writes reach the session together, once the run has succeeded. A run that fails just drops its
//! snapshot.

use std::sync::Arc;

use tenon_core::op::Variable;
use tenon_core::{Fact, Result, Tensor, error};

use crate::buffers::is_alone;
use crate::patch::{Difference, Patch, duplicate};
use crate::plan::Access;
use crate::variables::Variables;

pub(crate) struct Snapshot<'a> {
    variables: &'a Variables,
    /// One for each of a plan's [`Access`]es.
    entries: Vec<Entry<'a>>,
}

pub(crate) struct Entry<'a> {
    access: &'a Access,
    value: Option<Tensor>,
    change: Change,
    /// Sparse updates that `value` lacks. They wait, since the commit may apply them in place.
    patches: Vec<Patch>,
}

/// How an entry's value differs from the session's.
enum Change {
    None,
    /// It is a copy in which some elements were changed.
    Parts(Difference),
    Whole,
}

impl<'a> Snapshot<'a> {
    /// Takes the values that a plan reads, all as of one moment.
    #[inline]
    pub fn take(variables: &'a Variables, accesses: &'a [Access]) -> Self {
        if accesses.is_empty() {
            return Self { variables, entries: Vec::new() };
        }
        let _still = variables.hold_still();
        let entry = |access: &'a Access| Entry {
            access,
            value: if access.is_read { access.cell.value() } else { None },
            change: Change::None,
            patches: Vec::new(),
        };
        Self { variables, entries: accesses.iter().map(entry).collect() }
    }

    /// Takes the values again, but for those that the run has changed.
    #[cold]
    pub fn refresh(&mut self) {
        let _still = self.variables.hold_still();
        for entry in &mut self.entries {
            let is_unchanged = matches!(entry.change, Change::None) && entry.patches.is_empty();
            if entry.access.is_read && is_unchanged {
                entry.value = entry.access.cell.value();
            }
        }
    }

    pub fn entry(&mut self, position: usize) -> &mut Entry<'a> {
        &mut self.entries[position]
    }

    /// Makes all writes visible at once, together with the resources', or fails and makes none.
    /// The caller has the session's turn to write. Returns the values that were replaced.
    pub fn commit(mut self, commit_resources: impl FnOnce()) -> Result<Vec<Tensor>> {
        let _publishing = loop {
            // Only under this lock does a value that no run reads stay unread.
            let publishing = self.variables.publish();
            if self.entries.iter().all(Entry::is_ready) {
                break publishing;
            }
            drop(publishing);
            let mut unready = self.entries.iter_mut().filter(|entry| !entry.is_ready());
            unready.try_for_each(Entry::apply_patches)?;
        };
        commit_resources();
        Ok(self.entries.into_iter().filter_map(Entry::publish).collect())
    }
}

impl Entry<'_> {
    pub fn is_set(&self) -> bool {
        self.value.is_some()
    }

    /// The value, without any sparse updates that still wait.
    pub fn base(&self, variable: &Variable) -> Result<&Tensor> {
        let name = &variable.name;
        let value = self.value.as_ref().ok_or_else(|| {
            error!(
                FailedPrecondition,
                "variable '{name}' is uninitialized: run its initializer first"
            )
        })?;
        // Two nodes may share a name and disagree on the type.
        if value.dtype() != variable.dtype || !variable.shape.admits(value.shape()) {
            variable.check(&Fact::like(value))?;
        }
        Ok(value)
    }

    /// The value, for this node of the plan's graph.
    pub fn read(&mut self, variable: &Variable, node: usize) -> Result<Tensor> {
        if !self.patches.is_empty() {
            self.apply_patches()?;
        }
        let value = self.base(variable)?.clone();
        // The sooner a run lets go of a value, the sooner another can update it in place.
        if self.access.last_reader == Some(node) {
            self.value = None;
        }
        Ok(value)
    }

    /// Replaces the value. Returns the one before, if that was the run's own too.
    pub fn assign(&mut self, value: Tensor) -> Option<Tensor> {
        self.patches.clear();
        let was_own = !matches!(std::mem::replace(&mut self.change, Change::Whole), Change::None);
        self.value.replace(value).filter(|_| was_own)
    }

    /// Changes some elements of a value that is on the host.
    pub fn patch(&mut self, patch: Patch) {
        self.patches.push(patch);
    }

    /// Applies the patches to a value that no one else sees.
    fn apply_patches(&mut self) -> Result<()> {
        let value = self.value.as_mut().expect("only a value is patched");
        if matches!(self.change, Change::None) {
            let spare = self.access.cell.take_spare().and_then(|spare| spare.catch_up(value));
            *value = spare.map_or_else(|| duplicate(value), Ok)?;
            self.change = Change::Parts(Difference::default());
        } else if !is_alone(value.storage()) {
            *value = duplicate(value)?;
        }
        for patch in self.patches.drain(..) {
            patch.apply(value);
            if let Change::Parts(parts) = &mut self.change {
                let parts = std::mem::take(parts).with(&patch, value);
                self.change = parts.map_or(Change::Whole, Change::Parts);
            }
        }
        Ok(())
    }

    /// Whether publishing needs no memory: no patch waits, or the session's value can take them.
    fn is_ready(&self) -> bool {
        // The two owners are the cell and this entry.
        let is_unread = |value: &Tensor| {
            (Arc::strong_count(value.storage()), Arc::weak_count(value.storage())) == (2, 0)
        };
        self.patches.is_empty()
            || (matches!(self.change, Change::None) && self.value.as_ref().is_some_and(is_unread))
    }

    /// Returns the value that the cell has given up, if any.
    fn publish(self) -> Option<Tensor> {
        match self.change {
            Change::Whole => self.access.cell.write(self.value?),
            Change::Parts(parts) => {
                self.access.cell.write_keeping_spare(self.value?, parts);
                None
            }
            Change::None => {
                drop(self.value);
                self.patches.iter().for_each(|patch| self.access.cell.patch(patch));
                None
            }
        }
    }
}
