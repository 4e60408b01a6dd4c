//! The kernels against the CPU's, on the first adapter, which may be a software one.
//!
//! With no adapter the tests say that they are skipped, or fail if `TENON_REQUIRE_WGPU` is set.

mod dense;
mod limits;
mod maths;
pub(crate) mod portability;
mod submissions;
mod trust;

use std::io::Write;
use std::sync::{Arc, LazyLock};

use tenon_core::{Backend, DType, Device, Fact, GpuOptions, Op, Result, Stream, Tensor};
use tenon_cpu::{CpuBackend, CpuOptions, without_subnormals};

use crate::backend::WgpuBackend;
use crate::gpu::Gpu;

static ADAPTER: LazyLock<Option<wgpu::Adapter>> = LazyLock::new(|| {
    let adapter = crate::instance::adapters().into_iter().next();
    if adapter.is_none() {
        // The test harness would swallow `eprintln`.
        _ = writeln!(
            std::io::stderr(),
            "SKIPPED: the tests of the wgpu back end, since there is no adapter"
        );
    }
    adapter
});

pub(crate) struct Trial {
    pub backend: WgpuBackend,
    stream: Box<dyn Stream>,
}

/// Runs a test on a device that uses all that its adapter has.
pub(crate) fn on_adapter(test: impl FnOnce(&mut Trial)) {
    on_narrowed(|_, _| {}, test);
}

/// Runs a test on a device of its own, after a change to what the adapter offers.
fn on_narrowed(
    narrow: impl FnOnce(&mut wgpu::Limits, &mut wgpu::Features),
    test: impl FnOnce(&mut Trial),
) {
    if let Some(gpu) = open_narrowed(narrow) {
        test(&mut Trial::new(gpu, GpuOptions::default()));
    }
}

/// A device of its own, unless there is no adapter.
fn open() -> Option<Gpu> {
    open_narrowed(|_, _| {})
}

fn open_narrowed(narrow: impl FnOnce(&mut wgpu::Limits, &mut wgpu::Features)) -> Option<Gpu> {
    let Some(adapter) = &*ADAPTER else {
        assert!(std::env::var_os("TENON_REQUIRE_WGPU").is_none(), "there is no adapter");
        return None;
    };
    let (mut limits, mut features) = (adapter.limits(), adapter.features());
    narrow(&mut limits, &mut features);
    Some(Gpu::open_within(adapter, limits, features).unwrap())
}

impl Trial {
    fn new(gpu: Gpu, options: GpuOptions) -> Self {
        // As many as a large card has, so that its choices are tested on any.
        let options = GpuOptions { multiprocessors: Some(64), ..options };
        let backend = WgpuBackend::new(Arc::new(gpu), Device::Gpu(0), options);
        Self { stream: backend.stream().unwrap(), backend }
    }

    fn run(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        run_on(&self.backend, &mut *self.stream, &op.into(), inputs)
    }

    /// Floats may differ by `1e-5 × (their size + floor)`; all else must be equal.
    fn check_above(&mut self, floor: f64, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        for (want, got) in
            on_cpu(&op, inputs).unwrap().iter().zip(self.run(op.clone(), inputs).unwrap())
        {
            let (Some(wanted), Some(gotten)) = (want.floats(), got.floats()) else {
                assert!(
                    got == *want,
                    "{op:?} of {inputs:?}: {:?} for {:?}",
                    got.ints(),
                    want.ints()
                );
                continue;
            };
            for (at, (want, got)) in wanted.into_iter().zip(gotten).enumerate() {
                let is_close =
                    want.is_finite() && (got - want).abs() <= 1e-5 * (want.abs() + floor);
                let operands =
                    || Vec::from_iter(inputs.iter().filter_map(|x| x.floats()?.get(at).copied()));
                let is_same = got == want || (got.is_nan() && want.is_nan());
                assert!(
                    is_close || is_same,
                    "{op:?} of {inputs:?}: {got:e} for {want:e} at {at}, of {:?}",
                    operands()
                );
            }
        }
    }

    fn check(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        self.check_above(0.2, op, inputs);
    }

    /// Checks that both refuse the data, in the same words.
    fn check_refusal(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        assert_eq!(
            on_cpu(&op, inputs).unwrap_err().to_string(),
            self.run(op, inputs).unwrap_err().to_string()
        );
    }
}

fn on_cpu(op: &Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let cpu = CpuBackend::new(CpuOptions::default());
    without_subnormals(|| run_on(&cpu, &mut *cpu.stream()?, op, inputs))
}

fn run_on(
    backend: &dyn Backend,
    stream: &mut dyn Stream,
    op: &Op,
    inputs: &[Tensor],
) -> Result<Vec<Tensor>> {
    let facts = Vec::from_iter(inputs.iter().cloned().map(Fact::of));
    let facts = Vec::from_iter(&facts);
    let results = op.infer(&facts)?;
    let mut launch = backend.prepare(op, &facts, &results)?.specialize(&facts, &results)?;
    let mut placed = inputs.to_vec();
    for (_, input) in
        placed.iter_mut().enumerate().filter(|(at, _)| !op.is_parameter(*at, inputs.len()))
    {
        let host = std::mem::replace(input, allocate(stream, &Fact::like(input))?);
        stream.copy(&host, input)?;
    }
    let mut outputs =
        results.iter().map(|result| allocate(stream, result)).collect::<Result<Vec<_>>>()?;
    launch(stream, &Vec::from_iter(&placed), &mut outputs)?;
    let mut copies = results
        .iter()
        .map(|result| Tensor::zeros(result.dtype, &result.sizes()))
        .collect::<Result<Vec<_>>>()?;
    stream.download(&Vec::from_iter(&outputs), &mut copies).map(|()| copies)
}

fn allocate(stream: &mut dyn Stream, like: &Fact) -> Result<Tensor> {
    let bytes = like.sizes().iter().product::<usize>() * like.dtype.width();
    Tensor::from_storage(like.dtype, &like.sizes(), Arc::new(stream.allocate(bytes)?))
}

/// Quarters from -2 to 2, whose products add up exactly in any order; or what a cast makes of them.
fn noise(dtype: DType, shape: &[usize]) -> Tensor {
    let (count, seed) =
        (shape.iter().product::<usize>(), shape.len() + shape.iter().sum::<usize>());
    let quarter = |i: usize| ((i + seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % 17;
    let floats =
        Tensor::new(shape, &Vec::from_iter((0..count).map(|i| quarter(i) as f32 / 4.0 - 2.0)))
            .unwrap();
    if count == 0 {
        Tensor::zeros(dtype, shape).unwrap()
    } else {
        on_cpu(&Op::Cast(dtype), &[floats]).unwrap().remove(0)
    }
}

fn floats(shape: &[usize]) -> Tensor {
    noise(DType::F32, shape)
}

fn vector<T: tenon_core::Element>(elements: &[T]) -> Tensor {
    Tensor::new(&[elements.len()], elements).unwrap()
}
