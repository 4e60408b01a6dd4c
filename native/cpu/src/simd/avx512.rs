//! [`Vector`] for AVX-512, which has 32 registers of 16 floats.

use std::arch::x86_64::*;

use tenon_core::bf16;

use super::features::Feature;
use super::{MAX_TILE_VECTORS, Register, Vector};

/// The compiler takes AVX2 and FMA for granted wherever AVX-512 is enabled.
pub(super) const FEATURES: &[Feature] = &[Feature::Avx512, Feature::Avx2];

#[derive(Clone, Copy)]
pub(super) struct Avx512(pub __m512);

// This implements `+`, `-`, `*` and `/`. The brackets are for generic parameters.
operators!([] Avx512: _mm512_add_ps, _mm512_sub_ps, _mm512_mul_ps, _mm512_div_ps);

feature_function!(with_features, "avx512f,avx512bw,avx512dq,avx512vl");

impl Vector for Avx512 {
    const LANES: usize = 16;
    /// The most rows of a matrix product's tile, the block of sums that stays in registers, for
    /// tiles 1, 2, 3 and 4 vectors wide.
    const TILE_ROWS: [usize; MAX_TILE_VECTORS] = [8, 8, 8, 6];

    enable_with!(with_features);

    // The macro inlines each method and wraps its body in `unsafe`. `Vector` documents them.
    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }

        unsafe fn load(from: *const f32) -> Self { Self(_mm512_loadu_ps(from)) }

        unsafe fn store(self, to: *mut f32) { _mm512_storeu_ps(to, self.0) }

        unsafe fn load_first(self, from: *const f32, count: usize) -> Self {
            Self(_mm512_mask_loadu_ps(self.0, (1 << count) - 1, from))
        }

        unsafe fn store_first(self, to: *mut f32, count: usize) {
            _mm512_mask_storeu_ps(to, (1 << count) - 1, self.0)
        }

        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(_mm512_fmadd_ps(self.0, factor.0, addend.0))
        }

        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }

        fn round(self) -> Self { Self(_mm512_roundscale_ps::<_MM_FROUND_TO_NEAREST_INT>(self.0)) }

        fn floor(self) -> Self { Self(_mm512_roundscale_ps::<_MM_FROUND_TO_NEG_INF>(self.0)) }

        // The instruction returns its second operand if either is NaN, so `self` comes second.
        fn at_least(self, bound: Self) -> Self { Self(_mm512_max_ps(bound.0, self.0)) }

        fn at_most(self, bound: Self) -> Self { Self(_mm512_min_ps(bound.0, self.0)) }

        fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
            let mask = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
            Self(_mm512_mask_blend_ps(mask, otherwise.0, then.0))
        }

        fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
            let mask = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0);
            Self(_mm512_mask_blend_ps(mask, otherwise.0, then.0))
        }

        fn and(self, other: Self) -> Self { Self(_mm512_and_ps(self.0, other.0)) }

        fn xor(self, other: Self) -> Self { Self(_mm512_xor_ps(self.0, other.0)) }

        fn shift_into_exponent(self) -> Self {
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))))
        }

        fn bits_as_number(self) -> Self { Self(_mm512_cvtepi32_ps(_mm512_castps_si512(self.0))) }

        // Each step combines every lane with one that is half as far away as in the step before.
        fn fold(self, combine: impl Fn(Self, Self) -> Self) -> f32 {
            let x = combine(self, Self(_mm512_shuffle_f32x4::<0b01_00_11_10>(self.0, self.0)));
            let x = combine(x, Self(_mm512_shuffle_f32x4::<0b10_11_00_01>(x.0, x.0)));
            let x = combine(x, Self(_mm512_permute_ps::<0b01_00_11_10>(x.0)));
            _mm512_cvtss_f32(combine(x, Self(_mm512_movehdup_ps(x.0))).0)
        }
    }
}

impl Avx512 {
    intrinsics! {
        pub fn bits(self) -> __m512i { _mm512_castps_si512(self.0) }

        pub fn of_bits(bits: __m512i) -> Self { Self(_mm512_castsi512_ps(bits)) }
    }
}

/// A mask of the first `count` lanes, or of all if there are fewer.
#[inline(always)]
pub(super) fn first_lanes(count: usize) -> __mmask16 {
    if count < Avx512::LANES { (1 << count) - 1 } else { __mmask16::MAX }
}

impl Register for Avx512 {
    intrinsics! {
        unsafe fn load_bf16(from: *const bf16, count: usize) -> Self {
            let halves = _mm256_maskz_loadu_epi16(first_lanes(count), from.cast());
            Self::of_bits(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(halves)))
        }

        unsafe fn load_u8(from: *const u8, count: usize) -> Self {
            let bytes = _mm_maskz_loadu_epi8(first_lanes(count), from.cast());
            Self(_mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(bytes)))
        }

        unsafe fn load_i8(from: *const i8, count: usize) -> Self {
            let bytes = _mm_maskz_loadu_epi8(first_lanes(count), from);
            Self(_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes)))
        }

        unsafe fn store_bytes(self, to: *mut u8, count: usize) {
            let bytes = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(self.0));
            _mm_mask_storeu_epi8(to.cast(), first_lanes(count), bytes)
        }

        // The packs work within each 128 bits, so a permute puts the groups of four back in order.
        unsafe fn store_bytes_of_four(vectors: [Self; 4], to: *mut u8) {
            let [a, b, c, d] = vectors;
            let low = _mm512_packs_epi32(_mm512_cvtps_epi32(a.0), _mm512_cvtps_epi32(b.0));
            let high = _mm512_packs_epi32(_mm512_cvtps_epi32(c.0), _mm512_cvtps_epi32(d.0));
            let mask = _mm512_set1_epi16(0xff);
            let bytes = _mm512_packus_epi16(_mm512_and_si512(low, mask), _mm512_and_si512(high, mask));
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_storeu_si512(to.cast(), _mm512_permutexvar_epi32(order, bytes))
        }

        fn add_integers(self, other: Self) -> Self {
            Self::of_bits(_mm512_add_epi32(self.bits(), other.bits()))
        }

        fn exchange_lanes(self, mask: usize) -> Self {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let sources = _mm512_xor_si512(lanes, _mm512_set1_epi32(mask as i32));
            Self(_mm512_permutexvar_ps(sources, self.0))
        }
    }
}
