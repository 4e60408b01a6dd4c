//! A caller of the back end, and the processes that tests run in.

use std::process::{self, Command};
use std::sync::{Arc, LazyLock};
use std::{env, fs, thread};

use tenon_core::op::MatMul;
use tenon_core::{
    Backend, DType, Device, Fact, GpuOptions, Op, Platform, Result, Stream, Tensor, element_count,
};
use tenon_cuda::{CudaOptions, CudaPlatform};

pub static PLATFORM: LazyLock<CudaPlatform> =
    LazyLock::new(|| CudaPlatform::new(CudaOptions::default()));

/// Runs a test that any GPU passes.
pub fn on_any_gpu(test: impl FnOnce()) {
    match PLATFORM.survey().gpus {
        Ok(_) => test(),
        Err(why) => skip(&why.reason),
    }
}

/// Runs a test in a process of its own, and so with counts of its own, under these variables.
pub fn simulated(variables: &[(&str, &str)], test: impl FnOnce()) {
    const IS_CHILD: &str = "TENON_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    if env::var_os("SIMULATED_CUDA_DIR").is_none() {
        return on_any_gpu(|| println!("skipped: the GPU is not simulated"));
    }
    let caches = tempfile::tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]).env(IS_CHILD, "1");
    child.env("XDG_CACHE_HOME", caches.path()).envs(variables.iter().copied());
    let output = child.output().unwrap();
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}{errors}");
}

fn skip(reason: &str) {
    assert!(env::var_os("TENON_REQUIRE_GPU").is_none(), "a GPU is required, but {reason}");
    println!("skipped: {reason}");
}

/// One of the simulation's counts for a device.
pub fn count(name: &str, device: u32) -> u64 {
    let file = format!("{}/{}.counts", env::var("SIMULATED_CUDA_DIR").unwrap(), process::id());
    let (counts, key) = (fs::read_to_string(file).unwrap(), [name, &device.to_string()]);
    let line = counts.lines().find(|line| line.split_whitespace().take(2).eq(key)).unwrap();
    line.split_whitespace().last().unwrap().parse().unwrap()
}

pub fn open(number: u32, options: GpuOptions) -> Arc<dyn Backend> {
    PLATFORM.open(number as usize, Device::Gpu(number), options).unwrap()
}

/// A back end and one stream of it.
pub struct Caller {
    pub backend: Arc<dyn Backend>,
    pub stream: Box<dyn Stream>,
}

impl Caller {
    pub fn on(number: u32) -> Self {
        Self::of(open(number, GpuOptions::default()))
    }

    pub fn of(backend: Arc<dyn Backend>) -> Self {
        Self { stream: backend.stream().unwrap(), backend }
    }

    pub fn allocate(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let storage = self.stream.allocate(element_count(shape)? * dtype.width())?;
        Tensor::from_storage(dtype, shape, Arc::new(storage))
    }

    /// Enqueues a copy onto this GPU.
    pub fn bring(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let mut copy = self.allocate(tensor.dtype(), tensor.shape())?;
        self.stream.copy(tensor, &mut copy).map(|()| copy)
    }

    pub fn fetch(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let mut copies = [Tensor::zeros(tensor.dtype(), tensor.shape())?];
        self.stream.download(&[tensor], &mut copies)?;
        Ok(copies[0].clone())
    }

    /// Enqueues an op. Its parameters are on the host.
    pub fn apply(&mut self, op: impl Into<Op>, inputs: &[&Tensor]) -> Result<Tensor> {
        Ok(self.apply_all(op, inputs)?.remove(0))
    }

    /// Enqueues an op that may have several outputs.
    pub fn apply_all(&mut self, op: impl Into<Op>, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let fact = |&x: &&Tensor| match x.device() {
            Device::Cpu => Fact::of(x.clone()),
            _ => Fact::like(x),
        };
        let (op, facts) = (op.into(), Vec::from_iter(inputs.iter().map(fact)));
        let facts = Vec::from_iter(&facts);
        let results = op.infer(&facts)?;
        let mut launch =
            self.backend.prepare(&op, &facts, &results)?.specialize(&facts, &results)?;
        let outputs = results.iter().map(|result| self.allocate(result.dtype, &result.sizes()));
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        launch(&mut *self.stream, inputs, &mut outputs).map(|()| outputs)
    }

    /// A whole run on host tensors.
    pub fn run(&mut self, op: impl Into<Op>, inputs: &[&Tensor]) -> Result<Tensor> {
        let inputs = inputs.iter().map(|input| self.bring(input)).collect::<Result<Vec<_>>>()?;
        let output = self.apply(op, &Vec::from_iter(&inputs))?;
        self.fetch(&output)
    }

    /// Checks a run of two uploads, a product, a kernel and a download, whose data depend on `seed`.
    pub fn check_run(&mut self, size: usize, seed: usize) {
        let x = Tensor::new(&[1, size], &vec![seed as f32; size]).unwrap();
        let ones = Tensor::new(&[size, 1], &vec![1f32; size]).unwrap();
        let mut op = MatMul::default();
        op.epilogue.activation = Some(tenon_core::op::Unary::Neg);
        assert_eq!(self.run(op, &[&x, &ones]).unwrap().data::<f32>(), [-((size * seed) as f32)]);
    }
}

/// Distinct integers.
pub fn ramp(length: usize) -> Tensor {
    Tensor::new(&[length], &Vec::from_iter(0..length as i32)).unwrap()
}

pub fn address(tensor: &Tensor) -> u64 {
    let tenon_core::Storage::Device(buffer) = &**tensor.storage() else { panic!("on the host") };
    buffer.address().unwrap()
}
