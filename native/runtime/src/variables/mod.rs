//! A session's variables.
//!
//! A run takes effect whole or not at all. It starts from a [`Snapshot`] of the variables that it
//! reads, and keeps its writes there. They are committed once every device has finished, and
//! dropped if the run fails. A value is never changed while anything else holds it, so a snapshot
//! copies nothing.
//!
//! A plan may take a variable that it only reads for a constant, and so pack it once. A later
//! write then marks the plan as [`Outdated`].
//!
//! A sparse update is a [`Patch`], and costs what its rows cost:
//!
//! | At the commit | What happens |
//! |---|---|
//! | nothing else holds the value | the patch is applied in place |
//! | a reader or a result holds it | the patch goes into a *spare*, an earlier value that is first brought up to date; then the two swap |
//! | there is no spare, or it is held too | the value is copied, and the old one becomes the spare |

mod cell;
mod patch;
mod snapshot;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub(crate) use cell::{Outdated, VariableCell};
pub(crate) use patch::Patch;
pub(crate) use snapshot::{Access, Snapshot};
use tenon_core::op::Variable;
use tenon_core::{Tensor, lock};

use crate::housekeeping::Tidy;

/// All of a session's variables, by name.
#[derive(Default)]
pub(crate) struct Variables {
    cells: Mutex<HashMap<Arc<str>, Arc<VariableCell>>>,
    /// Makes a commit atomic. It is shared while values are taken from cells, and exclusive while
    /// a run's writes go there.
    commit_lock: RwLock<()>,
}

/// The values that a reset has replaced, by their cells' addresses, for the runs that were under way
/// then. It is unset until that reset.
#[derive(Default)]
pub(crate) struct LastValues(OnceLock<HashMap<usize, Tensor>>);

impl LastValues {
    /// A variable's latest value that is from before the reset. The caller holds the commit lock.
    fn latest(&self, cell: &Arc<VariableCell>) -> Option<Tensor> {
        match self.0.get() {
            Some(values) => values.get(&Arc::as_ptr(cell).addr()).cloned(),
            None => cell.value(),
        }
    }
}

impl Variables {
    /// The variable's cell, which starts out empty.
    pub fn cell(&self, variable: &Variable) -> Arc<VariableCell> {
        lock(&self.cells).entry(variable.name.clone()).or_default().clone()
    }

    /// The present value, if there is one.
    pub fn value(&self, variable: &Variable) -> Option<Tensor> {
        let _reading = self.lock_for_reading();
        self.cell(variable).value()
    }

    /// The value to take for a constant until `outdated` is set. `None` if the variable should be
    /// read in every run instead.
    pub fn freeze(&self, variable: &Variable, outdated: &Arc<Outdated>) -> Option<Tensor> {
        let _reading = self.lock_for_reading();
        self.cell(variable).freeze(outdated)
    }

    /// Makes the present values those that [`Self::reset`] brings back. They are not copied.
    pub fn keep_as_initial(&self) {
        let _writing = self.lock_for_writing();
        lock(&self.cells).values().for_each(|cell| cell.keep_as_initial());
    }

    /// Brings all initial values back at once, and leaves the present ones in `last_values`. The
    /// caller holds the session's writer lock.
    pub fn reset(&self, last_values: &LastValues) {
        let _writing = self.lock_for_writing();
        let cells = lock(&self.cells);
        let by_address = |cell: &Arc<VariableCell>| Some((Arc::as_ptr(cell).addr(), cell.value()?));
        last_values.0.get_or_init(|| cells.values().filter_map(by_address).collect());
        cells.values().for_each(|cell| cell.reset());
    }

    /// Makes the chosen variables uninitialised again, and outdates what was derived from them.
    pub fn clear(&self, is_chosen: impl Fn(&str) -> bool) {
        let _writing = self.lock_for_writing();
        for (name, cell) in lock(&self.cells).iter() {
            if is_chosen(name) {
                cell.clear();
            }
        }
    }

    /// As [`Self::clear`] for one variable, which is also forgotten unless a plan still uses it.
    pub fn remove(&self, name: &str) {
        let _writing = self.lock_for_writing();
        let mut cells = lock(&self.cells);
        let Some(cell) = cells.get(name) else { return };
        cell.clear();
        if Arc::strong_count(cell) == 1 {
            cells.remove(name);
        }
    }

    fn lock_for_reading(&self) -> RwLockReadGuard<'_, ()> {
        self.commit_lock.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_for_writing(&self) -> RwLockWriteGuard<'_, ()> {
        self.commit_lock.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tidy for Variables {
    fn tidy(&self) {
        let old_spares =
            Vec::from_iter(lock(&self.cells).values().filter_map(|cell| cell.take_old_spare()));
        // Freeing takes a while, so it is done after the lock is released.
        drop(old_spares);
    }
}
