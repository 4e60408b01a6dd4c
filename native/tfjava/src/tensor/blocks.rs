//! The memory that Java reads and writes a tensor's elements in.
//!
//! Java keeps only the address, and does not check that the tensor is still open. Memory that was
//! freed could be unmapped, and a late read or write would end the JVM. So blocks are never freed.
//! They wait for the next tensor of their size, and beyond a bound they give their pages back but
//! keep their addresses. A block of less than a page has none to give.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Deref;
use std::sync::Mutex;

use tenon_engine::{Result, WritableMemory, error, lock};

const PAGE_BYTES: usize = WritableMemory::PAGE_BYTES;

/// The capacities of blocks are multiples of a cache line, and from a page on, of that.
const LINE_BYTES: usize = 64;

/// How many capacities there are at most from one power of two to the next.
const SIZES_PER_DOUBLING: usize = 4;

/// How many bytes of pages the blocks that wait may keep.
const MOST_RESIDENT_BYTES: usize = 64 << 20;

static POOL: Mutex<Pool> =
    Mutex::new(Pool { resident: BTreeMap::new(), resident_bytes: 0, settled: BTreeMap::new() });

/// Blocks by their capacity.
type Blocks = BTreeMap<usize, Vec<WritableMemory>>;

/// The blocks that wait.
struct Pool {
    /// Those that have pages to give back, and their size together.
    resident: Blocks,
    resident_bytes: usize,
    /// Those that have none.
    settled: Blocks,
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
        let reused = lock(&POOL).take(capacity);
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
        if let Some(memory) = self.0.take() {
            lock(&POOL).put(memory);
        }
    }
}

impl Pool {
    fn take(&mut self, capacity: usize) -> Option<WritableMemory> {
        let resident = take_from(&mut self.resident, capacity);
        if resident.is_some() {
            self.resident_bytes -= capacity;
        }
        resident.or_else(|| take_from(&mut self.settled, capacity))
    }

    fn put(&mut self, memory: WritableMemory) {
        let capacity = memory.capacity();
        if capacity < PAGE_BYTES {
            self.settled.entry(capacity).or_default().push(memory);
            return;
        }
        self.resident.entry(capacity).or_default().push(memory);
        self.resident_bytes += capacity;
        if self.resident_bytes > MOST_RESIDENT_BYTES {
            self.settle();
        }
    }

    /// Gives back the pages of all blocks, so that sizes which are no longer used keep none.
    fn settle(&mut self) {
        self.resident_bytes = 0;
        for (capacity, mut blocks) in mem::take(&mut self.resident) {
            blocks.iter_mut().filter_map(WritableMemory::bytes_mut).for_each(give_pages_back);
            self.settled.entry(capacity).or_default().append(&mut blocks);
        }
    }
}

fn take_from(blocks: &mut Blocks, capacity: usize) -> Option<WritableMemory> {
    let blocks = blocks.get_mut(&capacity)?;
    // The engine may still have a view of a tensor that has been closed.
    let position = blocks.iter_mut().rposition(|memory| memory.bytes_mut().is_some())?;
    Some(blocks.remove(position))
}

/// Lengths are rounded up, so that a block serves tensors of many shapes.
fn capacity_for(length: usize) -> Result<usize> {
    // A tensor with no elements still needs an address of its own.
    let length = length.max(1);
    let least_step = if length > PAGE_BYTES { PAGE_BYTES } else { LINE_BYTES };
    let step = least_step.max((1 << length.ilog2()) / SIZES_PER_DOUBLING);
    let too_large = || error!(ResourceExhausted, "cannot allocate {length} bytes of memory");
    length.checked_next_multiple_of(step).ok_or_else(too_large)
}

/// Lets the system take a block's pages, whose contents are then arbitrary.
#[allow(unsafe_code)]
fn give_pages_back(block: &mut [u8]) {
    let length = block.len();
    let start = block.as_mut_ptr().cast();

    #[cfg(unix)]
    {
        #[cfg(target_os = "linux")]
        let advice = libc::MADV_DONTNEED;
        #[cfg(not(target_os = "linux"))]
        let advice = libc::MADV_FREE;
        // SAFETY: the pages hold nothing but the block, and stay mapped.
        unsafe { libc::madvise(start, length, advice) };
    }
    #[cfg(windows)]
    // SAFETY: the pages hold nothing but the block, and stay committed.
    unsafe {
        use windows_sys::Win32::System::Memory::{
            MEM_RESET, PAGE_READWRITE, VirtualAlloc, VirtualUnlock,
        };
        VirtualAlloc(start, length, MEM_RESET, PAGE_READWRITE);
        // Unlocking pages that are not locked takes them out of the working set.
        VirtualUnlock(start, length);
    }
}
