//! Records the time of each task, so that a run on more cores than the machine has can be
//! simulated.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_core::lock;

/// The jobs that a pool would have shared among its threads, each as the times of its tasks.
#[derive(Debug, Default)]
pub struct TaskLog(Mutex<Vec<Vec<Duration>>>);

impl TaskLog {
    /// Removes the jobs that were recorded so far, and returns them in order.
    pub fn take(&self) -> Vec<Vec<Duration>> {
        std::mem::take(&mut lock(&self.0))
    }

    /// Runs a job's tasks on this thread, and records them.
    pub(super) fn record(&self, tasks: usize, work: &dyn Fn(usize)) {
        let time = |task| {
            let start = Instant::now();
            work(task);
            start.elapsed()
        };
        let job = (0..tasks).map(time).collect();
        lock(&self.0).push(job);
    }
}
