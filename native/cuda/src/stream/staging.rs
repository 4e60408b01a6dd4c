//! Pinned host memory, the only kind that a GPU copies from and to while the host goes on.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use tenon_core::Result;

use crate::context::Context;

/// The first block is small, since pinning is slow and most runs move little.
const FIRST_BLOCK: usize = 1 << 20;
const LATER_BLOCKS: usize = 4 << 20;
/// Transfers of more than these hold must wait for the GPU on their way.
const MOST_BLOCKS: usize = 17;
const ALIGNMENT: usize = 256;

/// One stream's pinned memory. It is handed out from start to end and taken back all at once, so
/// a repeated run gets the same addresses.
#[derive(Default)]
pub(super) struct Staging {
    blocks: Vec<Pinned>,
    /// The block in use, and how much of it is taken.
    next: (usize, usize),
}

/// A stretch of pinned memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    address: usize,
    pub bytes: usize,
}

struct Pinned {
    span: Span,
    context: Arc<Context>,
}

impl Staging {
    /// Room for all of these bytes or for the first of them; `None` if all room is taken.
    pub fn take(&mut self, context: &Arc<Context>, bytes: usize) -> Result<Option<Span>> {
        let (block, taken) = self.next;
        if block == MOST_BLOCKS {
            return Ok(None);
        }
        if block == self.blocks.len() {
            let size = if block == 0 { FIRST_BLOCK } else { LATER_BLOCKS };
            self.blocks.push(Pinned::new(context, size)?);
        }
        let whole = self.blocks[block].span;
        let span = Span { address: whole.address + taken, bytes: bytes.min(whole.bytes - taken) };
        let end = (taken + span.bytes).next_multiple_of(ALIGNMENT);
        self.next = if end == whole.bytes { (block + 1, 0) } else { (block, end) };
        Ok(Some(span))
    }

    /// Takes all back, once the GPU is done with it. The contents stay until they are written.
    pub fn reset(&mut self) {
        self.next = (0, 0);
    }
}

impl Span {
    pub fn start(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Pinned {
    fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut start = ptr::null_mut();
        // SAFETY: it writes one pointer.
        context.enter(|driver| unsafe { driver.cuMemHostAlloc(&mut start, bytes, 0) })?;
        Ok(Self {
            span: Span { address: start.expose_provenance(), bytes },
            context: context.clone(),
        })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the stream has waited for its transfers.
        self.context.clean_up(|driver| unsafe { driver.cuMemFreeHost(self.span.start()) });
    }
}
