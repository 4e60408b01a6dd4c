//! WordPiece in linear time (Song and others, "Fast WordPiece Tokenization", 2021).
//!
//! A word is cut into the longest tokens that match, from the left. Its bytes lead down a trie of
//! all tokens. Where the next has no branch, the node's *failure pops* are the tokens that can be
//! taken off the front, and its *failure link* is the node of what remains. So no byte is read
//! twice.

use tenon_core::{Result, Tensor};

use super::flatbuffer::{Field, Table};
use crate::subword::characters::{first_character, stands_alone};
use crate::subword::darts::{Darts, Node};
use crate::tokens::batch::Tokens;

pub const MODEL_NAME: &str = "FastWordpieceTokenizer";

// The fields of `FastWordpieceTokenizerConfig`.
const TRIE: Field = (0, "trie_array");
const FAILURES: Field = (1, "failure_struct_array");
const POPS: Field = (2, "failure_pops_pool");
const SUFFIX_ROOT: Field = (3, "trie_suffix_root");
const MAX_WORD_BYTES: Field = (4, "max_bytes_per_token");
pub const SUFFIX_MARK: Field = (5, "suffix_indicator");
const UNKNOWN_TOKEN: Field = (6, "unk_token");
const UNKNOWN_ID: Field = (7, "unk_token_id");
const TOKENS_OF_MARK: Field = (8, "precomputed_result_for_suffix_indicator");
const AFTER_PUNCTUATION: Field = (9, "trie_punct_failure_link_node");
const SPLITS_WORDS: Field = (10, "end_to_end");
pub const CAN_DETOKENIZE: Field = (11, "support_detokenization");
pub const VOCABULARY: Field = (12, "vocab_array");
pub const IS_SUFFIX: Field = (13, "vocab_is_suffix_array");

const NO_LINK: u32 = u32::MAX;
/// A packed token with this flag continues a word.
const SUFFIX_FLAG: u32 = 1 << 30;

/// Splits a packed token into its id and its length without the suffix mark, or a packed list of
/// pops into its start and its length. The low byte holds the length, less one.
#[inline]
fn unpack_length(packed: u32) -> (usize, usize) {
    ((packed >> u8::BITS) as usize, usize::from(packed as u8) + 1)
}

#[inline]
fn id_and_length(token: u32) -> (i32, usize) {
    let (id, length) = unpack_length(token % SUFFIX_FLAG);
    (id as i32, length)
}

pub struct Model<'a> {
    table: Table<'a>,
    /// Its values are packed tokens.
    trie: Darts<'a>,
    root: Node,
    /// For each node, its failure link and its packed list of pops.
    failures: &'a [[u8; 8]],
    pops: &'a [[u8; 4]],
    /// The node of the suffix mark, such as `##`. The tokens that continue a word lie below it.
    suffix_root: u32,
    /// The failure link of a character that stands alone. It has no children.
    after_punctuation: u32,
    suffix_mark: &'a [u8],
    /// The tokens of a word that is just the suffix mark.
    tokens_of_mark: &'a [[u8; 4]],
    unknown_token: &'a [u8],
    unknown_id: i32,
    /// A longer word is unknown.
    max_word_bytes: usize,
    /// Whether a text is split at spaces and punctuation, or is one word.
    splits_words: bool,
}

impl<'a> Model<'a> {
    pub fn read(model: &'a Tensor) -> Result<Self> {
        let table = Table::root(model, MODEL_NAME)?;
        let trie = Darts::new(table.array(TRIE)?);
        Ok(Self {
            table,
            trie,
            root: trie.root().ok_or_else(|| table.damaged(TRIE))?,
            failures: table.array(FAILURES)?,
            pops: table.array(POPS)?,
            suffix_root: table.word(SUFFIX_ROOT)?,
            after_punctuation: table.word(AFTER_PUNCTUATION)?,
            suffix_mark: table.bytes(SUFFIX_MARK)?,
            tokens_of_mark: table.array(TOKENS_OF_MARK)?,
            unknown_token: table.bytes(UNKNOWN_TOKEN)?,
            unknown_id: table.int(UNKNOWN_ID)?,
            max_word_bytes: table.word(MAX_WORD_BYTES)? as usize,
            splits_words: table.flag(SPLITS_WORDS)?,
        })
    }

    pub fn tokenize(&self, text: &[u8], tokens: &mut Tokens) -> Result<()> {
        if self.splits_words {
            self.tokenize_words(text, tokens)
        } else {
            self.tokenize_word(text, tokens)
        }
    }

    fn tokenize_word(&self, text: &[u8], tokens: &mut Tokens) -> Result<()> {
        let mut word = Word::new(self, text, 0, tokens);
        if text.len() > self.max_word_bytes {
            return word.give_up(text.len());
        }
        while word.end < text.len() {
            if !word.extend(1)? {
                return word.give_up(text.len());
            }
        }
        word.finish()
    }

    /// Finds the words as it goes. No token has a space, or punctuation beside anything else, so
    /// the class of a character matters only where the trie does not take it.
    fn tokenize_words(&self, text: &[u8], tokens: &mut Tokens) -> Result<()> {
        let mut word = Word::new(self, text, 0, tokens);
        // The character that was looked at last, even if that was for the word before.
        let mut previous = None;
        while word.end < text.len() {
            let (character, length) = first_character(&text[word.end..]);
            let before = std::mem::replace(&mut previous, character);
            let after = word.end + length;
            if after - word.start <= self.max_word_bytes && word.extend(length)? {
                continue;
            }

            let is_space = character.is_some_and(char::is_whitespace);
            let is_boundary =
                is_space || character.is_some_and(stands_alone) || before.is_some_and(stands_alone);
            let next_start = if !is_boundary {
                let (end, next_start) = skip_word(text, after);
                word.give_up(end)?;
                next_start
            } else if !is_space && word.end == word.start {
                word.give_up(after)?;
                after
            } else {
                word.finish()?;
                if is_space { after } else { word.end }
            };
            word = Word::new(self, text, next_start, word.tokens);
        }
        word.finish()
    }
}

/// Where the word that goes on at a position ends, and where the next can start.
fn skip_word(text: &[u8], mut position: usize) -> (usize, usize) {
    while position < text.len() {
        match first_character(&text[position..]) {
            (Some(character), length) if character.is_whitespace() => {
                return (position, position + length);
            }
            (Some(character), _) if stands_alone(character) => break,
            (_, length) => position += length,
        }
    }
    (position, position)
}

/// A word that is being matched.
struct Word<'a> {
    model: &'a Model<'a>,
    text: &'a [u8],
    tokens: &'a mut Tokens,
    /// How many tokens there were before it.
    first_token: usize,
    start: usize,
    /// The bytes up to here have become tokens. Those from here to `end` have led to `node`.
    written: usize,
    end: usize,
    node: Node,
}

impl<'a> Word<'a> {
    #[inline]
    fn new(model: &'a Model<'a>, text: &'a [u8], start: usize, tokens: &'a mut Tokens) -> Self {
        let first_token = tokens.len();
        Self {
            model,
            text,
            tokens,
            first_token,
            start,
            written: start,
            end: start,
            node: model.root,
        }
    }

    /// Takes so many more bytes into the word, if tokens can match them.
    #[inline]
    fn extend(&mut self, length: usize) -> Result<bool> {
        let bytes = &self.text[self.end..][..length];
        loop {
            if let Some(node) = self.model.trie.descend(self.node, bytes) {
                self.node = node;
                self.end += length;
                return Ok(true);
            }
            if !self.follow_failure_link()? {
                return Ok(false);
            }
        }
    }

    /// Writes the node's pops and follows its link, if it has one.
    fn follow_failure_link(&mut self) -> Result<bool> {
        let model = self.model;
        let damaged = || model.table.damaged(FAILURES);
        let failure = model.failures.get(self.node.index as usize).ok_or_else(damaged)?;
        let failure = u64::from_le_bytes(*failure);
        let link = failure as u32;

        if let Some(token) = model.trie.value(self.node) {
            self.write(token)?;
        } else if link == NO_LINK {
            return Ok(false);
        } else {
            let (start, length) = unpack_length((failure >> u32::BITS) as u32);
            self.write_all(model.pops.get(start..start + length).ok_or_else(damaged)?)?;
        }
        self.node = model.trie.node(link).ok_or_else(damaged)?;
        Ok(true)
    }

    fn write_all(&mut self, tokens: &[[u8; 4]]) -> Result<()> {
        tokens.iter().try_for_each(|&token| self.write(u32::from_le_bytes(token)))
    }

    #[inline]
    fn write(&mut self, token: u32) -> Result<()> {
        let model = self.model;
        let (id, mut length) = id_and_length(token);
        let is_first = self.written == self.start;
        if is_first && token & SUFFIX_FLAG != 0 {
            // The word itself starts with the suffix mark.
            length += model.suffix_mark.len();
        }
        let span = self.written..self.written + length;
        // Every link writes a token, so this also ends a cycle of links.
        if span.end > self.end {
            return Err(model.table.damaged(FAILURES));
        }
        self.written = span.end;

        let mark = if is_first { &[] } else { model.suffix_mark };
        let piece =
            if id == model.unknown_id { model.unknown_token } else { &self.text[span.clone()] };
        self.tokens.push(id, span, [mark, piece])
    }

    /// Ends the word where it is, and writes its last tokens.
    fn finish(&mut self) -> Result<()> {
        let model = self.model;
        if self.node.index == model.root.index {
            return Ok(());
        }
        if self.node.index == model.suffix_root && self.written == self.start {
            let is_unknown = |token| id_and_length(u32::from_le_bytes(token)).0 == model.unknown_id;
            return match model.tokens_of_mark {
                &[only] if is_unknown(only) => self.give_up(self.end),
                tokens => self.write_all(tokens),
            };
        }
        while ![model.suffix_root, model.after_punctuation].contains(&self.node.index) {
            if !self.follow_failure_link()? {
                return self.give_up(self.end);
            }
        }
        Ok(())
    }

    /// Replaces the word's tokens with the unknown token, which reaches to `end`.
    fn give_up(&mut self, end: usize) -> Result<()> {
        self.tokens.truncate(self.first_token);
        self.tokens.push(self.model.unknown_id, self.start..end, [self.model.unknown_token, b""])
    }
}
