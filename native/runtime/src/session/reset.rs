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
use crate::variables::LastValues;

/// The state that belongs to the time between two resets. A run keeps the one that it began in.
#[derive(Default)]
pub(super) struct Epoch {
    /// What host ops keep between runs, such as lookup tables.
    pub resources: Arc<Resources>,
    /// The variables that go with those resources, once a reset has ended the epoch.
    pub last_values: LastValues,
}

impl Epoch {
    /// An epoch whose resources start as these, or else empty.
    fn starting_from(initial: Option<&Arc<Resources>>) -> Arc<Self> {
        let resources = initial.cloned().map(Resources::based_on).unwrap_or_default();
        Arc::new(Self { resources: Arc::new(resources), last_values: LastValues::default() })
    }
}

impl Session {
    /// Makes the present state the one that [`Self::reset`] brings back.
    pub fn keep_state_as_initial(&mut self) {
        self.variables.keep_as_initial();
        let epoch = self.epoch.get_mut();
        *epoch = Epoch::starting_from(Some(&epoch.resources));
    }

    /// Brings the initial state back, which is empty unless one was kept. It first waits for any run
    /// that updates variables, and fails only if that wait is ended.
    pub fn reset(&self, interrupts: Interrupts) -> Result<()> {
        let writer = interrupts.lock(&self.writer_lock)?;
        let mut epoch = self.epoch.write();
        self.variables.reset(&epoch.last_values);
        let fresh = Epoch::starting_from(epoch.resources.base());
        let replaced = mem::replace(&mut *epoch, fresh);

        // Freeing takes a while, and runs need the locks.
        drop(epoch);
        drop(writer);
        drop(replaced);
        Ok(())
    }
}
