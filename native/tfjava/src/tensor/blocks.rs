//! The memory that Java reads and writes a tensor's elements in.
//!
//! Java keeps only the address, and does not check that the tensor is still open. A large block
//! that was freed would be unmapped, and a late read would end the JVM. So large blocks are never
//! freed. They wait for the next tensor of their size, and beyond a bound they give their pages back
//! but keep their addresses.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Mutex;

use tenon_engine::{Result, WritableMemory, error, lock};

/// A smaller block is on the allocator's heap, which stays mapped.
const LEAST_POOLED_BYTES: usize = 64 << 10;

/// How many bytes the blocks that wait may keep in memory.
const MOST_RESIDENT_BYTES: usize = 64 << 20;

/// How many sizes of block there are from one power of two to the next.
const SIZES_PER_DOUBLING: usize = 4;

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: BTreeMap::new(), resident_bytes: 0 });

struct Pool {
    /// The blocks that wait, by their capacity.
    idle: BTreeMap<usize, Vec<IdleBlock>>,
    resident_bytes: usize,
}

struct IdleBlock {
    memory: WritableMemory,
    /// How many of its bytes count towards the bound: all, or none once its pages are given back.
    resident_bytes: usize,
}

/// Memory that goes back to the pool when it is dropped.
pub struct Block(Option<WritableMemory>);

impl Block {
    /// A block that starts with these bytes.
    pub fn with_copy_of(bytes: &[u8]) -> Result<Self> {
        Self::new(bytes.len(), |start, _| start.copy_from_slice(bytes))
    }

    pub fn zeroed(length: usize) -> Result<Self> {
        Self::new(length, |start, is_reused| {
            if is_reused {
                start.fill(0);
            }
        })
    }

    /// The bytes in pieces of one size, for a block that no tensor is a view of.
    pub fn slots<const SIZE: usize>(&mut self) -> &mut [[u8; SIZE]] {
        self.0
            .as_mut()
            .and_then(WritableMemory::bytes_mut)
            .expect("it has no views")
            .as_chunks_mut()
            .0
    }

    /// `fill` is given the first `length` bytes, and whether they have been used before.
    fn new(length: usize, fill: impl FnOnce(&mut [u8], bool)) -> Result<Self> {
        let capacity = capacity_for(length)?;
        let reused = if capacity >= LEAST_POOLED_BYTES { lock(&POOL).take(capacity) } else { None };
        let is_reused = reused.is_some();
        let mut memory = reused.map_or_else(|| WritableMemory::zeroed(capacity), Ok)?;
        fill(&mut memory.bytes_mut().expect("it has no views yet")[..length], is_reused);
        Ok(Self(Some(memory)))
    }
}

impl Deref for Block {
    type Target = WritableMemory;

    fn deref(&self) -> &WritableMemory {
        self.0.as_ref().expect("it is there until the block is dropped")
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(memory) = self.0.take_if(|memory| memory.capacity() >= LEAST_POOLED_BYTES) {
            lock(&POOL).put(memory);
        }
    }
}

impl Pool {
    fn take(&mut self, capacity: usize) -> Option<WritableMemory> {
        let idle = self.idle.get_mut(&capacity)?;
        // A run may still read a tensor that has been closed.
        let position = idle.iter_mut().rposition(|block| block.memory.bytes_mut().is_some())?;
        let block = idle.remove(position);
        self.resident_bytes -= block.resident_bytes;
        Some(block.memory)
    }

    fn put(&mut self, mut memory: WritableMemory) {
        let capacity = memory.capacity();
        let mut resident_bytes = capacity;
        if self.resident_bytes + capacity > MOST_RESIDENT_BYTES
            && let Some(bytes) = memory.bytes_mut()
        {
            give_pages_back(bytes);
            resident_bytes = 0;
        }
        self.resident_bytes += resident_bytes;
        self.idle.entry(capacity).or_default().push(IdleBlock { memory, resident_bytes });
    }
}

/// Large lengths are rounded up, so that a block serves tensors of many shapes.
fn capacity_for(length: usize) -> Result<usize> {
    // A tensor with no elements still needs an address of its own.
    let length = length.max(1);
    // The allocator rounds up too, and no block may become a large one by that.
    if length <= LEAST_POOLED_BYTES / 2 {
        return Ok(length);
    }
    let step = (1 << length.ilog2()) / SIZES_PER_DOUBLING;
    let too_large = || error!(ResourceExhausted, "cannot allocate {length} bytes of memory");
    length.checked_next_multiple_of(step).ok_or_else(too_large)
}

/// Lets the system take the whole pages among these bytes, whose contents are then arbitrary.
#[allow(unsafe_code)]
fn give_pages_back(bytes: &mut [u8]) {
    /// A multiple of the size of a page on every system.
    const ALIGNMENT: usize = 64 << 10;
    let skipped = bytes.as_ptr().align_offset(ALIGNMENT).min(bytes.len());
    let length = (bytes.len() - skipped) / ALIGNMENT * ALIGNMENT;
    let start = bytes[skipped..].as_mut_ptr().cast();

    #[cfg(unix)]
    {
        #[cfg(target_os = "linux")]
        let advice = libc::MADV_DONTNEED;
        #[cfg(not(target_os = "linux"))]
        let advice = libc::MADV_FREE;
        // SAFETY: the pages lie inside the slice, and stay mapped.
        unsafe { libc::madvise(start, length, advice) };
    }
    #[cfg(windows)]
    // SAFETY: the pages lie inside the slice, and stay committed.
    unsafe {
        windows_sys::Win32::System::Memory::DiscardVirtualMemory(start, length);
    }
}
