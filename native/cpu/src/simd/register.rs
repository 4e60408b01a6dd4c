//! What a single vector can do beyond arithmetic on floats: read and write narrower numbers, and
//! hold integers.

use bytemuck::Pod;
use tenon_core::bf16;

use super::{Level, Vector};

/// A [`Vector`] that is one hardware register. Its methods must be inlined as that trait's are.
///
/// A method with a `count` touches so many elements, or a whole vector of them if that is fewer.
/// Its safety requires that they exist. Lanes that are not loaded are zero.
pub(crate) trait Register: Vector {
    unsafe fn load_bf16(from: *const bf16, count: usize) -> Self;
    unsafe fn load_u8(from: *const u8, count: usize) -> Self;
    unsafe fn load_i8(from: *const i8, count: usize) -> Self;

    /// Rounds each lane to an integer, with ties to even, and stores its lowest byte. The lanes
    /// must be from -128 to 255, so this serves both signed and unsigned bytes. NaN gives zero.
    unsafe fn store_bytes(self, to: *mut u8, count: usize);

    /// [`Self::store_bytes`] for four whole vectors, which most instruction sets narrow together.
    #[inline(always)]
    unsafe fn store_bytes_of_four(vectors: [Self; 4], to: *mut u8) {
        for (index, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the caller guarantees room for all four.
            unsafe { vector.store_bytes(to.add(index * Self::LANES), Self::LANES) };
        }
    }

    /// Adds the lanes' bits as integers, which wrap around.
    fn add_integers(self, other: Self) -> Self;

    /// Gives each lane the value of lane `own index ^ mask`. The mask is less than the lanes.
    fn exchange_lanes(self, mask: usize) -> Self;
}

/// An element type that kernels read as floats.
pub(crate) trait Source: Pod + Into<f32> {
    /// Whether it is a level of a quantised tensor, which has a zero point and a scale.
    const IS_LEVEL: bool;

    /// Safety: as for the loads of [`Register`].
    unsafe fn load<V: Register>(from: *const Self, count: usize) -> V;
}

macro_rules! sources {
    ($($type:ty, $is_level:literal: |$from:ident, $count:ident| $load:expr;)+) => {$(
        impl Source for $type {
            const IS_LEVEL: bool = $is_level;

            #[inline(always)]
            unsafe fn load<V: Register>($from: *const Self, $count: usize) -> V {
                // SAFETY: both functions have the same requirements.
                unsafe { $load }
            }
        }
    )+};
}

sources! {
    f32, false: |from, count| V::zero().load_up_to(from, count);
    bf16, false: |from, count| V::load_bf16(from, count);
    u8, true: |from, count| V::load_u8(from, count);
    i8, true: |from, count| V::load_i8(from, count);
}

/// A way to store vectors of floats, with the instructions that it needs.
pub(crate) trait Sink {
    type Register: Register;
    type Element: Source;
    /// The narrow type that may be added to what it stores.
    type Residual: Source;

    /// Runs `work`, compiled for those instructions.
    #[inline(always)]
    fn enable<R>(work: impl FnOnce() -> R) -> R {
        Self::Register::enable(work)
    }

    /// Safety: `count` elements, or a whole vector of them, are writable.
    unsafe fn store(vector: Self::Register, to: *mut Self::Element, count: usize);

    /// Safety: four whole vectors of elements are writable.
    #[inline(always)]
    unsafe fn store_four(vectors: [Self::Register; 4], to: *mut Self::Element) {
        let lanes = Self::Register::LANES;
        for (index, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the caller guarantees room for all four.
            unsafe { Self::store(vector, to.add(index * lanes), lanes) };
        }
    }
}

/// Stores floats as they are.
pub(crate) struct FloatSink<V>(V);

impl<V: Register> Sink for FloatSink<V> {
    type Register = V;
    type Element = f32;
    type Residual = bf16;

    intrinsics! {
        unsafe fn store(vector: V, to: *mut f32, count: usize) { vector.store_up_to(to, count) }
    }
}

/// Stores floats as signed or unsigned bytes, whose range they must be in.
pub(crate) struct ByteSink<V>(V);

impl<V: Register> Sink for ByteSink<V> {
    type Register = V;
    type Element = u8;
    type Residual = Level;

    intrinsics! {
        unsafe fn store(vector: V, to: *mut u8, count: usize) { vector.store_bytes(to, count) }

        unsafe fn store_four(vectors: [V; 4], to: *mut u8) { V::store_bytes_of_four(vectors, to) }
    }
}

/// Reads up to `N` elements and fills up with zeros, for instruction sets that have no masked loads
/// of them. Safety: `count` elements, or `N`, are readable.
#[inline(always)]
pub(super) unsafe fn read_padded<T: Pod, const N: usize>(from: *const T, count: usize) -> [T; N] {
    // SAFETY: neither branch reads more than `count` elements, or than `N`.
    unsafe {
        if count >= N {
            return from.cast::<[T; N]>().read_unaligned();
        }
        let mut elements = [T::zeroed(); N];
        from.copy_to_nonoverlapping(elements.as_mut_ptr(), count);
        elements
    }
}

/// The opposite of [`read_padded`]. Safety: `count` elements, or `N`, are writable.
#[inline(always)]
pub(super) unsafe fn write_first<T: Pod, const N: usize>(all: [T; N], to: *mut T, count: usize) {
    // SAFETY: neither branch writes more than `count` elements, or than `N`.
    unsafe {
        if count >= N {
            to.cast::<[T; N]>().write_unaligned(all);
        } else {
            to.copy_from_nonoverlapping(all.as_ptr(), count);
        }
    }
}
