//! [`Vector`] for Arm's NEON, which has 32 registers of 4 floats.
//!
//! Every AArch64 target is compiled with NEON, so there is no feature to enable.

use std::arch::aarch64::*;

use bytemuck::cast;
use tenon_core::bf16;

use super::features::Feature;
use super::register::{read_padded, write_first};
use super::{MAX_TILE_VECTORS, Register, Vector};

pub(super) const FEATURES: &[Feature] = &[Feature::Neon];

#[derive(Clone, Copy)]
pub(super) struct Neon(pub float32x4_t);

// This implements `+`, `-`, `*` and `/`. The brackets are for generic parameters.
operators!([] Neon: vaddq_f32, vsubq_f32, vmulq_f32, vdivq_f32);

impl Vector for Neon {
    const LANES: usize = 4;
    /// The most rows of a matrix product's tile, the block of sums that stays in registers, for
    /// tiles 1, 2, 3 and 4 vectors wide.
    const TILE_ROWS: [usize; MAX_TILE_VECTORS] = [8, 8, 7, 5];

    #[inline(always)]
    fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    // The macro inlines each method and wraps its body in `unsafe`. `Vector` documents them.
    intrinsics! {
        fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }

        unsafe fn load(from: *const f32) -> Self { Self(vld1q_f32(from)) }

        unsafe fn store(self, to: *mut f32) { vst1q_f32(to, self.0) }

        unsafe fn load_first(self, from: *const f32, count: usize) -> Self {
            let x = self.0;
            let x = if count > 0 { vld1q_lane_f32::<0>(from, x) } else { x };
            let x = if count > 1 { vld1q_lane_f32::<1>(from.add(1), x) } else { x };
            Self(if count > 2 { vld1q_lane_f32::<2>(from.add(2), x) } else { x })
        }

        unsafe fn store_first(self, to: *mut f32, count: usize) {
            if count > 0 {
                vst1q_lane_f32::<0>(to, self.0);
            }
            if count > 1 {
                vst1q_lane_f32::<1>(to.add(1), self.0);
            }
            if count > 2 {
                vst1q_lane_f32::<2>(to.add(2), self.0);
            }
        }

        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(vfmaq_f32(addend.0, self.0, factor.0))
        }

        fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }

        fn round(self) -> Self { Self(vrndnq_f32(self.0)) }

        fn floor(self) -> Self { Self(vrndmq_f32(self.0)) }

        fn at_least(self, bound: Self) -> Self { Self(vmaxq_f32(self.0, bound.0)) }

        fn at_most(self, bound: Self) -> Self { Self(vminq_f32(self.0, bound.0)) }

        // Unlike x86's, these instructions return NaN if either operand is NaN.
        fn maximum(self, other: Self) -> Self { self.at_least(other) }

        fn minimum(self, other: Self) -> Self { self.at_most(other) }

        fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
            Self(vbslq_f32(vcltq_f32(self.0, other.0), then.0, otherwise.0))
        }

        fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
            Self(vbslq_f32(vceqq_f32(self.0, other.0), then.0, otherwise.0))
        }

        fn and(self, other: Self) -> Self {
            let bits = vandq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0));
            Self(vreinterpretq_f32_u32(bits))
        }

        fn xor(self, other: Self) -> Self {
            let bits = veorq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0));
            Self(vreinterpretq_f32_u32(bits))
        }

        fn shift_into_exponent(self) -> Self {
            Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(self.0))))
        }

        fn bits_as_number(self) -> Self { Self(vcvtq_f32_s32(vreinterpretq_s32_f32(self.0))) }

        // Each step combines every lane with one that is half as far away as in the step before.
        fn fold(self, combine: impl Fn(Self, Self) -> Self) -> f32 {
            let x = combine(self, Self(vextq_f32::<2>(self.0, self.0)));
            vgetq_lane_f32::<0>(combine(x, Self(vrev64q_f32(x.0))).0)
        }
    }
}

impl Register for Neon {
    intrinsics! {
        unsafe fn load_bf16(from: *const bf16, count: usize) -> Self {
            let halves = vcreate_u16(cast(read_padded::<bf16, 4>(from, count)));
            Self(vreinterpretq_f32_u32(vshll_n_u16::<16>(halves)))
        }

        unsafe fn load_u8(from: *const u8, count: usize) -> Self {
            let bytes = vreinterpret_u8_u32(vdup_n_u32(cast(read_padded::<u8, 4>(from, count))));
            Self(vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes)))))
        }

        unsafe fn load_i8(from: *const i8, count: usize) -> Self {
            let bytes = vreinterpret_s8_u32(vdup_n_u32(cast(read_padded::<i8, 4>(from, count))));
            Self(vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes)))))
        }

        unsafe fn store_bytes(self, to: *mut u8, count: usize) {
            let shorts = vmovn_s32(vcvtnq_s32_f32(self.0));
            let bytes = vreinterpret_u32_s8(vmovn_s16(vcombine_s16(shorts, shorts)));
            write_first(vget_lane_u32::<0>(bytes).to_le_bytes(), to, count)
        }

        // Taking the even halves of all lanes twice leaves the lowest byte of each.
        unsafe fn store_bytes_of_four(vectors: [Self; 4], to: *mut u8) {
            let [a, b, c, d] = vectors.map(|vector| vreinterpretq_u16_s32(vcvtnq_s32_f32(vector.0)));
            let low = vreinterpretq_u8_u16(vuzp1q_u16(a, b));
            let high = vreinterpretq_u8_u16(vuzp1q_u16(c, d));
            vst1q_u8(to, vuzp1q_u8(low, high))
        }

        fn add_integers(self, other: Self) -> Self {
            let sums = vaddq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(other.0));
            Self(vreinterpretq_f32_u32(sums))
        }

        // The table instruction picks bytes, of which a lane has four.
        fn exchange_lanes(self, mask: usize) -> Self {
            let bytes: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
            let sources = veorq_u8(vld1q_u8(bytes.as_ptr()), vdupq_n_u8(4 * mask as u8));
            Self(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(self.0), sources)))
        }
    }
}
