//! The native methods of a session. Each run here brings its own request, which names its feeds,
//! fetches and targets, and is looked up in the session's cache of plans.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use tenon_engine::{
    CpuOptions, CustomOps, Device, Error, FileAccess, GpuOptions, Graph, Interrupts, Policy,
    Result, Session, SessionOptions, Tensor, Threshold,
};

use super::custom_op::JavaOp;
use super::machine::engine;
use super::run::SessionCall;
use crate::jvm::interruptibly;
use crate::messages::{
    PlacementReport, PoolState, ProfiledRun, RunInputs, RunRequest, SessionConfig,
};

pub fn create(graph: Arc<Graph>, config: SessionConfig) -> Result<Arc<Session>> {
    Ok(Arc::new(engine().session(&graph, &session_options(config)?)))
}

#[inline]
pub fn run(session: Arc<Session>, request: RunRequest, inputs: RunInputs) -> Result<Vec<Tensor>> {
    with_call(&session, request, |call| call.run(&inputs))
}

pub fn profile(
    session: Arc<Session>,
    request: RunRequest,
    inputs: RunInputs,
) -> Result<ProfiledRun> {
    with_call(&session, request, |call| call.profile(&inputs))
}

/// Tells on which device each node would run, without running anything.
pub fn place(
    session: Arc<Session>,
    request: RunRequest,
    inputs: RunInputs,
) -> Result<PlacementReport> {
    with_call(&session, request, |call| call.place(&inputs))
}

/// Frees the variables and the plans of the nodes whose names have a prefix.
pub fn discard(session: Arc<Session>, prefix: String) -> Result<()> {
    session.discard(&prefix);
    Ok(())
}

pub fn reset(session: Arc<Session>) -> Result<()> {
    interruptibly(Interrupts::default(), |interrupts| session.reset(interrupts))
}

/// The bytes in the session's memory pool on a device.
pub fn pool(session: Arc<Session>, device: Device) -> Result<PoolState> {
    Ok(session.memory(device).into())
}

#[inline]
fn with_call<T>(session: &Session, request: RunRequest, work: impl FnOnce(SessionCall) -> T) -> T {
    let call = session.call(request.into());
    work(SessionCall { session, call: &call, fetch_devices: &[] })
}

/// Fails if one of the options that are text does not parse.
pub(super) fn session_options(config: SessionConfig) -> Result<SessionOptions> {
    let cpu = CpuOptions {
        threads: NonZeroUsize::new(config.threads as usize),
        simd: parse_unless_empty(&config.simd, "tenon.cpu.simd")?,
    };
    let passes = parse_unless_empty(&config.passes, "tenon.passes")?.unwrap_or_default();
    let precision = parse_unless_empty(&config.precision, "tenon.precision")?.unwrap_or_default();
    let gpu = GpuOptions {
        tf32: config.gpu_tf32,
        memory_limit: config.gpu_memory_limit,
        ..GpuOptions::default()
    };
    let policy = Policy {
        soft: config.soft_placement,
        // The work from which on a run may go to a GPU. If the user has set it, it alone decides,
        // however slow that GPU is.
        threshold: Threshold {
            least_flops: config.gpu_min_flops,
            is_decisive: config.is_gpu_min_flops_set,
        },
        visible_gpus: config.visible_gpus,
        gpu_count: config.gpu_count,
    };
    let files = FileAccess {
        readable: config.readable_paths.into_iter().map(PathBuf::from).collect(),
        writable: config.writable_paths.into_iter().map(PathBuf::from).collect(),
    };
    let mut custom_ops = CustomOps::new();
    for custom in config.custom_ops {
        custom_ops.insert(custom.name, Arc::new(JavaOp::new(custom.op)));
    }
    Ok(SessionOptions {
        cpu,
        cpu_backend: None,
        gpu,
        policy,
        passes,
        precision,
        memory_limit: config.memory_limit,
        files,
        custom_ops,
    })
}

/// An error names the system property that the text stands for.
fn parse_unless_empty<T: FromStr<Err = Error>>(text: &str, property: &str) -> Result<Option<T>> {
    if text.is_empty() {
        return Ok(None);
    }
    match text.parse() {
        Ok(value) => Ok(Some(value)),
        Err(error) => Err(Error::context(error, format_args!("the option {property}"))),
    }
}
