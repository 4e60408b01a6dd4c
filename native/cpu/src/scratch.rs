//! Temporary memory for kernels, reused so that a launch does not allocate.
//!
//! A kernel creates a [`Scratch`], which borrows a buffer from its thread on first use and gives it
//! back when it is dropped. Kernels may nest, and each then gets a buffer of its own.
//!
//! A thread keeps its small buffers for good. It keeps large ones only until [`release_large`],
//! because it may never run a kernel again and no other thread could free them. They then wait in a
//! process-wide pool, until some thread needs one or [`trim`] frees them.

use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use tenon_core::{heap, lock};

/// The bytes in a cache line.
pub(crate) const LINE_BYTES: usize = 64;

/// The floats in a cache line.
pub(crate) const LINE: usize = LINE_BYTES / size_of::<f32>();

/// A buffer of up to so many cache lines, which is 32 KB, counts as small.
const MAX_SMALL_LINES: usize = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; LINE_BYTES]);

/// It is boxed so that borrowing and returning it move one word. Moving a `Vec`'s three stalls the
/// CPU's store forwarding, which a recurrent layer's many small kernels would notice.
#[allow(clippy::box_collection, reason = "the box is what is moved")]
type Buffer = Box<Vec<CacheLine>>;

/// The buffers of one thread that no kernel has borrowed. Both lists are stacks, so a kernel gets
/// the buffer that is most likely to be in the cache.
struct FreeLists {
    small: Vec<Buffer>,
    large: Vec<Buffer>,
}

/// A large buffer that belongs to no thread.
struct Pooled {
    buffer: Buffer,
    released_at: Instant,
}

static POOL: Mutex<Vec<Pooled>> = Mutex::new(Vec::new());

thread_local! {
    static FREE: RefCell<FreeLists> =
        const { RefCell::new(FreeLists { small: Vec::new(), large: Vec::new() }) };

    /// Whether this thread has taken a large buffer since it last released them. Every run checks
    /// it, and it is cheaper to reach than `FREE`, which has a destructor.
    static HAS_LARGE: Cell<bool> = const { Cell::new(false) };
}

/// Temporary memory that starts on a cache line.
///
/// Nothing bounds a request, so each kernel keeps its own to about the size of a core's cache,
/// for each thread that works on it.
pub(crate) struct Scratch(Option<Buffer>);

impl Scratch {
    /// Creates it empty, which costs nothing if it is never used.
    #[inline]
    pub fn new() -> Self {
        Self(None)
    }

    /// Returns `count` floats with arbitrary values.
    #[inline]
    pub fn floats(&mut self, count: usize) -> &mut [f32] {
        self.elements(count)
    }

    /// Returns `count` elements with arbitrary values.
    #[inline]
    pub fn elements<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let lines = (count * size_of::<T>()).div_ceil(LINE_BYTES);
        if self.0.as_ref().is_some_and(|buffer| buffer.len() < lines) {
            self.return_buffer();
        }
        let buffer = self.0.get_or_insert_with(|| borrow_buffer(lines));
        &mut bytemuck::cast_slice_mut(buffer)[..count]
    }

    #[inline]
    fn return_buffer(&mut self) {
        if let Some(buffer) = self.0.take() {
            FREE.with_borrow_mut(|free| free.list_for(buffer.len()).push(buffer));
        }
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        self.return_buffer();
    }
}

/// Takes a buffer of at least so many cache lines from this thread.
#[inline]
fn borrow_buffer(lines: usize) -> Buffer {
    let mut buffer = FREE.with_borrow_mut(|free| free.list_for(lines).pop()).unwrap_or_default();
    if buffer.len() < lines {
        grow(&mut buffer, lines);
    }
    buffer
}

impl FreeLists {
    #[inline]
    fn list_for(&mut self, lines: usize) -> &mut Vec<Buffer> {
        if lines > MAX_SMALL_LINES { &mut self.large } else { &mut self.small }
    }
}

/// Makes a buffer at least so many cache lines long. Its contents may be lost.
#[cold]
fn grow(buffer: &mut Buffer, lines: usize) {
    if lines > buffer.capacity() {
        // Capacities are powers of two, so that the next run finds the same ones in the pool, and
        // none is far too large.
        let capacity = lines.next_power_of_two();
        let mut pooled = None;
        if capacity > MAX_SMALL_LINES {
            HAS_LARGE.set(true);
            pooled = take_from_pool(capacity);
        }

        let larger = pooled.unwrap_or_else(|| Box::new(Vec::with_capacity(capacity)));
        let outgrown = std::mem::replace(buffer, larger);
        if outgrown.len() > MAX_SMALL_LINES {
            add_to_pool(outgrown);
        }
    }
    buffer.resize(lines.max(buffer.len()), CacheLine::zeroed());
}

fn add_to_pool(buffer: Buffer) {
    lock(&POOL).push(Pooled { buffer, released_at: Instant::now() });
}

/// Takes the newest buffer of this capacity, so that surplus ones grow old and are freed.
fn take_from_pool(capacity: usize) -> Option<Buffer> {
    let mut pool = lock(&POOL);
    let position = pool.iter().rposition(|pooled| pooled.buffer.capacity() == capacity)?;
    Some(pool.remove(position).buffer)
}

/// Moves this thread's large buffers to the pool. No kernel may be running on the thread.
#[inline]
pub(crate) fn release_large() {
    if HAS_LARGE.replace(false) {
        FREE.with_borrow_mut(|free| free.large.drain(..).for_each(add_to_pool));
    }
}

/// Frees the buffers that have been in the pool for at least this long.
pub(crate) fn trim(unused_for: Duration) {
    let is_old = |pooled: &mut Pooled| pooled.released_at.elapsed() >= unused_for;
    let old: Vec<Pooled> = lock(&POOL).extract_if(.., is_old).collect();
    // The count helps to decide when the allocator is asked to return memory to the system.
    heap::note_freed(old.iter().map(|pooled| pooled.buffer.len() * LINE_BYTES).sum());
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The floats that this thread keeps after a run whose kernel needed `count`.
    fn kept_after(count: usize) -> usize {
        Scratch::new().floats(count).fill(1.0);
        release_large();
        FREE.with_borrow(|free| {
            free.small.iter().chain(&free.large).map(|buffer| buffer.len() * LINE).sum()
        })
    }

    #[test]
    fn a_thread_keeps_small_buffers_and_releases_large_ones() {
        // No other test asks for as much.
        let huge = 1 << 24;
        assert_eq!(kept_after(huge), 0);
        assert_eq!(kept_after(1024), 1024);
        assert_eq!(kept_after(huge), 1024);

        trim(Duration::ZERO);
        assert!(take_from_pool(huge / LINE).is_none());
    }

    #[test]
    fn nested_kernels_get_separate_buffers_and_later_ones_reuse_them() {
        let addresses = || {
            let mut outer = Scratch::new();
            let mut inner = Scratch::new();
            [outer.floats(100).as_ptr(), inner.floats(100).as_ptr()]
        };
        let first = addresses();
        assert_ne!(first[0], first[1]);
        assert_eq!(addresses(), first);
    }
}
