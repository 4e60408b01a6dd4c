//! How a host op shares its work among the threads of its session.

/// A pool of threads. The CPU back end lends its own, so `tenon.threads` bounds host ops too.
pub trait Workers: Sync {
    /// How many threads may work on a job, including its caller.
    fn count(&self) -> usize;

    /// Calls `work` once for each task, and returns when all calls have.
    ///
    /// `nanos` is a rough estimate of the whole job's time on one thread. A short job stays on the
    /// caller's thread.
    fn for_each(&self, tasks: usize, nanos: usize, work: &(dyn Fn(usize) + Sync));
}

/// Does all the work on the caller's thread.
pub struct CallerAlone;

impl Workers for CallerAlone {
    fn count(&self) -> usize {
        1
    }

    fn for_each(&self, tasks: usize, _: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(work);
    }
}
