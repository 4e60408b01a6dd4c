//! Reads the characters of a text that may not be valid UTF-8, and tells their classes.

use std::ops::RangeInclusive;

use crate::unicode::{self, PUNCTUATION};

/// What SentencePiece writes for a space.
pub const VISIBLE_SPACE: &[u8] = "\u{2581}".as_bytes();
pub const REPLACEMENT_CHARACTER: &[u8] = "\u{FFFD}".as_bytes();

/// The blocks of CJK ideographs that BERT knows. It makes a word of each such character.
const IDEOGRAPHS: [RangeInclusive<char>; 6] = [
    '\u{3400}'..='\u{4DBF}',
    '\u{4E00}'..='\u{9FFF}',
    '\u{F900}'..='\u{FAFF}',
    '\u{20000}'..='\u{2A6DF}',
    '\u{2A700}'..='\u{2CEAF}',
    '\u{2F800}'..='\u{2FA1F}',
];

/// The character that a text starts with, and its length in bytes. The text must not be empty.
///
/// Invalid bytes give no character. As in ICU, their length is that of the longest start of a valid
/// sequence, and at least 1.
#[inline]
pub fn first_character(text: &[u8]) -> (Option<char>, usize) {
    unicode::first_character(text).expect("the text is not empty")
}

/// The length of a text's first character, by its first byte alone. The text must not be empty.
#[inline]
pub fn announced_length(text: &[u8]) -> usize {
    let length = match text[0] {
        ..0xC0 => 1,
        0xC0..0xE0 => 2,
        0xE0..0xF0 => 3,
        0xF0.. => 4,
    };
    length.min(text.len())
}

/// Whether BERT makes a word of this character alone: punctuation, ASCII's symbols and ideographs.
#[inline]
pub fn stands_alone(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_punctuation();
    }
    IDEOGRAPHS.iter().any(|block| block.contains(&character)) || PUNCTUATION.contains(character)
}
