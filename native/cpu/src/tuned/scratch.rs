//! Working memory that belongs to a thread, so that kernels and launches need none of their own.
//!
//! A thread keeps only small buffers for good. It hands large ones in when its run ends, since it
//! may never run again, and nothing but the thread itself could free them.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use tenon_core::{heap, lock};

use super::{attention, bands, chain, product, winograd};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; LINE]);

/// The floats in a cache line.
pub(super) const LINE: usize = 16;

/// The cache lines of the largest buffer that stays with its thread: 32 KB.
const MOST_KEPT_LINES: usize = 512;

/// The large buffers that no thread has, each with when it was handed in.
static SPARE: Mutex<Vec<(Vec<CacheLine>, Instant)>> = Mutex::new(Vec::new());

thread_local! {
    static HAS_LARGE: Cell<bool> = const { Cell::new(false) };
}

/// Floats that start on a cache line. It grows to the most that was asked for, which every user
/// keeps to about the size of a core's cache. [`hand_in`] must list each one that a thread keeps.
pub(super) struct Scratch(Vec<CacheLine>);

impl Scratch {
    pub const EMPTY: Self = Self(Vec::new());

    /// So many floats, with stale contents.
    #[inline]
    pub fn floats(&mut self, count: usize) -> &mut [f32] {
        if self.0.len() * LINE < count {
            self.grow(count.div_ceil(LINE));
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..count]
    }

    #[cold]
    fn grow(&mut self, lines: usize) {
        if lines > self.0.capacity() {
            // With few sizes, the next run finds the ones that it needs, and none far too large.
            let capacity = lines.next_power_of_two();
            self.hand_in();
            let spare = (capacity > MOST_KEPT_LINES).then(|| take_spare(capacity)).flatten();
            self.0 = spare.unwrap_or_else(|| Vec::with_capacity(capacity));
            HAS_LARGE.set(HAS_LARGE.get() || capacity > MOST_KEPT_LINES);
        }
        self.0.resize(lines.max(self.0.len()), CacheLine::zeroed());
    }

    /// Gives up its buffer, if that is large.
    pub fn hand_in(&mut self) {
        if self.0.capacity() > MOST_KEPT_LINES {
            lock(&SPARE).push((std::mem::take(&mut self.0), Instant::now()));
        }
    }
}

/// The latest of this size, which leaves those that are not needed to grow old.
fn take_spare(capacity: usize) -> Option<Vec<CacheLine>> {
    let mut spare = lock(&SPARE);
    let position = spare.iter().rposition(|(buffer, _)| buffer.capacity() == capacity)?;
    Some(spare.remove(position).0)
}

/// Gives up this thread's large buffers. No kernel may be under way on it.
#[inline]
pub(crate) fn hand_in() {
    if !HAS_LARGE.replace(false) {
        return;
    }
    for scratch in [&attention::WORKSPACE, &bands::BUFFERS, &chain::REGISTERS, &winograd::WORKSPACE]
    {
        scratch.with_borrow_mut(Scratch::hand_in);
    }
    product::hand_in_scratch();
}

/// Frees the buffers that were handed in this long ago.
pub(crate) fn trim(unused_for: Duration) {
    let is_old = |(_, since): &mut (_, Instant)| since.elapsed() >= unused_for;
    let old = Vec::from_iter(lock(&SPARE).extract_if(.., is_old));
    heap::note_freed(old.iter().map(|(buffer, _)| size_of_val(&buffer[..])).sum());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_keeps_small_buffers_and_hands_large_ones_in() {
        let kept_after = |count| {
            chain::REGISTERS.with_borrow_mut(|scratch| scratch.floats(count).fill(1.0));
            hand_in();
            chain::REGISTERS.with_borrow(|scratch| scratch.0.len() * LINE)
        };
        assert_eq!(kept_after(1024), 1024);
        // No other test asks for as much.
        let huge = 1 << 24;
        assert_eq!(kept_after(huge), 0);
        trim(Duration::ZERO);
        assert!(take_spare(huge / LINE).is_none());
    }
}
