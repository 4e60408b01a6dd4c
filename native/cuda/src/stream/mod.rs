//! One caller's work on a GPU.

mod arguments;
mod commands;
mod graphs;
mod queue;
mod staging;

use std::mem;
use std::sync::Arc;

pub(crate) use arguments::{Arguments, Dims, check_argument_bytes};
use commands::Command;
use queue::Queue;
use tenon_core::{DType, Device, ErrorKind, Origin, Result, Storage, Stream, Tensor};
use tenon_gpu::{Describe, fault_error};

use crate::backend::CudaBackend;
use crate::gemm::{Blas, Gemm};
use crate::memory::Memory;

/// A queue, with the memory and the error reports that kernels need beside their tensors.
pub(crate) struct CudaStream {
    queue: Queue,
    backend: CudaBackend,
    /// By rising size. The stream's order makes one free again as soon as no tensor shares it.
    scratch: Vec<Arc<Storage>>,
    origin: Option<Arc<Origin>>,
    /// On the device: the first site that found an error in the data, and two values of its choice.
    /// It is made with the first site, and again after any error.
    fault_record: Option<Tensor>,
    /// The launches since the last synchronisation that can report; site 1 is the first.
    fault_sites: Vec<(Describe, Option<Arc<Origin>>)>,
}

impl CudaStream {
    pub fn new(backend: CudaBackend) -> Result<Self> {
        let queue = Queue::new(backend.gpu.context.clone(), backend.uses_graphs)?;
        let (scratch, origin, fault_record, fault_sites) = Default::default();
        Ok(Self { queue, backend, scratch, origin, fault_record, fault_sites })
    }

    /// Bytes with any contents, for the work that is enqueued while the caller holds them.
    pub fn scratch(&mut self, bytes: usize) -> Result<Tensor> {
        let is_free = |buffer: &Arc<Storage>| Arc::strong_count(buffer) == 1;
        let fitting = self.scratch.iter().find(|it| is_free(it) && it.capacity() >= bytes);
        if let Some(buffer) = fitting {
            return Tensor::from_storage(DType::U8, &[bytes], buffer.clone());
        }
        // The new buffer takes the place of one that turned out too small.
        if let Some(largest) = self.scratch.iter().rposition(is_free) {
            self.scratch.remove(largest);
        }
        let buffer = Arc::new(self.reserve(bytes)?.into_storage(self.backend.device));
        let position = self.scratch.partition_point(|it| it.capacity() < buffer.capacity());
        self.scratch.insert(position, buffer.clone());
        Tensor::from_storage(DType::U8, &[bytes], buffer)
    }

    /// Comes before work that should take so long on a card with a watchdog.
    pub fn make_room_for(&mut self, seconds: f64) -> Result<()> {
        self.queue.make_room_for(seconds)
    }

    /// Enqueues one call's products, in the type of whichever tensor is not scratch.
    pub fn gemm(&mut self, gemm: &Gemm, a: &Tensor, b: &Tensor, c: &Tensor) -> Result<()> {
        gemm.check()?;
        if !self.queue.has_blas() {
            let workspace = self.reserve(Blas::workspace_bytes(&self.backend))?;
            self.queue.set_up_blas(&self.backend, workspace)?;
        }
        let dtype = [a, b].map(Tensor::dtype).into_iter().find(|dtype| dtype.is_float());
        let mut address = |tensor| self.queue.hold(tensor).map(|start| start.address);
        let tensors = [address(a)?, address(b)?, address(c)?];
        self.queue.push(Command::Gemm { gemm: *gemm, dtype: dtype.unwrap_or(c.dtype()), tensors })
    }

    /// Enqueues the clearing of a tensor's bytes.
    pub fn zero(&mut self, tensor: &Tensor) -> Result<()> {
        let to = self.queue.hold(tensor)?;
        self.queue.push(Command::Zero { to, bytes: tensor.byte_len() })
    }

    /// Memory from the pool. If there is none, the stream first gives up what it can.
    fn reserve(&mut self, bytes: usize) -> Result<Arc<Memory>> {
        match Memory::allocate(&self.backend.pool, bytes) {
            Err(error) if error.kind() == ErrorKind::ResourceExhausted => {
                self.scratch.clear();
                self.queue.wait()?;
                Memory::allocate(&self.backend.pool, bytes)
            }
            outcome => outcome,
        }
    }

    /// The two words of a `Fault` for the next kernel.
    fn fault_site(&mut self, describe: &Describe) -> Result<[u64; 2]> {
        let record = match self.fault_record.take() {
            Some(record) => record,
            None => self.new_fault_record()?,
        };
        let address = self.queue.hold(self.fault_record.insert(record))?.address;
        self.fault_sites.push((describe.clone(), self.origin.clone()));
        Ok([address, self.fault_sites.len() as u64])
    }

    fn new_fault_record(&mut self) -> Result<Tensor> {
        let storage = self.allocate(size_of::<[i64; 3]>())?;
        let record = Tensor::from_storage(DType::I64, &[3], Arc::new(storage))?;
        self.zero(&record).map(|()| record)
    }
}

impl Stream for CudaStream {
    fn allocate(&mut self, bytes: usize) -> Result<Storage> {
        Ok(self.reserve(bytes)?.into_storage(self.backend.device))
    }

    fn copy(&mut self, from: &Tensor, to: &mut Tensor) -> Result<()> {
        if from.is_empty() {
            Ok(())
        } else if from.device() == Device::Cpu {
            self.queue.upload(from.bytes(), to)
        } else if Arc::ptr_eq(&Memory::of(from)?.context, &self.backend.gpu.context) {
            let bytes = from.byte_len();
            let (from, to) = (self.queue.hold(from)?, self.queue.hold(to)?);
            self.queue.push(Command::Copy { from, to, bytes })
        } else {
            self.queue.copy_from_peer(from, to)
        }
    }

    fn download(&mut self, from: &[&Tensor], to: &mut [Tensor]) -> Result<()> {
        let (sites, record) = (mem::take(&mut self.fault_sites), self.fault_record.take());
        let mut report = [0i64; 3];
        let transfers = from.iter().copied().zip(to.iter_mut().map(Tensor::bytes_mut));
        let in_use = record.as_ref().filter(|_| !sites.is_empty());
        let last = in_use.zip(Some(bytemuck::bytes_of_mut(&mut report)));
        self.queue.download(transfers.chain(last))?;

        let [site, values @ ..] = report;
        let Some((describe, origin)) = sites.get((site as usize).wrapping_sub(1)) else {
            // A list that failed may have taken the clearing of the record with it.
            self.fault_record = record.filter(|_| site == 0);
            return Ok(());
        };
        Err(fault_error(describe, values, origin.as_deref()))
    }

    fn mark(&mut self, origin: &Arc<Origin>) {
        self.origin = Some(origin.clone());
    }

    fn synchronize(&mut self) -> Result<()> {
        self.download(&[], &mut [])
    }
}
