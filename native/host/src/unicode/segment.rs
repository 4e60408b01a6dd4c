//! Normalises a *segment*: a few characters that affect each other, such as a letter and its marks.
//!
//! The steps are those of Unicode Standard Annex 15. A *starter* is a character of combining class
//! 0, and the marks after one are sorted by their classes.

use std::ops::RangeInclusive;

use unicode_normalization::char::{canonical_combining_class, compose};
use unicode_normalization::{IsNormalized, is_nfc_quick};

use super::form::Form;
use super::generated::{OPEN_IN_NFC, OPEN_IN_NFKC};
use super::properties::CharacterSet;

/// The combining class of starters.
const STARTER: u8 = 0;
/// The lowest class of marks. No mark is ever sorted before one of these.
const OVERLAY: u8 = 1;

const HANGUL_INITIALS: RangeInclusive<char> = '\u{1100}'..='\u{1112}';
const HANGUL_VOWELS: RangeInclusive<char> = '\u{1161}'..='\u{1175}';
const HANGUL_FINALS: RangeInclusive<char> = '\u{11a8}'..='\u{11c2}';
const HANGUL_SYLLABLES: RangeInclusive<char> = '\u{ac00}'..='\u{d7a3}';

#[derive(Clone, Copy)]
struct Part {
    character: char,
    class: u8,
}

/// The characters of one segment, taken apart.
pub struct Segment {
    form: Form,
    parts: Vec<Part>,
    /// The characters that were added, before they were taken apart.
    source: Vec<char>,
    /// The highest class among the marks at the end.
    trailing_class: u8,
}

impl Segment {
    pub fn new(form: Form) -> Self {
        Self { form, parts: Vec::new(), source: Vec::new(), trailing_class: STARTER }
    }

    /// Begins another segment with this character.
    pub fn restart(&mut self, first: char) {
        self.parts.clear();
        self.source.clear();
        self.trailing_class = STARTER;
        self.push(first);
    }

    pub fn push(&mut self, character: char) {
        self.source.push(character);
        self.form.decompose(character, &mut |character| {
            let class =
                if character.is_ascii() { STARTER } else { canonical_combining_class(character) };
            self.trailing_class =
                if class == STARTER { class } else { self.trailing_class.max(class) };
            self.parts.push(Part { character, class });
        });
    }

    /// The number of parts.
    pub fn len(&self) -> usize {
        self.parts.len()
    }

    /// Whether nothing before the segment can affect it.
    pub fn has_boundary_before(&self) -> bool {
        self.parts.first().is_some_and(|first| {
            let may_compose = || is_nfc_quick([first.character].into_iter()) == IsNormalized::Maybe;
            first.class == STARTER && !(self.form.composes() && may_compose())
        })
    }

    /// Whether a mark that follows belongs to the segment.
    ///
    /// Always saying yes would give the same text. But offsets into a changed segment lead to its
    /// end, so segments must end where those of ICU do.
    pub fn is_open(&self) -> bool {
        let open = match self.form {
            Form::Nfd | Form::Nfkd => return self.trailing_class > OVERLAY,
            Form::NfkcCaseFold => return true,
            Form::Nfc => OPEN_IN_NFC,
            Form::Nfkc => OPEN_IN_NFKC,
        };
        self.source.last().is_some_and(|&last| CharacterSet(open).contains(last))
            && !self.is_full_hangul_syllable()
    }

    /// Whether it is a consonant and a vowel of Hangul, to which a final consonant has been added.
    fn is_full_hangul_syllable(&self) -> bool {
        let (start, last) = match self.source[..] {
            [ref start @ .., last] if self.parts.len() == 3 => (start, last),
            _ => return false,
        };
        let is_open_syllable = match *start {
            [syllable] => HANGUL_SYLLABLES.contains(&syllable),
            [initial, vowel] => {
                HANGUL_INITIALS.contains(&initial) && HANGUL_VOWELS.contains(&vowel)
            }
            _ => false,
        };
        is_open_syllable && HANGUL_FINALS.contains(&last)
    }

    /// The normalised characters.
    pub fn finish(&mut self) -> impl Iterator<Item = char> + Clone {
        if self.parts.len() > 1 {
            for marks in self.parts.split_mut(|part| part.class == STARTER) {
                marks.sort_by_key(|mark| mark.class);
            }
            if self.form.composes() {
                self.compose();
            }
        }
        self.parts.iter().map(|part| part.character)
    }

    /// Merges each part into the latest starter, unless one between them has as high a class.
    fn compose(&mut self) {
        let parts = &mut self.parts;
        let mut starter: Option<usize> = None;
        let mut kept = 0;
        for position in 0..parts.len() {
            let part = parts[position];
            if let Some(starter) = starter
                && (starter + 1 == kept || parts[kept - 1].class < part.class)
                && let Some(composed) = compose(parts[starter].character, part.character)
            {
                parts[starter].character = composed;
                continue;
            }
            if part.class == STARTER {
                starter = Some(kept);
            }
            parts[kept] = part;
            kept += 1;
        }
        parts.truncate(kept);
    }
}
