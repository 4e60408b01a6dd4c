//! Things that one caller uses at a time, kept between runs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tenon_core::Result;

/// Locks a mutex whose contents stay valid through a panic, as all of this crate's do.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A stack of unused `T`s. There come to be as many as there were callers at once.
pub(crate) struct Idle<T>(Mutex<Vec<T>>);

impl<T> Default for Idle<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Idle<T> {
    /// Lends one to `work`, with no lock held. One that sees a panic is not used again.
    pub fn lend<R>(
        &self,
        make: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let unused = lock(&self.0).pop();
        let mut item = unused.map_or_else(make, Ok)?;
        let result = work(&mut item);
        lock(&self.0).push(item);
        result
    }
}
