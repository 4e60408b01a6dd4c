//! One caller's work on a GPU: a list that is submitted when results are needed.

mod commands;
mod mapping;
mod receipt;

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

pub(crate) use commands::{Command, MOST_SECONDS};
use commands::{List, MOST_STAGED};
use mapping::Mapping;
use receipt::Receipt;
use tenon_core::{Cost, Device, ErrorKind, Origin, Result, Storage, Stream, Tensor, error};
use tenon_gpu::{Describe, fault_error};
use wgpu::BufferUsages;

use crate::backend::WgpuBackend;
use crate::gpu::Gpu;
use crate::memory::{Allocation, Memory};

/// Whether there is a report, its site, the two words of its value, and its position.
type Report = [u32; 5];

pub(crate) struct WgpuStream {
    backend: WgpuBackend,
    list: List,
    /// It is made for the first submission, and again after one that fails.
    receipt: Option<Receipt>,
    scratch: [Option<Memory>; 3],
    readback: Option<wgpu::Buffer>,
    origin: Option<Arc<Origin>>,
    fault_record: Option<Memory>,
    /// The dispatches since the last synchronisation that can report, by their sites.
    fault_sites: HashMap<u32, (Describe, Option<Arc<Origin>>)>,
}

impl WgpuStream {
    pub fn new(backend: WgpuBackend) -> Self {
        Self {
            backend,
            list: List::default(),
            receipt: None,
            scratch: Default::default(),
            readback: None,
            origin: None,
            fault_record: None,
            fault_sites: HashMap::new(),
        }
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.backend.gpu
    }

    pub fn memory_of(&self, tensor: &Tensor) -> Result<Memory> {
        Ok(Allocation::of(tensor.storage(), self.gpu())?.memory.clone())
    }

    /// One of the buffers that a program's dispatches pass values in.
    pub fn scratch(&mut self, position: usize, bytes: usize) -> Result<Memory> {
        let kept = self.scratch[position].take().filter(|memory| memory.bytes() >= bytes);
        let memory = kept.map_or_else(|| self.reserve(bytes), Ok)?;
        Ok(self.scratch[position].insert(memory).clone())
    }

    /// Where the next dispatch reports an error in the data.
    pub fn fault_record(&mut self, (site, describe): &(u32, Describe)) -> Result<Memory> {
        let record =
            self.fault_record.take().map_or_else(|| self.reserve(size_of::<Report>()), Ok)?;
        if self.fault_sites.is_empty() {
            self.push(Command::Clear(record.raw.clone()), 0.0, [record.clone()])?;
        }
        self.fault_sites.insert(*site, (describe.clone(), self.origin.clone()));
        Ok(self.fault_record.insert(record).clone())
    }

    /// Enqueues a command that should take so long. If the list is full, it runs that first.
    pub fn push(
        &mut self,
        command: Command,
        seconds: f64,
        uses: impl IntoIterator<Item = Memory>,
    ) -> Result<()> {
        if !self.list.has_room_for(seconds) {
            self.run()?;
        }
        self.list.push(command, seconds);
        self.list.held.extend(uses);
        Ok(())
    }

    /// Submits the list, and waits for it.
    fn run(&mut self) -> Result<()> {
        if self.list.commands.is_empty() { Ok(()) } else { self.run_and(|_| Ok(())) }
    }

    /// Submits the list, calls `meanwhile`, and waits until the list has run.
    fn run_and<R>(&mut self, meanwhile: impl FnOnce(&Gpu) -> Result<R>) -> Result<R> {
        let List { commands, held: _held, .. } = mem::take(&mut self.list);
        let gpu = &*self.backend.gpu;
        let mut receipt = self.receipt.take().map_or_else(|| Receipt::new(gpu), Ok)?;
        commands::submit(gpu, &receipt.stamp(gpu, commands)?)?;
        let result = meanwhile(gpu);
        receipt.redeem(gpu)?;
        self.receipt = Some(receipt);
        result
    }

    fn transfer_seconds(&self, bytes: usize) -> f64 {
        self.backend.options.speed.map_or(0.0, |speed| speed.transfer_seconds(bytes as f64))
    }

    /// Memory from the pool. If there is none, the stream first gives up what it can.
    fn reserve(&mut self, bytes: usize) -> Result<Memory> {
        let (device, most) = (self.backend.device, self.gpu().limits.max_buffer_size);
        if bytes as u64 > most {
            return Err(error!(
                ResourceExhausted,
                "{device} cannot hold a tensor of {bytes} bytes: its driver allows {most}"
            ));
        }
        match self.backend.pool.allocate(bytes) {
            Err(error) if error.kind() == ErrorKind::ResourceExhausted => {
                self.run()?;
                self.backend.pool.allocate(bytes)
            }
            outcome => outcome,
        }
        .map(Arc::new)
    }

    /// Runs the list, and then copies from buffers to the host: in one submission, if they are small.
    fn read<'a>(&mut self, parts: impl Iterator<Item = (Allocation, &'a mut [u8])>) -> Result<()> {
        let most = MOST_STAGED.min(self.gpu().limits.max_buffer_size as usize) - 8;
        let (mut batch, mut end) = (Vec::new(), 0);
        for (allocation, bytes) in parts {
            for (start, piece) in (allocation.start..).step_by(most).zip(bytes.chunks_mut(most)) {
                // A copy has whole words.
                let words = start - start % 4..(start + piece.len()).next_multiple_of(4);
                if end + words.len() > most + 8 {
                    self.read_batch(mem::take(&mut batch), mem::take(&mut end))?;
                }
                let staged = end;
                end += words.len();
                batch.push(Reading {
                    memory: allocation.memory.clone(),
                    words,
                    staged,
                    skipped: start % 4,
                    piece,
                });
            }
        }
        if batch.is_empty() { self.run() } else { self.read_batch(batch, end) }
    }

    fn read_batch(&mut self, batch: Vec<Reading>, bytes: usize) -> Result<()> {
        let gpu = self.gpu().clone();
        let wanted = wgpu::BufferDescriptor {
            label: None,
            size: (bytes.next_power_of_two() as u64).min(gpu.limits.max_buffer_size),
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        };
        let kept = self.readback.take().filter(|buffer| buffer.size() >= bytes as u64);
        let readback =
            kept.map_or_else(|| gpu.checked(|device| device.create_buffer(&wanted)), Ok)?;
        if !self.list.has_room_for(self.transfer_seconds(bytes)) {
            self.run()?;
        }
        for Reading { memory, words, staged, .. } in &batch {
            let (from, to) = ((memory.raw.clone(), words.start), (readback.clone(), *staged));
            self.list.push(Command::Copy { from, to, bytes: words.len() }, 0.0);
        }
        let mapping = self.run_and(|gpu| Mapping::start(gpu, &readback, bytes))?;
        mapping.read(&gpu, |view| {
            for Reading { staged, skipped, piece, .. } in batch {
                piece.copy_from_slice(&view[staged + skipped..][..piece.len()]);
            }
        })?;
        self.readback = Some(readback);
        Ok(())
    }
}

/// Some bytes on their way to the host.
struct Reading<'a> {
    memory: Memory,
    /// The bytes of the buffer that are copied, where they go, and how many come before the piece.
    words: std::ops::Range<usize>,
    staged: usize,
    skipped: usize,
    piece: &'a mut [u8],
}

impl Stream for WgpuStream {
    fn allocate(&mut self, bytes: usize) -> Result<Storage> {
        Ok(Allocation { memory: self.reserve(bytes)?, start: 0, device: self.backend.device }
            .into())
    }

    fn copy(&mut self, from: &Tensor, to: &mut Tensor) -> Result<()> {
        let target = self.memory_of(to)?;
        if from.device() != Device::Cpu {
            let (source, bytes) = (self.memory_of(from)?, from.byte_len().next_multiple_of(4));
            let (from, to) = ((source.raw.clone(), 0), (target.raw.clone(), 0));
            let cost = Cost { flops: 0.0, bytes: 2.0 * bytes as f64 };
            let seconds =
                self.backend.options.speed.map_or(0.0, |speed| speed.kernel_seconds(cost));
            return self.push(Command::Copy { from, to, bytes }, seconds, [source, target]);
        }
        // The queue's own writes would come before the whole list, which may still read the buffer.
        for (start, piece) in (0..).step_by(MOST_STAGED).zip(from.bytes().chunks(MOST_STAGED)) {
            let staging =
                self.gpu().filled(piece, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)?;
            let (to, bytes) = ((target.raw.clone(), start), staging.size() as usize);
            let copy = Command::Copy { from: (staging, 0), to, bytes };
            self.push(copy, self.transfer_seconds(bytes), [target.clone()])?;
            self.list.staged_bytes += bytes;
        }
        Ok(())
    }

    fn download(&mut self, from: &[&Tensor], to: &mut [Tensor]) -> Result<()> {
        let (sites, mut report) = (mem::take(&mut self.fault_sites), Report::default());
        let sources =
            from.iter().map(|tensor| Allocation::of(tensor.storage(), self.gpu()).cloned());
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let record = self.fault_record.clone().filter(|_| !sites.is_empty());
        let record =
            record.map(|memory| Allocation { memory, start: 0, device: self.backend.device });
        let last = record.zip(Some(bytemuck::bytes_of_mut(&mut report)));
        self.read(sources.into_iter().zip(to.iter_mut().map(Tensor::bytes_mut)).chain(last))?;

        let [is_reported, site, low, high, position] = report;
        let Some((describe, origin)) = sites.get(&site).filter(|_| is_reported != 0) else {
            return Ok(());
        };
        let value = i64::from(low) | i64::from(high) << 32;
        Err(fault_error(describe, [value, position.into()], origin.as_deref()))
    }

    fn mark(&mut self, origin: &Arc<Origin>) {
        self.origin = Some(origin.clone());
    }

    fn synchronize(&mut self) -> Result<()> {
        self.download(&[], &mut [])
    }
}
