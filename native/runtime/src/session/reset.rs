//! Putting a session's variables and resources back into their initial state.
//!
//! Nothing is copied. A variable keeps a reference to its initial value, and the resources that runs
//! use are forks of the initial ones. A run that is under way at a reset finishes on the state that
//! it began with, and its changes are dropped.

use std::mem;
use std::sync::Arc;

use tenon_core::{Resources, Result};

use super::Session;
use crate::interrupts::Interrupts;

impl Session {
    /// Makes the present state the one that [`Self::reset`] brings back.
    pub fn keep_state_as_initial(&mut self) {
        self.variables.keep_as_initial();
        let resources = self.resources.get_mut();
        *resources = Arc::new(Resources::based_on(resources.clone()));
    }

    /// Brings the initial state back, which is empty unless one was kept. It first waits for any run
    /// that updates variables, and fails only if that wait is ended.
    pub fn reset(&self, interrupts: Interrupts) -> Result<()> {
        let writer = interrupts.lock(&self.writer_lock)?;
        let mut resources = self.resources.write();
        self.variables.reset();
        let fresh = resources.base().cloned().map(Resources::based_on).unwrap_or_default();
        let replaced = mem::replace(&mut *resources, Arc::new(fresh));

        // Freeing takes a while, and runs need the locks.
        drop(resources);
        drop(writer);
        drop(replaced);
        Ok(())
    }
}
