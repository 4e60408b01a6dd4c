//! What a session has worked out for one request: its programs, and their plans.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_core::{Device, Error, ErrorKind, Graph, Request};

use crate::auto::Choices;
use crate::cache::Footprint;
use crate::executor::Workspace;
use crate::idle::Idle;
use crate::pattern::Pattern;
use crate::plan::Plan;
use crate::target::{Policy, Target};
use crate::variables::Outdated;

/// A request, with all that its session has worked out for it.
pub struct Call {
    pub(crate) request: Request,
    /// Held while compiling, so that callers who arrive together share the work.
    pub(crate) programs: Mutex<Vec<Program>>,
    pub(crate) footprint: Mutex<Footprint>,
}

/// A request compiled for feeds of a certain pattern.
pub(crate) struct Program {
    pub pattern: Pattern,
    /// Set when a variable that was taken for a constant is written.
    pub outdated: Arc<Outdated>,
    pub lowered: Arc<Graph>,
    pub optimised: Arc<Graph>,
    pub choices: Choices,
    pub placed: Vec<Arc<Placed>>,
}

/// A program on certain devices.
pub(crate) struct Placed {
    pub target: Target,
    /// The device of the nodes that name none, and why: the target's, unless that GPU failed.
    /// There is no reason here if it depends on the feeds' sizes.
    pub default: (Device, Option<String>),
    pub lowered: Arc<Graph>,
    /// The program's.
    pub outdated: Arc<Outdated>,
    pub plan: Plan,
    pub workspaces: Idle<Workspace>,
    /// The same on the CPU, once the GPU has failed in a way that allows it.
    pub fallback: OnceLock<Arc<Placed>>,
    /// Whether that GPU failed for good, rather than for want of memory.
    pub is_broken: AtomicBool,
}

impl Call {
    pub(crate) fn new(request: &Request) -> Self {
        Self { request: request.clone(), programs: Mutex::default(), footprint: Mutex::default() }
    }

    /// Drops old workspaces, and outdated programs with the weights that they hold.
    pub(crate) fn tidy(&self) {
        // A call that is being compiled waits for the next round.
        let Ok(mut programs) = self.programs.try_lock() else { return };
        let outdated = Vec::from_iter(programs.extract_if(.., |program| program.outdated.get()));
        let plans = Vec::from_iter(programs.iter().flat_map(|it| &it.placed).cloned());
        drop(programs);
        drop(outdated);
        for placed in plans.iter().flat_map(|it| it.fallback.get().into_iter().chain([it])) {
            placed.workspaces.drop_old();
        }
    }
}

impl Placed {
    pub fn new(
        program: &Program,
        target: Target,
        plan: Plan,
        default: (Device, Option<String>),
    ) -> Self {
        let (lowered, outdated) = (program.lowered.clone(), program.outdated.clone());
        let (workspaces, fallback, is_broken) = Default::default();
        Self { target, default, lowered, outdated, plan, workspaces, fallback, is_broken }
    }

    /// Whether a run that ends in this error may be made on the CPU instead.
    pub fn can_fall_back(&self, error: &Error, policy: &Policy) -> bool {
        let kind = error.kind();
        // That is a kernel which is lacking, found late.
        let is_declined = error.is_from_driver() && kind == ErrorKind::Unimplemented;
        let may_be_the_gpus = error.is_from_driver()
            || matches!(kind, ErrorKind::Internal | ErrorKind::ResourceExhausted);
        let is_unasked = self.target.is_unasked_gpu() && self.default.0 != Device::Cpu;
        (is_unasked && may_be_the_gpus) || (is_declined && policy.soft)
    }
}
