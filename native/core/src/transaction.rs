//! What a run has changed in its session's resources, kept back until the run has succeeded.

use std::any::Any;
use std::collections::BTreeMap;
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

/// A run's [`Staged`] changes, by the address of their resource. A run that fails drops it.
#[derive(Default)]
pub struct Transaction(Mutex<BTreeMap<usize, Box<dyn Staged>>>);

impl Transaction {
    /// Works on the changes to a resource. `start` makes them, and must keep the resource alive.
    pub fn change<T, S: Staged, R>(
        &self,
        resource: &Arc<T>,
        start: impl FnOnce() -> S,
        work: impl FnOnce(&mut S) -> R,
    ) -> R {
        let mut all = lock(&self.0);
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
        let all = lock(&self.0);
        let staged = all.get(&Arc::as_ptr(resource).addr());
        look(staged.and_then(|staged| (&**staged as &dyn Any).downcast_ref()))
    }

    /// Commits all changes, unless one cannot be prepared or `last_step` fails.
    #[inline]
    pub fn commit_after(self, last_step: impl FnOnce() -> Result<()>) -> Result<()> {
        let all = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        if all.is_empty() {
            return last_step();
        }
        all.values().try_for_each(|staged| staged.prepare())?;
        last_step()?;
        all.into_values().for_each(Staged::commit);
        Ok(())
    }
}
