//! What a run has changed in its session's resources, kept back until the run has succeeded.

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

/// Orders the commits to resources, in all sessions.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Version(u64);

static LATEST_VERSION: AtomicU64 = AtomicU64::new(0);

impl Version {
    /// One that is later than the start of every transaction so far.
    pub fn next() -> Self {
        Self(LATEST_VERSION.fetch_add(1, Ordering::AcqRel) + 1)
    }
}

/// A run's [`Staged`] changes. A run that fails drops it.
pub struct Transaction {
    /// By the address of their resource.
    changes: Mutex<BTreeMap<usize, Box<dyn Staged>>>,
    start: Version,
    has_read_newer: AtomicBool,
}

impl Transaction {
    /// One with no changes yet.
    #[inline]
    pub fn begin() -> Self {
        let start = Version(LATEST_VERSION.load(Ordering::Acquire));
        Self { changes: Mutex::default(), start, has_read_newer: AtomicBool::new(false) }
    }

    /// Says that the run has read a resource as this commit left it.
    pub fn note_read(&self, version: Version) {
        if version > self.start {
            self.has_read_newer.store(true, Ordering::Relaxed);
        }
    }

    /// Whether the run has read, since the last time of asking, what was committed after its start.
    #[inline]
    pub fn take_has_read_newer(&self) -> bool {
        self.has_read_newer.load(Ordering::Relaxed)
            && self.has_read_newer.swap(false, Ordering::Relaxed)
    }

    /// Works on the changes to a resource. `start` makes them, and must keep the resource alive.
    pub fn change<T, S: Staged, R>(
        &self,
        resource: &Arc<T>,
        start: impl FnOnce() -> S,
        work: impl FnOnce(&mut S) -> R,
    ) -> R {
        let mut all = lock(&self.changes);
        let staged: &mut dyn Any =
            &mut **all.entry(Arc::as_ptr(resource).addr()).or_insert_with(|| Box::new(start()));
        work(staged.downcast_mut().expect("a resource has one type of changes"))
    }

    /// Looks at the changes to a resource, if there are any.
    pub fn view<T, S: Staged, R>(
        &self,
        resource: &Arc<T>,
        look: impl FnOnce(Option<&S>) -> R,
    ) -> R {
        let all = lock(&self.changes);
        let staged = all.get(&Arc::as_ptr(resource).addr());
        look(staged.and_then(|staged| (&**staged as &dyn Any).downcast_ref()))
    }

    /// Does the part of committing that can fail. Returns the rest.
    #[inline]
    pub fn prepare(self) -> Result<impl FnOnce()> {
        let all = self.changes.into_inner().unwrap_or_else(PoisonError::into_inner);
        all.values().try_for_each(|staged| staged.prepare())?;
        Ok(move || all.into_values().for_each(Staged::commit))
    }
}
