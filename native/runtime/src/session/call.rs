//! What a session has worked out for one request: its programs, and their executables.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tenon_core::{Device, Error, ErrorKind, Frontend, Graph, Request};

use super::constants::Weights;
use crate::executor::Workspace;
use crate::feed_pattern::FeedPattern;
use crate::housekeeping::ObjectPool;
use crate::placement::{Choices, DefaultDevice, Policy, Target};
use crate::plan::Plan;
use crate::variables::Outdated;

/// A request, with all that its session has worked out for it.
pub struct Call {
    pub(super) request: Request,
    /// The model that the request is for, if that is not the session's own.
    pub(super) frontend: Option<Arc<dyn Frontend>>,
    /// The newest first. It is locked while compiling, so that callers who arrive together share
    /// the work.
    pub(super) programs: Mutex<Vec<Program>>,
    pub(super) footprint: Mutex<Footprint>,
}

/// The memory that a call's latest program holds, by which the cache decides what to keep.
#[derive(Default)]
pub(super) struct Footprint {
    /// The nodes of its graphs.
    pub nodes: usize,
    /// The model's own constants and variables, which stay when the call goes.
    pub model_weights: Weights,
    /// The constants that passes have made, which other calls may share.
    pub derived_weights: Weights,
}

/// A request that is compiled for feeds of a certain pattern, and for no device in particular. The
/// pattern is the feeds' ranks, and which of their sizes are equal.
pub(super) struct Program {
    pub pattern: FeedPattern,
    /// Set when a variable that was taken for a constant is written.
    pub outdated: Arc<Outdated>,
    /// The graph before any pass, in whose terms errors and placements are reported.
    pub lowered: Arc<Graph>,
    pub optimised: Arc<Graph>,
    /// Whether that graph serves only runs that stay on the CPU. Others then start from `lowered`.
    pub is_for_cpu: bool,
    /// Whether runs of recent sizes go to a GPU.
    pub choices: Choices,
    /// The newest first.
    pub executables: Vec<Arc<Executable>>,
}

/// A program's plan for one target, which is the device of the run and the reason for it. A run
/// holds it without any lock.
pub(super) struct Executable {
    pub target: Target,
    /// The target's device, unless that is a GPU which cannot be used.
    pub default: DefaultDevice,
    /// The program's graph before any pass.
    pub lowered: Arc<Graph>,
    /// The program's flag, which is set when a variable that it took for a constant is written.
    pub outdated: Arc<Outdated>,
    pub plan: Plan,
    /// The values and specialised kernels that a caller keeps between runs. There is one for each
    /// caller that has run the plan at the same time.
    pub workspaces: ObjectPool<Workspace>,
    /// The same program on the CPU, once the GPU has failed in a way that allows it; or in floats,
    /// once its integer kernels have met a NaN.
    pub fallback: OnceLock<Arc<Executable>>,
    /// Whether that GPU has failed for good, rather than for lack of memory.
    pub is_broken: AtomicBool,
}

impl Call {
    pub(super) fn new(request: &Request) -> Self {
        Self {
            request: request.clone(),
            frontend: None,
            programs: Mutex::default(),
            footprint: Mutex::default(),
        }
    }

    /// What it feeds, fetches and targets.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The frontend's nodes that the request feeds, fetches or targets.
    pub(super) fn named_nodes(&self) -> impl Iterator<Item = u32> {
        let Request { feeds, fetches, targets, .. } = &self.request;
        feeds.iter().chain(fetches).map(|output| output.node).chain(targets.iter().copied())
    }

    /// Drops old workspaces, and outdated programs with the weights that they hold.
    pub(super) fn tidy(&self) {
        // A call that is being compiled waits for the next round.
        let Ok(mut programs) = self.programs.try_lock() else { return };
        let outdated = Vec::from_iter(programs.extract_if(.., |program| program.outdated.is_set()));
        let executables =
            Vec::from_iter(programs.iter().flat_map(|program| &program.executables).cloned());

        // Freeing takes a while, and runs need the lock.
        drop(programs);
        drop(outdated);
        for executable in executables {
            executable.workspaces.drop_old();
            if let Some(fallback) = executable.fallback.get() {
                fallback.workspaces.drop_old();
            }
        }
    }
}

impl Executable {
    pub fn new(program: &Program, target: Target, plan: Plan, default: DefaultDevice) -> Self {
        Self {
            target,
            default,
            lowered: program.lowered.clone(),
            outdated: program.outdated.clone(),
            plan,
            workspaces: ObjectPool::default(),
            fallback: OnceLock::new(),
            is_broken: AtomicBool::new(false),
        }
    }

    /// What runs in its place, if its GPU has failed for good.
    #[inline]
    pub fn replacement(&self) -> Option<&Arc<Self>> {
        if self.is_broken.load(Ordering::Acquire) { self.fallback.get() } else { None }
    }

    /// Whether a run that has ended in this error may be made by the fallback instead.
    pub fn can_fall_back(&self, error: &Error, policy: &Policy) -> bool {
        let kind = error.kind();
        // A driver that lacks a feature is like a missing kernel, which soft placement works
        // around.
        let is_declined = error.is_from_driver() && kind == ErrorKind::Unimplemented;
        if is_declined && policy.soft || error.needs_floats() {
            return true;
        }

        let may_be_gpu_fault = error.is_from_driver()
            || matches!(kind, ErrorKind::Internal | ErrorKind::ResourceExhausted);
        let is_on_unasked_gpu = self.target.is_unasked_gpu() && self.default.device != Device::Cpu;
        is_on_unasked_gpu && may_be_gpu_fault
    }
}
