//! Each card's verdict and the CPU's speed: found once, and kept in memory and on disk.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_core::account::Account;
use tenon_core::{Backend, Device, Error, GpuInfo, Result, Speed, lock};
use tenon_gpu::CacheEntry;
use tenon_gpu::check::{self, Family, Open, Outcome, Verdict};

/// The folder of the cache that holds verdicts and speeds.
const CACHE_SECTION: &str = "checks";

/// A check that could not be made, as on a card whose memory is full, is tried again after this.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// How cards are checked.
#[derive(Clone, Debug)]
pub struct CheckOptions {
    /// Tells this build of Tenon, on this system, from all others. Without it nothing is kept on
    /// disk.
    pub build: Option<String>,
    /// A card has hung if a step of its check takes longer.
    pub timeout: Duration,
}

impl Default for CheckOptions {
    fn default() -> Self {
        // Loading cuBLAS from a network's disk can take many seconds.
        Self { build: None, timeout: Duration::from_secs(30) }
    }
}

impl CheckOptions {
    fn cache_entry(&self, subject: &str) -> Option<CacheEntry> {
        CacheEntry::of_user(CACHE_SECTION, self.build.as_deref()?, subject)
    }

    fn read(&self, subject: &str) -> Option<String> {
        String::from_utf8(self.cache_entry(subject)?.read()?).ok()
    }

    fn write(&self, subject: &str, text: &str) {
        self.cache_entry(subject).inspect(|entry| entry.write(text.as_bytes()));
    }
}

/// What this process knows of one card. Callers who arrive during its check wait for that.
pub(crate) struct Trust {
    /// As in `gpu:0 (NVIDIA H100)`.
    title: String,
    identity: String,
    options: CheckOptions,
    open: Open,
    state: Mutex<State>,
}

enum State {
    Unchecked,
    Postponed { error: Error, since: Instant },
    Checked(Arc<Verdict>),
}

impl Trust {
    pub fn new(device: Device, info: &GpuInfo, options: CheckOptions, open: Open) -> Self {
        let title = format!("{device} ({})", info.name);
        let state = Mutex::new(State::Unchecked);
        Self { title, identity: info.identity.clone(), options, open, state }
    }

    /// The verdict of this process or of an earlier one, with no check made for the purpose.
    pub fn known(&self) -> Option<Arc<Verdict>> {
        match &*lock(&self.state) {
            State::Checked(verdict) => Some(verdict.clone()),
            _ => self.cached().map(Arc::new),
        }
    }

    /// The verdict, for which the card is checked if there is none. The first call warns of
    /// whatever has failed.
    pub fn verdict(&self, cpu: &Arc<dyn Backend>) -> Result<Arc<Verdict>> {
        let mut state = lock(&self.state);
        match &*state {
            State::Checked(verdict) => return Ok(verdict.clone()),
            State::Postponed { error, since } if since.elapsed() < RETRY_AFTER => {
                return Err(error.clone());
            }
            _ => {}
        }
        let start = Instant::now();
        let is_first_try = matches!(*state, State::Unchecked);
        let found = self.cached().map_or_else(|| self.run_check(cpu), Ok).map(Arc::new);
        *state = match &found {
            Ok(verdict) => State::Checked(verdict.clone()),
            Err(error) => State::Postponed { error: error.clone(), since: Instant::now() },
        };
        // A log handler may call Tenon.
        drop(state);
        log::debug!("the verdict on {} took {:?}", self.title, start.elapsed());
        match &found {
            Ok(verdict) => self.warn_of_failures(verdict),
            Err(error) if is_first_try => log::warn!("{error}"),
            Err(_) => {}
        }
        found
    }

    /// Checks the card anew. Plans that were made keep their devices.
    pub fn check_again(&self, cpu: &Arc<dyn Backend>) -> Result<Arc<Verdict>> {
        let mut state = lock(&self.state);
        let verdict = Arc::new(self.run_check(cpu)?);
        *state = State::Checked(verdict.clone());
        Ok(verdict)
    }

    fn cached(&self) -> Option<Verdict> {
        Verdict::from_text(&self.options.read(&self.identity)?)
    }

    fn run_check(&self, cpu: &Arc<dyn Backend>) -> Result<Verdict> {
        let verdict = check::run(self.open.clone(), cpu.clone(), self.options.timeout)
            .map_err(|error| error.context(format_args!("{} cannot be checked", self.title)))?;
        self.options.write(&self.identity, &verdict.to_text());
        Ok(verdict)
    }

    fn warn_of_failures(&self, verdict: &Verdict) {
        let failure = |(family, outcome): (Family, &Outcome)| match outcome {
            Outcome::Failed(why) => Some(format!("{} ({why})", family.name())),
            _ => None,
        };
        let failures = Vec::from_iter(verdict.outcomes().filter_map(failure)).join("; ");
        let title = &self.title;
        let advice = "Run `tenon devices --check` to check it again, and please report its output";
        if let Some(why) = verdict.total_failure() {
            log::warn!("{title} is not used, since {why}. {advice}");
        } else if !failures.is_empty() {
            log::warn!("{title} failed its check, and is not used for: {failures}. {advice}");
        }
    }
}

/// The CPU's speed, for each of its back end's settings.
#[derive(Default)]
pub(crate) struct CpuSpeeds(Mutex<HashMap<String, Speed>>);

impl CpuSpeeds {
    /// Measures it if no process has yet.
    pub fn get(&self, cpu: &Arc<dyn Backend>, options: &CheckOptions) -> Result<Speed> {
        let settings = cpu.speed_settings();
        let mut speeds = lock(&self.0);
        if let Some(&speed) = speeds.get(&settings) {
            return Ok(speed);
        }
        let cached = options.read(&settings).as_deref().and_then(check::speed_from_text);
        let speed = cached.map_or_else(|| measure(cpu, options), Ok)?;
        speeds.insert(settings, speed);
        Ok(speed)
    }

    pub fn measure_again(&self, cpu: &Arc<dyn Backend>, options: &CheckOptions) -> Result<Speed> {
        let mut speeds = lock(&self.0);
        let speed = measure(cpu, options)?;
        speeds.insert(cpu.speed_settings(), speed);
        Ok(speed)
    }
}

fn measure(cpu: &Arc<dyn Backend>, options: &CheckOptions) -> Result<Speed> {
    // The session whose run asks for this does not pay for the tensors.
    let speed = Arc::new(Account::with_limit(usize::MAX)).pay_for(|| check::measure(cpu))?;
    options.write(&cpu.speed_settings(), &check::speed_to_text(&speed));
    Ok(speed)
}
