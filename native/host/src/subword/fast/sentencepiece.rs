//! TensorFlow Text's own SentencePiece, which is made for small devices.
//!
//! It takes every model for a unigram model. Its ids can differ from SentencePiece's: it tidies
//! spaces in another way, charges for each unknown byte, and gives user-defined pieces no
//! advantage.

use tenon_core::pattern::{ANY_SHAPE, SCALAR, match_shapes};
use tenon_core::{Bool, Environment, Fact, Result, Shape, Tensor, Text, ensure};

use super::flatbuffer::{Field, Table};
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::subword::characters::VISIBLE_SPACE;
use crate::subword::darts::{Darts, Rules};
use crate::tokens::batch::{
    Output, Tokens, detokenize_batch, text_shape, token_shapes, tokenize_batch,
};
use crate::tokens::limits::{Watch, append, push, refill};

// The fields of `EncoderConfig`. `DecoderConfig` has the first too.
const VERSION: Field = (0, "version");
const BOS_ID: Field = (1, "start_code");
const EOS_ID: Field = (2, "end_code");
const UNKNOWN_ID: Field = (3, "unknown_code");
const UNKNOWN_SCORE: Field = (4, "unknown_penalty");
const ID_OFFSET: Field = (5, "encoding_offset");
const PIECES: Field = (6, "pieces");
const SCORES: Field = (7, "pieces_scores");
const REMOVES_EXTRA_SPACES: Field = (8, "remove_extra_whitespaces");
const ADDS_SPACE: Field = (9, "add_dummy_prefix");
const ESCAPES_SPACES: Field = (10, "escape_whitespaces");
const RULES: Field = (11, "normalized_prefixes");
const REPLACEMENTS: Field = (12, "normalized_replacements");

// The other fields of `DecoderConfig`.
const DECODER_ID_OFFSET: Field = (1, "encoding_offset");
const DECODED_PIECES: Field = (2, "decode_pieces");
const REMOVES_SPACE: Field = (5, "remove_dummy_prefix");

/// The root table of either kind of model.
fn root(model: &Tensor) -> Result<Table<'_>> {
    let table = Table::root(model, "FastSentencepieceTokenizer")?;
    ensure!(!table.flag(VERSION)?, "the FastSentencepieceTokenizer model has an unknown version");
    Ok(table)
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

struct Model<'a> {
    table: Table<'a>,
    pieces: Darts<'a>,
    scores: &'a [[u8; 4]],
    /// Without one, a text that the pieces cannot spell gets no tokens.
    unknown_id: Option<i32>,
    unknown_score: f32,
    /// What is added to the id of a known piece.
    id_offset: i32,
    rules: Rules<'a>,
    adds_space: bool,
    removes_extra_spaces: bool,
    escapes_spaces: bool,
}

/// The last piece of the best cut up to some position, and that cut's score.
#[derive(Clone, Copy)]
struct Best {
    score: f32,
    id: i32,
    start: usize,
}

/// Memory that serves one text after another.
#[derive(Default)]
struct Buffers {
    text: Text,
    rewritten: Text,
    best: Vec<Option<Best>>,
    watch: Watch,
}

impl<'a> Model<'a> {
    fn read(model: &'a Tensor) -> Result<Self> {
        let table = root(model)?;
        Ok(Self {
            table,
            pieces: table.trie(PIECES)?,
            scores: table.array(SCORES)?,
            unknown_id: table.stored_word(UNKNOWN_ID)?.and_then(|id| id.try_into().ok()),
            unknown_score: f32::from_bits(table.word(UNKNOWN_SCORE)?),
            id_offset: table.int(ID_OFFSET)?,
            rules: Rules { trie: table.trie(RULES)?, replacements: table.bytes(REPLACEMENTS)? },
            adds_space: table.flag(ADDS_SPACE)?,
            removes_extra_spaces: table.flag(REMOVES_EXTRA_SPACES)?,
            escapes_spaces: table.flag(ESCAPES_SPACES)?,
        })
    }

    /// Leaves the normalised text in `buffers.text`.
    fn normalize(&self, original: &[u8], buffers: &mut Buffers) -> Result<()> {
        let Buffers { text, rewritten, watch, .. } = buffers;
        text.clear();
        if self.adds_space && !original.is_empty() {
            text.push(b' ');
        }
        append(text, original)?;

        rewritten.clear();
        let mut rest = &text[..];
        while let [first, after_first @ ..] = rest {
            watch.step()?;
            rest = match self.rules.longest(rest)? {
                Some((length, replacement)) => {
                    append(rewritten, replacement).map(|()| &rest[length..])?
                }
                None => push(rewritten, *first).map(|()| after_first)?,
            };
        }

        text.clear();
        let are_joined = |a: &u8, b: &u8| self.removes_extra_spaces && is_space(a) && is_space(b);
        let mut runs = rewritten.chunk_by(are_joined).peekable();
        while let Some(run) = runs.next() {
            match run {
                [byte] if !is_space(byte) => push(text, *byte)?,
                _ if self.removes_extra_spaces && runs.peek().is_none() => {}
                _ if self.escapes_spaces => append(text, VISIBLE_SPACE)?,
                [space] => push(text, *space)?,
                _ => push(text, b' ')?,
            }
        }
        Ok(())
    }

    /// Viterbi's search over the normalised text. Of cuts that tie, the first that is found stays.
    fn search(&self, buffers: &mut Buffers) -> Result<()> {
        let Buffers { text, best, watch, .. } = buffers;
        refill(best, text.len() + 1, None)?;
        best[0] = Some(Best { score: 0.0, id: -1, start: 0 });
        for start in 0..text.len() {
            watch.step()?;
            let Some(so_far) = best[start] else { continue };
            let mut offer = |end: usize, score: f32, id: i32, start: usize| {
                let score = so_far.score + score;
                if best[end].is_none_or(|known| known.score < score) {
                    best[end] = Some(Best { score, id, start });
                }
            };
            if let Some(id) = self.unknown_id {
                // A run of unknown bytes is one token.
                let run_start = if so_far.id == id { so_far.start } else { start };
                offer(start + 1, self.unknown_score, id, run_start);
            }
            for (length, id) in self.pieces.prefixes(&text[start..]) {
                let score =
                    self.scores.get(id as usize).ok_or_else(|| self.table.damaged(SCORES))?;
                offer(start + length, f32::from_le_bytes(*score), id as i32, start);
            }
        }
        Ok(())
    }

    /// Writes the tokens that the search has found, from the last.
    fn write_backwards(&self, best: &[Option<Best>], tokens: &mut Tokens) -> Result<()> {
        let mut end = best.len() - 1;
        while end > 0
            && let Some(Best { id, start, .. }) = best[end]
        {
            let offset = if Some(id) == self.unknown_id { 0 } else { self.id_offset };
            write_id(id.wrapping_add(offset), tokens)?;
            end = start;
        }
        Ok(())
    }
}

fn write_id(id: i32, tokens: &mut Tokens) -> Result<()> {
    tokens.push(id, 0..0, [b""; 2])
}

/// Cuts texts into ids.
///
/// Inputs: the model; the texts; `nbest_size` and `alpha`, which mean nothing here; and the scalars
/// `add_bos`, `add_eos` and `reverse`.
pub struct SentencepieceTokenize {
    /// The outputs, in order. It knows only ids and row splits.
    pub outputs: Vec<Output>,
}

impl HostKernel for SentencepieceTokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let patterns = [ANY_SHAPE, ANY_SHAPE, ANY_SHAPE, ANY_SHAPE, SCALAR, SCALAR, SCALAR];
        match_shapes(inputs, &patterns, "add_bos, add_eos and reverse must be scalars")?;
        Ok(token_shapes(&self.outputs, inputs[1].shape.count()))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [model, texts, _, _, add_bos, add_eos, reverse] = unpack(&inputs);
        let texts = texts.data::<Text>();
        let model = Model::read(model)?;
        let is_set = |flag: &Tensor| flag.data::<Bool>()[0].get();
        let bos = is_set(add_bos).then_some(model.table.int(BOS_ID)?);
        let eos = is_set(add_eos).then_some(model.table.int(EOS_ID)?);

        tokenize_batch(texts, &self.outputs, environment.workers, &|positions, tokens| {
            let mut buffers = Buffers::default();
            for text in &texts[positions] {
                model.normalize(text, &mut buffers)?;
                model.search(&mut buffers)?;
                eos.map_or(Ok(()), |id| write_id(id, tokens))?;
                model.write_backwards(&buffers.best, tokens)?;
                bos.map_or(Ok(()), |id| write_id(id, tokens))?;
                if !is_set(reverse) {
                    tokens.reverse_row();
                }
                tokens.end_row()?;
            }
            Ok(())
        })
    }
}

/// Joins rows of ids into texts.
///
/// Inputs: a decoder's model, the int32 ids, and their row splits. Output: a string for each row.
pub struct SentencepieceDetokenize;

impl HostKernel for SentencepieceDetokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![text_shape(inputs[2])])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [model, ids, row_splits] = unpack(&inputs);
        let ids = ids.data::<i32>();
        let table = root(model)?;
        let vocabulary = table.vocabulary(DECODED_PIECES)?;
        let id_offset = i64::from(table.int(DECODER_ID_OFFSET)?);
        let removes_space = table.flag(REMOVES_SPACE)?;

        detokenize_batch(ids.len(), row_splits, environment.workers, &|positions, text| {
            for (position, &id) in ids[positions].iter().enumerate() {
                match vocabulary.get(i64::from(id) - id_offset)? {
                    [b' ', rest @ ..] if removes_space && position == 0 => append(text, rest)?,
                    piece => append(text, piece)?,
                }
            }
            Ok(())
        })
    }
}
