//! The pool on real threads. `loom_tests` covers the interleavings that these rarely meet.

use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::thread;

use super::callers::QUIET_JOBS_BEFORE_DECAY;
use super::{MAX_TASKS, TaskLog, Threads};

/// An estimate of a job's time that always makes it worth sharing.
const LONG: usize = usize::MAX;

#[test]
fn every_task_runs_once_with_callers_competing() {
    // So many threads count their tasks in several groups, and wake each other on two levels.
    let threads = Threads::new(19);
    let run_jobs = || {
        for len in 0..200 {
            let mut data = vec![0; len];
            threads.for_each_chunk(&mut data, 7, LONG, |start, chunk| {
                for (slot, index) in chunk.iter_mut().zip(start..) {
                    *slot += index;
                }
            });
            assert_eq!(data, (0..len).collect::<Vec<_>>());
        }
    };
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(run_jobs);
        }
    });
}

#[test]
fn a_job_may_have_more_tasks_than_a_ticket_counts() {
    let mut data = vec![0; 3 * MAX_TASKS + 2];
    Threads::new(2).for_each_chunk(&mut data, 1, LONG, |start, chunk| chunk[0] += start + 1);
    assert!(data.into_iter().eq(1..=3 * MAX_TASKS + 2));
}

#[test]
fn every_sleeping_worker_is_woken() {
    let count = 23;
    let threads = Threads::new(count);
    for _ in 0..3 {
        // Each task waits for all others, so the job ends only if each has a thread.
        let barrier = Barrier::new(count);
        let arrived = AtomicUsize::new(0);
        threads.for_each(count, LONG, |_| {
            barrier.wait();
            arrived.fetch_add(1, Relaxed);
        });
        assert_eq!(arrived.into_inner(), count);
        while threads.state.has_awake_workers() {
            thread::yield_now();
        }
    }
}

#[test]
fn two_callers_both_get_help() {
    let threads = Threads::new(4);
    // The pool learns of the second caller before either job starts.
    drop([(); 2].map(|()| threads.callers.enter(&threads.state.peak_callers)));

    // All four tasks wait for each other, so each job needs a worker while the other has one.
    let barrier = Barrier::new(4);
    let arrived = AtomicUsize::new(0);
    let run_job = || {
        threads.for_each(2, LONG, |_| {
            barrier.wait();
            arrived.fetch_add(1, Relaxed);
        });
    };
    thread::scope(|scope| {
        scope.spawn(run_job);
        scope.spawn(run_job);
    });
    assert_eq!(arrived.into_inner(), 4);
}

#[test]
fn a_recording_pool_logs_the_tasks_that_it_would_share() {
    let log = Arc::new(TaskLog::default());
    let threads = Threads::recording(NonZeroUsize::new(16).unwrap(), log.clone());
    threads.for_each(5, LONG, |_| threads.for_each(3, LONG, |_| {}));
    threads.for_each(7, 0, |_| {});
    assert_eq!(Vec::from_iter(log.take().iter().map(Vec::len)), [5]);
    assert!(threads.workers.get().is_none());
}

#[test]
fn a_panic_reaches_the_caller_and_the_pool_stays_usable() {
    let threads = Threads::new(2);
    let failing = || threads.for_each(64, LONG, |task| assert_ne!(task, 40));
    assert!(panic::catch_unwind(AssertUnwindSafe(failing)).is_err());

    let done = AtomicUsize::new(0);
    threads.for_each(64, LONG, |_| {
        done.fetch_add(1, Relaxed);
    });
    assert_eq!(done.into_inner(), 64);
}

#[test]
fn workers_leave_their_cores_to_callers_and_come_back() {
    let threads = Threads::new(3);
    // Three simultaneous callers use up all three cores.
    let callers = [(); 3].map(|()| threads.callers.enter(&threads.state.peak_callers));
    assert_eq!(threads.state.allowed_workers(), 0);

    // The pool remembers that peak, so the next job does not even start the workers.
    drop(callers);
    threads.for_each(8, LONG, |_| {});
    assert!(threads.workers.get().is_none());

    // After enough jobs with a single caller, the peak is forgotten.
    for _ in 0..QUIET_JOBS_BEFORE_DECAY {
        threads.for_each(8, LONG, |_| {});
    }
    assert_eq!(threads.state.allowed_workers(), 2);
}

#[test]
fn a_job_within_a_task_is_no_second_caller() {
    let threads = Threads::new(3);
    threads.for_each(8, LONG, |_| threads.for_each(8, LONG, |_| {}));
    assert_eq!(threads.state.allowed_workers(), 2);
}

#[test]
fn workers_end_with_the_pool() {
    let threads = Threads::new(3);
    threads.for_each(3, LONG, |_| {});
    let state = Arc::downgrade(&threads.state);
    // The pool and its two workers each hold the state.
    assert_eq!(state.strong_count(), 3);

    drop(threads);
    assert_eq!(state.strong_count(), 0);
}
