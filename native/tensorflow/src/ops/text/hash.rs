//! Hashes of strings. Trained weights are indexed by them, so every bit is TensorFlow's.

use siphasher::sip::SipHasher24;
use tenon_core::{Result, Value, ensure, refuse};

use super::each;
use crate::lower::Context;

pub fn buckets(
    cx: &Context,
    hash: impl Fn(&[u8]) -> u64 + Send + Sync + 'static,
) -> Result<Vec<Value>> {
    let count: i64 = cx.attr("num_buckets")?;
    ensure!(count > 0, "there must be at least one bucket, not {count}");
    each(cx, move |text| Ok((hash(text) % count as u64) as i64))
}

pub fn strong_buckets(cx: &Context) -> Result<Vec<Value>> {
    let hasher = keyed(&cx.attr::<Vec<i64>>("key")?)?;
    buckets(cx, move |text| hasher.hash(text))
}

pub fn keyed(key: &[i64]) -> Result<SipHasher24> {
    let &[low, high] = key else { refuse!("the key must have 2 numbers, not {}", key.len()) };
    Ok(SipHasher24::new_with_keys(low as u64, high as u64))
}

/// MurmurHash64A, with TensorFlow's seed.
pub fn murmur(text: &[u8]) -> u64 {
    murmur2::murmur64a(text, 0xde_cafc_affe)
}

/// One hash from two, as TensorFlow's `FingerprintCat64` makes it.
pub fn combine(first: u64, second: u64) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |word: u64| word ^ (word >> 47);
    let second = fold(second.wrapping_mul(FACTOR)).wrapping_mul(FACTOR);
    let mixed = (first ^ FACTOR ^ second).wrapping_mul(FACTOR);
    fold(fold(mixed).wrapping_mul(FACTOR))
}
