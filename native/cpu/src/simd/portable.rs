//! [`Vector`] for any CPU: plain arrays, which the compiler vectorises as the target allows.

use std::array::from_fn;

use tenon_core::bf16;

use super::register::{read_padded, write_first};
use super::{Dot, Level, MAX_TILE_VECTORS, Register, Vector};

#[derive(Clone, Copy)]
pub(super) struct Portable<const N: usize>([f32; N]);

// This implements `+`, `-`, `*` and `/`. The brackets hold the generic parameters.
operators!([const N: usize] Portable<N>:
    pairwise(f32::add), pairwise(f32::sub), pairwise(f32::mul), pairwise(f32::div));

/// Turns a function of two floats into one of two arrays, lane by lane.
#[inline(always)]
fn pairwise<const N: usize>(
    function: impl Fn(f32, f32) -> f32,
) -> impl Fn([f32; N], [f32; N]) -> [f32; N] {
    move |a, b| from_fn(|lane| function(a[lane], b[lane]))
}

impl<const N: usize> Vector for Portable<N> {
    const LANES: usize = N;
    /// The most rows of a matrix product's tile, the block of sums that stays in registers, for
    /// tiles 1, 2, 3 and 4 vectors wide. Zero means that the width is not used. The type with 16
    /// lanes has AVX-512's tiles, so that any CPU can test them. The others fit 16 registers.
    const TILE_ROWS: [usize; MAX_TILE_VECTORS] = if N == 16 { [8, 8, 8, 6] } else { [6, 4, 0, 0] };

    #[inline(always)]
    fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    // The macro inlines each method and wraps its body in `unsafe`. `Vector` documents them.
    intrinsics! {
        fn splat(value: f32) -> Self { Self([value; N]) }

        unsafe fn load(from: *const f32) -> Self { Self(from.cast::<[f32; N]>().read_unaligned()) }

        unsafe fn store(self, to: *mut f32) { to.cast::<[f32; N]>().write_unaligned(self.0) }

        unsafe fn load_first(mut self, from: *const f32, count: usize) -> Self {
            from.copy_to_nonoverlapping(self.0.as_mut_ptr(), count);
            self
        }

        unsafe fn store_first(self, to: *mut f32, count: usize) {
            to.copy_from_nonoverlapping(self.0.as_ptr(), count)
        }

        // `f32::mul_add` is a slow library call on targets without the instruction.
        fn mul_add(self, factor: Self, addend: Self) -> Self { self * factor + addend }

        fn sqrt(self) -> Self { Self(self.0.map(f32::sqrt)) }

        fn round(self) -> Self { Self(self.0.map(f32::round_ties_even)) }

        fn floor(self) -> Self { Self(self.0.map(f32::floor)) }

        fn at_least(self, bound: Self) -> Self { self.if_less(bound, bound, self) }

        fn at_most(self, bound: Self) -> Self { bound.if_less(self, bound, self) }

        fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
            Self(from_fn(|i| if self.0[i] < other.0[i] { then.0[i] } else { otherwise.0[i] }))
        }

        fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
            Self(from_fn(|i| if self.0[i] == other.0[i] { then.0[i] } else { otherwise.0[i] }))
        }

        fn and(self, other: Self) -> Self {
            Self(pairwise(|a, b| f32::from_bits(a.to_bits() & b.to_bits()))(self.0, other.0))
        }

        fn xor(self, other: Self) -> Self {
            Self(pairwise(|a, b| f32::from_bits(a.to_bits() ^ b.to_bits()))(self.0, other.0))
        }

        fn shift_into_exponent(self) -> Self {
            Self(self.0.map(|x| f32::from_bits(x.to_bits() << 23)))
        }

        fn bits_as_number(self) -> Self { Self(self.0.map(|x| x.to_bits() as i32 as f32)) }

        // Each step combines every lane with one that is half as far away as in the step before.
        fn fold(mut self, combine: impl Fn(Self, Self) -> Self) -> f32 {
            for level in (0..N.ilog2()).rev() {
                self = combine(self, Self(from_fn(|lane| self.0[lane ^ (1 << level)])));
            }
            self.0[0]
        }
    }
}

impl<const N: usize> Register for Portable<N> {
    intrinsics! {
        unsafe fn load_bf16(from: *const bf16, count: usize) -> Self {
            Self(read_padded(from, count).map(|half| f32::from_bits(u32::from(half.to_bits()) << 16)))
        }

        unsafe fn load_u8(from: *const u8, count: usize) -> Self {
            Self(read_padded(from, count).map(f32::from))
        }

        unsafe fn load_i8(from: *const i8, count: usize) -> Self {
            Self(read_padded(from, count).map(f32::from))
        }

        unsafe fn store_bytes(self, to: *mut u8, count: usize) {
            write_first(self.round().0.map(|x| x as i32 as u8), to, count)
        }

        fn add_integers(self, other: Self) -> Self {
            let add = |a: f32, b: f32| f32::from_bits(a.to_bits().wrapping_add(b.to_bits()));
            Self(pairwise(add)(self.0, other.0))
        }

        fn exchange_lanes(self, mask: usize) -> Self { Self(from_fn(|lane| self.0[(lane ^ mask) % N])) }
    }
}

pub(super) struct PortableInt8;

impl Dot for PortableInt8 {
    plain_dot!(Portable<4>, Int8, Portable::<4>::enable, |left, right, sums| {
        let left: [Level; 16] = bytemuck::cast(left.0);
        let right: [i8; 16] = bytemuck::cast(right.0);
        // A product of two bytes fits 16 bits, which every vector unit can multiply.
        let products: [i16; 16] = from_fn(|at| i16::from(left[at]) * i16::from(right[at]));
        let dots: [i32; 4] =
            from_fn(|lane| (0..4).map(|at| i32::from(products[4 * lane + at])).sum());
        sums.add_integers(Portable(bytemuck::cast(dots)))
    });
}

/// Lets any CPU test the bfloat16 kernels. It would be slower than float32 in a real run.
#[cfg(test)]
pub(super) struct PortableBf16;

#[cfg(test)]
impl Dot for PortableBf16 {
    plain_dot!(Portable<4>, BFloat16, Portable::<4>::enable, |left, right, sums| {
        let left: [bf16; 8] = bytemuck::cast(left.0);
        let right: [bf16; 8] = bytemuck::cast(right.0);
        let product = |at: usize| left[at].to_f32() * right[at].to_f32();
        sums + Portable(from_fn(|lane| product(2 * lane) + product(2 * lane + 1)))
    });
}

#[cfg(test)]
impl super::Sink for PortableBf16 {
    type Register = Portable<4>;
    type Element = bf16;
    type Residual = bf16;

    intrinsics! {
        unsafe fn store(vector: Portable<4>, to: *mut bf16, count: usize) {
            write_first(vector.0.map(bf16::from_f32), to, count)
        }
    }
}
