//! A run's pending changes to its session's [`Resources`](crate::Resources).
//!
//! A run takes effect whole or not at all. So an op never changes a resource such as a lookup table
//! directly. It stages the change in the run's [`Transaction`], which is committed once the run has
//! succeeded and dropped if the run fails.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Result, lock};

/// One run's changes to one resource. Dropping it must leave the resource as it was.
pub trait Staged: Any + Send {
    /// Does the part of committing that can fail, and that no other run notices.
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// Makes the changes visible to other runs.
    fn commit(self: Box<Self>);
}

/// The sequence number of a commit to a resource. All sessions draw from one counter.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Version(u64);

static LATEST_VERSION: AtomicU64 = AtomicU64::new(0);

impl Version {
    /// A version that is later than the start of every transaction so far.
    pub fn next() -> Self {
        Self(LATEST_VERSION.fetch_add(1, Ordering::AcqRel) + 1)
    }
}

/// A run's [`Staged`] changes. A run that fails drops it.
pub struct Transaction {
    /// The changes to each resource, keyed by its address.
    changes: Mutex<BTreeMap<usize, Box<dyn Staged>>>,
    /// The latest commit when the run began.
    start: Version,
    /// Whether the run has read a resource that was committed after `start`.
    has_read_newer: AtomicBool,
}

impl Transaction {
    /// Starts a transaction with no changes.
    #[inline]
    pub fn begin() -> Self {
        let start = Version(LATEST_VERSION.load(Ordering::Acquire));
        Self { changes: Mutex::default(), start, has_read_newer: AtomicBool::new(false) }
    }

    /// Records that the run has read this version of a resource.
    pub fn note_read(&self, version: Version) {
        if version > self.start {
            self.has_read_newer.store(true, Ordering::Relaxed);
        }
    }

    /// Whether the run has read a resource that was committed after its start. This clears the
    /// flag.
    ///
    /// Such a run takes its snapshot of the variables again, so that they are as new as the
    /// resource. Otherwise a key that was just added to a lookup table could pick a row of an
    /// embedding from before that key existed.
    #[inline]
    pub fn take_has_read_newer(&self) -> bool {
        self.has_read_newer.load(Ordering::Relaxed)
            && self.has_read_newer.swap(false, Ordering::Relaxed)
    }

    /// Calls `work` with this run's changes to a resource.
    ///
    /// If there are none yet, `start` creates them. They must keep the resource alive, since its
    /// address is their key.
    pub fn change<T, S: Staged, R>(
        &self,
        resource: &Arc<T>,
        start: impl FnOnce() -> S,
        work: impl FnOnce(&mut S) -> R,
    ) -> R {
        let mut all = lock(&self.changes);
        let staged = all.entry(Arc::as_ptr(resource).addr()).or_insert_with(|| Box::new(start()));
        let staged: &mut dyn Any = &mut **staged;
        work(staged.downcast_mut().expect("a resource has one type of changes"))
    }

    /// Calls `look` with this run's changes to a resource, if there are any.
    pub fn view<T, S: Staged, R>(
        &self,
        resource: &Arc<T>,
        look: impl FnOnce(Option<&S>) -> R,
    ) -> R {
        let all = lock(&self.changes);
        let staged = all.get(&Arc::as_ptr(resource).addr());
        look(staged.and_then(|staged| (&**staged as &dyn Any).downcast_ref()))
    }

    /// Does the part of committing that can fail, and returns a function that completes the commit.
    #[inline]
    pub fn prepare(self) -> Result<impl FnOnce()> {
        let all = self.changes.into_inner().unwrap_or_else(PoisonError::into_inner);
        all.values().try_for_each(|staged| staged.prepare())?;
        Ok(move || all.into_values().for_each(Staged::commit))
    }
}
