//! Reads the characters of a text that may not be valid UTF-8, and tells their classes.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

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

/// The general category P of Unicode 16, which is the version of TensorFlow Text's ICU.
static PUNCTUATION: LazyLock<Vec<ClassUnicodeRange>> =
    LazyLock::new(|| match regex_syntax::parse(r"\p{P}").map(|pattern| pattern.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => unreachable!("a general category is a class of characters"),
    });

/// The character that a text starts with, and its length in bytes. The text must not be empty.
///
/// Invalid bytes give no character. As in ICU, their length is that of the longest start of a valid
/// sequence, and at least 1.
#[inline]
pub fn first_character(text: &[u8]) -> (Option<char>, usize) {
    if text[0].is_ascii() { (Some(text[0].into()), 1) } else { first_wide_character(text) }
}

fn first_wide_character(text: &[u8]) -> (Option<char>, usize) {
    let head = &text[..announced_length(text)];
    let chunk = head.utf8_chunks().next().expect("the text is not empty");
    match chunk.valid().chars().next() {
        Some(character) => (Some(character), head.len()),
        None => (None, chunk.invalid().len()),
    }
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
    IDEOGRAPHS.iter().any(|block| block.contains(&character)) || is_punctuation(character)
}

fn is_punctuation(character: char) -> bool {
    let position = PUNCTUATION.partition_point(|range| range.end() < character);
    PUNCTUATION.get(position).is_some_and(|range| range.start() <= character)
}
