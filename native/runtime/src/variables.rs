//! A session's variables, and what depends on their staying as they are.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tenon_core::op::Variable;
use tenon_core::{Device, Fact, Result, Tensor, error, lock};

/// A variable that has outdated plans this often is no longer taken for a constant.
const RESTLESS: u32 = 2;

/// All of a session's variables, by name.
#[derive(Default)]
pub(crate) struct Variables(Mutex<HashMap<Arc<str>, Arc<Cell>>>);

impl Variables {
    /// The variable's cell, which starts out empty.
    pub fn cell(&self, variable: &Variable) -> Arc<Cell> {
        lock(&self.0).entry(variable.name.clone()).or_default().clone()
    }

    /// Makes some variables uninitialised again, and outdates what was derived from them.
    pub fn clear(&self, is_chosen: impl Fn(&str) -> bool) {
        for (_, cell) in lock(&self.0).iter().filter(|(name, _)| is_chosen(name)) {
            let old = std::mem::take(&mut *lock(&cell.0));
            let watchers = old.watchers.iter().filter_map(Weak::upgrade);
            watchers.for_each(|outdated| outdated.0.store(true, Ordering::Release));
        }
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

/// One variable's value.
#[derive(Default)]
pub(crate) struct Cell(Mutex<State>);

#[derive(Default)]
struct State {
    value: Option<Tensor>,
    watchers: Vec<Weak<Outdated>>,
    upsets: u32,
}

impl Cell {
    /// The present value. Writes replace a value and never change it, so it needs no copy.
    pub fn read(&self, variable: &Variable) -> Result<Tensor> {
        let name = &variable.name;
        let value = lock(&self.0).value.clone().ok_or_else(|| {
            error!(
                FailedPrecondition,
                "variable '{name}' is uninitialized: run its initializer first"
            )
        })?;
        // Two nodes may share a name and disagree on the type.
        if value.dtype() != variable.dtype || !variable.shape.admits(value.shape()) {
            variable.check(&Fact::like(&value))?;
        }
        Ok(value)
    }

    /// Where the present value lies.
    pub fn device(&self) -> Device {
        lock(&self.0).value.as_ref().map_or(Device::Cpu, Tensor::device)
    }

    /// Replaces the value, and outdates what was derived from the old one, which it returns.
    pub fn write(&self, value: Tensor) -> Option<Tensor> {
        let mut state = lock(&self.0);
        let old = state.value.replace(value);
        let watchers: Vec<_> = state.watchers.drain(..).filter_map(|weak| weak.upgrade()).collect();
        state.upsets += u32::from(old.is_some() && !watchers.is_empty());
        watchers.iter().for_each(|outdated| outdated.0.store(true, Ordering::Release));
        old
    }

    /// The value to take for a constant until `outdated` is set; `None` if it should be read in
    /// every run instead.
    pub fn freeze(&self, outdated: &Arc<Outdated>) -> Option<Tensor> {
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

/// What one run has assigned on GPUs. Other runs must not see it before the work is complete, so
/// it reaches the cells when the run has succeeded. Values on the host go there at once.
#[derive(Default)]
pub(crate) struct Writes(BTreeMap<*const Cell, (Arc<Cell>, Tensor)>);

impl Writes {
    pub fn read(&self, cell: &Arc<Cell>, variable: &Variable) -> Result<Tensor> {
        let Some((_, value)) = self.0.get(&Arc::as_ptr(cell)) else { return cell.read(variable) };
        variable.check(&Fact::like(value)).map(|()| value.clone())
    }

    pub fn is_set(&self, cell: &Arc<Cell>) -> bool {
        self.0.contains_key(&Arc::as_ptr(cell)) || lock(&cell.0).value.is_some()
    }

    /// Returns the value that it has replaced in the cell, if it has yet.
    pub fn write(&mut self, cell: &Arc<Cell>, value: Tensor) -> Option<Tensor> {
        if value.device() == Device::Cpu {
            self.0.remove(&Arc::as_ptr(cell));
            return cell.write(value);
        }
        self.0.insert(Arc::as_ptr(cell), (cell.clone(), value));
        None
    }

    #[inline]
    pub fn publish(self) {
        self.0.into_values().for_each(|(cell, value)| drop(cell.write(value)));
    }
}
