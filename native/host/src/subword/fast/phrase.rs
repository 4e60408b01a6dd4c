//! The phrase tokenizer, whose tokens are whole words or runs of them.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text};

use super::flatbuffer::{Field, Table, check_support};
use super::shapes::{detokenized_shapes, text_count};
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::subword::chance::Chance;
use crate::subword::characters::first_character;
use crate::subword::darts::Darts;
use crate::tokens::batch::{Output, Tokens, detokenize_batch, token_shapes, tokenize_batch};
use crate::tokens::limits::{Watch, append};

const MODEL_NAME: &str = "PhraseTokenizer";

// The fields of `PhraseTokenizerConfig`.
const STOP_PERCENT: Field = (0, "prob");
const UNKNOWN_TOKEN: Field = (1, "unk_token");
const UNKNOWN_ID: Field = (2, "unk_token_id");
const CAN_DETOKENIZE: Field = (3, "support_detokenization");
const VOCABULARY: Field = (4, "vocab_array");
const PHRASES: Field = (5, "vocab_trie");
const SPACES: Field = (6, "whitespace_config");
const SPLITS_ENDINGS: Field = (7, "split_end_punctuation");

/// What a model may split off the end of a word, and joins to the word before when it detokenizes.
const ENDINGS: [&[u8]; 11] =
    [b".", b",", b"!", b"?", b"'d", b"'ll", b"'m", b"'re", b"'s", b"'t", b"'ve"];

const OUTPUTS: [Output; 3] =
    [Output::Pieces, Output::Ids(DType::I64), Output::RowSplits(DType::I64)];

struct Model<'a> {
    phrases: Darts<'a>,
    /// A bit for each code point, which is set for white space.
    spaces: &'a [u8],
    splits_endings: bool,
    /// The probability that a phrase which matches is taken, though a longer one may match too.
    stop_probability: f32,
    unknown_token: &'a [u8],
    unknown_id: i32,
}

impl<'a> Model<'a> {
    fn read(model: &'a Tensor) -> Result<Self> {
        let table = Table::root(model, MODEL_NAME)?;
        Ok(Self {
            phrases: table.trie(PHRASES)?,
            spaces: table.bytes(SPACES)?,
            splits_endings: table.flag(SPLITS_ENDINGS)?,
            stop_probability: table.int(STOP_PERCENT)? as f32 / 100.0,
            unknown_token: table.bytes(UNKNOWN_TOKEN)?,
            unknown_id: table.int(UNKNOWN_ID)?,
        })
    }

    fn is_space(&self, character: char) -> bool {
        let code = character as usize;
        self.spaces.get(code / 8).is_some_and(|bits| bits >> (code % 8) & 1 != 0)
    }

    /// Writes a text's words into an empty string, with one space between them.
    fn join_words(&self, text: &[u8], words: &mut Text) -> Result<()> {
        let mut word_start = None;
        let mut position = 0;
        while position < text.len() {
            let (character, length) = first_character(&text[position..]);
            if !character.is_some_and(|character| self.is_space(character)) {
                word_start.get_or_insert(position);
            } else if let Some(start) = word_start.take() {
                // TensorFlow Text leaves all but the last byte of a wide space in the word.
                self.write_word(&text[start..position + length - 1], words)?;
            }
            position += length;
        }
        word_start.map_or(Ok(()), |start| self.write_word(&text[start..], words))
    }

    fn write_word(&self, word: &[u8], words: &mut Text) -> Result<()> {
        if !words.is_empty() {
            append(words, b" ")?;
        }
        let endings = if self.splits_endings { &ENDINGS[..] } else { &[] };
        match endings.iter().find_map(|ending| Some((word.strip_suffix(*ending)?, ending))) {
            Some((stem, ending)) => {
                [stem, b" ", ending].iter().try_for_each(|part| append(words, part))
            }
            None => append(words, word),
        }
    }

    /// Writes the phrase that some words start with, or the unknown token for their first. It
    /// returns how many bytes that stands for.
    fn write_phrase(
        &self,
        words: &[u8],
        chance: &mut Chance,
        tokens: &mut Tokens,
    ) -> Result<usize> {
        let ends_word =
            |&(length, _): &(usize, u32)| words.get(length).is_none_or(|&next| next == b' ');
        let mut phrase = None;
        for found in self.phrases.prefixes(words).filter(ends_word) {
            phrase = Some(found);
            if chance.happens(self.stop_probability) {
                break;
            }
        }
        let Some((length, id)) = phrase else {
            tokens.push(self.unknown_id, 0..0, [self.unknown_token, b""])?;
            return Ok(memchr::memchr(b' ', words).unwrap_or(words.len()));
        };
        tokens.push(id as i32, 0..0, [&words[..length], b""])?;
        Ok(length)
    }
}

/// Cuts texts into the longest phrases of a vocabulary or, if the model says so, into random ones.
///
/// Inputs: a vector of texts, and the model. Outputs: the phrases, their int64 ids, and row splits.
pub struct PhraseTokenize;

impl HostKernel for PhraseTokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(token_shapes(&OUTPUTS, text_count(inputs)?))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [texts, model] = unpack(&inputs);
        let texts = texts.data::<Text>();
        let model = Model::read(model)?;

        tokenize_batch(texts, &OUTPUTS, environment.workers, &|positions, tokens| {
            let mut words = Text::new();
            let mut chance = Chance::default();
            let mut watch = Watch::default();
            for text in &texts[positions] {
                words.clear();
                model.join_words(text, &mut words)?;
                let mut start = 0;
                while start < words.len() {
                    watch.step()?;
                    start += model.write_phrase(&words[start..], &mut chance, tokens)? + 1;
                }
                tokens.end_row()?;
            }
            Ok(())
        })
    }
}

/// Joins phrases into texts, with a space between them.
///
/// Inputs: the int32 ids, their row splits, and the model. Output: a string for each row.
pub struct PhraseDetokenize;

impl HostKernel for PhraseDetokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        detokenized_shapes(inputs)
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [ids, row_splits, model] = unpack(&inputs);
        let ids = ids.data::<i32>();
        let table = Table::root(model, MODEL_NAME)?;
        let vocabulary = table.vocabulary(VOCABULARY)?;
        let joins_endings = table.flag(SPLITS_ENDINGS)?;
        let can_detokenize = table.flag(CAN_DETOKENIZE)?;

        detokenize_batch(ids.len(), row_splits, environment.workers, &|positions, text| {
            check_support(can_detokenize)?;
            for (position, &id) in ids[positions].iter().enumerate() {
                let phrase = vocabulary.get(id.into())?;
                let needs_space = if joins_endings {
                    !text.is_empty() && !ENDINGS.contains(&phrase)
                } else {
                    position > 0
                };
                if needs_space {
                    append(text, b" ")?;
                }
                append(text, phrase)?;
            }
            Ok(())
        })
    }
}
