//! What kernels may ask of a vector.

use std::ops::{Add, Div, Mul, Sub};

/// Some lanes of `f32`.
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
    /// How many lanes.
    const LANES: usize;
    /// The rows of a product's tile that is 1, 2, 3 and 4 vectors wide; zero if there is none.
    const TILE_ROWS: [usize; 4];

    /// Runs `work`, compiled for this type's instructions.
    fn enable<R>(work: impl FnOnce() -> R) -> R;

    /// The value in every lane.
    fn splat(value: f32) -> Self;
    /// Safety: [`Self::LANES`] elements are readable.
    unsafe fn load(from: *const f32) -> Self;
    /// Safety: [`Self::LANES`] elements are writable.
    unsafe fn store(self, to: *mut f32);
    /// Replaces the first `count` lanes. Safety: `count < LANES` elements are readable.
    unsafe fn load_first(self, from: *const f32, count: usize) -> Self;
    /// Stores the first `count` lanes. Safety: `count < LANES` elements are writable.
    unsafe fn store_first(self, to: *mut f32, count: usize);

    /// `self × factor + addend`, rounded once where the instructions allow it.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// The larger of the two. A NaN in `self` stays; one in `bound` may be lost.
    fn at_least(self, bound: Self) -> Self;
    /// The smaller of the two. A NaN in `self` stays; one in `bound` may be lost.
    fn at_most(self, bound: Self) -> Self;
    /// `then` where `self < other`, and `otherwise` elsewhere.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// `then` where `self == other`, and `otherwise` elsewhere.
    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The bits that are set in both.
    fn and(self, other: Self) -> Self;
    /// The bits that are set in just one.
    fn xor(self, other: Self) -> Self;
    /// The bits moved up by 23, so that the lowest become the exponent.
    fn shift_into_exponent(self) -> Self;
    /// The value of the bits as a signed integer.
    fn bits_as_number(self) -> Self;
    /// Combines all lanes pairwise, by a function that works lane by lane.
    fn fold(self, combine: impl Fn(Self, Self) -> Self) -> f32;

    /// Zero in every lane.
    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// Replaces `count` lanes, or all. Safety: so many elements are readable.
    #[inline(always)]
    unsafe fn load_up_to(self, from: *const f32, count: usize) -> Self {
        // SAFETY: neither reads more than `count` elements.
        unsafe { if count < Self::LANES { self.load_first(from, count) } else { Self::load(from) } }
    }

    /// Stores `count` lanes, or all. Safety: so many elements are writable.
    #[inline(always)]
    unsafe fn store_up_to(self, to: *mut f32, count: usize) {
        // SAFETY: neither writes more than `count` elements.
        unsafe { if count < Self::LANES { self.store_first(to, count) } else { self.store(to) } }
    }

    /// Replaces the first lanes with the first elements, as many as both have.
    #[inline(always)]
    fn read(self, from: &[f32]) -> Self {
        // SAFETY: the slice has so many elements.
        unsafe { self.load_up_to(from.as_ptr(), from.len()) }
    }

    /// Stores the first lanes in the first elements, as many as both have.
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

    /// The magnitude.
    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat(f32::from_bits(u32::MAX >> 1)))
    }

    /// The other sign.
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

/// Asks for a cache line ahead of its use. Any address will do: nothing is read.
#[inline(always)]
pub(crate) fn prefetch(address: *const f32) {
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

/// Inlined methods whose bodies may call the type's intrinsics.
macro_rules! intrinsics {
    ($([$($qualifier:tt)?] fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)+) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        $($qualifier)? fn $name $parameters $(-> $result)? {
            // SAFETY: `Isa::compile` hands out only types whose instructions the CPU has, and
            // the methods that take a pointer are unsafe themselves.
            unsafe { $body }
        }
    )+};
}

/// The arithmetic operators of a vector type, from a function of its contents for each.
macro_rules! operators {
    ([$($generics:tt)*] $vector:ty: $add:expr, $sub:expr, $mul:expr, $div:expr) => {
        operators!([$($generics)*] $vector, Add::add, $add);
        operators!([$($generics)*] $vector, Sub::sub, $sub);
        operators!([$($generics)*] $vector, Mul::mul, $mul);
        operators!([$($generics)*] $vector, Div::div, $div);
    };
    ([$($generics:tt)*] $vector:ty, $trait:ident::$method:ident, $function:expr) => {
        impl<$($generics)*> std::ops::$trait for $vector {
            type Output = Self;
            intrinsics! {
                [] fn $method(self, other: Self) -> Self { Self($function(self.0, other.0)) }
            }
        }

        impl<$($generics)*> std::ops::$trait<f32> for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                std::ops::$trait::$method(self, Self::splat(other))
            }
        }
    };
}
