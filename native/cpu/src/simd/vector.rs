//! The operations that kernels may use on a SIMD vector.

use std::ops::{Add, Div, Mul, Sub};

/// The most rows of a *tile*: the block of results that a matrix product keeps in registers.
pub(crate) const MAX_TILE_ROWS: usize = 8;

/// The most vectors in each row of such a tile.
pub(crate) const MAX_TILE_VECTORS: usize = 4;

/// The lanes of the widest register.
pub(crate) const MAX_LANES: usize = 16;

/// A SIMD vector of `f32` lanes.
///
/// The methods become single instructions only where they are inlined into [`Vector::enable`].
/// So every function and closure between there and here must be `#[inline(always)]`, which rules
/// out most iterator adapters.
pub(crate) trait Vector:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// The number of lanes, which is a power of two.
    const LANES: usize;
    /// The most rows that fit the registers, for tiles that are 1, 2, 3 and 4 vectors wide. Zero
    /// means that the width is not used.
    const TILE_ROWS: [usize; MAX_TILE_VECTORS];

    /// Runs `work`, compiled for this type's instructions.
    fn enable<R>(work: impl FnOnce() -> R) -> R;

    /// The value in every lane.
    fn splat(value: f32) -> Self;
    /// Loads all lanes. Safety: [`Self::LANES`] elements are readable, at any alignment.
    unsafe fn load(from: *const f32) -> Self;
    /// Stores all lanes. Safety: [`Self::LANES`] elements are writable, at any alignment.
    unsafe fn store(self, to: *mut f32);
    /// Replaces the first `count` lanes. Safety: `count < LANES` elements are readable.
    unsafe fn load_first(self, from: *const f32, count: usize) -> Self;
    /// Stores the first `count` lanes. Safety: `count < LANES` elements are writable.
    unsafe fn store_first(self, to: *mut f32, count: usize);

    /// `self × factor + addend`, rounded once where the instructions allow it.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// The nearest integer, and of two such the even one.
    fn round(self) -> Self;
    /// The largest integer that is not greater.
    fn floor(self) -> Self;
    /// The larger of the two. A NaN in `self` stays; one in `bound` may be lost.
    fn at_least(self, bound: Self) -> Self;
    /// The smaller of the two. A NaN in `self` stays; one in `bound` may be lost.
    fn at_most(self, bound: Self) -> Self;
    /// `then` where `self < other`, and `otherwise` elsewhere.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// `then` where `self == other`, and `otherwise` elsewhere.
    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The bitwise AND.
    fn and(self, other: Self) -> Self;
    /// The bitwise exclusive OR.
    fn xor(self, other: Self) -> Self;
    /// Shifts the bits left by the 23 of a mantissa, so that the lowest ones become the exponent.
    fn shift_into_exponent(self) -> Self;
    /// Reads the bits as a signed integer, and converts that to a float.
    fn bits_as_number(self) -> Self;
    /// Reduces the lanes to one value, by an associative function that works lane by lane.
    fn fold(self, combine: impl Fn(Self, Self) -> Self) -> f32;

    /// Zero in every lane.
    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// Replaces the first `count` lanes, or all if there are fewer. Safety: `count` elements, or a
    /// whole vector, are readable.
    #[inline(always)]
    unsafe fn load_up_to(self, from: *const f32, count: usize) -> Self {
        // SAFETY: neither reads more than `count` elements.
        unsafe { if count < Self::LANES { self.load_first(from, count) } else { Self::load(from) } }
    }

    /// Stores the first `count` lanes, or all if there are fewer. Safety: `count` elements, or a
    /// whole vector, are writable.
    #[inline(always)]
    unsafe fn store_up_to(self, to: *mut f32, count: usize) {
        // SAFETY: neither writes more than `count` elements.
        unsafe { if count < Self::LANES { self.store_first(to, count) } else { self.store(to) } }
    }

    /// Loads the start of a slice. Lanes beyond its end keep their value from `self`, so
    /// `V::zero().read(slice)` pads with zeros.
    #[inline(always)]
    fn read(self, from: &[f32]) -> Self {
        // SAFETY: the slice has so many elements.
        unsafe { self.load_up_to(from.as_ptr(), from.len()) }
    }

    /// Stores to the start of a slice, leaving out the lanes beyond its end.
    #[inline(always)]
    fn write(self, to: &mut [f32]) {
        // SAFETY: the slice has so many elements.
        unsafe { self.store_up_to(to.as_mut_ptr(), to.len()) }
    }

    /// The larger of the two, or NaN if either is.
    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        other.if_equal(other, self.at_least(other), other)
    }

    /// The smaller of the two, or NaN if either is.
    #[inline(always)]
    fn minimum(self, other: Self) -> Self {
        other.if_equal(other, self.at_most(other), other)
    }

    /// The nearest value within the bounds. NaN stays.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        self.at_least(Self::splat(low)).at_most(Self::splat(high))
    }

    /// The absolute value.
    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat(f32::from_bits(u32::MAX >> 1)))
    }

    /// Flips the sign bit.
    #[inline(always)]
    fn negated(self) -> Self {
        self.xor(Self::splat(-0.0))
    }

    /// This magnitude with the other's sign.
    #[inline(always)]
    fn copysign(self, other: Self) -> Self {
        self.abs().xor(other.and(Self::splat(-0.0)))
    }

    /// The sum of the lanes.
    #[inline(always)]
    fn sum(self) -> f32 {
        self.fold(Self::add)
    }
}

/// Starts fetching a cache line into the second-level cache. Any address will do, as nothing is
/// read.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 CPU has the instruction, and it never faults.
    unsafe {
        std::arch::asm!(
            "prfm pldl2keep, [{}]",
            in(reg) address,
            options(nostack, readonly, preserves_flags),
        );
    }
    let _ = address;
}
