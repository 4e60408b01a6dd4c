//! The bytes of a `TF_TString`, which Java can copy from one tensor to another as raw data.
//!
//! The struct starts with its length, shifted left by two bits that tell its form. A short string
//! follows that in the struct itself. For a long one TensorFlow has a pointer there, which Tenon
//! leaves out, so the raw bytes of a long string do not carry it.

use tenon_engine::{Result, Text, ensure};

/// The size of the struct.
pub const STRING_BYTES: usize = 24;

/// The longest string that it holds itself, between a byte for the length and a last zero.
pub const INLINE_CAPACITY: usize = STRING_BYTES - 2;

const FORM_BITS: usize = 2;
const FORM_MASK: u8 = (1 << FORM_BITS) - 1;
const SHORT: u8 = 0;
const LONG: u8 = 1;

type Bytes = [u8; STRING_BYTES];

pub fn write(slot: &mut Bytes, string: &Text) {
    *slot = encode(string);
}

/// The string in a slot, if that is no longer the one which was written there.
pub fn other_string(slot: &Bytes, written: &Text) -> Result<Option<Text>> {
    if *slot == encode(written) {
        return Ok(None);
    }
    let length = usize::from(slot[0] >> FORM_BITS);
    ensure!(
        slot[0] & FORM_MASK == SHORT && length <= INLINE_CAPACITY,
        "a string of more than {INLINE_CAPACITY} bytes cannot be given as a tensor's raw data"
    );
    Ok(Some(slot[1..][..length].to_vec()))
}

fn encode(string: &[u8]) -> Bytes {
    let mut slot = [0; STRING_BYTES];
    let shifted_length = (string.len() as u64) << FORM_BITS;
    if string.len() <= INLINE_CAPACITY {
        slot[0] = shifted_length as u8 | SHORT;
        slot[1..][..string.len()].copy_from_slice(string);
    } else {
        let first_word = (shifted_length | u64::from(LONG)).to_le_bytes();
        slot[..first_word.len()].copy_from_slice(&first_word);
    }
    slot
}
