//! Host memory that a program outside Rust can write at any time, through its address.
//!
//! Tensors are shared because they never change. One over such memory is the exception: a run may
//! read it, but whatever outlives the run takes a [snapshot](Tensor::snapshot) of it.

use std::sync::Arc;

use crate::{DType, HostBuffer, Result, Storage, Tensor};

/// Host memory whose address is handed out. It stays there for as long as this or a view lives.
#[derive(Debug)]
pub struct WritableMemory {
    storage: Arc<Storage>,
    address: usize,
}

impl WritableMemory {
    /// From this size on, the memory starts on a page, and shares its pages with nothing else.
    pub const PAGE_BYTES: usize = 4096;

    /// Allocates at least `bytes` of zeros.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let allocate =
            if bytes < Self::PAGE_BYTES { HostBuffer::zeroed } else { HostBuffer::zeroed_pages };
        let mut buffer = allocate(bytes)?;
        buffer.is_writable = true;
        let address = buffer.bytes_mut().as_mut_ptr().expose_provenance();
        Ok(Self { storage: Arc::new(Storage::Host(buffer)), address })
    }

    /// Where the memory starts.
    pub fn address(&self) -> usize {
        self.address
    }

    /// Its size in bytes.
    pub fn capacity(&self) -> usize {
        self.storage.capacity()
    }

    /// A tensor over the start of the memory. Nothing is copied.
    pub fn view(&self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        Tensor::from_storage(dtype, shape, self.storage.clone())
    }

    /// All the bytes, unless a view of them lives.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        Arc::get_mut(&mut self.storage)?.bytes_mut()
    }
}

impl Tensor {
    /// Whether it is a view of [`WritableMemory`], and so may change.
    #[inline]
    pub fn is_writable(&self) -> bool {
        matches!(&**self.storage(), Storage::Host(buffer) if buffer.is_writable)
    }

    /// The present elements in a tensor that never changes. Only a writable one is copied.
    #[inline]
    pub fn snapshot(&self) -> Result<Self> {
        if self.is_writable() {
            return Self::from_bytes(self.dtype(), self.shape(), self.bytes());
        }
        Ok(self.clone())
    }
}
