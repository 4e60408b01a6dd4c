//! A lookup table's entries in a session, and one run's changes to them.
//!
//! A run's changes wait in its transaction. If the run succeeds, the transaction calls `prepare`,
//! which may still refuse them, and then `commit`, which cannot fail.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tenon_core::{Resource, Result, Staged, Version, error};

use super::entries::Entries;

/// What a session keeps for one table.
#[derive(Default)]
pub(super) struct Store(RwLock<Committed>);

/// What successful runs have written.
#[derive(Clone, Default)]
pub(super) struct Committed {
    /// `None` until something is written. A forked table shares them until it is changed.
    pub entries: Option<Arc<Entries>>,
    /// The version of the latest commit. Runs note it when they read, so that the session can tell
    /// whether the entries are newer than the variables that a run has seen.
    pub version: Version,
}

impl Resource for Store {
    fn fork(&self) -> Self {
        Self(RwLock::new(self.read().clone()))
    }
}

impl Store {
    pub fn read(&self) -> RwLockReadGuard<'_, Committed> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Committed> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Committed {
    fn contains(&self, key: &[u8]) -> bool {
        self.entries.as_ref().is_some_and(|entries| entries.contains_key(key))
    }
}

/// One run's changes, which only that run sees until it has succeeded.
pub(super) struct PendingChanges {
    store: Arc<Store>,
    /// The table's name, if it may be filled only once.
    static_name: Option<String>,
    /// Whether `added` takes the place of all the committed entries.
    replaces_all: bool,
    added: Entries,
    /// The committed keys that are to go. None of them is in `added`.
    removed: HashSet<Box<[u8]>>,
    /// How many keys of `added` were not committed before. It gives the size without a search.
    new_key_count: usize,
}

impl PendingChanges {
    pub fn new(store: Arc<Store>, static_name: Option<String>) -> Self {
        Self {
            store,
            static_name,
            replaces_all: false,
            added: Entries::new(),
            removed: HashSet::new(),
            new_key_count: 0,
        }
    }

    pub fn replace_all(&mut self, entries: Entries) {
        self.replaces_all = true;
        self.added = entries;
        self.removed.clear();
    }

    pub fn insert(&mut self, entries: Entries) -> Result<()> {
        self.added.reserve_for(&entries)?;
        let committed = self.store.read();
        for key in entries.keys() {
            self.removed.remove(key);
            if !self.added.contains_key(key) && !committed.contains(key) {
                self.new_key_count += 1;
            }
        }
        self.added.absorb(entries);
        Ok(())
    }

    pub fn remove(&mut self, key: &[u8]) {
        if !self.replaces_all && self.store.read().contains(key) {
            self.removed.insert(key.into());
        } else if self.added.contains_key(key) {
            self.new_key_count = self.new_key_count.saturating_sub(1);
        }
        self.added.remove(key);
    }

    /// Whether the run has set or removed a key.
    fn overrides(&self, key: &[u8]) -> bool {
        self.added.contains_key(key) || self.removed.contains(key)
    }
}

impl Staged for PendingChanges {
    fn prepare(&self) -> Result<()> {
        let mut committed = self.store.write();
        let Some(entries) = &mut committed.entries else { return Ok(()) };
        match &self.static_name {
            // Another run has filled the static table since this one found it empty.
            Some(name) if ***entries != *self.added => Err(error!(
                FailedPrecondition,
                "table {name} was initialized meanwhile, with other entries"
            )),
            // The commit cannot fail, so the room for it is made here.
            None if !self.replaces_all => {
                if Arc::get_mut(entries).is_none() {
                    *entries = Arc::new(entries.duplicate()?);
                }
                unshared(entries).reserve_for(&self.added)
            }
            _ => Ok(()),
        }
    }

    fn commit(self: Box<Self>) {
        let Self { store, replaces_all, added, removed, .. } = *self;
        let mut committed = store.write();
        committed.version = Version::next();
        match &mut committed.entries {
            Some(entries) if !replaces_all => {
                let entries = unshared(entries);
                entries.absorb(added);
                removed.iter().for_each(|key| entries.remove(key));
            }
            entries => *entries = Some(Arc::new(added)),
        }
    }
}

/// A table is forked only once no run uses it. So entries that `prepare` has found or made unshared
/// stay so.
fn unshared(entries: &mut Arc<Entries>) -> &mut Entries {
    Arc::get_mut(entries).expect("shared entries are copied before they are changed")
}

/// The entries as one run sees them: the committed ones, with its own changes on top.
pub(super) struct VisibleEntries<'a> {
    /// `None` if there are none, or if the run has replaced them all.
    committed: Option<&'a Entries>,
    changes: Option<&'a PendingChanges>,
}

impl<'a> VisibleEntries<'a> {
    pub fn new(committed: Option<&'a Entries>, changes: Option<&'a PendingChanges>) -> Self {
        let are_replaced = changes.is_some_and(|changes| changes.replaces_all);
        Self { committed: if are_replaced { None } else { committed }, changes }
    }

    /// Whether anything was ever written, even if that was no entry at all.
    pub fn were_written(&self) -> bool {
        self.committed.is_some() || self.changes.is_some()
    }

    pub fn len(&self) -> usize {
        match (self.committed, self.changes) {
            (None, None) => 0,
            (None, Some(changes)) => changes.added.len(),
            (Some(committed), None) => committed.len(),
            (Some(committed), Some(changes)) => {
                (committed.len() + changes.new_key_count).saturating_sub(changes.removed.len())
            }
        }
    }

    /// No key has more bytes.
    pub fn longest_key(&self) -> usize {
        let added = self.changes.map(|changes| &changes.added);
        self.committed.into_iter().chain(added).map(Entries::longest_key).max().unwrap_or(0)
    }

    pub fn get(&self, key: &[u8]) -> Option<&'a [u8]> {
        if let Some(changes) = self.changes {
            if let Some(value) = changes.added.get(key) {
                return Some(value);
            }
            if changes.removed.contains(key) {
                return None;
            }
        }
        self.committed?.get(key).map(|value| &**value)
    }

    /// All keys with their values, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let is_overridden = |key: &[u8]| self.changes.is_some_and(|changes| changes.overrides(key));
        let committed = self.committed.into_iter().flat_map(|entries| entries.iter());
        let kept = committed.filter(move |(key, _)| !is_overridden(key));
        let added = self.changes.into_iter().flat_map(|changes| changes.added.iter());
        kept.chain(added).map(|(key, value)| (&**key, &**value))
    }
}
