//! The check that a card passes before Tenon computes on it.
//!
//! Each [`Family`] of kernels runs a few known-answer cases, and the results are compared with the
//! CPU's. Then the card's [`Speed`] is measured. The check knows a card only as a [`Backend`], so
//! it serves every back end alike.

mod cases;
mod compare;
mod family;
mod inputs;
mod measure;
mod runner;
mod verdict;
mod watchdog;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use cases::Case;
pub use family::Family;
pub use measure::{measure, speed_from_text, speed_to_text};
use runner::Compiled;
#[cfg(doc)]
use tenon_core::Speed;
use tenon_core::{Backend, Error, ErrorKind, GpuOptions, Result};
pub use verdict::{Outcome, Verdict};
use watchdog::{Hang, Job, Watchdog};

/// Compiling takes most of the check's time, and each compiler takes some 100 MB.
const MOST_COMPILING_THREADS: usize = 8;

/// Opens a back end on the card.
pub type Open = Arc<dyn Fn(GpuOptions) -> Result<Arc<dyn Backend>> + Send + Sync>;

/// Checks a card against the CPU. It has hung if a step gives no answer within the `timeout`.
///
/// An error is no verdict on the card: it did not open, its memory was full, or a library is
/// missing. A later check may succeed.
pub fn run(open: Open, cpu: Arc<dyn Backend>, timeout: Duration) -> Result<Verdict> {
    let start = Instant::now();
    let check = Check { open, cpu, watchdog: Watchdog { timeout } };
    let mut verdict = Verdict::default();
    match check.fill(&mut verdict) {
        Ok(()) => {}
        Err(Abort::Postponed(error)) => return Err(error),
        Err(Abort::Broken(reason)) => {
            verdict.is_provisional = true;
            verdict.record(Family::Transfers, Outcome::Failed(reason));
        }
    }
    verdict.seconds = start.elapsed().as_secs_f64();
    Ok(verdict)
}

/// Why a check ends early.
enum Abort {
    /// For a cause outside the card.
    Postponed(Error),
    /// Nothing can run on the card.
    Broken(String),
}

impl From<Hang> for Abort {
    fn from(hang: Hang) -> Self {
        Self::Broken(hang.to_string())
    }
}

struct Check {
    open: Open,
    cpu: Arc<dyn Backend>,
    watchdog: Watchdog,
}

impl Check {
    fn fill(&self, verdict: &mut Verdict) -> Result<(), Abort> {
        let open = self.open.clone();
        let opening = Job::new("opening it", move || open(GpuOptions::default()));
        let gpu = self.watchdog.run_one(opening)?.map_err(Abort::Postponed)?;

        self.check_transfers(&gpu, "copies to it and back")?;
        self.check_cases(verdict)?;
        // Some faults of a kernel leave a card useless until the process ends.
        self.check_transfers(&gpu, "copies after the kernels had run")?;
        verdict.record(Family::Transfers, Outcome::Passed);

        // A card that is wrong at these is not worth choosing, and may not finish them.
        if [Family::Arithmetic, Family::Products].iter().all(|&family| verdict.has_passed(family)) {
            let measuring = Job::new("measuring its speed", move || measure(&gpu));
            let speed = self.watchdog.run_one(measuring)?;
            verdict.speed = Some(speed.map_err(|error| abort("measuring its speed", error))?);
        }
        Ok(())
    }

    fn check_transfers(&self, gpu: &Arc<dyn Backend>, name: &'static str) -> Result<(), Abort> {
        let gpu = gpu.clone();
        let job = Job::new(name, move || compare::transfers(&*gpu));
        self.watchdog.run_one(job)?.map_err(|error| abort(name, error))
    }

    /// Compiles the cases side by side, but runs them in turn, so that a fault is blamed on its own.
    fn check_cases(&self, verdict: &mut Verdict) -> Result<(), Abort> {
        let cases = cases::all();
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let obstacle = Arc::default();
        let compiling = cases.iter().map(|case| self.compiling(case, &obstacle)).collect();
        let compiled = self.watchdog.run_all(compiling, cores.min(MOST_COMPILING_THREADS))?;

        for (case, compiled) in cases.into_iter().zip(compiled) {
            let Case { family, name, .. } = case;
            let result = match compiled {
                Ok(compiled) => {
                    let cpu = self.cpu.clone();
                    let job = Job::new(format!("running {name}"), move || {
                        compare::case(&case, compiled, cpu)
                    });
                    self.watchdog.run_one(job)?
                }
                Err(error) => Err(error),
            };
            let outcome = match result {
                Ok(()) => Outcome::Passed,
                Err(error) if is_temporary(&error) => return Err(Abort::Postponed(error)),
                // The back end will decline this in a run too, and the rest may do.
                Err(error) if is_declined(&error) => continue,
                Err(error) if error.kind() == ErrorKind::Unimplemented => {
                    Outcome::Unsupported(format!("{name}: {error}"))
                }
                Err(error) => {
                    verdict.is_provisional |= error.is_from_driver();
                    Outcome::Failed(format!("{name}: {error}"))
                }
            };
            verdict.record(family, outcome);
        }
        Ok(())
    }

    /// The first job that meets a temporary `obstacle` spares the others their work.
    fn compiling(&self, case: &Case, obstacle: &Arc<OnceLock<Error>>) -> Job<Compiled> {
        let (open, case, obstacle) = (self.open.clone(), case.clone(), obstacle.clone());
        Job::new(format!("compiling {}", case.name), move || {
            if let Some(error) = obstacle.get() {
                return Err(error.clone());
            }
            let compiled =
                Compiled::new(open(case.options)?, &case.op, &case.inputs_of_round(0), None);
            if let Some(error) = compiled.as_ref().err().filter(|error| is_temporary(error)) {
                obstacle.get_or_init(|| error.clone());
            }
            compiled
        })
    }
}

/// Whether an error may be gone the next time, with the same card and driver.
fn is_temporary(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::ResourceExhausted | ErrorKind::FailedPrecondition)
}

fn is_declined(error: &Error) -> bool {
    error.kind() == ErrorKind::Unimplemented && !error.is_from_driver()
}

/// For an error in a step that every card must pass.
fn abort(step: &str, error: Error) -> Abort {
    if is_temporary(&error) {
        Abort::Postponed(error)
    } else {
        Abort::Broken(format!("{step}: {error}"))
    }
}
