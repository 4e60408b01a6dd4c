//! Files that are a sequence of records: lines of text, and `TFRecord` files.

use std::io::Read;

use crc32c::crc32c;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use tenon_core::{Result, account, error, limit, refuse};

use crate::checkpoint::checksum;

/// How much is decompressed between two checks of the limits on memory.
const CHUNK_BYTES: u64 = 1 << 20;

/// How a whole file is compressed.
#[derive(Clone, Copy)]
pub enum Compression {
    /// It is not.
    None,
    /// As a zlib stream.
    Zlib,
    /// As by gzip.
    Gzip,
}

impl Compression {
    /// The compression that TensorFlow calls by this name.
    pub fn named(name: &[u8]) -> Result<Self> {
        match name {
            b"" => Ok(Self::None),
            b"ZLIB" => Ok(Self::Zlib),
            b"GZIP" => Ok(Self::Gzip),
            _ => {
                let name = String::from_utf8_lossy(name);
                refuse!("the compression must be '', 'ZLIB' or 'GZIP', not '{name}'")
            }
        }
    }

    /// A file's contents, given the bytes that it stores.
    pub fn decompress(self, stored: Vec<u8>) -> Result<Vec<u8>> {
        match self {
            Self::None => Ok(stored),
            Self::Zlib => read_within_limits(ZlibDecoder::new(&stored[..])),
            Self::Gzip => read_within_limits(MultiGzDecoder::new(&stored[..])),
        }
    }
}

fn read_within_limits(mut decoder: impl Read) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    loop {
        let chunk = decoder.by_ref().take(CHUNK_BYTES).read_to_end(&mut contents);
        if chunk.map_err(|cause| error!(DataLoss, "cannot decompress it: {cause}"))? == 0 {
            return Ok(contents);
        }
        limit::FILE_BYTES.check(contents.len(), "it is too large once it is decompressed")?;
        account::admit(contents.len())?;
    }
}

/// The lines of a text. As in TensorFlow, they lose every carriage return, and a last line with no
/// line feed counts only if it is not empty.
pub fn lines(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    text.split_inclusive(|&byte| byte == b'\n').filter_map(|line| {
        let kept = Vec::from_iter(line.iter().copied().filter(|byte| !b"\r\n".contains(byte)));
        (line.ends_with(b"\n") || !kept.is_empty()).then_some(kept)
    })
}

/// Takes one record off the front of a `TFRecord` file. A record is its length in 8 bytes and then
/// its data, each followed by a checksum.
pub fn take_tf_record<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = take_checked(rest, size_of::<u64>())?;
    let length = u64::from_le_bytes(length.try_into().expect("so many bytes were taken"));
    take_checked(rest, length.try_into().unwrap_or(usize::MAX))
}

/// Takes so many bytes, and checks them against the checksum that follows.
fn take_checked<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    let truncated = || error!(DataLoss, "its last record is truncated");
    let (data, after_data) = rest.split_at_checked(length).ok_or_else(truncated)?;
    let (stored, after_checksum) = after_data.split_first_chunk().ok_or_else(truncated)?;
    if !checksum::matches(crc32c(data), u32::from_le_bytes(*stored)) {
        return Err(error!(
            DataLoss,
            "a checksum is wrong: it is corrupt, compressed otherwise, or no TFRecord file"
        ));
    }
    *rest = after_checksum;
    Ok(data)
}
