//! One thread that gives back memory which has gone unused, and keeps a coarse clock.
//!
//! Reading the system's clock would cost a small run too much, and reading this one costs a load.
//! The thread starts with the first run, and ends when nothing is left to watch.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tenon_core::{heap, lock};

/// For how long memory may go unused before it is given back.
pub(crate) const IDLE_TIME: Duration = Duration::from_secs(5);

/// The clock's step while runs may be under way. It bounds how late an interrupt is seen.
const TICK: Duration = Duration::from_millis(20);

/// The time between two rounds of tidying, and the clock's step while nothing runs.
const ROUND: Duration = Duration::from_secs(1);

static MILLISECONDS: AtomicU64 = AtomicU64::new(0);
static TICKERS: AtomicUsize = AtomicUsize::new(0);
/// It is locked during a round, so what has left the list is not being tidied.
static WATCHED: Mutex<Vec<Arc<dyn Tidy>>> = Mutex::new(Vec::new());
/// Whoever needs both locks takes this one second.
static WORKER: Mutex<Option<Worker>> = Mutex::new(None);

/// A reading of the coarse clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Moment(pub u64);

impl Moment {
    #[inline]
    pub fn now() -> Self {
        Self(MILLISECONDS.load(Ordering::Relaxed))
    }

    /// Whether [`IDLE_TIME`] has passed since.
    #[inline]
    pub fn is_long_ago(self) -> bool {
        Self::now().0.saturating_sub(self.0) >= IDLE_TIME.as_millis() as u64
    }
}

impl Default for Moment {
    fn default() -> Self {
        Self::now()
    }
}

/// Something that keeps memory for later runs.
pub(crate) trait Tidy: Send + Sync {
    /// Drops what has gone unused for [`IDLE_TIME`]. It must not wait for a run.
    fn tidy(&self);
}

/// A value that is tidied in each round, until this is dropped.
pub(crate) struct Watched<T: Tidy + 'static>(Arc<T>);

impl<T: Tidy> Watched<T> {
    pub fn new(value: T) -> Self {
        let value = Arc::new(value);
        lock(&WATCHED).push(value.clone());
        Self(value)
    }
}

impl<T: Tidy + Default> Default for Watched<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Tidy> std::ops::Deref for Watched<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Tidy> Drop for Watched<T> {
    fn drop(&mut self) {
        let mut watched = lock(&WATCHED);
        watched.retain(|other| !std::ptr::addr_eq(Arc::as_ptr(other), Arc::as_ptr(&self.0)));
        let worker = lock(&WORKER).take_if(|_| watched.is_empty());
        drop(watched);
        if let Some(worker) = worker {
            worker.stop();
        }
    }
}

/// While one of these lives, the clock steps by [`TICK`].
pub(crate) struct Ticker(());

impl Default for Ticker {
    fn default() -> Self {
        let is_first = TICKERS.fetch_add(1, Ordering::Relaxed) == 0;
        match &mut *lock(&WORKER) {
            Some(worker) if is_first => worker.thread.thread().unpark(),
            Some(_) => {}
            absent => *absent = Worker::start(),
        }
        Self(())
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        TICKERS.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Worker {
    thread: JoinHandle<()>,
    is_stopped: Arc<AtomicBool>,
}

impl Worker {
    /// If the system refuses a thread, runs go on without one, and the next ticker tries again.
    fn start() -> Option<Self> {
        advance_clock();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let flag = is_stopped.clone();
        let builder = thread::Builder::new().name("tenon-janitor".into());
        Some(Self { thread: builder.spawn(move || work(&flag)).ok()?, is_stopped })
    }

    fn stop(self) {
        self.is_stopped.store(true, Ordering::Release);
        self.thread.thread().unpark();
        // A panic there has been printed, and is no fault of whoever closes the last session.
        let _ = self.thread.join();
    }
}

fn work(is_stopped: &AtomicBool) {
    let mut last_round = Instant::now();
    while !is_stopped.load(Ordering::Acquire) {
        if last_round.elapsed() >= ROUND {
            lock(&WATCHED).iter().for_each(|watched| watched.tidy());
            heap::trim();
            last_round = Instant::now();
        }
        thread::park_timeout(if TICKERS.load(Ordering::Relaxed) > 0 { TICK } else { ROUND });
        advance_clock();
    }
}

fn advance_clock() {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    MILLISECONDS.store(START.elapsed().as_millis() as u64, Ordering::Relaxed);
}
