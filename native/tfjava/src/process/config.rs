//! The options of a session, from the system properties and a `ConfigProto`.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::time::Duration;

use tenon_engine::messages::SessionConfig;
use tenon_engine::{
    CpuOptions, Device, FileAccess, GpuOptions, Interrupts, Policy, Report, Result, RunOptions,
    SessionOptions, Threshold, ensure, error,
};

use super::engine;
use super::placement_log::PlacementLog;
use super::properties::Properties;

/// All that a session or an eager context is set up with.
pub struct Config {
    pub session: SessionOptions,
    pub runs: RunSettings,
}

/// What holds for each of a session's runs.
pub struct RunSettings {
    /// The device of the nodes that name none, unless their work is to decide.
    device: Option<Device>,
    /// The limit of a run that sets none of its own.
    pub timeout: Option<Duration>,
    visible_gpus: Vec<u32>,
    placement_log: Option<PlacementLog>,
}

impl Config {
    /// What the `ConfigProto` does not set comes from the system properties.
    pub fn new(proto: Option<&SessionConfig>) -> Result<Self> {
        let properties = Properties::read()?;
        // Most writers leave out a flag that is false. So a message without this one asks for strict
        // placement, unless the property says otherwise.
        let is_soft_by_default = properties.flag("tenon.softPlacement")?.unwrap_or(proto.is_none());
        let proto = proto.cloned().unwrap_or_default();

        let least_flops = properties.amount("tenon.gpu.minFlops")?;
        let policy = Policy {
            soft: proto.allows_soft_placement.unwrap_or(is_soft_by_default),
            threshold: least_flops.map_or(Threshold::default(), |least_flops| Threshold {
                least_flops,
                is_decisive: true,
            }),
            visible_gpus: gpu_numbers(&proto.visible_gpus)?,
            gpu_count: proto.gpu_count.unwrap_or(u32::MAX),
        };

        let threads =
            proto.threads.map(|threads| threads as usize).or(properties.count("tenon.threads")?);
        let memory_limit = properties.amount("tenon.memoryLimit")?.map(|bytes| bytes as u64);
        let session = SessionOptions {
            cpu: CpuOptions {
                threads: threads
                    .and_then(NonZeroUsize::new)
                    .or(NonZeroUsize::new(properties.processors)),
                simd: properties.parsed("tenon.cpu.simd")?,
            },
            precision: properties.parsed("tenon.precision")?.unwrap_or_default(),
            gpu: GpuOptions {
                tf32: properties.flag("tenon.gpu.tf32")?.unwrap_or(false),
                memory_limit: gpu_memory_limit(&policy, proto.gpu_memory_fraction)?,
                ..GpuOptions::default()
            },
            passes: properties.parsed("tenon.passes")?.unwrap_or_default(),
            memory_limit: memory_limit.filter(|&bytes| bytes > 0),
            files: FileAccess {
                readable: properties.paths("tenon.readablePaths"),
                writable: properties.paths("tenon.writablePaths"),
            },
            policy,
            ..SessionOptions::default()
        };

        let logs_placement = proto.logs_placement.or(properties.flag("tenon.logPlacement")?);
        let runs = RunSettings {
            device: default_device(&properties)?,
            timeout: proto.timeout,
            visible_gpus: session.policy.visible_gpus.clone(),
            placement_log: logs_placement.unwrap_or(false).then(PlacementLog::default),
        };
        Ok(Self { session, runs })
    }
}

impl RunSettings {
    /// The options of a run that starts now, and that may have a time limit of its own.
    pub fn options(&self, timeout: Option<Duration>) -> RunOptions<'static> {
        let interrupts = match timeout.or(self.timeout) {
            Some(timeout) => Interrupts::default().with_timeout(timeout),
            None => Interrupts::default(),
        };
        RunOptions { device: self.device, interrupts, ..RunOptions::default() }
    }

    /// A device as graphs know it. A session that sees only some GPUs numbers them from 0.
    pub fn in_graph(&self, device: Device) -> Device {
        let position = self.visible_gpus.iter().position(|&number| Device::Gpu(number) == device);
        position.map_or(device, |position| Device::Gpu(position as u32))
    }

    /// Prints where a run's nodes are, if that is asked for. `key` gives all that this depends on.
    pub fn log_placement<K: Hash>(
        &self,
        key: impl FnOnce() -> K,
        placement: impl FnOnce() -> Result<Report>,
    ) -> Result<()> {
        let Some(log) = &self.placement_log else { return Ok(()) };
        log.print_if_new(key(), placement, |device| self.in_graph(device))
    }
}

fn default_device(properties: &Properties) -> Result<Option<Device>> {
    let parse = |value: &str| {
        if value.is_empty() || value.eq_ignore_ascii_case("auto") {
            return Some(None);
        }
        Device::parse(value).ok().flatten().map(Some)
    };
    Ok(properties
        .convert("tenon.device", "auto, cpu, gpu or a name such as gpu:1", parse)?
        .flatten())
}

fn gpu_numbers(listed: &[i32]) -> Result<Vec<u32>> {
    let mut numbers = Vec::new();
    for &number in listed {
        let is_new = |number: &u32| !numbers.contains(number);
        let number = u32::try_from(number).ok().filter(is_new).ok_or_else(|| {
            error!(InvalidArgument, "'visible_device_list' must name distinct GPUs, not {listed:?}")
        })?;
        numbers.push(number);
    }
    Ok(numbers)
}

/// Turns a share of memory into bytes, and checks the visible GPUs against the machine's if it has
/// any. A session has one limit for all its GPUs, so the smallest of them decides.
fn gpu_memory_limit(policy: &Policy, fraction: f64) -> Result<Option<usize>> {
    let machine = engine()?.machine();
    let visible = &policy.visible_gpus;
    // Looking for GPUs is slow, so it is done only for the fields that need it.
    let needs_gpus = fraction > 0.0 || !visible.is_empty();
    if !needs_gpus || policy.gpu_count == 0 || !machine.gpus_enabled() {
        return Ok(None);
    }

    let gpus = &machine.inventory().gpus;
    let do_all_exist =
        gpus.is_empty() || visible.iter().all(|&number| (number as usize) < gpus.len());
    ensure!(
        do_all_exist,
        "'visible_device_list' is {visible:?}, but the last GPU is {}",
        gpus.len() - 1
    );

    let visible_gpus =
        gpus.iter().zip(0..).filter(|(_, number)| visible.is_empty() || visible.contains(number));
    let limits = visible_gpus.map(|(gpu, _)| (fraction * gpu.info.memory as f64) as usize);
    Ok(limits.filter(|&bytes| bytes > 0).min())
}
