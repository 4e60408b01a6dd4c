//! A fork-join thread pool whose workers serve several callers at once.
//!
//! A *job* is one call of [`Threads::for_each`], and consists of numbered *tasks*. The thread that
//! makes the call is the *caller*, and the pool's own threads are its *workers*.
//!
//! - The caller runs tasks too, and never waits for a worker that has not started. So a worker that
//!   wakes late, or not at all, only costs time.
//! - One worker stays asleep for each extra caller, so that running threads do not outnumber the
//!   cores for long. The others spread over the callers' jobs.
//! - Workers start with the first job, spin for 0.3 ms after each one, and then sleep. Jobs of
//!   under about 16 µs do not wake them. They end when the last session that uses the pool closes.
//! - A panic in a task is raised again in the caller, and the pool stays usable.
//!
//! | File | What it holds |
//! |---|---|
//! | `job` | how a job is published, shared out and finished, with the memory orderings |
//! | `worker` | a worker's loop: spinning, sleeping, waking others and shutting down |
//! | `callers` | the count of concurrent callers, which decides how many workers may run |
//! | `recording` | the times of all tasks, for simulating more cores |
//! | `sync` | the standard library's primitives, or `loom`'s for the tests in `loom_tests` |

mod callers;
mod job;
#[cfg(all(test, loom))]
mod loom_tests;
mod recording;
mod sync;
#[cfg(all(test, not(loom)))]
mod tests;
mod worker;

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use callers::Callers;
use crossbeam_utils::CachePadded;
use job::{Job, MAX_TASKS};
pub use recording::TaskLog;
use sync::JoinHandle;
use worker::PoolState;

use crate::scratch;

/// A job of fewer nanoseconds is done sooner than it is shared, even with workers that are awake.
pub(crate) const MIN_SHARED_NANOS: usize = 4_000;

/// A job of fewer nanoseconds is not worth waking the workers for.
const MIN_WAKING_NANOS: usize = 16_000;

/// The thread pool that kernels share their work with.
pub(crate) struct Threads {
    state: Arc<PoolState>,
    workers: OnceLock<Vec<JoinHandle<()>>>,
    callers: CachePadded<Callers>,
    /// If there is one, jobs run on their caller alone, and are recorded.
    log: Option<Arc<TaskLog>>,
}

impl Threads {
    /// Returns the process's pool of `count` threads, or by default of one for each usable core.
    pub fn shared(count: Option<NonZeroUsize>) -> Arc<Self> {
        static POOLS: Mutex<Vec<Weak<Threads>>> = Mutex::new(Vec::new());

        let count = count.or_else(|| std::thread::available_parallelism().ok());
        let count = count.map_or(1, usize::from);

        let mut pools = tenon_core::lock(&POOLS);
        pools.retain(|pool| pool.strong_count() > 0);
        let existing = pools.iter().filter_map(Weak::upgrade).find(|pool| pool.count() == count);
        existing.unwrap_or_else(|| {
            let pool = Arc::new(Self::new(count));
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }

    /// A pool that has kernels plan for `count` threads, but runs their tasks one by one.
    pub fn recording(count: NonZeroUsize, log: Arc<TaskLog>) -> Arc<Self> {
        let mut pool = Self::new(count.get());
        pool.log = Some(log);
        Arc::new(pool)
    }

    fn new(count: usize) -> Self {
        Self {
            state: Arc::new(PoolState::new(count)),
            workers: OnceLock::new(),
            callers: CachePadded::new(Callers::new()),
            log: None,
        }
    }

    /// How many threads may work on a job, including its caller.
    pub fn count(&self) -> usize {
        self.state.thread_count()
    }

    /// Calls `work` once for each task, and returns when all calls have.
    ///
    /// `nanos` is a rough estimate of the whole job's time on one thread. It decides whether the
    /// job is shared with the workers. A job that a task starts always stays on that task's thread.
    pub fn for_each(&self, tasks: usize, nanos: usize, work: impl Fn(usize) + Sync) {
        if tasks < 2 || nanos < MIN_SHARED_NANOS || self.count() == 1 || callers::is_in_job() {
            return (0..tasks).for_each(work);
        }
        self.share(tasks, nanos, &work);
    }

    /// Like [`Self::for_each`], with a task for each chunk of `data`. `work` gets the index of the
    /// chunk's first element, and the chunk.
    pub fn for_each_chunk<T: Send>(
        &self,
        data: &mut [T],
        chunk_len: usize,
        nanos: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let total_len = data.len();
        let chunk_len = chunk_len.max(1);
        // The pointer never changes. It is atomic only because a plain one is not `Sync`.
        let base = std::sync::atomic::AtomicPtr::new(data.as_mut_ptr());

        self.for_each(total_len.div_ceil(chunk_len), nanos, |task| {
            let start = task * chunk_len;
            let len = chunk_len.min(total_len - start);
            // SAFETY: the chunks lie within `data` and do not overlap, and each task runs once.
            let chunk =
                unsafe { std::slice::from_raw_parts_mut(base.load(Relaxed).add(start), len) };
            work(start, chunk);
        });
    }

    /// Runs a job on this thread, and on the workers if any can help.
    fn share(&self, tasks: usize, nanos: usize, work: &(dyn Fn(usize) + Sync)) {
        if tasks > MAX_TASKS {
            let per_batch = tasks.div_ceil(MAX_TASKS);
            let batch = |index: usize| (index * per_batch..tasks).take(per_batch).for_each(work);
            return self.share(tasks.div_ceil(per_batch), nanos, &batch);
        }

        let _caller = self.callers.enter(&self.state.peak_callers);
        if let Some(log) = &self.log {
            return log.record(tasks, work);
        }
        let is_worth_sharing = nanos >= MIN_WAKING_NANOS || self.state.has_awake_workers();
        if is_worth_sharing && self.state.allowed_workers() > 0 {
            self.workers.get_or_init(|| worker::spawn_all(&self.state));
            let job = Job::new(work);
            let wake_workers = || self.state.wake_children(0, tasks);
            if self.state.slots.iter().any(|slot| slot.try_run_as_caller(&job, tasks, wake_workers))
            {
                return job.resume_panic();
            }
        }
        (0..tasks).for_each(work);
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.state.request_shutdown();
        for worker in self.workers.take().into_iter().flatten() {
            worker.thread().unpark();
            // Workers catch the panics of tasks, so there is nothing to learn from the result.
            let _ = worker.join();
        }
        // This may be the last session's pool, after which nothing else would free the buffers.
        scratch::trim(Duration::ZERO);
    }
}
