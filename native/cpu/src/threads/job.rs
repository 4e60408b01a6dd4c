//! How a caller lends a job to the workers, and how the threads divide its tasks. The *caller* is
//! the thread that wants a parallel loop run, the *job* is that loop, and a *task* is one of its
//! iterations. The *workers* are the pool's own threads.
//!
//! The tasks are cut into a *share* for each thread, and a *cursor* counts how many of a share have
//! been claimed. A thread gets the same share of one job after another, so a kernel tends to find
//! its input in the cache of the core that wrote it.
//!
//! # Cost
//!
//! No thread's part grows with the pool's size, or only with its logarithm. A cursor carries the
//! number of its job, so nobody resets it. A worker whose share is done looks at a few others, not
//! at all. Finished tasks are counted in groups of shares, so few threads meet at one counter.
//!
//! # Safety
//!
//! A job lives on its caller's stack, and the caller returns once all tasks are counted as
//! finished. So a thread may use the job while it holds a task that it has claimed and not counted,
//! and only then. A claim cannot succeed for a job that has ended: all its shares are exhausted,
//! and no cursor goes back to an earlier job's number.
//!
//! Storing the ticket releases the job and its inputs to the workers. Counting tasks releases their
//! results to the caller.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{Mutex, PoisonError};

use crossbeam_utils::CachePadded;

use super::sync::{self, AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

/// The caller's index among a job's threads. Workers count from 1.
const CALLER: usize = 0;

/// So many shares count their finished tasks together, before they add them to the job's count.
const SHARES_PER_GROUP: usize = if cfg!(loom) { 2 } else { 8 };

/// How long a caller spins for the last workers before it yields its core, which one of them may
/// be waiting for.
const SPINS_BEFORE_YIELDING: u32 = 2_000;

/// The bits that count tasks, in a word whose other bits number the jobs. Those last for decades.
const COUNT_BITS: u32 = 16;

/// The most tasks of a job.
pub(super) const MAX_TASKS: usize = (1 << COUNT_BITS) - 1;

/// The function that runs a task.
pub(super) struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    /// The payload of a task that panicked.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl<'a> Job<'a> {
    pub fn new(work: &'a (dyn Fn(usize) + Sync)) -> Self {
        Self { work, panic: Mutex::new(None) }
    }

    fn run(&self, task: usize) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(task))) {
            *tenon_core::lock(&self.panic) = Some(payload);
        }
    }

    /// Continues a task's panic on this thread, if there was one.
    pub fn resume_panic(self) {
        if let Some(payload) = self.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            panic::resume_unwind(payload);
        }
    }
}

/// A job's number and its count of tasks, in one word.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Ticket(u64);

impl Ticket {
    #[inline]
    pub fn tasks(self) -> usize {
        self.0 as usize & MAX_TASKS
    }

    /// The value of a cursor at the start of its share.
    #[inline]
    fn first_cursor(self) -> u64 {
        self.0 >> COUNT_BITS << COUNT_BITS
    }

    fn next(self, tasks: usize) -> Self {
        Self(self.first_cursor() + (1 << COUNT_BITS) + tasks as u64)
    }
}

/// Where one caller at a time publishes its job for the workers.
///
/// What changes in every job has cache lines to itself. A recurrent layer starts a job every few
/// microseconds, and would notice each further line that has to travel between the cores.
pub(super) struct JobSlot {
    /// A try-lock, held by the slot's caller. It orders one caller's use before the next one's.
    is_taken: CachePadded<AtomicBool>,
    published: CachePadded<Published>,
    /// For each share, the number of the last job that used it, and the tasks claimed in that job.
    cursors: Box<[CachePadded<AtomicU64>]>,
    /// For each group of shares, its finished tasks. It is empty if there is just one group.
    finished_in_group: Box<[CachePadded<AtomicUsize>]>,
    /// The finished tasks of all jobs so far. It wraps around.
    finished: CachePadded<AtomicUsize>,
}

/// What idle workers watch.
struct Published {
    ticket: AtomicU64,
    /// The latest job. Its true lifetime ends when its caller returns.
    job: AtomicPtr<Job<'static>>,
}

impl JobSlot {
    pub fn new(thread_count: usize) -> Self {
        let groups = if thread_count > SHARES_PER_GROUP {
            thread_count.div_ceil(SHARES_PER_GROUP)
        } else {
            0
        };
        let published =
            Published { ticket: AtomicU64::new(0), job: AtomicPtr::new(ptr::null_mut()) };
        Self {
            is_taken: CachePadded::new(AtomicBool::new(false)),
            published: CachePadded::new(published),
            cursors: (0..thread_count).map(|_| CachePadded::new(AtomicU64::new(0))).collect(),
            finished_in_group: (0..groups).map(|_| CachePadded::new(AtomicUsize::new(0))).collect(),
            finished: CachePadded::new(AtomicUsize::new(0)),
        }
    }

    /// That of the latest job. The ordering also serves the protocol for sleeping, in `worker`.
    #[inline]
    pub fn ticket(&self) -> Ticket {
        Ticket(self.published.ticket.load(SeqCst))
    }

    /// Runs a job of at most [`MAX_TASKS`] with the workers, unless another caller has the slot.
    /// Returns whether it did. `wake_workers` must not panic.
    pub fn try_run_as_caller(
        &self,
        job: &Job<'_>,
        tasks: usize,
        wake_workers: impl FnOnce(),
    ) -> bool {
        // The load spares a caller that will fail anyway from taking the cache line for writing.
        if self.is_taken.load(Relaxed) || self.is_taken.swap(true, Acquire) {
            return false;
        }
        let all_finished = self.finished.load(Relaxed).wrapping_add(tasks);
        let ticket = self.ticket().next(tasks);
        self.published.job.store(ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.published.ticket.store(ticket.0, SeqCst);
        sync::order_seq_cst_for_loom();
        wake_workers();

        // Any worker may be late or missing, so the caller goes on to all shares, but only for as
        // long as it would have to wait anyway.
        let is_done = || self.finished.load(Acquire) == all_finished;
        for share in CALLER..self.share_count(ticket) {
            self.run_share(ticket, share);
            if is_done() {
                break;
            }
        }
        let mut spins = 0u32;
        while !is_done() {
            spins = spins.saturating_add(1);
            if spins < SPINS_BEFORE_YIELDING { sync::spin_loop() } else { sync::yield_now() }
        }
        self.is_taken.store(false, Release);
        true
    }

    /// Runs a worker's own share of a job. It then steals from those 1, 2, 4… further on, and
    /// starts over from each that had tasks left.
    pub fn run_as_worker(&self, ticket: Ticket, thread: usize) {
        let shares = self.share_count(ticket);
        let mut share = thread % shares;
        self.run_share(ticket, share);

        let mut distance = 1;
        while distance < shares {
            let victim = (share + distance) % shares;
            if self.run_share(ticket, victim) {
                share = victim;
                distance = 1;
            } else {
                distance *= 2;
            }
        }
    }

    /// A job of few tasks has a share for only so many threads, so that none is empty.
    #[inline]
    pub fn share_count(&self, ticket: Ticket) -> usize {
        ticket.tasks().min(self.cursors.len())
    }

    /// The tasks of some shares.
    #[inline]
    fn tasks_of(&self, ticket: Ticket, shares: Range<usize>) -> Range<usize> {
        let count = self.share_count(ticket);
        let start = |share: usize| (ticket.tasks() * share.min(count)).div_ceil(count);
        start(shares.start)..start(shares.end)
    }

    /// Runs the unclaimed tasks of a share, and returns whether there were any.
    fn run_share(&self, ticket: Ticket, share: usize) -> bool {
        let tasks = self.tasks_of(ticket, share..share + 1);
        let mut claimed = 0;
        while let Some(index) = self.claim(ticket, share, tasks.len()) {
            // SAFETY: this thread holds a task that is not counted yet, so the job's caller is
            // still waiting, and has published no other. The module's documentation has the
            // argument.
            let job = unsafe { &*self.published.job.load(Relaxed) };
            job.run(tasks.start + index);
            claimed += 1;
        }
        if claimed > 0 {
            self.count_finished(ticket, share, claimed);
        }
        claimed > 0
    }

    /// Takes the next of a share's `len` tasks, and returns its position in the share.
    #[inline]
    fn claim(&self, ticket: Ticket, share: usize, len: usize) -> Option<usize> {
        // A cursor from an earlier job counts as at the start, and one from a later job as
        // exhausted.
        let first = ticket.first_cursor();
        let advance =
            |cursor: u64| Some(cursor.max(first) + 1).filter(|&it| it <= first + len as u64);
        // `Relaxed` is enough to give each number to one thread, and no data travels with it.
        let cursor = self.cursors[share].fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some((cursor.max(first) - first) as usize)
    }

    fn count_finished(&self, ticket: Ticket, share: usize, mut tasks: usize) {
        let group = share / SHARES_PER_GROUP;
        if let Some(counter) = self.finished_in_group.get(group) {
            let shares = group * SHARES_PER_GROUP..(group + 1) * SHARES_PER_GROUP;
            tasks += counter.fetch_add(tasks, AcqRel);
            if tasks < self.tasks_of(ticket, shares).len() {
                return;
            }
            counter.store(0, Relaxed);
        }
        self.finished.fetch_add(tasks, Release);
    }
}
