//! Changing strings to lower or upper case.

use tenon_core::{Result, Text};

use super::each::StringFunction;
use super::split::before_zero;
use crate::unicode::is_assigned;

/// The case that letters are changed to.
#[derive(Clone, Copy)]
pub enum Case {
    /// Small letters.
    Lower,
    /// Capitals.
    Upper,
}

/// Which letters are changed.
#[derive(Clone, Copy)]
pub enum Charset {
    /// Those from A to Z. All other bytes stay as they are.
    Ascii,
    /// All of Unicode's. A malformed sequence becomes U+FFFD, and a zero byte ends the string.
    Utf8,
}

/// Changes the case of a string's letters.
pub struct ChangeCase {
    /// The case of the result.
    pub case: Case,
    /// Which letters are changed.
    pub charset: Charset,
}

impl StringFunction for ChangeCase {
    type Output = Text;

    fn apply(&self, text: &[u8]) -> Result<Text> {
        let decoded = || String::from_utf8_lossy(before_zero(text));
        Ok(match (self.charset, self.case) {
            (Charset::Ascii, Case::Lower) => text.to_ascii_lowercase(),
            (Charset::Ascii, Case::Upper) => text.to_ascii_uppercase(),
            (Charset::Utf8, Case::Lower) => lower(&decoded()).into(),
            (Charset::Utf8, Case::Upper) => upper(&decoded()).into(),
        })
    }
}

/// Rust may know a later Unicode than TensorFlow, so what that has added is left as it is.
fn lower(text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    let mut start = 0;
    // A run is changed at once, since a sigma at the end of a word has a form of its own.
    for (position, unassigned) in text.match_indices(|it: char| !it.is_ascii() && !is_assigned(it))
    {
        output.extend([&text[start..position].to_lowercase(), unassigned]);
        start = position + unassigned.len();
    }
    output + &text[start..].to_lowercase()
}

/// As in [`lower`], only letters and capitals that TensorFlow knows take part.
fn upper(text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    for character in text.chars() {
        let capitals = character.to_uppercase();
        if capitals.clone().chain([character]).all(is_assigned) {
            output.extend(capitals);
        } else {
            output.push(character);
        }
    }
    output
}
