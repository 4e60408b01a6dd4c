//! The devices that the environment asks for.

use std::env;
use std::str::FromStr;
use std::sync::Arc;

use tenon_core::{Backend, Device, Platform};
use tenon_cpu::{CpuBackend, CpuOptions, Isa};
use tenon_cuda::{CudaOptions, CudaPlatform};
use tenon_runtime::{CheckOptions, Machine, Passes, Policy, RunOptions};
use tenon_wgpu::WgpuPlatform;

use super::Setup;

/// One setup for the GPU that was asked for, or else one for each instruction set.
pub fn setups(passes: &Passes) -> Vec<(String, Setup)> {
    let device = setting::<String>("TENON_DEVICE").and_then(|name| Device::parse(&name).unwrap());
    let setup = |simd, machine| Setup {
        cpu: Arc::new(CpuBackend::new(CpuOptions { simd, ..CpuOptions::default() })),
        machine: Arc::new(machine),
        passes: passes.clone(),
        policy: Policy {
            soft: setting("TENON_SOFT_PLACEMENT").unwrap_or(true),
            ..Policy::default()
        },
        options: RunOptions { device, ..RunOptions::default() },
    };
    let Some(gpu @ Device::Gpu(number)) = device else {
        let on_cpu = |isa| (format!("{isa:?}"), setup(Some(isa), Machine::default()));
        return Isa::available().into_iter().map(on_cpu).collect();
    };
    let platform: Arc<dyn Platform> = match setting::<String>("TENON_BACKEND").as_deref() {
        Some("wgpu") => Arc::new(WgpuPlatform::new(true)),
        _ => Arc::new(CudaPlatform::new(CudaOptions::default())),
    };
    let checks =
        CheckOptions { build: Some(env!("TENON_FINGERPRINT").into()), ..CheckOptions::default() };
    let machine = Machine::new(vec![platform], checks);
    // Soft placement would let every case pass on the CPU.
    let cpu: Arc<dyn Backend> = Arc::new(CpuBackend::new(CpuOptions::default()));
    let verdict = machine.verdict(number, &cpu).unwrap();
    assert!(!verdict.outcomes().any(|(_, outcome)| outcome.is_failure()), "{verdict:#?}");
    vec![(gpu.to_string(), setup(None, machine))]
}

pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be '{text}'")))
}
