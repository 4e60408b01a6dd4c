//! Unicode's normalisation forms.

use tenon_core::{Result, refuse};
use unicode_normalization::char::{decompose_canonical, decompose_compatible};

use super::folding::fold;

/// A standard way to spell texts that mean the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Letters and their accents are one character, where there is one.
    Nfc,
    /// Letters and their accents are separate characters.
    Nfd,
    /// As NFC, and variants such as ligatures become plain characters.
    Nfkc,
    /// As NFD, and variants become plain characters.
    Nfkd,
    /// As NFKC, with no capitals and no invisible characters.
    NfkcCaseFold,
}

impl Form {
    pub(super) const COUNT: usize = 5;

    /// One of the four standard forms, by its name in either case.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "NFC" => Self::Nfc,
            "NFD" => Self::Nfd,
            "NFKC" => Self::Nfkc,
            "NFKD" => Self::Nfkd,
            _ => refuse!("the form must be NFC, NFD, NFKC or NFKD, not '{name}'"),
        })
    }

    /// Whether characters are put together again after they are taken apart.
    pub(super) fn composes(self) -> bool {
        !matches!(self, Self::Nfd | Self::Nfkd)
    }

    /// Passes on the parts of a character.
    pub(super) fn decompose(self, character: char, emit: &mut dyn FnMut(char)) {
        match self {
            Self::Nfc | Self::Nfd => decompose_canonical(character, emit),
            Self::Nfkc | Self::Nfkd => decompose_compatible(character, emit),
            Self::NfkcCaseFold => decompose_compatible(character, |part| fold(part, emit)),
        }
    }
}
