//! WebP's RIFF container, as RFC 9649 describes it.
//!
//! A file is a list of *chunks*, each with a tag of four letters. A simple file has just one
//! picture. An extended one starts with a `VP8X` chunk, and may have frames in `ANMF` chunks.

use tenon_core::{Error, Result};

use super::animation::{Frame, Rectangle};
use super::picture::{Picture, Size};
use crate::codecs::untrusted::invalid;

pub type Tag = [u8; 4];

pub const RIFF: Tag = *b"RIFF";
pub const WEBP: Tag = *b"WEBP";
pub const EXTENDED_HEADER: Tag = *b"VP8X";
pub const ALPHA: Tag = *b"ALPH";
pub const LOSSY: Tag = *b"VP8 ";
pub const LOSSLESS: Tag = *b"VP8L";
const FRAME: Tag = *b"ANMF";

// The flags of the extended header.
pub const HAS_ALPHA: u8 = 0x10;
const IS_ANIMATED: u8 = 0x02;
// The flags of a frame.
const REPLACES: u8 = 0x02;
const IS_DISPOSED: u8 = 0x01;

/// What a file shows.
pub enum Contents<'a> {
    Still(Picture<'a>),
    Animation { size: Size, frames: Vec<Frame<'a>> },
}

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub tag: Tag,
    pub body: &'a [u8],
}

impl Chunk<'_> {
    fn is_bitstream(&self) -> bool {
        matches!(self.tag, LOSSY | LOSSLESS)
    }

    /// Appends the chunk to a file.
    pub fn write(self, file: &mut Vec<u8>) {
        file.extend(self.tag);
        file.extend((self.body.len() as u32).to_le_bytes());
        file.extend(self.body);
        file.resize(file.len().next_multiple_of(2), 0);
    }
}

/// The contents of a file, and whether it declares alpha.
pub fn read(mut file: &[u8]) -> Result<(Contents<'_>, bool)> {
    let riff = take_chunk(&mut file)?;
    let chunks = split_chunks(riff.body.strip_prefix(&WEBP).ok_or_else(cut_short)?)?;
    let Some(&Chunk { tag: EXTENDED_HEADER, body: header }) = chunks.first() else {
        let picture = find_picture(&chunks)?;
        return Ok((Contents::Still(picture), picture.has_alpha));
    };

    let header: &[u8; 10] = header.try_into().map_err(|_| damaged("its header is malformed"))?;
    let flags = header[0];
    let size = size_at(&header[4..]);
    let declares_alpha = flags & HAS_ALPHA != 0;
    if flags & IS_ANIMATED != 0 {
        let frames = chunks.iter().filter(|chunk| chunk.tag == FRAME);
        let frames = frames.map(|chunk| read_frame(chunk.body, size)).collect::<Result<_>>()?;
        return Ok((Contents::Animation { size, frames }, declares_alpha));
    }

    let picture = find_picture(&chunks)?;
    if picture.size != size {
        return Err(damaged("its picture does not have the size of its canvas"));
    }
    // For libwebp, what a lossless picture says of its alpha overrides the flag.
    let has_alpha = picture.has_alpha || (declares_alpha && picture.bitstream.tag == LOSSY);
    Ok((Contents::Still(picture), has_alpha))
}

fn read_frame(body: &[u8], canvas: Size) -> Result<Frame<'_>> {
    let (header, chunks) = body.split_first_chunk::<16>().ok_or_else(cut_short)?;
    let picture = find_picture(&split_chunks(chunks)?)?;
    // The offsets are stored halved. The size follows them, but libwebp goes by the picture's own.
    let left = 2 * u24_at(header);
    let top = 2 * u24_at(&header[3..]);
    let area = Rectangle {
        rows: top..top + picture.size.height,
        columns: left..left + picture.size.width,
    };
    if area.rows.end > canvas.height || area.columns.end > canvas.width {
        return Err(damaged("a frame lies outside its canvas"));
    }

    let flags = header[15];
    let blends = flags & REPLACES == 0;
    Ok(Frame { picture, area, blends, is_disposed: flags & IS_DISPOSED != 0 })
}

/// The first picture among some chunks, with the alpha that comes before it.
fn find_picture<'a>(chunks: &[Chunk<'a>]) -> Result<Picture<'a>> {
    let position = chunks.iter().position(Chunk::is_bitstream);
    let position = position.ok_or_else(|| damaged("it has no picture"))?;
    let alpha = chunks[..position].iter().rfind(|chunk| chunk.tag == ALPHA);
    Picture::new(chunks[position], alpha.copied())
}

fn split_chunks(mut bytes: &[u8]) -> Result<Vec<Chunk<'_>>> {
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        match take_chunk(&mut bytes) {
            Ok(chunk) => chunks.push(chunk),
            // Damage after a picture, as in the metadata, does no harm.
            Err(_) if chunks.iter().any(Chunk::is_bitstream) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(chunks)
}

fn take_chunk<'a>(bytes: &mut &'a [u8]) -> Result<Chunk<'a>> {
    let (&tag, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    let (&length, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let length = u32::from_le_bytes(length) as usize;
    let body = rest.get(..length).ok_or_else(cut_short)?;
    // A body of odd length is followed by a byte of padding.
    *bytes = rest.get(length.next_multiple_of(2)..).unwrap_or_default();
    Ok(Chunk { tag, body })
}

/// A width and then a height, each stored less one.
fn size_at(bytes: &[u8]) -> Size {
    Size { width: u24_at(bytes) + 1, height: u24_at(&bytes[3..]) + 1 }
}

fn u24_at(bytes: &[u8]) -> usize {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) as usize
}

fn cut_short() -> Error {
    damaged("it is cut short")
}

fn damaged(cause: &str) -> Error {
    invalid("WebP")(cause)
}
