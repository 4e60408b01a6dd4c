//! The bfloat16 and int8 multiply-adds of x86.

use std::arch::x86_64::*;
use std::mem::transmute;

use tenon_core::bf16;

use super::avx2::Avx2;
use super::avx512::{Avx512, first_lanes};
use super::{Arithmetic, Dot, MAX_TILE_VECTORS, Sink, Vector};

feature_function!(with_avx512_bf16, "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16");
feature_function!(with_avx512_vnni, "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni");
feature_function!(with_avx_vnni, "avx2,fma,avxvnni");

pub(super) struct Avx512Bf16;

impl Dot for Avx512Bf16 {
    plain_dot!(Avx512, BFloat16, with_avx512_bf16, |left, right, sums| {
        let left = transmute::<__m512, __m512bh>(left.0);
        let right = transmute::<__m512, __m512bh>(right.0);
        Avx512(_mm512_dpbf16_ps(sums.0, left, right))
    });
}

impl Sink for Avx512Bf16 {
    type Register = Avx512;
    type Element = bf16;
    type Residual = bf16;

    enable_with!(with_avx512_bf16);

    intrinsics! {
        unsafe fn store(vector: Avx512, to: *mut bf16, count: usize) {
            let halves = transmute::<__m256bh, __m256i>(_mm512_cvtneps_pbh(vector.0));
            _mm256_mask_storeu_epi16(to.cast(), first_lanes(count), halves)
        }

        unsafe fn store_four(vectors: [Avx512; 4], to: *mut bf16) {
            let [a, b, c, d] = vectors;
            to.cast::<__m512bh>().write_unaligned(_mm512_cvtne2ps_pbh(b.0, a.0));
            to.cast::<__m512bh>().add(1).write_unaligned(_mm512_cvtne2ps_pbh(d.0, c.0));
        }
    }
}

pub(super) struct Avx512Vnni;

impl Dot for Avx512Vnni {
    plain_dot!(Avx512, Int8, with_avx512_vnni, |left, right, sums| {
        Avx512::of_bits(_mm512_dpbusd_epi32(sums.bits(), left.bits(), right.bits()))
    });
}

pub(super) struct AvxVnni;

impl Dot for AvxVnni {
    plain_dot!(Avx2, Int8, with_avx_vnni, |left, right, sums| {
        Avx2::of_bits(_mm256_dpbusd_avx_epi32(sums.bits(), left.bits(), right.bits()))
    });
}

/// Defines the int8 multiply-add of a CPU without VNNI.
///
/// Its instruction for bytes, `vpmaddubsw`, saturates at 16 bits and so gives wrong sums. This
/// widens the even and the odd bytes to 16 bits instead, whose multiply-add is exact.
macro_rules! widening_dot {
    (
        $name:ident, $register:ident, $tile_rows:expr,
        $shift_left:ident, $shift_right:ident, $shift_right_signed:ident, $multiply:ident
    ) => {
        pub(super) struct $name;

        impl Dot for $name {
            type Register = $register;
            /// The even bytes, and the odd ones.
            type Operand = [$register; 2];

            const ARITHMETIC: Arithmetic = Arithmetic::Int8;
            const TILE_ROWS: [usize; MAX_TILE_VECTORS] = $tile_rows;

            enable_with!($register::enable);

            intrinsics! {
                fn left(words: $register) -> [$register; 2] {
                    let even = words.and($register::splat(f32::from_bits(0x00ff_00ff)));
                    [even, $register::of_bits($shift_right::<8>(words.bits()))]
                }

                fn right(words: $register) -> [$register; 2] {
                    let even = $shift_right_signed::<8>($shift_left::<8>(words.bits()));
                    let odd = $shift_right_signed::<8>(words.bits());
                    [$register::of_bits(even), $register::of_bits(odd)]
                }

                fn multiply_add(
                    left: [$register; 2],
                    right: [$register; 2],
                    sums: $register
                ) -> $register {
                    let even = $register::of_bits($multiply(left[0].bits(), right[0].bits()));
                    let odd = $register::of_bits($multiply(left[1].bits(), right[1].bits()));
                    Self::add(Self::add(sums, even), odd)
                }
            }
        }
    };
}

// Each operand takes two registers, so these tiles are smaller than those of floats.
widening_dot!(
    Avx512Widening,
    Avx512,
    [8, 8, 6, 4],
    _mm512_slli_epi16,
    _mm512_srli_epi16,
    _mm512_srai_epi16,
    _mm512_madd_epi16
);
widening_dot!(
    Avx2Widening,
    Avx2,
    [6, 4, 0, 0],
    _mm256_slli_epi16,
    _mm256_srli_epi16,
    _mm256_srai_epi16,
    _mm256_madd_epi16
);
