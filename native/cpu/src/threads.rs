//! A pool of threads that helps one caller at a time.
//!
//! The caller always works too, and never waits for a helper that has not started. A caller that
//! finds the pool taken works alone, and a helper stands down for it, so that callers and helpers
//! never outnumber the cores for long.

use std::any::Any;
use std::cell::Cell;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::tuned::scratch;

/// Work below this many nanoseconds is done sooner than it is shared with helpers that are awake.
pub(crate) const LEAST_SHARED_NANOS: usize = 4_000;

/// Work below this many is not worth waking them.
const LEAST_WAKING_NANOS: usize = 16_000;

/// How long a helper looks for the next job before it sleeps: longer than the gaps within a run.
const PATIENCE: Duration = Duration::from_micros(300);

/// For how many jobs helpers stand down after a caller was last seen, since it is not always in one.
const CROWD_MEMORY: usize = 64;

/// A helper hands its large scratch in when it sleeps, and after so many jobs if it never does.
const JOBS_PER_HAND_IN: usize = 1024;

thread_local! {
    /// A job within a task is part of that task, and no further caller's.
    static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
}

/// The threads that kernels share their work with.
pub(crate) struct Threads {
    board: Arc<Board>,
    helpers: OnceLock<Vec<JoinHandle<()>>>,
    taken: AtomicBool,
    /// How many callers are in a job that is worth sharing.
    callers: AtomicUsize,
    /// The jobs since there were as many callers as the board's `crowd`.
    calm_jobs: AtomicUsize,
}

/// What the caller and the helpers share.
struct Board {
    /// The open job, or null.
    job: AtomicPtr<Job<'static>>,
    /// Counts the jobs posted.
    posted: AtomicUsize,
    /// How many helpers may be looking at `job`.
    visitors: AtomicUsize,
    /// How many helpers are not asleep.
    awake: AtomicUsize,
    /// The most callers that have lately worked at once.
    crowd: AtomicUsize,
    /// The next task of each thread's share.
    cursors: Box<[Cursor]>,
    closing: AtomicBool,
}

/// On a cache line of its own, since each is mostly written by one thread.
#[derive(Default)]
#[repr(align(128))]
struct Cursor(AtomicUsize);

struct Job<'a> {
    tasks: usize,
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Threads {
    /// The process's pool of this size; by default, of the cores that it may use.
    pub fn shared(count: Option<NonZeroUsize>) -> Arc<Self> {
        static POOLS: Mutex<Vec<Weak<Threads>>> = Mutex::new(Vec::new());
        let count = count.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
        let mut pools = tenon_core::lock(&POOLS);
        pools.retain(|pool| pool.strong_count() > 0);
        let existing = pools.iter().filter_map(Weak::upgrade).find(|pool| pool.count() == count);
        existing.unwrap_or_else(|| {
            let pool = Arc::new(Self::new(count));
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }

    fn new(count: usize) -> Self {
        let board = Board {
            job: AtomicPtr::default(),
            posted: AtomicUsize::new(0),
            visitors: AtomicUsize::new(0),
            awake: AtomicUsize::new(0),
            crowd: AtomicUsize::new(1),
            cursors: (0..count).map(|_| Cursor::default()).collect(),
            closing: AtomicBool::new(false),
        };
        let (helpers, taken, callers, calm_jobs) = Default::default();
        Self { board: Arc::new(board), helpers, taken, callers, calm_jobs }
    }

    /// How many threads may work on a job, the caller's included.
    pub fn count(&self) -> usize {
        self.board.cursors.len()
    }

    /// Calls `work` once for each task, on several threads if `nanos`, a rough estimate of the
    /// whole job's time on one, makes that worth it.
    ///
    /// Each thread starts on its own consecutive share, so that one kernel after another finds its
    /// data in the same core's cache; then it helps with the other shares.
    pub fn for_each(&self, tasks: usize, nanos: usize, work: impl Fn(usize) + Sync) {
        if tasks < 2 || nanos < LEAST_SHARED_NANOS || self.count() == 1 || IS_IN_JOB.get() {
            return (0..tasks).for_each(work);
        }
        let _presence = self.enter();
        let is_enough = nanos >= LEAST_WAKING_NANOS || self.board.awake.load(Relaxed) > 0;
        let has_helpers = self.board.wanted_helpers() > 0;
        if is_enough && has_helpers && !self.taken.load(Relaxed) && !self.taken.swap(true, Acquire)
        {
            self.share(tasks, &work);
        } else {
            (0..tasks).for_each(work);
        }
    }

    /// Counts a caller in. Races only blur the estimate of the crowd.
    fn enter(&self) -> Presence<'_> {
        let (present, crowd) =
            (self.callers.fetch_add(1, Relaxed) + 1, self.board.crowd.load(Relaxed));
        let calm_jobs = if present < crowd { self.calm_jobs.load(Relaxed) + 1 } else { 0 };
        self.calm_jobs.store(calm_jobs % CROWD_MEMORY, Relaxed);
        if present > crowd || calm_jobs == CROWD_MEMORY {
            self.board.crowd.store(present, Relaxed);
        }
        IS_IN_JOB.set(true);
        Presence(&self.callers)
    }

    /// As [`Self::for_each`], with a task for each chunk of `data`. `work` gets the position of the
    /// chunk's first element, and the chunk.
    pub fn for_each_chunk<T: Send>(
        &self,
        data: &mut [T],
        chunk_len: usize,
        nanos: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let (len, chunk_len) = (data.len(), chunk_len.max(1));
        let base = AtomicPtr::new(data.as_mut_ptr());
        self.for_each(len.div_ceil(chunk_len), nanos, |task| {
            let start = task * chunk_len;
            // SAFETY: the chunks lie within `data` and do not overlap, and each task runs once.
            let chunk = unsafe {
                std::slice::from_raw_parts_mut(
                    base.load(Relaxed).add(start),
                    chunk_len.min(len - start),
                )
            };
            work(start, chunk);
        });
    }

    fn share(&self, tasks: usize, work: &(dyn Fn(usize) + Sync)) {
        let board = &*self.board;
        let job = Job { tasks, work, panic: Mutex::new(None) };
        for (seat, cursor) in board.cursors.iter().enumerate() {
            cursor.0.store(board.share_start(tasks, seat), Relaxed);
        }
        board.job.store(std::ptr::from_ref(&job).cast_mut().cast(), SeqCst);
        board.posted.fetch_add(1, Release);
        for helper in self
            .helpers
            .get_or_init(|| self.spawn())
            .iter()
            .take(board.wanted_helpers().min(tasks - 1))
        {
            helper.thread().unpark();
        }

        board.work_on(&job, 0);

        board.job.store(std::ptr::null_mut(), SeqCst);
        let mut spins = 0u32;
        while board.visitors.load(SeqCst) != 0 {
            // A helper that lost its core gets ours.
            spins = spins.saturating_add(1);
            if spins < 2_000 { std::hint::spin_loop() } else { thread::yield_now() }
        }
        self.taken.store(false, Release);
        if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            panic::resume_unwind(payload);
        }
    }

    /// A helper that the system refuses is no error: the others take its share.
    fn spawn(&self) -> Vec<JoinHandle<()>> {
        let spawn = |seat| {
            let board = self.board.clone();
            thread::Builder::new()
                .name(format!("tenon-cpu-{seat}"))
                .spawn(move || crate::without_subnormals(|| board.help(seat)))
                .ok()
        };
        (1..self.count()).map_while(spawn).collect()
    }
}

/// A caller in a job.
struct Presence<'a>(&'a AtomicUsize);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
        IS_IN_JOB.set(false);
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.board.closing.store(true, Release);
        for helper in self.helpers.take().into_iter().flatten() {
            helper.thread().unpark();
            // Helpers catch their panics, so there is nothing to learn from the result.
            let _ = helper.join();
        }
        // This may be the last session's pool, after which nothing would free them.
        scratch::trim(Duration::ZERO);
    }
}

impl Board {
    /// How many cores the callers leave.
    fn wanted_helpers(&self) -> usize {
        self.cursors.len().saturating_sub(self.crowd.load(Relaxed))
    }

    fn share_start(&self, tasks: usize, seat: usize) -> usize {
        (tasks * seat).div_ceil(self.cursors.len())
    }

    fn work_on(&self, job: &Job<'_>, seat: usize) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            for share in (seat..self.cursors.len()).chain(0..seat) {
                let end = self.share_start(job.tasks, share + 1);
                let claim =
                    || Some(self.cursors[share].0.fetch_add(1, Relaxed)).filter(|&task| task < end);
                std::iter::from_fn(claim).for_each(job.work);
            }
        }));
        if let Err(payload) = outcome {
            *tenon_core::lock(&job.panic) = Some(payload);
        }
    }

    fn help(&self, seat: usize) {
        let mut seen = 0;
        IS_IN_JOB.set(true);
        self.awake.fetch_add(1, Relaxed);
        while let Some(posted) = self.await_job(seat, seen) {
            if posted / JOBS_PER_HAND_IN != seen / JOBS_PER_HAND_IN {
                scratch::hand_in();
            }
            seen = posted;
            self.visitors.fetch_add(1, SeqCst);
            // SAFETY: the caller withdraws the job and then waits for the visitors to leave, before
            // the job goes out of scope. We became a visitor first, so a job that we see is alive.
            if let Some(job) = unsafe { self.job.load(SeqCst).as_ref() } {
                self.work_on(job, seat);
            }
            self.visitors.fetch_sub(1, SeqCst);
        }
    }

    /// The count of jobs once it differs from `seen`; `None` when the pool closes.
    fn await_job(&self, seat: usize, seen: usize) -> Option<usize> {
        let since = Instant::now();
        while !self.closing.load(Acquire) {
            let is_wanted = seat <= self.wanted_helpers();
            for _ in 0..if is_wanted { 64 } else { 0 } {
                match self.posted.load(Acquire) {
                    posted if posted != seen => return Some(posted),
                    _ => std::hint::spin_loop(),
                }
            }
            if !is_wanted || since.elapsed() > PATIENCE {
                self.awake.fetch_sub(1, Relaxed);
                scratch::hand_in();
                thread::park();
                self.awake.fetch_add(1, Relaxed);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_with_callers_competing() {
        let threads = Threads::new(3);
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for len in 0..200 {
                        let mut data = vec![0; len];
                        threads.for_each_chunk(&mut data, 7, usize::MAX, |start, chunk| {
                            chunk
                                .iter_mut()
                                .zip(start..)
                                .for_each(|(slot, position)| *slot += position);
                        });
                        assert_eq!(data, (0..len).collect::<Vec<_>>());
                    }
                });
            }
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_pool_lives_on() {
        let threads = Threads::new(2);
        let failing = || threads.for_each(64, usize::MAX, |task| assert_ne!(task, 40));
        assert!(panic::catch_unwind(AssertUnwindSafe(failing)).is_err());
        let done = AtomicUsize::new(0);
        threads.for_each(64, usize::MAX, |_| _ = done.fetch_add(1, Relaxed));
        assert_eq!(done.into_inner(), 64);
    }

    #[test]
    fn helpers_stand_down_for_callers_and_come_back() {
        let threads = Threads::new(3);
        let crowd = [threads.enter(), threads.enter(), threads.enter()];
        assert_eq!(threads.board.wanted_helpers(), 0);
        drop(crowd);
        threads.for_each(8, usize::MAX, |_| {});
        assert!(threads.helpers.get().is_none());
        (0..CROWD_MEMORY).for_each(|_| threads.for_each(8, usize::MAX, |_| {}));
        assert_eq!(threads.board.wanted_helpers(), 2);
    }

    #[test]
    fn a_job_within_a_task_is_no_crowd() {
        let threads = Threads::new(3);
        threads.for_each(8, usize::MAX, |_| threads.for_each(8, usize::MAX, |_| {}));
        assert_eq!(threads.board.wanted_helpers(), 2);
    }

    #[test]
    fn helpers_end_with_the_pool() {
        let threads = Threads::new(3);
        threads.for_each(3, usize::MAX, |_| {});
        let board = Arc::downgrade(&threads.board);
        assert_eq!(board.strong_count(), 3);
        drop(threads);
        assert_eq!(board.strong_count(), 0);
    }
}
