//! Whether a run for which no device was asked goes to a GPU.

use std::collections::VecDeque;
use std::time::Instant;

use tenon_core::{Device, Error, Fact, Graph, Result, Sizes, Tensor};

use crate::devices::Devices;
use crate::estimate::{Estimates, Estimator};
use crate::rules;
use crate::trust::FIRST_RETRY_AFTER;

/// For how many of the feeds' last shapes a choice is kept.
const REMEMBERED: usize = 16;

/// How much arithmetic takes a run to a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    /// A run with less stays on the CPU, and loads no driver.
    pub least_flops: f64,
    /// Whether a run with more goes to the GPU, however slow that is. Otherwise estimates decide.
    pub is_decisive: bool,
}

impl Default for Threshold {
    fn default() -> Self {
        Self { least_flops: 1e7, is_decisive: false }
    }
}

/// What was chosen, and on which grounds.
pub(crate) enum Choice {
    LittleWork,
    MuchWork,
    Estimated(Estimates),
    /// The GPU cannot be trusted, as these words say.
    Unfit(String),
    /// The GPU is absent or could not be checked. The choice is made again after a while.
    Postponed {
        why: String,
        since: Instant,
    },
}

impl Choice {
    pub fn takes_gpu(&self) -> bool {
        match self {
            Self::LittleWork | Self::Unfit(_) | Self::Postponed { .. } => false,
            Self::MuchWork => true,
            Self::Estimated(estimates) => estimates.on_gpu < estimates.on_cpu,
        }
    }

    fn has_expired(&self) -> bool {
        matches!(self, Self::Postponed { since, .. } if since.elapsed() >= FIRST_RETRY_AFTER)
    }

    pub fn reason(&self, threshold: Threshold) -> String {
        let threshold = format!("tenon.gpu.minFlops ({:e})", threshold.least_flops);
        match self {
            Self::LittleWork => format!("the run's work is less than {threshold}"),
            Self::MuchWork => format!("the run's work reaches {threshold}"),
            Self::Estimated(estimates) => format!("the faster device: the run takes {estimates}"),
            Self::Unfit(why) | Self::Postponed { why, .. } => why.clone(),
        }
    }
}

/// Chooses between a session's CPU and one GPU.
pub(crate) struct Chooser<'a> {
    pub devices: &'a Devices,
    pub gpu: u32,
    pub threshold: Threshold,
}

impl Chooser<'_> {
    fn choose(&self, graph: &Graph, feeds: &[Tensor]) -> Choice {
        let mut flops = 0.0;
        // Feeds that the rules refuse are for the run to report.
        let _ = rules::apply(graph, feeds, Fact::like, |node, inputs, outputs| {
            flops += node.op.flops(inputs, outputs);
        });
        if flops < self.threshold.least_flops {
            return Choice::LittleWork;
        }
        let postponed =
            |error: Error| Choice::Postponed { why: error.to_string(), since: Instant::now() };
        self.weigh(graph, feeds).unwrap_or_else(postponed)
    }

    fn weigh(&self, graph: &Graph, feeds: &[Tensor]) -> Result<Choice> {
        let verdict = self.devices.verdict(self.gpu)?;
        let unfit = |why: &str| Choice::Unfit(format!("not on {}: {why}", Device::Gpu(self.gpu)));
        if let Some(why) = verdict.total_failure() {
            return Ok(unfit(&why));
        }
        if self.threshold.is_decisive {
            return Ok(Choice::MuchWork);
        }
        let Some(gpu) = verdict.speed else {
            return Ok(unfit("it failed the check of arithmetic or of products"));
        };
        let cpu = self.devices.machine.cpu_speed(&self.devices.cpu)?;
        Ok(Choice::Estimated(Estimator { cpu, gpu, verdict: &verdict }.estimate(graph, feeds)))
    }
}

/// The choices for one graph, by its feeds' shapes.
#[derive(Default)]
pub(crate) struct Choices(VecDeque<(Vec<Sizes>, Choice)>);

impl Choices {
    #[inline]
    pub fn get(&mut self, chooser: &Chooser, graph: &Graph, feeds: &[Tensor]) -> &Choice {
        let shapes = || feeds.iter().map(Tensor::shape);
        let is_for_feeds = |seen: &[Sizes]| shapes().eq(seen.iter().map(|sizes| &sizes[..]));
        if let Some(position) = self.0.iter().position(|(seen, _)| is_for_feeds(seen)) {
            let (_, choice) = &mut self.0[position];
            if choice.has_expired() {
                *choice = chooser.choose(graph, feeds);
            }
            return choice;
        }
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((shapes().map(Sizes::from).collect(), chooser.choose(graph, feeds)));
        &self.0[0].1
    }
}
