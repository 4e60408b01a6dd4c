//! The memory behind a tensor.

use std::any::Any;
use std::fmt::Debug;

use memmap2::MmapMut;

use crate::account::Charge;
use crate::{Device, Object, Result, Text, error};

/// A cache line, and the widest SIMD register.
const ALIGNMENT: usize = 64;

const HUGE_PAGE: usize = 2 << 20;

/// Memory on one device. It may be larger than the tensor that uses it.
#[derive(Debug)]
pub enum Storage {
    /// Fixed-width elements in host memory.
    Host(HostBuffer),
    /// Strings, which are always on the host.
    Strings(Vec<Text>),
    /// A variant's object, which is always on the host.
    Object(Object),
    /// Memory that only its back end can read.
    Device(Box<dyn DeviceBuffer>),
}

impl Storage {
    /// Where the memory is.
    #[inline]
    pub fn device(&self) -> Device {
        match self {
            Self::Host(_) | Self::Strings(_) | Self::Object(_) => Device::Cpu,
            Self::Device(buffer) => buffer.device(),
        }
    }

    /// How many bytes of fixed-width elements fit.
    #[inline]
    pub fn capacity(&self) -> usize {
        match self {
            Self::Host(buffer) => buffer.len,
            Self::Strings(_) | Self::Object(_) => 0,
            Self::Device(buffer) => buffer.capacity(),
        }
    }

    /// Its address on a GPU, for other libraries; or why it has none.
    pub fn address(&self) -> Result<u64> {
        match self {
            Self::Device(buffer) => buffer.address(),
            _ => Err(error!(FailedPrecondition, "a tensor on the host has no device pointer")),
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        let Self::Host(buffer) = self else { return None };
        Some(buffer.bytes())
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let Self::Host(buffer) = self else { return None };
        Some(buffer.bytes_mut())
    }
}

/// A back end's own memory; the back end downcasts it.
pub trait DeviceBuffer: Any + Debug + Send + Sync {
    /// The device that holds it.
    fn device(&self) -> Device;

    /// Its size in bytes.
    fn capacity(&self) -> usize;

    /// Its address on the device, for other libraries; or why it has none.
    fn address(&self) -> Result<u64>;
}

/// Host memory that starts and ends on a cache line.
pub struct HostBuffer {
    memory: Memory,
    start: usize,
    len: usize,
    _charge: Option<Charge>,
}

enum Memory {
    Heap(Box<[u8]>),
    /// Pages of its own, backed by no file.
    Pages(MmapMut),
}

impl HostBuffer {
    /// At least `bytes` of zeros, or `ResourceExhausted`.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let exhausted = || error!(ResourceExhausted, "cannot allocate {bytes} bytes of memory");
        let len = bytes.checked_next_multiple_of(ALIGNMENT).ok_or_else(exhausted)?;
        let _charge = Charge::on_host(len)?;
        let start = |memory: &[u8], alignment| memory.as_ptr().addr().wrapping_neg() % alignment;
        if len < HUGE_PAGE / 4 * 3 {
            // Aligning by hand keeps `calloc`, which need not touch what is zero already.
            let memory =
                bytemuck::try_zeroed_slice_box(len + ALIGNMENT).map_err(|()| exhausted())?;
            return Ok(Self {
                start: start(&memory, ALIGNMENT),
                memory: Memory::Heap(memory),
                len,
                _charge,
            });
        }
        let pages =
            MmapMut::map_anon(len.saturating_add(2 * HUGE_PAGE)).map_err(|_| exhausted())?;
        let start = start(&pages, HUGE_PAGE);
        // Huge pages spare most faults and address translations. The last must be mostly in use.
        #[cfg(target_os = "linux")]
        pages
            .advise_range(
                memmap2::Advice::HugePage,
                start,
                (len + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE,
            )
            .ok();
        Ok(Self { memory: Memory::Pages(pages), start, len, _charge })
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        let memory: &[u8] = match &self.memory {
            Memory::Heap(memory) => memory,
            Memory::Pages(pages) => pages,
        };
        &memory[self.start..][..self.len]
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        let memory: &mut [u8] = match &mut self.memory {
            Memory::Heap(memory) => memory,
            Memory::Pages(pages) => pages,
        };
        &mut memory[self.start..][..self.len]
    }
}

impl Debug for HostBuffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostBuffer({} bytes)", self.len)
    }
}
