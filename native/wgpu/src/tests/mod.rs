//! Tests the back end on the first adapter, which may be a software one.
//!
//! With no adapter the tests say that they are skipped, or fail if `TENON_REQUIRE_WGPU` is set.

mod card_check;
mod kernels;
mod limits;
mod maths;
pub(crate) mod portability;
mod submissions;

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use tenon_core::{Device, GpuOptions, without_subnormals};
use tenon_cpu::{CpuBackend, CpuOptions};
use tenon_kernel_tester::{KernelTester, Runner, Target};

use crate::backend::WgpuBackend;
use crate::device::Gpu;

/// Kernels are chosen as for a large card, so that its tiles are tested on any adapter.
const MULTIPROCESSORS: usize = 64;

static ADAPTER: LazyLock<Option<wgpu::Adapter>> = LazyLock::new(|| {
    let adapter = crate::adapters::enumerate().into_iter().next();
    if adapter.is_none() {
        // The test harness would swallow `eprintln`.
        let message = "SKIPPED: the tests of the wgpu back end, since there is no adapter";
        _ = writeln!(io::stderr(), "{message}");
    }
    adapter
});

/// A new device with all that the adapter offers, or `None` if there is no adapter.
pub(crate) fn open() -> Option<Gpu> {
    open_restricted(|_, _| {})
}

/// As [`open`], after `restrict` has lowered the adapter's limits or removed features.
fn open_restricted(restrict: impl FnOnce(&mut wgpu::Limits, &mut wgpu::Features)) -> Option<Gpu> {
    let Some(adapter) = &*ADAPTER else {
        assert!(std::env::var_os("TENON_REQUIRE_WGPU").is_none(), "there is no adapter");
        return None;
    };
    let mut limits = adapter.limits();
    let mut features = adapter.features();
    restrict(&mut limits, &mut features);
    Some(Gpu::open_within(adapter, limits, features).unwrap())
}

/// A tester of a new back end on this device, against the CPU.
fn tester_on(gpu: impl Into<Arc<Gpu>>, options: GpuOptions) -> KernelTester {
    let options = GpuOptions { multiprocessors: Some(MULTIPROCESSORS), ..options };
    let backend = WgpuBackend::new(gpu.into(), Device::Gpu(0), options);
    let cpu = CpuBackend::new(CpuOptions::default());
    KernelTester::new(Target::Gpu, Arc::new(cpu))
        .with_subject("wgpu", Runner::new(Arc::new(backend)))
}

/// Runs a test on a new device. The CPU flushes subnormal numbers meanwhile, as in a real run.
fn on_adapter(test: impl FnOnce(&mut KernelTester)) {
    if let Some(gpu) = open() {
        let mut tester = tester_on(gpu, GpuOptions::default());
        without_subnormals(|| test(&mut tester));
    }
}
