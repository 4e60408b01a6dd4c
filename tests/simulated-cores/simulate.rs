//! Estimates how much faster a model runs on many cores, on a machine that has few.
//!
//! ```text
//! cargo run --release --example simulated-cores -- [--steps] CASE_FILE...
//! ```
//!
//! The CPU back end cuts its work as it would for so many cores, but runs the tasks one by one and
//! records their times. Those are then replayed on simulated cores. What no job covers stays
//! serial, and each job costs a fixed time to start and to join. The speed-up is over a real run on
//! one thread. `--steps` lists the jobs that lose the most time against a perfect share.
//!
//! The simulation knows nothing of memory bandwidth, of data that moves between cores, or of clocks
//! that drop under load. A real machine does worse.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use support::{Case, Setup, open, read_cases, run};
use tenon_cpu::{CpuBackend, TaskLog};
use tenon_engine::{Backends, Engine, EngineOptions, Graph, RunOptions, Session, SessionOptions};

const CORE_COUNTS: [u32; 2] = [16, 64];

/// What starting and joining a job is assumed to cost: four trips of a cache line between distant
/// cores, and as much again for the counters that several threads meet at.
const JOB_OVERHEAD: Duration = Duration::from_micros(2);

/// Each time is the least of so many runs, which take turns with the real run on one thread.
const RUNS: usize = 9;

const LISTED_JOBS: usize = 12;

fn main() {
    let (options, files): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word == "--steps");
    println!("workload\tone thread, ms\tsimulated cores\tms\tspeed-up");
    for file in files {
        for case in read_cases(Path::new(&file)) {
            for cores in CORE_COUNTS {
                simulate(&case, cores, !options.is_empty());
            }
        }
    }
}

fn simulate(case: &Case, cores: u32, lists_jobs: bool) {
    let single = Runner::new(case, 1);
    let many = Runner::new(case, cores);
    let mut baseline = Duration::MAX;
    let mut recording = many.record();
    for _ in 0..RUNS {
        baseline = baseline.min(single.record().serial);
        recording.keep_least(&many.record());
    }

    let job_times = recording.jobs.iter().map(|tasks| replay(tasks, cores));
    let simulated = recording.serial + job_times.sum::<Duration>();
    let [baseline, simulated] = [baseline, simulated].map(|time| time.as_secs_f64() * 1e3);
    println!("{}\t{baseline:.2}\t{cores}\t{simulated:.2}\t{:.1}", case.name, baseline / simulated);
    if lists_jobs {
        recording.list_losses(cores);
    }
}

/// The time of a job whose tasks each go to the core that is free first.
fn replay(tasks: &[Duration], cores: u32) -> Duration {
    let mut free_at = BinaryHeap::from_iter((0..cores).map(|_| Reverse(JOB_OVERHEAD)));
    for &task in tasks {
        free_at.peek_mut().expect("there is a core").0 += task;
    }
    free_at.into_iter().map(|Reverse(time)| time).max().expect("there is a core")
}

/// A model in a session that plans for so many cores.
struct Runner<'a> {
    case: &'a Case,
    graph: Graph,
    session: Session,
    log: Arc<TaskLog>,
}

impl<'a> Runner<'a> {
    fn new(case: &'a Case, cores: u32) -> Self {
        let log = Arc::new(TaskLog::default());
        let cores = NonZeroUsize::new(cores as usize).expect("there is a core");
        let backend = CpuBackend::recording(cores, log.clone());
        let setup = Setup {
            engine: Arc::new(Engine::new(&EngineOptions {
                backends: Backends::CPU_ONLY,
                ..Default::default()
            })),
            session_options: SessionOptions {
                cpu_backend: Some(Arc::new(backend)),
                ..Default::default()
            },
            run_options: RunOptions::default(),
        };
        let (graph, session) = open(&case.model, &setup).expect("the model loads");
        let runner = Self { case, graph, session, log };
        // The first run also packs the weights.
        runner.record();
        runner
    }

    fn record(&self) -> Recording {
        let start = Instant::now();
        run(&self.graph, &self.session, &self.case.steps[0], RunOptions::default())
            .expect("the model runs");
        let total = start.elapsed();
        let jobs = self.log.take();
        Recording { serial: total - jobs.iter().flatten().sum(), jobs }
    }
}

/// The times of one run.
struct Recording {
    /// All that is in no job.
    serial: Duration,
    /// The tasks of each job.
    jobs: Vec<Vec<Duration>>,
}

impl Recording {
    /// Takes out the noise of a shared machine, with another run of the same plan.
    fn keep_least(&mut self, other: &Self) {
        self.serial = self.serial.min(other.serial);
        for (own, &other) in self.jobs.iter_mut().flatten().zip(other.jobs.iter().flatten()) {
            *own = other.min(*own);
        }
    }

    fn list_losses(&self, cores: u32) {
        let work = |tasks: &[Duration]| tasks.iter().sum::<Duration>();
        let all_work: Duration = self.jobs.iter().flatten().sum();
        println!(
            "  {} jobs with {all_work:.1?} of tasks, and {:.1?} outside them",
            self.jobs.len(),
            self.serial
        );

        let mut jobs = Vec::from_iter(self.jobs.iter().enumerate());
        jobs.sort_by_key(|(_, tasks)| Reverse(replay(tasks, cores) - work(tasks) / cores));
        for (position, tasks) in jobs.into_iter().take(LISTED_JOBS) {
            let time = replay(tasks, cores);
            println!(
                "  job {position}: {} tasks of {:.1?} in all take {time:.1?}",
                tasks.len(),
                work(tasks)
            );
        }
    }
}
