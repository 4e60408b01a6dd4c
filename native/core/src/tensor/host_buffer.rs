//! Aligned memory on the host, charged to the session that allocates it.

use std::fmt;
use std::hint::black_box;

use memmap2::MmapMut;

use crate::account::Charge;
use crate::{Error, Result, error};

/// The size of a cache line, and of the widest SIMD register.
const ALIGNMENT: usize = 64;

/// Up to this size, glibc's `malloc` takes a block from a cache of its thread, with no lock.
const MAX_THREAD_CACHED_BYTES: usize = 1024;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// A huge page is asked for only where at least three quarters of it are used.
const MIN_HUGE_PAGE_USE: usize = HUGE_PAGE_BYTES / 4 * 3;

/// Host memory that starts and ends on a cache line.
pub struct HostBuffer {
    allocation: Allocation,
    /// Where the aligned part of the allocation starts.
    start: usize,
    len: usize,
    /// Whether its address has been handed to a program that may write there.
    pub(super) is_writable: bool,
    /// Counts the bytes against the session's memory limit until the buffer is dropped.
    _charge: Option<Charge>,
}

enum Allocation {
    Heap(Box<[u8]>),
    /// An anonymous mapping, which can be backed by huge pages.
    Pages(MmapMut),
}

impl HostBuffer {
    /// Allocates at least `bytes` of zeros, or fails with `ResourceExhausted`.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let exhausted = || exhausted(bytes);
        let len = bytes.checked_next_multiple_of(ALIGNMENT).ok_or_else(exhausted)?;
        let _charge = Charge::on_host(len)?;

        if len < MIN_HUGE_PAGE_USE {
            // An aligned allocation could not come from `calloc`, so the start is aligned by hand.
            let memory = zeroed_on_heap(len + ALIGNMENT).ok_or_else(exhausted)?;
            let start = aligned_start(&memory, ALIGNMENT);
            let allocation = Allocation::Heap(memory);
            return Ok(Self { allocation, start, len, is_writable: false, _charge });
        }

        // One spare huge page allows for the alignment, and another for rounding the end up.
        let pages =
            MmapMut::map_anon(len.saturating_add(2 * HUGE_PAGE_BYTES)).map_err(|_| exhausted())?;
        let start = aligned_start(&pages, HUGE_PAGE_BYTES);
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(&pages, start, len);
        Ok(Self { allocation: Allocation::Pages(pages), start, len, is_writable: false, _charge })
    }

    /// As [`Self::zeroed`], in pages that hold nothing else.
    pub(super) fn zeroed_pages(bytes: usize) -> Result<Self> {
        if bytes >= MIN_HUGE_PAGE_USE {
            return Self::zeroed(bytes);
        }
        let len = bytes.next_multiple_of(ALIGNMENT);
        let _charge = Charge::on_host(len)?;
        let pages = MmapMut::map_anon(len).map_err(|_| exhausted(bytes))?;
        Ok(Self {
            allocation: Allocation::Pages(pages),
            start: 0,
            len,
            is_writable: false,
            _charge,
        })
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        let memory: &[u8] = match &self.allocation {
            Allocation::Heap(memory) => memory,
            Allocation::Pages(pages) => pages,
        };
        &memory[self.start..][..self.len]
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let memory: &mut [u8] = match &mut self.allocation {
            Allocation::Heap(memory) => memory,
            Allocation::Pages(pages) => pages,
        };
        &mut memory[self.start..][..self.len]
    }
}

fn exhausted(bytes: usize) -> Error {
    error!(ResourceExhausted, "cannot allocate {bytes} bytes of memory")
}

/// Large blocks come from `calloc`, which skips pages that are zero already. Small ones come from
/// `malloc`, since `calloc` does not use the thread's cache in older versions of glibc.
#[inline]
fn zeroed_on_heap(len: usize) -> Option<Box<[u8]>> {
    if len > MAX_THREAD_CACHED_BYTES {
        return bytemuck::try_zeroed_slice_box(len).ok();
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).ok()?;
    // If the compiler saw the zero, it could turn the two steps back into `calloc`.
    bytes.resize(len, black_box(0));
    Some(bytes.into_boxed_slice())
}

/// The offset of the first byte whose address is a multiple of `alignment`, a power of two.
#[inline]
fn aligned_start(memory: &[u8], alignment: usize) -> usize {
    memory.as_ptr().addr().wrapping_neg() % alignment
}

/// Huge pages avoid most page faults and TLB misses.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(pages: &MmapMut, start: usize, len: usize) {
    let count = (len + HUGE_PAGE_BYTES - MIN_HUGE_PAGE_USE) / HUGE_PAGE_BYTES;
    // The memory works just as well if the system declines.
    let _ = pages.advise_range(memmap2::Advice::HugePage, start, count * HUGE_PAGE_BYTES);
}

impl fmt::Debug for HostBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostBuffer({} bytes)", self.len)
    }
}
