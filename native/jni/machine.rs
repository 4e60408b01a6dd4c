//! `NativeMachine`: the process's back ends and GPUs.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use tenon_core::{Device, Platform, Result, Survey, account, error, limit, refuse};
use tenon_cuda::{CudaOptions, CudaPlatform};
use tenon_runtime::{CheckOptions, Machine};
use tenon_wgpu::WgpuPlatform;

use crate::guard::guard;
use crate::message::{Reader, Writer, device_code, receive, receive_string};

static MACHINE: OnceLock<Arc<Machine>> = OnceLock::new();

/// The process's one machine.
pub fn machine() -> &'static Arc<Machine> {
    MACHINE.get().expect("loading the library configures the machine")
}

/// The platforms that `tenon.backends` prefers to the CPU, which runs whatever reaches it.
fn platforms(
    backends: &str,
    cuda: &CudaOptions,
    allows_software: bool,
) -> Result<Vec<Arc<dyn Platform>>> {
    let names = Vec::from_iter(backends.split(',').map(str::trim));
    if let Some(name) = names.iter().find(|name| !["cuda", "wgpu", "cpu"].contains(name)) {
        refuse!("tenon.backends must list some of cuda, wgpu and cpu, not '{name}'");
    }
    let mut platforms: Vec<Arc<dyn Platform>> = Vec::new();
    for name in names.into_iter().take_while(|&name| name != "cpu") {
        if platforms.iter().all(|platform| platform.name() != name) {
            platforms.push(match name {
                "cuda" => Arc::new(CudaPlatform::new(cuda.clone())),
                _ => Arc::new(WgpuPlatform::new(allows_software)),
            });
        }
    }
    Ok(platforms)
}

/// The name and version of the system, which on macOS is the GPU's driver too, and a timeout.
fn check_options(settings: &mut Reader) -> CheckOptions {
    let build = format!("{} on {}", env!("TENON_FINGERPRINT"), settings.string());
    let seconds = settings.double();
    let timeout = match seconds > 0.0 {
        true => Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
        false => CheckOptions::default().timeout,
    };
    CheckOptions { build: Some(build), timeout }
}

fn write_survey(reply: &mut Writer, survey: &Survey) {
    reply.list(&survey.trail, |reply, step| reply.string(step));
    reply.list(&survey.versions, |reply, (component, version)| {
        reply.string(component);
        reply.string(version);
    });
    let obstacle = survey.gpus.as_ref().err();
    reply.string(obstacle.map_or("", |obstacle| &obstacle.reason));
    reply.string(obstacle.map_or("", |obstacle| &obstacle.fix));
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_configure(
    env: EnvUnowned,
    _: JClass,
    settings: JByteArray,
) {
    guard(env, |env| {
        let settings = receive(env, &settings)?;
        let mut settings = Reader::new(&settings);
        let backends = settings.string();
        let path = Some(settings.string()).filter(|path| !path.is_empty()).map(PathBuf::from);
        let cuda = CudaOptions { path, graphs: settings.flag() };
        let platforms = platforms(backends, &cuda, settings.flag())?;
        let checks = check_options(&mut settings);
        let machine = MACHINE.get_or_init(|| Arc::new(Machine::new(platforms, checks)));
        machine.set_gpus_enabled(settings.flag());
        Ok(settings
            .list::<_, Result<()>>(|limit| limit::set(limit.string(), limit.long() as u64))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_survey<'local>(
    env: EnvUnowned<'local>,
    _: JClass,
) -> JByteArray<'local> {
    guard(env, |env| {
        let (inventory, mut reply) = (machine().inventory(), Writer::new());
        reply.list(inventory.surveys.iter().enumerate(), |reply, (position, (name, survey))| {
            reply.string(name);
            write_survey(reply, survey);
            let own = (0..).zip(&inventory.gpus).filter(|(_, gpu)| gpu.survey == position);
            reply.list(Vec::from_iter(own), |reply, (number, gpu)| {
                reply.device(Device::Gpu(number));
                reply.string(&gpu.info.name);
                reply.string(&gpu.info.capability);
                reply.long(gpu.info.memory as i64);
                reply.string(gpu.info.advice.as_deref().unwrap_or_default());
            });
        });
        reply.send(env)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_requireGpu(env: EnvUnowned, _: JClass, gpu: i32) {
    guard(env, |_| Ok(machine().require(Device::Gpu(gpu as u32))?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_gpusEnabled(env: EnvUnowned, _: JClass) -> bool {
    guard(env, |_| Ok(machine().gpus_enabled()))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_setGpusEnabled(
    env: EnvUnowned,
    _: JClass,
    enabled: bool,
) {
    guard(env, |_| {
        machine().set_gpus_enabled(enabled);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_parseDevice(
    env: EnvUnowned,
    _: JClass,
    name: JByteArray,
) -> i32 {
    guard(env, |env| {
        let name = receive_string(env, &name)?;
        let code = Device::parse(&name)?.and_then(device_code);
        Ok(code.ok_or_else(|| {
            error!(InvalidArgument, "'{name}' names no device, as 'cpu' and 'gpu:1' do")
        })?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_liveBytes(
    _: EnvUnowned,
    _: JClass,
    on_gpus: bool,
) -> i64 {
    (if on_gpus { &account::GPUS } else { &account::HOST }).live() as i64
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeMachine_checkCopied(
    env: EnvUnowned,
    _: JClass,
    bytes: i64,
) {
    guard(env, |_| {
        Ok(limit::UNZIPPED_BYTES
            .check(bytes as usize, "the model's files are too large to copy")?)
    })
}
