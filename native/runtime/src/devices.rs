//! One owner's back ends, each opened on first use, and tensors between them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use tenon_core::{
    Backend, DType, Device, GpuOptions, MemoryUse, Result, Storage, Tensor, element_count, ensure,
    lock, stack, sweep,
};
use tenon_gpu::check::Verdict;

use crate::idle::Idle;
use crate::janitor::{IDLE_TIME, Tidy, Watched};
use crate::lane::{Lane, Lifetime};
use crate::machine::Machine;

/// The devices of a session, or of the tensors that belong to none. Each has its own memory pools.
pub struct Devices {
    pub(crate) cpu: Arc<dyn Backend>,
    pub(crate) machine: Arc<Machine>,
    options: GpuOptions,
    /// Constants that some plan has on a GPU, by the address of their storage on the host.
    uploads: Mutex<HashMap<(usize, Device), Upload>>,
    pools: Watched<Pools>,
}

/// All that keeps memory for later runs.
struct Pools {
    cpu: Arc<dyn Backend>,
    gpus: Mutex<HashMap<u32, Arc<dyn Backend>>>,
    lanes: Idle<Lane>,
}

impl Tidy for Pools {
    fn tidy(&self) {
        self.lanes.drop_old();
        let gpus = Vec::from_iter(lock(&self.gpus).values().cloned());
        gpus.iter().chain([&self.cpu]).for_each(|backend| backend.trim(IDLE_TIME));
    }
}

struct Upload {
    /// Keeps the address from being given to another constant.
    _source: Weak<Storage>,
    copy: Weak<Storage>,
}

impl Devices {
    /// This CPU, and the machine's GPUs with these options.
    pub fn new(cpu: Arc<dyn Backend>, machine: Arc<Machine>, options: GpuOptions) -> Self {
        let (gpus, uploads, lanes) = Default::default();
        let pools = Watched::new(Pools { cpu: cpu.clone(), gpus, lanes });
        Self { cpu, machine, options, uploads, pools }
    }

    /// A complete copy of a tensor, in memory of its own.
    pub fn copy(&self, tensor: &Tensor, to: Device) -> Result<Tensor> {
        self.with_lane(|lane| Ok(lane.transfer(self, &[tensor], to, Lifetime::Own)?.remove(0)))
    }

    /// A copy on the host of some bytes of a tensor on a GPU.
    pub fn download(&self, tensor: &Tensor, bytes: Range<usize>) -> Result<Tensor> {
        ensure!(bytes.end <= tensor.byte_len(), "{tensor} has no bytes {bytes:?}");
        let length = [bytes.len()];
        let window = self.backend(tensor.device())?.window(tensor.storage(), bytes)?;
        self.copy(&Tensor::from_storage(DType::U8, &length, Arc::new(window))?, Device::Cpu)
    }

    /// A tensor over GPU memory that another library owns.
    pub fn adopt(&self, on: Device, address: u64, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        // A kernel that read a misaligned element would ruin the context for the whole process.
        let is_aligned = address.is_multiple_of(dtype.width() as u64);
        ensure!(is_aligned, "the pointer {address:#x} is not aligned to {dtype} elements");
        // Opening the GPU may run its check, which must not disturb that library either.
        self.machine.expect_another_library(on)?;
        let storage = self.backend(on)?.adopt(address, element_count(shape)? * dtype.width())?;
        Tensor::from_storage(dtype, shape, Arc::new(storage))
    }

    /// The state of a device's pool; all zero if the device was never used.
    pub fn memory(&self, device: Device) -> MemoryUse {
        let Device::Gpu(number) = device else { return self.cpu.memory() };
        lock(&self.pools.gpus).get(&number).map(|backend| backend.memory()).unwrap_or_default()
    }

    pub(crate) fn backend(&self, device: Device) -> Result<Arc<dyn Backend>> {
        let Device::Gpu(number) = device else { return Ok(self.cpu.clone()) };
        if let Some(backend) = lock(&self.pools.gpus).get(&number) {
            return Ok(backend.clone());
        }
        let verdict = self.verdict(number)?;
        let opened = stack::deep(|| self.machine.open(number, &verdict, self.options))?;
        Ok(lock(&self.pools.gpus).entry(number).or_insert(opened).clone())
    }

    /// What a GPU is trusted with. The first call in a process may have to check it.
    pub(crate) fn verdict(&self, number: u32) -> Result<Arc<Verdict>> {
        self.machine.verdict(number, &self.cpu)
    }

    /// Lends a lane to `work`, and waits for all that it enqueues.
    #[inline]
    pub(crate) fn with_lane<R>(&self, work: impl FnOnce(&mut Lane) -> Result<R>) -> Result<R> {
        self.lend_lane(|lane| {
            let outcome = work(lane);
            lane.finish(outcome)
        })
    }

    /// Lends a lane to `work`, which must [finish](Lane::finish) it.
    #[inline]
    pub(crate) fn lend_lane<R>(&self, work: impl FnOnce(&mut Lane) -> R) -> R {
        self.pools.lanes.lend(Lane::default, work)
    }

    /// Gives the buffers of all callers that are not running back to their pools.
    pub(crate) fn drop_idle_buffers(&self) {
        self.pools.lanes.clear();
    }

    /// A constant's copy on a GPU, which all plans share.
    pub(crate) fn resident(&self, constant: &Tensor, device: Device) -> Result<Tensor> {
        let key = (Arc::as_ptr(constant.storage()).addr(), device);
        let mut uploads = lock(&self.uploads);
        if let Some(copy) = uploads.get(&key).and_then(|upload| upload.copy.upgrade()) {
            return Tensor::from_storage(constant.dtype(), constant.shape(), copy);
        }
        sweep(&mut uploads, |upload| upload.copy.strong_count() > 0);
        let copy = self.copy(constant, device)?;
        let [_source, weak] = [constant, &copy].map(|tensor| Arc::downgrade(tensor.storage()));
        uploads.insert(key, Upload { _source, copy: weak });
        Ok(copy)
    }
}
