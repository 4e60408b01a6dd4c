//! The bfloat16 and int8 multiply-adds of Arm. Stable Rust has no intrinsics for them, so each is
//! one instruction of assembly.

use std::arch::aarch64::*;
use std::arch::asm;

use tenon_core::bf16;

use super::neon::Neon;
use super::register::write_first;
use super::{Dot, Sink};

feature_function!(with_bf16, "bf16");
feature_function!(with_dot_product, "dotprod");

/// Defines a function that adds the dot products of two registers' words to a third.
macro_rules! dot_instruction {
    ($name:ident, $feature:literal, $instruction:literal) => {
        #[target_feature(enable = $feature)]
        #[inline]
        fn $name(left: Neon, right: Neon, mut sums: Neon) -> Neon {
            // SAFETY: the instruction is of this function's feature, and uses only these registers.
            unsafe {
                asm!(
                    $instruction,
                    inout(vreg) sums.0,
                    in(vreg) left.0,
                    in(vreg) right.0,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        }
    };
}

dot_instruction!(bfdot, "bf16", "bfdot {:v}.4s, {:v}.8h, {:v}.8h");
dot_instruction!(sdot, "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.16b");

#[target_feature(enable = "bf16")]
#[inline]
fn round_to_bf16(vector: Neon) -> [bf16; 4] {
    let halves: uint16x4_t;
    // SAFETY: the instruction is of this function's feature, and uses only these registers. Both
    // types of the result are four plain numbers of 16 bits.
    unsafe {
        asm!(
            "bfcvtn {:v}.4h, {:v}.4s",
            lateout(vreg) halves,
            in(vreg) vector.0,
            options(pure, nomem, nostack),
        );
        std::mem::transmute::<uint16x4_t, [bf16; 4]>(halves)
    }
}

pub(super) struct NeonBf16;

impl Dot for NeonBf16 {
    plain_dot!(Neon, BFloat16, with_bf16, |left, right, sums| bfdot(left, right, sums));
}

impl Sink for NeonBf16 {
    type Register = Neon;
    type Element = bf16;
    type Residual = bf16;

    enable_with!(with_bf16);

    intrinsics! {
        unsafe fn store(vector: Neon, to: *mut bf16, count: usize) {
            write_first(round_to_bf16(vector), to, count)
        }
    }
}

pub(super) struct NeonDotProduct;

impl Dot for NeonDotProduct {
    plain_dot!(Neon, Int8, with_dot_product, |left, right, sums| sdot(left, right, sums));
}
