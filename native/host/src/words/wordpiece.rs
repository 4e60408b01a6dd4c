//! WordPiece, which cuts a word into the longest pieces that a vocabulary has, from left to right.

use std::ops::Range;
use std::sync::Arc;

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, stop};

use super::pieces::{piece_shapes, split_each};
use crate::kernel::HostKernel;
use crate::lookup::{LookupTable, Vocabulary};
use crate::tokens::Output;
use crate::tokens::batch::Tokens;
use crate::unicode::characters;

/// Cuts each string into pieces. It gives the pieces, their rows, their starts and their ends.
pub struct Wordpiece {
    /// Maps pieces to int64 ids. A piece with the id -1 counts as unknown.
    pub vocabulary: Arc<LookupTable>,
    /// What comes before each piece that does not start its word, usually `##`.
    pub suffix_indicator: Text,
    /// A longer word is unknown. If this is negative, all are.
    pub most_word_bytes: i64,
    /// No piece has more characters.
    pub most_piece_characters: usize,
    /// What takes the place of something unknown. Without it, that stays as it is.
    pub unknown_token: Option<Text>,
    /// Whether a character that starts no piece is unknown by itself, or else with its whole word.
    pub splits_unknown_characters: bool,
    /// The second output: row splits or row lengths.
    pub rows: Output,
}

impl HostKernel for Wordpiece {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        self.vocabulary.check_types([DType::String, DType::I64])?;
        Ok(piece_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        self.vocabulary.as_vocabulary(environment, |vocabulary| {
            let split = |_, word: &[u8], tokens: &mut Tokens| self.split(word, vocabulary, tokens);
            split_each(&inputs[0], self.rows, environment.workers, &split)
        })
    }

    fn has_effects(&self) -> bool {
        true
    }
}

impl Wordpiece {
    fn split(&self, word: &[u8], vocabulary: &Vocabulary, tokens: &mut Tokens) -> Result<()> {
        if word.len() as i64 > self.most_word_bytes {
            // Here TensorFlow gives the length of the unknown token as the end, not the word's.
            let unknown = self.or_unknown(word);
            return tokens.push_piece([unknown, b""], 0..unknown.len());
        }
        // Most words are one piece.
        if (1..=self.most_piece_characters).contains(&word.len()) && vocabulary.contains(word) {
            return tokens.push_slice(word, 0..word.len());
        }

        let earlier = tokens.len();
        let mut search = Search::default();
        let mut start = 0;
        while start < word.len() {
            let prefix = if start == 0 { &[][..] } else { &self.suffix_indicator };
            let rest = &word[start..];
            let found =
                search.longest_piece(prefix, rest, self.most_piece_characters, vocabulary)?;
            let (spelling, length) = match found {
                Some(length) => (&rest[..length], length),
                None if self.splits_unknown_characters => {
                    let length = characters(rest).next().map_or(1, |(_, bytes)| bytes.end);
                    (self.or_unknown(&rest[..length]), length)
                }
                None => {
                    tokens.truncate(earlier);
                    return tokens.push_piece([self.or_unknown(word), b""], 0..word.len());
                }
            };
            tokens.push_piece([prefix, spelling], start..start + length)?;
            start += length;
        }
        Ok(())
    }

    fn or_unknown<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        self.unknown_token.as_deref().unwrap_or(text)
    }
}

/// The buffers of a search, which serve all pieces of a word.
#[derive(Default)]
struct Search {
    key: Text,
    character_ends: Vec<usize>,
}

impl Search {
    /// The bytes in the longest start of a text that, after a prefix, is in the vocabulary.
    fn longest_piece(
        &mut self,
        prefix: &[u8],
        text: &[u8],
        most_characters: usize,
        vocabulary: &Vocabulary,
    ) -> Result<Option<usize>> {
        /// Only a vocabulary with pieces of this many bytes can make a search slow.
        const LONG_PIECE: usize = 1000;

        // This bound keeps the time for a long word linear.
        let Some(most_bytes) = vocabulary.longest().checked_sub(prefix.len()) else {
            return Ok(None);
        };
        let ends = characters(text).take(most_characters).map(|(_, Range { end, .. })| end);
        self.character_ends.clear();
        self.character_ends.extend(ends.take_while(|&end| end <= most_bytes));

        self.key.clear();
        self.key.extend_from_slice(prefix);
        self.key.extend_from_slice(&text[..text.len().min(most_bytes)]);
        for &end in self.character_ends.iter().rev() {
            let key = &self.key[..prefix.len() + end];
            if vocabulary.contains(key) {
                return Ok(Some(end));
            }
            if key.len() > LONG_PIECE {
                stop::check()?;
            }
        }
        Ok(None)
    }
}
