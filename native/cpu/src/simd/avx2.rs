//! [`Vector`] for AVX2, which has 16 registers of 8 floats.

use std::arch::x86_64::*;

use bytemuck::cast;
use tenon_core::bf16;

use super::features::Feature;
use super::register::{read_padded, write_first};
use super::{MAX_TILE_VECTORS, Register, Vector};

pub(super) const FEATURES: &[Feature] = &[Feature::Avx2];

#[derive(Clone, Copy)]
pub(super) struct Avx2(pub __m256);

// This implements `+`, `-`, `*` and `/`. The brackets are for generic parameters.
operators!([] Avx2: _mm256_add_ps, _mm256_sub_ps, _mm256_mul_ps, _mm256_div_ps);

feature_function!(with_features, "avx2,fma");

impl Vector for Avx2 {
    const LANES: usize = 8;
    /// The most rows of a matrix product's tile, the block of sums that stays in registers, for
    /// tiles 1, 2, 3 and 4 vectors wide. Zero means that the width is not used.
    const TILE_ROWS: [usize; MAX_TILE_VECTORS] = [8, 6, 4, 0];

    enable_with!(with_features);

    // The macro inlines each method and wraps its body in `unsafe`. `Vector` documents them.
    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }

        unsafe fn load(from: *const f32) -> Self { Self(_mm256_loadu_ps(from)) }

        unsafe fn store(self, to: *mut f32) { _mm256_storeu_ps(to, self.0) }

        unsafe fn load_first(self, from: *const f32, count: usize) -> Self {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes);
            let loaded = _mm256_maskload_ps(from, mask);
            Self(_mm256_blendv_ps(self.0, loaded, _mm256_castsi256_ps(mask)))
        }

        // AMD's masked store is microcoded. Storing 4, 2 and 1 lanes, by the bits of the count, is
        // faster.
        unsafe fn store_first(self, to: *mut f32, count: usize) {
            let mut rest = _mm256_castps256_ps128(self.0);
            if count & 4 != 0 {
                _mm_storeu_ps(to, rest);
                rest = _mm256_extractf128_ps::<1>(self.0);
            }
            if count & 2 != 0 {
                _mm_storeu_si64(to.add(count & 4).cast(), _mm_castps_si128(rest));
                rest = _mm_movehl_ps(rest, rest);
            }
            if count & 1 != 0 {
                _mm_store_ss(to.add(count & 6), rest);
            }
        }

        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(_mm256_fmadd_ps(self.0, factor.0, addend.0))
        }

        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }

        fn round(self) -> Self { Self(_mm256_round_ps::<_MM_FROUND_TO_NEAREST_INT>(self.0)) }

        fn floor(self) -> Self { Self(_mm256_floor_ps(self.0)) }

        // The instruction returns its second operand if either is NaN, so `self` comes second.
        fn at_least(self, bound: Self) -> Self { Self(_mm256_max_ps(bound.0, self.0)) }

        fn at_most(self, bound: Self) -> Self { Self(_mm256_min_ps(bound.0, self.0)) }

        fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
            let mask = _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0);
            Self(_mm256_blendv_ps(otherwise.0, then.0, mask))
        }

        fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
            let mask = _mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0);
            Self(_mm256_blendv_ps(otherwise.0, then.0, mask))
        }

        fn and(self, other: Self) -> Self { Self(_mm256_and_ps(self.0, other.0)) }

        fn xor(self, other: Self) -> Self { Self(_mm256_xor_ps(self.0, other.0)) }

        fn shift_into_exponent(self) -> Self {
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))))
        }

        fn bits_as_number(self) -> Self { Self(_mm256_cvtepi32_ps(_mm256_castps_si256(self.0))) }

        // Each step combines every lane with one that is half as far away as in the step before.
        fn fold(self, combine: impl Fn(Self, Self) -> Self) -> f32 {
            let x = combine(self, Self(_mm256_permute2f128_ps::<1>(self.0, self.0)));
            let x = combine(x, Self(_mm256_permute_ps::<0b01_00_11_10>(x.0)));
            _mm256_cvtss_f32(combine(x, Self(_mm256_movehdup_ps(x.0))).0)
        }
    }
}

impl Avx2 {
    intrinsics! {
        pub fn bits(self) -> __m256i { _mm256_castps_si256(self.0) }

        pub fn of_bits(bits: __m256i) -> Self { Self(_mm256_castsi256_ps(bits)) }

        // Rounds two vectors to integers, and gives each one's lowest byte in a lane of 16 bits.
        fn low_bytes(a: Self, b: Self) -> __m256i {
            let shorts = _mm256_packs_epi32(_mm256_cvtps_epi32(a.0), _mm256_cvtps_epi32(b.0));
            _mm256_and_si256(shorts, _mm256_set1_epi16(0xff))
        }

        // The packs work within each 128 bits, so a permute puts the groups of four back in order.
        fn pack_bytes(low: __m256i, high: __m256i) -> __m256i {
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), order)
        }
    }
}

impl Register for Avx2 {
    intrinsics! {
        unsafe fn load_bf16(from: *const bf16, count: usize) -> Self {
            let halves = cast(read_padded::<bf16, 8>(from, count));
            Self::of_bits(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(halves)))
        }

        unsafe fn load_u8(from: *const u8, count: usize) -> Self {
            let bytes = _mm_cvtsi64_si128(cast(read_padded::<u8, 8>(from, count)));
            Self(_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes)))
        }

        unsafe fn load_i8(from: *const i8, count: usize) -> Self {
            let bytes = _mm_cvtsi64_si128(cast(read_padded::<i8, 8>(from, count)));
            Self(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes)))
        }

        unsafe fn store_bytes(self, to: *mut u8, count: usize) {
            let shorts = Self::low_bytes(self, self);
            let bytes = _mm_cvtsi128_si64(_mm256_castsi256_si128(Self::pack_bytes(shorts, shorts)));
            write_first(bytes.to_le_bytes(), to, count)
        }

        unsafe fn store_bytes_of_four(vectors: [Self; 4], to: *mut u8) {
            let [a, b, c, d] = vectors;
            let bytes = Self::pack_bytes(Self::low_bytes(a, b), Self::low_bytes(c, d));
            _mm256_storeu_si256(to.cast(), bytes)
        }

        fn add_integers(self, other: Self) -> Self {
            Self::of_bits(_mm256_add_epi32(self.bits(), other.bits()))
        }

        fn exchange_lanes(self, mask: usize) -> Self {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let sources = _mm256_xor_si256(lanes, _mm256_set1_epi32(mask as i32));
            Self(_mm256_permutevar8x32_ps(self.0, sources))
        }
    }
}
