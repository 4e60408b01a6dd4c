//! One variable's value, and the plans that depend on its staying as it is.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tenon_core::{Device, Tensor, lock};

use super::patch::{Difference, Patch, Spare};

/// A variable whose writes have outdated plans this often is not taken for a constant again. So an
/// application that alternates between training and evaluation does not keep recompiling.
const MOST_INVALIDATIONS: u32 = 2;

/// A flag that is set when a variable changes, after something was derived from its value.
#[derive(Default)]
pub(crate) struct Outdated(AtomicBool);

impl Outdated {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// Holds one variable's value. Whoever takes or changes it holds the session's commit lock.
#[derive(Default)]
pub(crate) struct VariableCell(Mutex<State>);

#[derive(Default)]
struct State {
    /// `None` until the variable is initialised.
    value: Option<Tensor>,
    /// The value that a reset brings back. While it is the present one too, it costs no memory.
    initial: Option<Tensor>,
    /// An earlier value. A sparse update (a `Patch`) is written into its memory while other runs
    /// still read the present one.
    spare: Option<Spare>,
    /// The flags of the compiled graphs that have taken the value for a constant.
    dependents: Vec<Weak<Outdated>>,
    /// How many writes have outdated such a graph.
    invalidations: u32,
}

impl VariableCell {
    /// Where the present value lies.
    pub fn device(&self) -> Device {
        lock(&self.0).value.as_ref().map_or(Device::Cpu, Tensor::device)
    }

    /// The present value. It stays as it is for as long as it is held, so it needs no copy.
    pub(super) fn value(&self) -> Option<Tensor> {
        lock(&self.0).value.clone()
    }

    /// The value to take for a constant until `outdated` is set, unless it changes too often.
    pub(super) fn freeze(&self, outdated: &Arc<Outdated>) -> Option<Tensor> {
        let mut state = lock(&self.0);
        if state.invalidations >= MOST_INVALIDATIONS {
            return None;
        }
        state.dependents.retain(|dependent| dependent.strong_count() > 0);
        let dependent = Arc::downgrade(outdated);
        if !state.dependents.iter().any(|known| known.ptr_eq(&dependent)) {
            state.dependents.push(dependent);
        }
        state.value.clone()
    }

    /// Replaces the value, and returns the old one.
    pub(super) fn write(&self, value: Tensor) -> Option<Tensor> {
        let mut state = lock(&self.0);
        state.outdate_dependents();
        state.spare = None;
        state.value.replace(value)
    }

    /// Replaces the value by one that differs from it in few elements. The old one becomes the spare.
    pub(super) fn write_keeping_spare(&self, value: Tensor, difference: Difference) {
        let old = self.write(value);
        let mut state = lock(&self.0);
        // The initial value is never let go, so no update could write into it.
        let old = old.filter(|old| !is_same(Some(old), state.initial.as_ref()));
        state.spare = old.and_then(|old| Spare::new(old, difference));
    }

    /// Changes the value in place. No one else may hold it.
    pub(super) fn patch_in_place(&self, patch: &Patch) {
        let mut state = lock(&self.0);
        state.outdate_dependents();
        // The spare does not get this patch, so it records the elements that it now lacks.
        state.spare = state.spare.take().and_then(|spare| spare.missing(patch));
        if let Some(value) = &mut state.value {
            patch.apply(value);
        }
    }

    /// Makes the present value the one that [`Self::reset`] brings back.
    pub(super) fn keep_as_initial(&self) {
        let mut state = lock(&self.0);
        state.initial = state.value.clone();
    }

    /// Brings the initial value back. If it is still there, the plans that use it stay valid.
    pub(super) fn reset(&self) {
        let mut state = lock(&self.0);
        if !is_same(state.value.as_ref(), state.initial.as_ref()) {
            state.outdate_dependents();
            state.spare = None;
            state.value = state.initial.clone();
        }
    }

    /// Makes the variable uninitialised, and forgets its initial value.
    pub(super) fn clear(&self) {
        std::mem::take(&mut *lock(&self.0)).outdate_dependents();
    }

    pub(super) fn take_spare(&self) -> Option<Spare> {
        lock(&self.0).spare.take()
    }

    /// Takes the spare if no update has used it for a long time.
    pub(super) fn take_old_spare(&self) -> Option<Spare> {
        lock(&self.0).spare.take_if(|spare| spare.made_at.is_long_ago())
    }
}

/// Whether two values are one tensor, or are both absent.
fn is_same(first: Option<&Tensor>, second: Option<&Tensor>) -> bool {
    match (first, second) {
        (Some(first), Some(second)) => {
            Arc::ptr_eq(first.storage(), second.storage())
                && first.dtype() == second.dtype()
                && first.shape() == second.shape()
        }
        (first, second) => first.is_none() && second.is_none(),
    }
}

impl State {
    fn outdate_dependents(&mut self) {
        let mut has_outdated = false;
        for outdated in self.dependents.drain(..).filter_map(|dependent| dependent.upgrade()) {
            outdated.0.store(true, Ordering::Release);
            has_outdated = true;
        }
        // The first value of a variable is no sign that it keeps changing.
        if has_outdated && self.value.is_some() {
            self.invalidations += 1;
        }
    }
}
