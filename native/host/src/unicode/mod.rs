//! Properties of characters, and normalisation, as the ICU library in TensorFlow has them.
//!
//! All of it follows Unicode 16, whatever version Rust's own tables have. A model's vocabulary was
//! made with TensorFlow, so a newer version would change the ids of its tokens.

mod folding;
mod form;
mod generated;
mod normalize;
mod properties;
mod segment;

pub use form::Form;
pub(crate) use normalize::{Edit, normalize};
pub(crate) use properties::{
    CLOSING, DASHES, NEWEST, OPENING, PUNCTUATION, SENTENCE_TERMINALS, ScriptFinder, is_assigned,
};

/// The first character of a text and its length in bytes, unless the text is empty.
///
/// A malformed sequence has no character. It ends before the first byte that cannot continue it.
#[inline]
pub(crate) fn first_character(text: &[u8]) -> Option<(Option<char>, usize)> {
    const LONGEST_SEQUENCE: usize = 4;
    if text.first()?.is_ascii() {
        return Some((Some(text[0].into()), 1));
    }
    let chunk = text[..text.len().min(LONGEST_SEQUENCE)].utf8_chunks().next()?;
    let character = chunk.valid().chars().next();
    Some((character, character.map_or(chunk.invalid().len(), char::len_utf8)))
}

/// Each character or malformed sequence of a text, with the bytes that it takes up.
pub(crate) fn characters(
    text: &[u8],
) -> impl Iterator<Item = (Option<char>, std::ops::Range<usize>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let (character, length) = first_character(&text[start..])?;
        end += length;
        Some((character, start..end))
    })
}
