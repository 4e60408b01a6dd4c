//! The pool's own threads: how they wait for jobs, wake each other, and end.
//!
//! The threads form a tree, with the caller at its root. Each thread that finds a job wakes its own
//! children, so nobody wakes more than a few.
//!
//! No wake-up is lost. A worker sets its flag `is_asleep` and then looks for jobs once more, while
//! its parent has seen the job before it reads the flag. All four accesses are `SeqCst`, so at
//! least one side sees the other. And a thread's park token outlasts the race between `unpark` and
//! `park`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::callers;
use super::job::{JobSlot, Ticket};
use super::sync::{self, AtomicBool, AtomicUsize, JoinHandle, Thread};
use crate::scratch;

/// So many callers at once can get help. Any further one has few cores to spare anyway.
const MAX_SLOTS: usize = 8;

/// How many workers each thread wakes.
const CHILDREN: usize = if cfg!(loom) { 1 } else { 4 };

/// How long a worker spins for the next job before it sleeps: longer than the gaps within a run.
/// `loom` must be able to repeat an execution exactly, so under it no clock may matter.
const SPIN_TIME: Duration = if cfg!(loom) { Duration::ZERO } else { Duration::from_micros(300) };

/// How often a spinning worker looks for a job between two readings of the clock, which cost more.
const POLLS_PER_CLOCK_READ: usize = if cfg!(loom) { 1 } else { 64 };

/// A worker releases its large scratch buffers when it sleeps, or else after so many jobs.
const JOBS_PER_SCRATCH_RELEASE: usize = 1024;

/// What the callers and the workers of a pool share.
pub(super) struct PoolState {
    /// Where callers publish their jobs. Each takes the first that is free.
    pub slots: Box<[JobSlot]>,
    /// The most callers that have lately been in a job at once. [`callers::Callers`] updates it.
    pub peak_callers: AtomicUsize,
    /// One for each thread. The first stands for the callers, and is not used.
    sleepers: Box<[CachePadded<Sleeper>]>,
    is_shutting_down: AtomicBool,
}

/// What it takes to wake one worker.
struct Sleeper {
    is_asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

impl PoolState {
    pub fn new(thread_count: usize) -> Self {
        let sleeper = |_| Sleeper { is_asleep: AtomicBool::new(false), thread: OnceLock::new() };
        // With a caller for each thread, no worker is allowed to run.
        let slot_count = MAX_SLOTS.min(thread_count - 1);
        Self {
            slots: (0..slot_count).map(|_| JobSlot::new(thread_count)).collect(),
            peak_callers: AtomicUsize::new(1),
            sleepers: (0..thread_count).map(sleeper).map(CachePadded::new).collect(),
            is_shutting_down: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn thread_count(&self) -> usize {
        self.sleepers.len()
    }

    /// How many workers may run: one for each core that the callers leave free.
    #[inline]
    pub fn allowed_workers(&self) -> usize {
        self.thread_count().saturating_sub(self.peak_callers.load(Relaxed))
    }

    /// Whether the first worker, which is the last to lack work, has started and is not asleep.
    #[inline]
    pub fn has_awake_workers(&self) -> bool {
        let first = &self.sleepers[1];
        first.thread.get().is_some() && !first.is_asleep.load(Relaxed)
    }

    /// How many workers a job of so many tasks has a use for. The first few cannot serve several
    /// callers, so then all are wanted.
    #[inline]
    fn wanted_workers(&self, tasks: usize) -> usize {
        let allowed = self.allowed_workers();
        if self.peak_callers.load(Relaxed) > 1 { allowed } else { allowed.min(tasks - 1) }
    }

    /// Wakes those of a thread's children that a job of so many tasks wants.
    #[inline]
    pub fn wake_children(&self, thread: usize, tasks: usize) {
        let last = (thread * CHILDREN + CHILDREN).min(self.wanted_workers(tasks));
        for child in thread * CHILDREN + 1..=last {
            let Sleeper { is_asleep, thread } = &*self.sleepers[child];
            if is_asleep.load(SeqCst)
                && let Some(thread) = thread.get()
            {
                thread.unpark();
            }
        }
    }

    /// Tells the workers to end. Those that sleep must be woken afterwards.
    pub fn request_shutdown(&self) {
        self.is_shutting_down.store(true, Release);
    }
}

/// Starts the workers. It is no error if the system refuses one, as the others steal its tasks.
pub(super) fn spawn_all(state: &Arc<PoolState>) -> Vec<JoinHandle<()>> {
    let spawn = |thread: usize| {
        let mut worker = Worker { state: state.clone(), thread, seen: Default::default() };
        let builder = sync::Builder::new().name(format!("tenon-cpu-{thread}"));
        let handle =
            builder.spawn(move || tenon_core::without_subnormals(|| worker.serve())).ok()?;
        state.sleepers[thread].thread.get_or_init(|| handle.thread().clone());
        Some(handle)
    };
    (1..state.thread_count()).map_while(spawn).collect()
}

struct Worker {
    state: Arc<PoolState>,
    /// Its index among the pool's threads.
    thread: usize,
    /// For each slot, the last job that it has looked at.
    seen: [Ticket; MAX_SLOTS],
}

impl Worker {
    /// Its whole life.
    fn serve(&mut self) {
        // A job that one of this worker's tasks starts then runs on this thread alone.
        callers::set_in_job(true);
        let mut jobs = 0usize;
        while let Some(slot) = self.wait_for_job() {
            let ticket = self.seen[slot];
            sync::order_seq_cst_for_loom();
            self.state.wake_children(self.thread, ticket.tasks());
            self.state.slots[slot].run_as_worker(ticket, self.thread);

            jobs += 1;
            if jobs.is_multiple_of(JOBS_PER_SCRATCH_RELEASE) {
                scratch::release_large();
            }
        }
    }

    /// Returns the slot of the next job that wants this worker, or `None` at shutdown.
    fn wait_for_job(&mut self) -> Option<usize> {
        let idle_since = Instant::now();
        while !self.state.is_shutting_down.load(Acquire) {
            for _ in 0..POLLS_PER_CLOCK_READ {
                if let Some(slot) = self.find_job() {
                    return Some(slot);
                }
                std::hint::spin_loop();
            }
            let is_allowed = self.thread <= self.state.allowed_workers();
            if (!is_allowed || idle_since.elapsed() >= SPIN_TIME)
                && let Some(slot) = self.sleep()
            {
                return Some(slot);
            }
        }
        None
    }

    /// The slot of a new job that wants this worker. Workers start from different slots, so that
    /// each caller gets some.
    #[inline]
    fn find_job(&mut self) -> Option<usize> {
        let state = &*self.state;
        let slots = state.peak_callers.load(Relaxed).min(state.slots.len());
        let first = if slots > 1 { self.thread % slots } else { 0 };
        (first..slots).chain(0..first).find(|&slot| {
            let ticket = state.slots[slot].ticket();
            let is_new = std::mem::replace(&mut self.seen[slot], ticket) != ticket;
            is_new && self.thread <= state.wanted_workers(ticket.tasks())
        })
    }

    /// Sleeps until it is woken, unless a job has come meanwhile, whose slot it then returns.
    fn sleep(&mut self) -> Option<usize> {
        scratch::release_large();
        self.state.sleepers[self.thread].is_asleep.store(true, SeqCst);
        sync::order_seq_cst_for_loom();
        let slot = self.find_job();
        if slot.is_none() {
            sync::park();
        }
        self.state.sleepers[self.thread].is_asleep.store(false, Relaxed);
        slot
    }
}
