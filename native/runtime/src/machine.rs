//! The GPUs that a process can use.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tenon_core::{
    Backend, Device, GpuInfo, GpuOptions, Platform, Result, Speed, Survey, Unavailable, error,
};
use tenon_gpu::check::Verdict;

use crate::trust::{Card, CheckOptions, CpuSpeeds, Trust};

/// What bounds the work on a card that has failed before its speed was measured.
const SLOWEST_CARD: Speed = Speed {
    launch_seconds: 1e-4,
    round_trip_seconds: 1e-3,
    transfer_bytes_per_second: 1e9,
    memory_bytes_per_second: 2e9,
    flops_per_second: 1e10,
};

/// The platforms in order of preference, and the switch for all their GPUs.
/// Nothing is looked for until someone needs a GPU.
#[derive(Default)]
pub struct Machine {
    platforms: Vec<Arc<dyn Platform>>,
    checks: CheckOptions,
    cpu_speeds: CpuSpeeds,
    inventory: OnceLock<Inventory>,
    switched_off: AtomicBool,
    advised: OnceLock<()>,
}

/// What a [`Machine`] has.
pub struct Inventory {
    /// Each platform's name, and what it found.
    pub surveys: Vec<(&'static str, Survey)>,
    /// The GPUs of all platforms, by their numbers.
    pub gpus: Vec<Gpu>,
}

/// One GPU of an [`Inventory`].
pub struct Gpu {
    /// Which of the surveys found it.
    pub survey: usize,
    /// What it is.
    pub info: GpuInfo,
    trust: Trust,
}

impl Machine {
    /// A machine with these platforms, the preferred one first.
    pub fn new(platforms: Vec<Arc<dyn Platform>>, checks: CheckOptions) -> Self {
        Self { platforms, checks, ..Self::default() }
    }

    /// Surveys the platforms on the first call.
    pub fn inventory(&self) -> &Inventory {
        self.inventory.get_or_init(|| {
            let survey = |platform: &Arc<dyn Platform>| (platform.name(), platform.survey());
            let survey_all = || Vec::from_iter(self.platforms.iter().map(survey));
            // Drivers are written for threads with an ordinary stack.
            let surveys =
                tenon_core::stack::deep(|| Ok(survey_all())).unwrap_or_else(|_| survey_all());
            let mut gpus: Vec<Gpu> = Vec::new();
            for (survey, (_, found)) in surveys.iter().enumerate() {
                // A card that an earlier platform has is the same card, or one that is hidden there.
                let earlier = Vec::from_iter(gpus.iter().map(|gpu| gpu.info.name.clone()));
                for (position, info) in found.gpus.iter().flatten().cloned().enumerate() {
                    if earlier.contains(&info.name) {
                        continue;
                    }
                    let device = Device::Gpu(gpus.len() as u32);
                    let platform = self.platforms[survey].clone();
                    let card = Card { platform, position, device, info: info.clone() };
                    let trust = Trust::new(card, self.checks.clone());
                    gpus.push(Gpu { survey, info, trust });
                }
            }
            Inventory { surveys, gpus }
        })
    }

    /// The GPU of this number, or an error that says why there is none and what to do.
    pub fn gpu(&self, number: u32) -> Result<&Gpu> {
        let Inventory { surveys, gpus } = self.inventory();
        gpus.get(number as usize).ok_or_else(|| {
            let obstacle = |(name, survey): &(&str, Survey)| {
                let Unavailable { reason, fix } = survey.gpus.as_ref().err()?;
                Some(format!("{name}: {reason} ({fix})"))
            };
            let why = match gpus.len() {
                0 if surveys.is_empty() => {
                    "tenon.backends lists no GPU back end that Tenon has".to_owned()
                }
                0 => Vec::from_iter(surveys.iter().filter_map(obstacle)).join("; "),
                count => format!("the last is gpu:{}", count - 1),
            };
            error!(FailedPrecondition, "there is no gpu:{number}: {why}")
        })
    }

    /// Refuses a GPU that is absent or switched off.
    pub fn require(&self, device: Device) -> Result<()> {
        let Device::Gpu(number) = device else { return Ok(()) };
        if !self.gpus_enabled() {
            return Err(error!(FailedPrecondition, "cannot use {device}: GPUs are switched off"));
        }
        self.gpu(number).map(drop)
    }

    /// Whether runs may use GPUs.
    #[inline]
    pub fn gpus_enabled(&self) -> bool {
        !self.switched_off.load(Ordering::Relaxed)
    }

    /// Turns GPUs on or off for the runs that start from now on. Tensors on them stay readable.
    pub fn set_gpus_enabled(&self, enabled: bool) {
        self.switched_off.store(!enabled, Ordering::Relaxed);
    }

    /// Whether it is known, with no survey made for the purpose, that there is no GPU.
    #[inline]
    pub(crate) fn has_no_gpu(&self) -> bool {
        self.platforms.is_empty() || self.inventory.get().is_some_and(|found| found.gpus.is_empty())
    }

    /// What an earlier check of a GPU has found, in this process or another. It opens nothing.
    pub fn known_verdict(&self, number: u32) -> Result<Option<Arc<Verdict>>> {
        Ok(self.gpu(number)?.trust.known())
    }

    /// Checks a GPU against this CPU whatever is known, and measures the speed of both.
    pub fn check_again(&self, number: u32, cpu: &Arc<dyn Backend>) -> Result<Arc<Verdict>> {
        self.require(Device::Gpu(number))?;
        let verdict = self.gpu(number)?.trust.check_again(cpu)?;
        self.cpu_speeds.measure_again(cpu, &self.checks)?;
        Ok(verdict)
    }

    /// The speed of this CPU, which is measured unless some process has done so.
    pub fn cpu_speed(&self, cpu: &Arc<dyn Backend>) -> Result<Speed> {
        self.cpu_speeds.get(cpu, &self.checks)
    }

    /// The verdict on a GPU, which is checked against this CPU unless some process has done so.
    pub fn verdict(&self, number: u32, cpu: &Arc<dyn Backend>) -> Result<Arc<Verdict>> {
        self.gpu(number)?.trust.verdict(cpu)
    }

    /// See [`Platform::expect_another_library`].
    pub(crate) fn expect_another_library(&self, device: Device) -> Result<()> {
        if let Device::Gpu(number) = device {
            self.platforms[self.gpu(number)?.survey].expect_another_library();
        }
        Ok(())
    }

    /// A back end for a GPU that has this verdict.
    pub(crate) fn open(
        &self,
        number: u32,
        verdict: &Verdict,
        options: GpuOptions,
    ) -> Result<Arc<dyn Backend>> {
        let gpu = self.gpu(number)?;
        if let Some(why) = verdict.total_failure() {
            return Err(error!(FailedPrecondition, "cannot use gpu:{number}: {why}"));
        }
        if let Some(advice) = &gpu.info.advice {
            self.advised.get_or_init(|| log::info!("gpu:{number}, {}: {advice}", gpu.info.name));
        }
        let speed = Some(verdict.speed.unwrap_or(SLOWEST_CARD));
        let opened = gpu.trust.card.open(GpuOptions { speed, ..options });
        opened.map_err(|error| error.context(format_args!("opening gpu:{number}")))
    }
}
