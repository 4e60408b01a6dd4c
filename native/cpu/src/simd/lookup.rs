//! Replaces each byte by its entry in a table of 256.

use super::Variant;

/// Fills `to` with the entries for the first bytes of `from`.
pub(crate) type Lookup = fn(table: &[u8; 256], from: &[u8], to: &mut [u8]);

/// The variants for this architecture, best first.
pub(super) fn variants() -> Vec<Variant<Lookup>> {
    vec![
        #[cfg(target_arch = "x86_64")]
        Variant::new(x86::VBMI_FEATURES, || x86::by_permutes),
        #[cfg(target_arch = "x86_64")]
        Variant::new(super::avx2::FEATURES, || x86::by_shuffles),
        #[cfg(target_arch = "aarch64")]
        Variant::new(super::neon::FEATURES, || by_table_instructions),
        Variant::new(&[], || one_by_one),
    ]
}

fn one_by_one(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
    for (slot, &byte) in to.iter_mut().zip(from) {
        *slot = table[usize::from(byte)];
    }
}

/// Looks up `N` bytes at a time by a function, and then the rest.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
fn in_vectors<const N: usize>(
    table: &[u8; 256],
    from: &[u8],
    to: &mut [u8],
    look_up: impl Fn([u8; N]) -> [u8; N],
) {
    let (vectors, rest) = from[..to.len()].as_chunks::<N>();
    let (slots, rest_slots) = to.as_chunks_mut::<N>();
    for (slot, &vector) in slots.iter_mut().zip(vectors) {
        *slot = look_up(vector);
    }
    one_by_one(table, rest, rest_slots);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use bytemuck::cast;

    use super::in_vectors;
    use crate::simd::features::Feature::{self, Avx2, Avx512, Avx512Vbmi};

    pub const VBMI_FEATURES: &[Feature] = &[Avx512Vbmi, Avx512, Avx2];

    /// A permute picks from 128 entries, and a byte's top bit chooses between two of those.
    pub fn by_permutes(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
        #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
        fn run(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
            let parts: [[u8; 64]; 4] = cast(*table);
            // SAFETY: both types are 64 plain bytes.
            let vector = |bytes| unsafe { transmute::<[u8; 64], __m512i>(bytes) };
            let [a, b, c, d] = parts.map(vector);
            in_vectors::<64>(table, from, to, |bytes| {
                let bytes = vector(bytes);
                let low = _mm512_permutex2var_epi8(a, bytes, b);
                let high = _mm512_permutex2var_epi8(c, bytes, d);
                let entries = _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high);
                // SAFETY: both types are 64 plain bytes.
                unsafe { transmute::<__m512i, [u8; 64]>(entries) }
            });
        }
        // SAFETY: `Variant::build` hands this function out only if the CPU has the instructions.
        unsafe { run(table, from, to) }
    }

    /// A shuffle picks from 16 entries, and gives zero for an index whose top bit is set. So each
    /// sixteenth of the table is tried in turn, with that bit set for the bytes outside it.
    pub fn by_shuffles(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
        /// A saturating addition of this takes all but 0 to 15 beyond 127.
        const TO_TOP_BIT: i8 = 128u8.wrapping_sub(16) as i8;

        #[target_feature(enable = "avx2")]
        fn run(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
            let parts: [__m128i; 16] = cast(*table);
            in_vectors::<32>(table, from, to, |bytes| {
                let mut bytes = cast(bytes);
                let mut entries = _mm256_setzero_si256();
                for part in parts {
                    let indices = _mm256_adds_epu8(bytes, _mm256_set1_epi8(TO_TOP_BIT));
                    let found = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(part), indices);
                    entries = _mm256_or_si256(entries, found);
                    bytes = _mm256_sub_epi8(bytes, _mm256_set1_epi8(16));
                }
                cast(entries)
            });
        }
        // SAFETY: `Variant::build` hands this function out only if the CPU has the instructions.
        unsafe { run(table, from, to) }
    }
}

/// A `tbx` picks from 64 entries, and leaves the lanes with larger indices as they are.
#[cfg(target_arch = "aarch64")]
fn by_table_instructions(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
    use std::arch::aarch64::*;

    // SAFETY: every AArch64 CPU has NEON, and the loads stay within the table and the bytes.
    unsafe {
        let parts = [0, 64, 128, 192].map(|start| vld1q_u8_x4(table[start..].as_ptr()));
        in_vectors::<16>(table, from, to, |bytes| {
            let mut bytes = vld1q_u8(bytes.as_ptr());
            let mut entries = vdupq_n_u8(0);
            for part in parts {
                entries = vqtbx4q_u8(entries, part, bytes);
                bytes = vsubq_u8(bytes, vdupq_n_u8(64));
            }
            std::mem::transmute::<uint8x16_t, [u8; 16]>(entries)
        });
    }
}
