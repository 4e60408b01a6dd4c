//! Strings that are compressed, each by itself.

use tenon_core::{Result, Text};
use tenon_formats::records::Compression;

use super::each::StringFunction;

/// Gives the bytes that a zlib or gzip stream holds.
pub struct Decompress(pub Compression);

impl StringFunction for Decompress {
    type Output = Text;

    fn apply(&self, text: &[u8]) -> Result<Text> {
        self.0.decompress(text.to_vec())
    }
}
