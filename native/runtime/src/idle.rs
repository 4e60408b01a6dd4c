//! Things that one caller uses at a time, kept between runs.

use std::sync::Mutex;

use tenon_core::lock;

use crate::janitor::Moment;

/// A stack of unused `T`s, each with when it was last used. There come to be as many as there were
/// callers at once; those that fewer callers leave at the bottom grow old.
/// They are boxed, since a small run would notice moving them.
pub(crate) struct Idle<T>(Mutex<Vec<(Box<T>, Moment)>>);

impl<T> Default for Idle<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Idle<T> {
    /// Lends one to `work`, with no lock held. One that sees a panic is not used again.
    #[inline]
    pub fn lend<R>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let unused = lock(&self.0).pop();
        let mut item = unused.map_or_else(|| Box::new(make()), |(item, _)| item);
        let result = work(&mut item);
        lock(&self.0).push((item, Moment::now()));
        result
    }

    /// Drops those that were last used long ago.
    pub fn drop_old(&self) {
        let old = Vec::from_iter(lock(&self.0).extract_if(.., |(_, used)| used.is_long_ago()));
        drop(old);
    }

    /// Drops those that are not in use.
    pub fn clear(&self) {
        let unused = std::mem::take(&mut *lock(&self.0));
        drop(unused);
    }
}
