//! A session's variables, and what depends on their staying as they are.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use tenon_core::op::Variable;
use tenon_core::{Device, Tensor, lock};

use crate::janitor::Tidy;
use crate::patch::{Difference, Patch, Spare};

/// A variable that has outdated plans this often is no longer taken for a constant.
const RESTLESS: u32 = 2;

/// All of a session's variables, by name.
#[derive(Default)]
pub(crate) struct Variables {
    cells: Mutex<HashMap<Arc<str>, Arc<Cell>>>,
    /// Shared while values are taken from cells, and exclusive while a run's writes go there.
    gate: RwLock<()>,
}

impl Variables {
    /// The variable's cell, which starts out empty.
    pub fn cell(&self, variable: &Variable) -> Arc<Cell> {
        lock(&self.cells).entry(variable.name.clone()).or_default().clone()
    }

    /// Keeps all cells as they are, for taking their values.
    pub fn hold_still(&self) -> RwLockReadGuard<'_, ()> {
        self.gate.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps all others from taking values, for changing cells.
    pub fn publish(&self) -> RwLockWriteGuard<'_, ()> {
        self.gate.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The present value, if there is one.
    pub fn value(&self, variable: &Variable) -> Option<Tensor> {
        let _still = self.hold_still();
        self.cell(variable).value()
    }

    /// The value to take for a constant until `outdated` is set; `None` if it should be read in
    /// every run instead.
    pub fn freeze(&self, variable: &Variable, outdated: &Arc<Outdated>) -> Option<Tensor> {
        let _still = self.hold_still();
        self.cell(variable).freeze(outdated)
    }
}

impl Tidy for Variables {
    fn tidy(&self) {
        let unused = |cell: &Arc<Cell>| lock(&cell.0).spare.take_if(|it| it.since.is_long_ago());
        let spares = Vec::from_iter(lock(&self.cells).values().filter_map(unused));
        drop(spares);
    }
}

/// Says that a variable has changed since something was derived from it.
#[derive(Default)]
pub(crate) struct Outdated(AtomicBool);

impl Outdated {
    pub fn get(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// One variable's value. It is taken under [`Variables::hold_still`], and changed under
/// [`Variables::publish`].
#[derive(Default)]
pub(crate) struct Cell(Mutex<State>);

#[derive(Default)]
struct State {
    value: Option<Tensor>,
    spare: Option<Spare>,
    watchers: Vec<Weak<Outdated>>,
    upsets: u32,
}

impl Cell {
    /// The present value. It stays as it is for as long as it is held, so it needs no copy.
    pub fn value(&self) -> Option<Tensor> {
        lock(&self.0).value.clone()
    }

    /// Where the present value lies.
    pub fn device(&self) -> Device {
        lock(&self.0).value.as_ref().map_or(Device::Cpu, Tensor::device)
    }

    /// Replaces the value, and outdates what was derived from the old one, which it returns.
    pub fn write(&self, value: Tensor) -> Option<Tensor> {
        let mut state = lock(&self.0);
        state.outdate_watchers();
        state.spare = None;
        state.value.replace(value)
    }

    /// As [`Self::write`], for a value that differs from the old one in some parts only.
    pub fn write_keeping_spare(&self, value: Tensor, parts: Difference) {
        let spare = self.write(value).and_then(|old| Spare::new(old, parts));
        lock(&self.0).spare = spare;
    }

    /// Changes the value in place. No one else may hold it.
    pub fn patch(&self, patch: &Patch) {
        let mut state = lock(&self.0);
        state.outdate_watchers();
        state.spare = state.spare.take().and_then(|spare| spare.behind(patch));
        state.value.iter_mut().for_each(|value| patch.apply(value));
    }

    pub fn take_spare(&self) -> Option<Spare> {
        lock(&self.0).spare.take()
    }

    fn freeze(&self, outdated: &Arc<Outdated>) -> Option<Tensor> {
        let mut state = lock(&self.0);
        if state.upsets >= RESTLESS {
            return None;
        }
        state.watchers.retain(|weak| weak.strong_count() > 0);
        let watcher = Arc::downgrade(outdated);
        if !state.watchers.iter().any(|known| known.ptr_eq(&watcher)) {
            state.watchers.push(watcher);
        }
        state.value.clone()
    }
}

impl State {
    fn outdate_watchers(&mut self) {
        let watchers: Vec<_> = self.watchers.drain(..).filter_map(|weak| weak.upgrade()).collect();
        self.upsets += u32::from(self.value.is_some() && !watchers.is_empty());
        watchers.iter().for_each(|outdated| outdated.0.store(true, Ordering::Release));
    }
}
