//! The encodings of Unicode text: how bytes become characters, and characters bytes.

use std::ops::Range;

use tenon_core::{Result, Text, error, refuse};

const BYTE_ORDER_MARK: u32 = 0xfeff;

/// UTF-16 writes a code point from `FIRST_PAIRED` on as a high and a low surrogate, each of which
/// has 10 bits of its distance from `FIRST_PAIRED`.
const FIRST_PAIRED: u32 = 0x1_0000;
const HIGH_SURROGATES: Range<u32> = 0xd800..0xdc00;
const LOW_SURROGATES: Range<u32> = 0xdc00..0xe000;
const BITS_PER_SURROGATE: u32 = 10;

/// The bytes in a code unit.
const UTF16_WIDTH: usize = 2;
const UTF32_WIDTH: usize = 4;

/// The order of the bytes of a number.
#[derive(Clone, Copy, PartialEq)]
pub enum ByteOrder {
    /// The most significant byte comes first.
    BigEndian,
    /// The least significant byte comes first.
    LittleEndian,
}

impl ByteOrder {
    /// This machine's order.
    pub const NATIVE: Self =
        if cfg!(target_endian = "little") { Self::LittleEndian } else { Self::BigEndian };
}

/// An encoding that can be read.
#[derive(Clone, Copy)]
pub enum Encoding {
    /// A byte below 128 is its own code point, and any other is malformed.
    Ascii,
    /// Each byte is its own code point.
    Latin1,
    /// UTF-8.
    Utf8,
    /// UTF-16. Without an order, a byte order mark gives it, or else it is big-endian.
    Utf16(Option<ByteOrder>),
    /// UTF-32, whose order is found like that of UTF-16.
    Utf32(Option<ByteOrder>),
}

/// One character of a text, or one malformed sequence.
#[derive(Clone, Copy)]
pub struct Decoded {
    /// The byte at which it starts.
    pub offset: usize,
    /// `None` if it is malformed.
    pub character: Option<char>,
}

impl Encoding {
    /// Finds an encoding by its usual name. Case, dashes, underscores and spaces do not matter.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().replace(['-', '_', ' '], "").as_str() {
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "iso88591" => Self::Latin1,
            "utf8" => Self::Utf8,
            "utf16" => Self::Utf16(None),
            "utf16be" => Self::Utf16(Some(ByteOrder::BigEndian)),
            "utf16le" => Self::Utf16(Some(ByteOrder::LittleEndian)),
            "utf32" => Self::Utf32(None),
            "utf32be" => Self::Utf32(Some(ByteOrder::BigEndian)),
            "utf32le" => Self::Utf32(Some(ByteOrder::LittleEndian)),
            _ => {
                let known = "UTF-8, UTF-16, UTF-32, ASCII and Latin-1";
                return Err(error!(Unimplemented, "'{name}' is none of the encodings {known}"));
            }
        })
    }

    pub(crate) fn decode(self, text: &[u8]) -> Vec<Decoded> {
        match self {
            Self::Ascii => decode_bytes(text, 0x7f),
            Self::Latin1 => decode_bytes(text, u8::MAX),
            Self::Utf8 => decode_utf8(text),
            Self::Utf16(order) => decode_units(text, UTF16_WIDTH, order),
            Self::Utf32(order) => decode_units(text, UTF32_WIDTH, order),
        }
    }
}

/// An encoding that can be written. TensorFlow writes no others.
#[derive(Clone, Copy)]
pub enum OutputEncoding {
    /// UTF-8.
    Utf8,
    /// UTF-16, without a byte order mark.
    Utf16BigEndian,
    /// UTF-32, without a byte order mark.
    Utf32BigEndian,
}

impl OutputEncoding {
    /// Finds an encoding as [`Encoding::named`] does.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match Encoding::named(name)? {
            Encoding::Utf8 => Self::Utf8,
            Encoding::Utf16(Some(ByteOrder::BigEndian)) => Self::Utf16BigEndian,
            Encoding::Utf32(Some(ByteOrder::BigEndian)) => Self::Utf32BigEndian,
            _ => refuse!("the output encoding must be UTF-8, UTF-16-BE or UTF-32-BE"),
        })
    }

    pub(super) fn append(self, character: char, text: &mut Text) {
        match self {
            Self::Utf8 if character.is_ascii() => text.push(character as u8),
            Self::Utf8 => text.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            Self::Utf16BigEndian => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    text.extend(unit.to_be_bytes());
                }
            }
            Self::Utf32BigEndian => text.extend(u32::from(character).to_be_bytes()),
        }
    }
}

fn decode_bytes(text: &[u8], last_valid: u8) -> Vec<Decoded> {
    let decode = |(offset, &byte): (usize, &u8)| Decoded {
        offset,
        character: (byte <= last_valid).then_some(byte.into()),
    };
    text.iter().enumerate().map(decode).collect()
}

fn decode_utf8(text: &[u8]) -> Vec<Decoded> {
    let mut decoded = Vec::with_capacity(text.len());
    let mut start = 0;
    for chunk in text.utf8_chunks() {
        decoded.extend(chunk.valid().char_indices().map(|(offset, character)| Decoded {
            offset: start + offset,
            character: Some(character),
        }));
        start += chunk.valid().len();

        if !chunk.invalid().is_empty() {
            decoded.push(Decoded { offset: start, character: None });
            start += chunk.invalid().len();
        }
    }
    decoded
}

/// Decodes UTF-16 or UTF-32, whose code units have `width` bytes.
fn decode_units(text: &[u8], width: usize, given_order: Option<ByteOrder>) -> Vec<Decoded> {
    // With a given order, a mark is a character like any other.
    let marked_order = if given_order.is_none() { order_of_mark(text, width) } else { None };
    let order = given_order.or(marked_order).unwrap_or(ByteOrder::BigEndian);

    let mut decoded = Vec::new();
    // A mark is skipped, but counts as part of the first character.
    let mut offset = 0;
    let mut next_unit = if marked_order.is_some() { width } else { 0 };
    while next_unit < text.len() {
        let mut code = read_unit(text, next_unit, width, order);
        next_unit += width;
        if width == UTF16_WIDTH
            && let Some(paired) = join_surrogates(code, read_unit(text, next_unit, width, order))
        {
            code = Some(paired);
            next_unit += width;
        }
        decoded.push(Decoded { offset, character: code.and_then(char::from_u32) });
        offset = next_unit;
    }
    decoded
}

/// The order in which the text's first unit is a byte order mark, if there is one.
fn order_of_mark(text: &[u8], width: usize) -> Option<ByteOrder> {
    let is_mark = |&order: &ByteOrder| read_unit(text, 0, width, order) == Some(BYTE_ORDER_MARK);
    [ByteOrder::BigEndian, ByteOrder::LittleEndian].into_iter().find(is_mark)
}

/// The code unit at an offset, or `None` if the text ends within it.
fn read_unit(text: &[u8], offset: usize, width: usize, order: ByteOrder) -> Option<u32> {
    let bytes = text.get(offset..offset + width)?.iter();
    let shift_in = |unit: u32, &byte: &u8| unit << u8::BITS | u32::from(byte);
    Some(match order {
        ByteOrder::BigEndian => bytes.fold(0, shift_in),
        ByteOrder::LittleEndian => bytes.rfold(0, shift_in),
    })
}

/// The code point of two UTF-16 units, if they are a surrogate pair.
fn join_surrogates(high: Option<u32>, low: Option<u32>) -> Option<u32> {
    let high = high.filter(|high| HIGH_SURROGATES.contains(high))? - HIGH_SURROGATES.start;
    let low = low.filter(|low| LOW_SURROGATES.contains(low))? - LOW_SURROGATES.start;
    Some(FIRST_PAIRED + (high << BITS_PER_SURROGATE | low))
}
