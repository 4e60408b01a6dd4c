//! What a character or a token means for the end of a sentence.

use crate::unicode::{CLOSING, DASHES, OPENING, PUNCTUATION, SENTENCE_TERMINALS};

/// Marks of Greek, Armenian and Khmer, and the ellipsis, which Unicode does not count as terminal.
const MORE_TERMINALS: [char; 5] = ['\u{37e}', '\u{55c}', '\u{55e}', '\u{17d4}', ELLIPSIS];
const ELLIPSIS: char = '…';
/// The second of each is an ornate parenthesis of Arabic.
const MORE_OPENING: [char; 2] = ['<', '\u{fd3e}'];
const MORE_CLOSING: [char; 2] = ['>', '\u{fd3f}'];
/// The last is a sign of Canadian syllabics.
const MORE_PUNCTUATION: [char; 5] = ['`', '<', '>', '~', '\u{166d}'];

/// What is at one position of a document.
#[derive(Clone, Copy)]
pub struct Mark {
    /// The positions that it takes up.
    pub length: usize,
    /// Its first character, or that of a token that has only one.
    pub character: Option<char>,
    /// Whether it is an ellipsis or an emoticon, which may also stand inside a sentence.
    pub is_ambiguous: bool,
}

impl Mark {
    pub fn new(length: usize, character: Option<char>, is_dots: bool, is_emoticon: bool) -> Self {
        let is_ambiguous = is_dots || is_emoticon || character == Some(ELLIPSIS);
        Self { length, character, is_ambiguous }
    }

    fn is(self, test: fn(char) -> bool) -> bool {
        // Most characters are letters or spaces, which are never marks.
        self.character.is_some_and(|it| !it.is_ascii_alphanumeric() && it != ' ' && test(it))
    }

    pub fn is_terminal(self) -> bool {
        self.is_ambiguous
            || self.is(|it| MORE_TERMINALS.contains(&it) || SENTENCE_TERMINALS.contains(it))
    }

    pub fn is_opening_bracket(self) -> bool {
        self.is(|it| MORE_OPENING.contains(&it) || OPENING.contains(it))
    }

    pub fn is_closing_bracket(self) -> bool {
        self.is(|it| MORE_CLOSING.contains(&it) || CLOSING.contains(it))
    }

    pub fn is_punctuation(self) -> bool {
        self.is(|it| {
            MORE_PUNCTUATION.contains(&it) || PUNCTUATION.contains(it) || DASHES.contains(it)
        })
    }
}
