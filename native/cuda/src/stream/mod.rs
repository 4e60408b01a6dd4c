//! One caller's work on a GPU.
//!
//! A stream writes kernels, products and copies into a list, and hands the list to the driver when
//! results are needed, or after 512 commands. A list that comes a second time is captured as a CUDA
//! graph, and from then on costs one launch.
//!
//! A kernel that finds an error in the data writes it to a record on the device. The record comes
//! back with the results, so looking for such errors costs no further wait.

mod arguments;
mod blas;
mod commands;
mod gemm;
mod graphs;
mod queue;
mod staging;

use std::mem;
use std::sync::Arc;

pub(crate) use arguments::{LaunchBuilder, LaunchConfig, check_argument_bytes};
use blas::Blas;
use bytemuck::{Pod, Zeroable};
use commands::Command;
pub(crate) use gemm::Gemm;
use gemm::GemmTypes;
use queue::Queue;
use tenon_core::{DType, Device, ErrorKind, Origin, Result, Storage, Stream, Tensor};
use tenon_gpu::{Fault, FaultMessage, FaultSite};

use crate::device::{Memory, SessionGpu};

/// What a kernel writes about an error in the data, through a `Fault` of `common.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FaultRecord {
    /// The number of the launch that reported first, counted from 1; or 0 if none did.
    site: u64,
    value: i64,
    position: i64,
}

/// A queue, with the scratch memory and the error reports that kernels need beside their tensors.
pub(crate) struct CudaStream {
    queue: Queue,
    session: Arc<SessionGpu>,
    /// Scratch buffers, by rising size. Since the stream runs its work in order, a buffer is free
    /// again as soon as no tensor shares it.
    scratch: Vec<Arc<Storage>>,
    /// The user's node that the next launches belong to.
    origin: Option<Arc<Origin>>,
    /// A [`FaultRecord`] on the device. It is made for the first site, and again after any error.
    fault_record: Option<Tensor>,
    /// The launches since the last synchronisation that can report a fault.
    fault_sites: Vec<FaultSite>,
}

impl CudaStream {
    pub fn new(session: Arc<SessionGpu>) -> Result<Self> {
        Ok(Self {
            queue: Queue::new(session.gpu.context.clone(), session.uses_graphs)?,
            session,
            scratch: Vec::new(),
            origin: None,
            fault_record: None,
            fault_sites: Vec::new(),
        })
    }

    /// A tensor of bytes with any contents, for the work that is enqueued while the caller holds
    /// it.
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
        let buffer = Arc::new(self.reserve(bytes)?.into_storage(self.session.device));
        // The buffers stay sorted by size, so that the search above finds the smallest that fits.
        let position = self.scratch.partition_point(|it| it.capacity() < buffer.capacity());
        self.scratch.insert(position, buffer.clone());
        Tensor::from_storage(DType::U8, &[bytes], buffer)
    }

    /// Announces work that should take so long, and first waits for the GPU if the queue would then
    /// be too long for the system's watchdog. On a card without a watchdog the time is zero.
    pub fn make_room_for(&mut self, seconds: f64) -> Result<()> {
        self.queue.make_room_for(seconds)
    }

    /// Enqueues one call of cuBLAS. A scratch tensor has no element type, so it gets that of
    /// the first operand that is not scratch. The result of bfloat16 operands may be float32.
    pub fn gemm(&mut self, gemm: &Gemm, a: &Tensor, b: &Tensor, c: &Tensor) -> Result<()> {
        gemm.check()?;
        if !self.queue.has_blas() {
            let workspace = self.reserve(Blas::workspace_bytes(&self.session))?;
            self.queue.set_up_blas(&self.session, workspace)?;
        }

        let float_type = |tensor: &Tensor| Some(tensor.dtype()).filter(|dtype| dtype.is_float());
        let operands = float_type(a).or(float_type(b)).unwrap_or(c.dtype());
        let types = GemmTypes { operands, result: float_type(c).unwrap_or(operands) };
        let mut address = |tensor| self.queue.hold(tensor).map(|start| start.address);
        let tensors = [address(a)?, address(b)?, address(c)?];
        self.queue.push(Command::Gemm { gemm: *gemm, types, tensors })
    }

    /// Enqueues the clearing of a tensor's bytes.
    pub fn zero(&mut self, tensor: &Tensor) -> Result<()> {
        let to = self.queue.hold(tensor)?;
        self.queue.push(Command::Zero { to, bytes: tensor.byte_len() })
    }

    /// Memory from the pool. If there is none, the stream first gives up what it can.
    fn reserve(&mut self, bytes: usize) -> Result<Arc<Memory>> {
        match Memory::allocate(&self.session.pool, bytes) {
            Err(error) if error.kind() == ErrorKind::ResourceExhausted => {
                self.scratch.clear();
                self.queue.wait()?;
                Memory::allocate(&self.session.pool, bytes)
            }
            outcome => outcome,
        }
    }

    /// Registers the next launch as one that can report, and gives its `Fault` argument: the
    /// record's address, and the number of the site.
    fn fault_site(&mut self, message: &FaultMessage) -> Result<[u64; 2]> {
        let record = match self.fault_record.take() {
            Some(record) => record,
            None => self.new_fault_record()?,
        };
        let address = self.queue.hold(self.fault_record.insert(record))?.address;
        self.fault_sites.push(FaultSite { message: message.clone(), origin: self.origin.clone() });
        Ok([address, self.fault_sites.len() as u64])
    }

    fn new_fault_record(&mut self) -> Result<Tensor> {
        let bytes = size_of::<FaultRecord>();
        let record = Tensor::from_storage(DType::U8, &[bytes], Arc::new(self.allocate(bytes)?))?;
        self.zero(&record)?;
        Ok(record)
    }
}

impl Stream for CudaStream {
    fn allocate(&mut self, bytes: usize) -> Result<Storage> {
        Ok(self.reserve(bytes)?.into_storage(self.session.device))
    }

    fn copy(&mut self, from: &Tensor, to: &mut Tensor) -> Result<()> {
        if from.is_empty() {
            Ok(())
        } else if from.device() == Device::Cpu {
            self.queue.upload(from.bytes(), to)
        } else if Arc::ptr_eq(&Memory::of(from)?.context, &self.session.gpu.context) {
            let bytes = from.byte_len();
            let from = self.queue.hold(from)?;
            let to = self.queue.hold(to)?;
            self.queue.push(Command::Copy { from, to, bytes })
        } else {
            self.queue.copy_from_peer(from, to)
        }
    }

    fn download(&mut self, from: &[&Tensor], to: &mut [Tensor]) -> Result<()> {
        // The record is taken out, so that any error below leaves the next run a new one. A list
        // that failed may have held the command that clears it.
        let record = self.fault_record.take();
        let sites = mem::take(&mut self.fault_sites);

        let mut report = FaultRecord::zeroed();
        let record_transfer = match &record {
            Some(record) if !sites.is_empty() => {
                Some((record, bytemuck::bytes_of_mut(&mut report)))
            }
            _ => None,
        };
        let transfers = from.iter().copied().zip(to.iter_mut().map(Tensor::bytes_mut));
        self.queue.download(transfers.chain(record_transfer))?;

        let FaultRecord { site, value, position } = report;
        if site == 0 {
            self.fault_record = record;
            return Ok(());
        }
        match sites.get(site as usize - 1) {
            Some(site) => Err(site.error(Fault { value, position })),
            None => Ok(()),
        }
    }

    fn mark(&mut self, origin: &Arc<Origin>) {
        self.origin = Some(origin.clone());
    }

    fn synchronize(&mut self) -> Result<()> {
        self.download(&[], &mut [])
    }
}
