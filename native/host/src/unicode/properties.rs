//! Scripts, and the sets of characters that tokenizers ask about.

use std::ops::Range;

use super::generated::{self, SCRIPT_STARTS, SCRIPTS};

/// ICU's script code for a number that is no code point.
const INVALID_SCRIPT: i32 = -1;
/// ICU's script code for surrogates, and for code points that are unassigned or for private use.
const UNKNOWN_SCRIPT: i32 = 103;
const CODE_POINTS: Range<u32> = 0..0x11_0000;

/// Brackets and quotes that open.
pub const OPENING: CharacterSet = CharacterSet(generated::OPENING);
/// Brackets that close, and ideographic commas and full stops.
pub const CLOSING: CharacterSet = CharacterSet(generated::CLOSING);
/// Full stops, question marks and exclamation marks.
pub const SENTENCE_TERMINALS: CharacterSet = CharacterSet(generated::SENTENCE_TERMINALS);
/// Dashes, hyphens and minus signs.
pub const DASHES: CharacterSet = CharacterSet(generated::DASHES);
/// The general category `P`.
pub const PUNCTUATION: CharacterSet = CharacterSet(generated::PUNCTUATION);
/// The characters that Unicode 16 has added.
pub const NEWEST: CharacterSet = CharacterSet(generated::NEWEST);

/// The ascending code points at which the ranges of a set start and end. An end is excluded.
#[derive(Clone, Copy)]
pub struct CharacterSet(pub(super) &'static [u32]);

impl CharacterSet {
    pub fn contains(self, character: char) -> bool {
        self.0.partition_point(|&bound| bound <= character.into()) % 2 == 1
    }

    pub fn ranges(self) -> impl Iterator<Item = Range<u32>> {
        self.0.chunks_exact(2).map(|bounds| bounds[0]..bounds[1])
    }
}

/// Finds the scripts of a text's characters. It keeps the latest range of code points with one
/// script, since the next character is usually in it too.
#[derive(Default)]
pub struct ScriptFinder {
    range: Range<u32>,
    script: i32,
}

impl ScriptFinder {
    /// ICU's code for the script of a code point.
    pub fn script(&mut self, code: i32) -> i32 {
        const COMMON_SCRIPT: i32 = 0;
        const LATIN_SCRIPT: i32 = 25;

        let code = code as u32;
        if let Ok(byte @ ..0x80) = u8::try_from(code) {
            return if byte.is_ascii_alphabetic() { LATIN_SCRIPT } else { COMMON_SCRIPT };
        }
        if !CODE_POINTS.contains(&code) {
            return INVALID_SCRIPT;
        }
        if !self.range.contains(&code) {
            let next = SCRIPT_STARTS.partition_point(|&start| start <= code);
            let end = SCRIPT_STARTS.get(next).copied().unwrap_or(CODE_POINTS.end);
            self.range = SCRIPT_STARTS[next - 1]..end;
            self.script = SCRIPTS[next - 1].into();
        }
        self.script
    }
}

/// Whether Unicode gives the character a meaning.
pub fn is_assigned(character: char) -> bool {
    ScriptFinder::default().script(character as i32) != UNKNOWN_SCRIPT
}
