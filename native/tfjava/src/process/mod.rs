//! What the library has once in a process, and what it takes from the JVM: the engine, the system
//! properties, and the logs.

mod config;
mod logger;
mod placement_log;
mod properties;

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use jni::{Env, JavaVM};
use tenon_engine::identity::FACTS;
use tenon_engine::{
    CudaOptions, Engine, EngineOptions, Result, error, limit, lock, with_subnormals,
};

pub use self::config::{Config, RunSettings};
use self::properties::Properties;

static ENGINE: OnceLock<Engine> = OnceLock::new();

/// The engine, which the first call makes from the system properties.
pub fn engine() -> Result<&'static Engine> {
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(engine) = ENGINE.get() {
        return Ok(engine);
    }
    let _starting = lock(&STARTING);
    if ENGINE.get().is_none() {
        logger::start();
        let engine = new_engine(&Properties::read()?)?;
        ENGINE.get_or_init(|| engine);
    }
    Ok(ENGINE.wait())
}

fn new_engine(properties: &Properties) -> Result<Engine> {
    let check_timeout =
        properties.amount("tenon.gpu.checkTimeout")?.filter(|&seconds| seconds > 0.0);
    let to_duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let system = ["os.name", "os.version"].map(|name| properties.text(name).unwrap_or_default());
    let backends = properties.text("tenon.backends").map(|list| list.to_lowercase().parse());

    let engine = Engine::new(&EngineOptions {
        backends: backends.transpose()?.unwrap_or_default(),
        cuda: CudaOptions {
            path: properties.text("tenon.cuda.path").map(PathBuf::from),
            graphs: properties.flag("tenon.cuda.graphs")?.unwrap_or(true),
        },
        allows_software_gpus: properties.flag("tenon.wgpu.allowSoftware")?.unwrap_or(false),
        system: system.join(" "),
        check_timeout: check_timeout.map(to_duration),
    });
    engine.machine().set_gpus_enabled(properties.flag("tenon.gpu")?.unwrap_or(true));

    for property in properties.names() {
        if let Some(name) = property.strip_prefix("tenon.limit.") {
            limit::set(name, properties.amount(property)?.unwrap_or_default() as u64)?;
        }
    }
    if properties.flag("tenon.logInit")?.unwrap_or(false) {
        log_build_and_gpus(&engine);
    }
    Ok(engine)
}

fn log_build_and_gpus(engine: &Engine) {
    log::info!("Tenon {}", FACTS.map(|(name, fact)| format!("{name}: {fact}")).join(", "));
    if !engine.machine().gpus_enabled() {
        return;
    }
    let inventory = engine.machine().inventory();
    for (backend, survey) in &inventory.surveys {
        match &survey.gpus {
            Ok(_) => log::info!("{backend}: {:?}", survey.versions),
            Err(obstacle) => log::info!("{backend} is not available: {}", obstacle.reason),
        }
    }
    for (number, gpu) in inventory.gpus.iter().enumerate() {
        log::info!("gpu:{number} is {}", gpu.info.name);
    }
}

/// Makes calls into Java from any thread. An exception that they throw becomes the error.
///
/// A run flushes subnormal floats to zero, and not every JVM switches that mode off by itself.
fn with_java<T>(calls: impl FnOnce(&mut Env) -> jni::errors::Result<T>) -> Result<T> {
    let attached = || JavaVM::singleton()?.attach_current_thread_for_scope(calls);
    with_subnormals(attached).map_err(|error| error!(Internal, "a call to the JVM failed: {error}"))
}
