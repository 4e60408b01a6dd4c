//! Normalises a text: applies a model's rules, tidies its spaces, and makes them visible.

use tenon_core::{Result, Text, ensure};

use super::vocabulary::Vocabulary;
use crate::sentencepiece_proto::NormalizerSpec;
use crate::subword::characters::{REPLACEMENT_CHARACTER, VISIBLE_SPACE, first_character};
use crate::subword::darts::{Darts, Rules};
use crate::tokens::limits::{Watch, reserve};

pub struct Normalizer {
    /// The trie and the replacements of the model's [`Rules`].
    trie: Vec<[u8; 4]>,
    replacements: Vec<u8>,
    /// Whether a space is added, so that the first word looks like any other.
    pub adds_space: bool,
    /// Whether a space belongs to the word before it. The added one then goes to the end.
    space_is_suffix: bool,
    /// Whether spaces at either end are dropped, and runs of them become one.
    pub removes_extra_spaces: bool,
    /// What a space becomes.
    space: &'static [u8],
}

/// A normalised text. Its buffers serve one text after another.
#[derive(Default)]
pub struct Normalized {
    pub text: Text,
    /// For each byte, and for the end, its position in the original. It is kept only on request.
    pub origins: Option<Vec<usize>>,
    watch: Watch,
}

impl Normalized {
    pub fn new(keeps_origins: bool) -> Self {
        Self { origins: keeps_origins.then(Vec::new), ..Self::default() }
    }

    /// Where a position lies in the original, or 0 if that is not kept.
    #[inline]
    pub fn origin(&self, position: usize) -> usize {
        self.origins.as_ref().map_or(0, |origins| origins[position])
    }

    /// Notes the origin of all positions below `end` that have none yet.
    #[inline]
    fn note_origin(&mut self, origin: usize, end: usize) -> Result<()> {
        if let Some(origins) = &mut self.origins {
            reserve(origins, end - origins.len())?;
            origins.resize(end, origin);
        }
        Ok(())
    }

    fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        if let Some(origins) = &mut self.origins {
            origins.truncate(length);
        }
    }
}

impl Normalizer {
    pub fn new(spec: NormalizerSpec, space_is_suffix: bool) -> Result<Self> {
        let (trie, replacements) = split_table(spec.precompiled_charsmap())?;
        Ok(Self {
            trie: trie.as_chunks().0.to_vec(),
            replacements: replacements.to_vec(),
            adds_space: spec.add_dummy_prefix(),
            space_is_suffix,
            removes_extra_spaces: spec.remove_extra_whitespaces(),
            space: if spec.escape_whitespaces() { VISIBLE_SPACE } else { b" " },
        })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.trie[..]) + self.replacements.len()
    }

    /// Normalises a text into `output`. The user-defined pieces of `spared` meet no rule.
    pub fn apply(
        &self,
        text: &[u8],
        spared: Option<&Vocabulary>,
        output: &mut Normalized,
    ) -> Result<()> {
        output.truncate(0);
        let mut has_begun = false;
        let mut drops_spaces = self.removes_extra_spaces;
        let mut position = 0;
        while position < text.len() {
            output.watch.step()?;
            let origin = position;
            let (length, mut replacement) = self.rewrite_start(&text[position..], spared)?;
            position += length;

            if !has_begun {
                if self.removes_extra_spaces && replacement == b" " {
                    continue;
                }
                has_begun = true;
                if self.adds_space && !self.space_is_suffix {
                    self.write(b" ", origin, output)?;
                }
            }
            while drops_spaces && let [b' ', rest @ ..] = replacement {
                replacement = rest;
            }
            if let Some(&last) = replacement.last() {
                self.write(replacement, origin, output)?;
                drops_spaces = self.removes_extra_spaces && last == b' ';
            }
        }

        let mut end = text.len();
        while self.removes_extra_spaces
            && let Some(rest) = output.text.strip_suffix(self.space)
        {
            let length = rest.len();
            end = output.origin(length);
            output.truncate(length);
        }
        if has_begun && self.adds_space && self.space_is_suffix {
            self.write(b" ", end, output)?;
        }
        output.note_origin(end, output.text.len() + 1)
    }

    /// How many bytes at the start of a text go together, and what they become.
    #[inline]
    fn rewrite_start<'a>(
        &'a self,
        text: &'a [u8],
        spared: Option<&Vocabulary>,
    ) -> Result<(usize, &'a [u8])> {
        if let Some(length) = spared.and_then(|vocabulary| vocabulary.user_defined_length(text)) {
            return Ok((length, &text[..length]));
        }
        let rules = Rules { trie: Darts::new(&self.trie), replacements: &self.replacements };
        Ok(rules.longest(text)?.unwrap_or_else(|| match first_character(text) {
            (Some(_), length) => (length, &text[..length]),
            (None, _) => (1, REPLACEMENT_CHARACTER),
        }))
    }

    #[inline]
    fn write(&self, bytes: &[u8], origin: usize, output: &mut Normalized) -> Result<()> {
        reserve(&mut output.text, bytes.len() * self.space.len())?;
        for &byte in bytes {
            match byte {
                b' ' => output.text.extend_from_slice(self.space),
                _ => output.text.push(byte),
            }
        }
        output.note_origin(origin, output.text.len())
    }
}

/// The trie and the replacements of a precompiled table, which starts with the trie's size.
fn split_table(table: &[u8]) -> Result<(&[u8], &[u8])> {
    let parts = table
        .split_first_chunk()
        .and_then(|(size, rest)| rest.split_at_checked(u32::from_le_bytes(*size) as usize));
    ensure!(parts.is_some() || table.is_empty(), "its normalisation table is cut short");
    Ok(parts.unwrap_or_default())
}
