//! The pool under the model checker `loom`; `scripts/full-check thread_pool` runs these tests.
//!
//! `loom` repeats each test for the possible interleavings of its threads, and for the stale values
//! that the memory orderings allow. It fails a test that deadlocks, or in which two threads access
//! an `UnsafeCell` with nothing to order them.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::sync::atomic::AtomicBool;
use loom::thread;

use super::Threads;

/// An estimate of a job's time that always makes it worth sharing.
const LONG: usize = usize::MAX;

/// Checks all interleavings in which running threads are preempted at most so many times.
fn check(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(test);
}

/// How often a task has run. It is plain memory, like a kernel's output.
struct RunCount(UnsafeCell<usize>);

// SAFETY: `loom` runs one thread at a time, and fails the test if two accesses are not ordered.
unsafe impl Sync for RunCount {}

impl RunCount {
    fn new() -> Self {
        Self(UnsafeCell::new(0))
    }

    fn increment(&self) {
        // SAFETY: as for `Sync`.
        self.0.with_mut(|count| unsafe { *count += 1 });
    }

    fn get(&self) -> usize {
        // SAFETY: as for `Sync`.
        self.0.with(|count| unsafe { *count })
    }
}

/// Runs a job, and checks that each task ran once and that the caller may read what it wrote.
fn run_counted_job(threads: &Threads, tasks: usize) {
    let counts: Vec<_> = (0..tasks).map(|_| RunCount::new()).collect();
    threads.for_each(tasks, LONG, |task| counts[task].increment());
    assert!(counts.iter().all(|count| count.get() == 1));
}

/// Runs a job of two tasks that deadlocks unless the worker takes part: the first task waits until
/// the second has begun. The second then calls `work`.
fn run_job_that_needs_the_worker(threads: &Threads, work: impl Fn() + Sync) {
    let has_begun = AtomicBool::new(false);
    let signal = Notify::new();
    threads.for_each(2, LONG, |task| {
        if task == 0 {
            while !has_begun.load(Acquire) {
                signal.wait();
            }
        } else {
            has_begun.store(true, Release);
            signal.notify();
            work();
        }
    });
}

#[test]
fn every_task_of_consecutive_jobs_runs_once() {
    check(3, || {
        let threads = Threads::new(2);
        run_counted_job(&threads, 3);
        run_counted_job(&threads, 2);
    });
}

#[test]
fn every_task_runs_once_with_two_workers() {
    check(2, || run_counted_job(&Threads::new(3), 3));
}

#[test]
fn no_wake_up_is_lost() {
    check(3, || {
        let threads = Threads::new(2);
        // The first job starts the worker. The second finds it anywhere on its way to sleep.
        run_job_that_needs_the_worker(&threads, || {});
        run_job_that_needs_the_worker(&threads, || {});
    });
}

#[test]
fn two_callers_each_get_their_own_job_done() {
    check(1, || {
        // With three threads a worker stays allowed, so the two callers compete for it.
        let threads = Arc::new(Threads::new(3));
        let second_caller = thread::spawn({
            let threads = threads.clone();
            move || run_counted_job(&threads, 2)
        });
        run_counted_job(&threads, 2);
        second_caller.join().unwrap();
    });
}

#[test]
fn a_panic_in_a_task_reaches_the_caller_and_the_pool_stays_usable() {
    check(2, || {
        let threads = Threads::new(2);
        // `resume_unwind` panics without printing a message for each interleaving.
        let fail = || panic::resume_unwind(Box::new("the task failed"));
        let failing_job = || run_job_that_needs_the_worker(&threads, fail);
        let payload = panic::catch_unwind(AssertUnwindSafe(failing_job)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"the task failed"));

        run_job_that_needs_the_worker(&threads, || {});
    });
}

#[test]
fn shutdown_ends_a_worker_wherever_it_is() {
    check(5, || {
        let threads = Threads::new(2);
        threads.for_each(2, LONG, |_| {});
        let state = Arc::downgrade(&threads.state);

        drop(threads);
        assert_eq!(state.strong_count(), 0);
    });
}
