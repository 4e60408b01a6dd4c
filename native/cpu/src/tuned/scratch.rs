//! Working memory that belongs to a thread, so that kernels and launches need none of their own.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; LINE]);

/// The floats in a cache line.
pub(super) const LINE: usize = 16;

/// Floats that start on a cache line. It grows to the most that was asked for, which every user
/// keeps to about the size of a core's cache.
pub(super) struct Scratch(Vec<CacheLine>);

impl Scratch {
    pub const EMPTY: Self = Self(Vec::new());

    /// So many floats, with stale contents.
    #[inline]
    pub fn floats(&mut self, count: usize) -> &mut [f32] {
        if self.0.len() * LINE < count {
            self.0 = vec![CacheLine::zeroed(); count.div_ceil(LINE)];
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..count]
    }
}
