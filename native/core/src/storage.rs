//! The memory behind a tensor.

use std::any::Any;
use std::fmt::Debug;

use crate::{Device, Result, Text, error};

/// A cache line, and the widest SIMD register.
const ALIGNMENT: usize = 64;

/// Memory on one device. It may be larger than the tensor that uses it.
#[derive(Debug)]
pub enum Storage {
    /// Fixed-width elements in host memory.
    Host(HostBuffer),
    /// Strings, which are always on the host.
    Strings(Vec<Text>),
    /// A variant's object, which is always on the host.
    Object(Box<dyn Any + Send + Sync>),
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

    #[inline]
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        let Self::Host(buffer) = self else { return None };
        Some(&buffer.memory[buffer.start..][..buffer.len])
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let Self::Host(buffer) = self else { return None };
        Some(&mut buffer.memory[buffer.start..][..buffer.len])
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
    memory: Box<[u8]>,
    start: usize,
    len: usize,
}

impl HostBuffer {
    /// At least `bytes` of zeros, or `ResourceExhausted`.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let exhausted = || error!(ResourceExhausted, "cannot allocate {bytes} bytes of memory");
        let len = bytes.checked_next_multiple_of(ALIGNMENT).ok_or_else(exhausted)?;
        // Aligning by hand keeps `calloc`, whose large blocks cost nothing until they are touched.
        let memory: Box<[u8]> = bytemuck::try_zeroed_slice_box(len.saturating_add(ALIGNMENT))
            .map_err(|()| exhausted())?;
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Ok(Self { memory, start, len })
    }
}

impl Debug for HostBuffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostBuffer({} bytes)", self.len)
    }
}
