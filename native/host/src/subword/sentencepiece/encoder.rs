//! From a text to rows of tokens.

use memchr::memmem;
use tenon_core::{Result, ensure, refuse};

use super::best_cuts::best_cuts;
use super::bpe::Merger;
use super::lattice::Lattice;
use super::model::{Framing, Model};
use super::normalizer::Normalized;
use super::unigram::Viterbi;
use super::vocabulary::{Segment, Vocabulary};
use crate::sentencepiece_proto::{ModelType, PieceType};
use crate::subword::chance::Chance;
use crate::subword::characters::VISIBLE_SPACE;
use crate::text::quoted;
use crate::tokens::batch::Tokens;
use crate::tokens::limits::{Watch, push};

/// Which cuts of a text are wanted.
#[derive(Clone, Copy)]
pub enum Choice {
    /// The best one.
    Best,
    /// Up to so many of the best, each as a row. Only a unigram model has these.
    SeveralBest(usize),
    /// A random one.
    ///
    /// A unigram model draws from so many of the best cuts, or from all, and `alpha` multiplies
    /// their scores. For byte-pair encoding, `alpha` is the probability that a merge is skipped.
    Sample { among: Option<usize>, alpha: f32 },
}

/// Encodes one text after another, with the same buffers.
pub struct Encoder<'a> {
    model: &'a Model,
    framing: Framing,
    normalized: Normalized,
    segments: Vec<Segment>,
    viterbi: Viterbi,
    merger: Merger,
    chance: Chance,
}

impl<'a> Encoder<'a> {
    pub fn new(model: &'a Model, framing: Framing, gives_offsets: bool) -> Self {
        Self {
            model,
            framing,
            normalized: Normalized::new(gives_offsets),
            segments: Vec::new(),
            viterbi: Viterbi::default(),
            merger: Merger::default(),
            chance: Chance::default(),
        }
    }

    /// Writes the rows of a text.
    pub fn encode(&mut self, original: &[u8], choice: Choice, tokens: &mut Tokens) -> Result<()> {
        let vocabulary = &self.model.vocabulary;
        self.model.normalizer.apply(original, Some(vocabulary), &mut self.normalized)?;
        let text = &self.normalized.text;
        let segments = &mut self.segments;
        segments.clear();

        match (self.model.algorithm, choice) {
            (ModelType::Unigram, Choice::Best) => self.viterbi.cut(vocabulary, text, segments)?,
            (ModelType::Unigram, Choice::SeveralBest(count)) => {
                let cuts = best_cuts(&Lattice::new(vocabulary, text)?, count)?;
                return cuts.iter().try_for_each(|cut| self.write_row(&cut.segments, tokens));
            }
            (ModelType::Unigram, Choice::Sample { among: None, alpha }) => {
                *segments = Lattice::new(vocabulary, text)?.sample(alpha, &mut self.chance)?;
            }
            (ModelType::Unigram, Choice::Sample { among: Some(count), alpha }) => {
                let mut cuts = best_cuts(&Lattice::new(vocabulary, text)?, count)?;
                let log_weights =
                    Vec::from_iter(cuts.iter().map(|cut| f64::from(alpha * cut.score)));
                *segments = cuts.swap_remove(self.chance.choose(&log_weights)).segments;
            }
            (ModelType::Bpe, Choice::Best) => self.merger.cut(vocabulary, text, 0.0, segments)?,
            (ModelType::Bpe, Choice::Sample { alpha, .. }) => {
                self.merger.cut(vocabulary, text, alpha, segments)?;
            }
            (ModelType::Word, Choice::Best) => cut_by(vocabulary, text, &word_length, segments)?,
            (ModelType::Char, Choice::Best) => {
                cut_by(vocabulary, text, &|rest| vocabulary.symbol_length(rest), segments)?;
            }
            (_, Choice::SeveralBest(_)) => refuse!("return_nbest needs a unigram model"),
            (_, Choice::Sample { .. }) => {
                refuse!(
                    "a model of words or characters cannot sample, so nbest_size must be 0 or 1"
                )
            }
        }
        self.write_row(&self.segments, tokens)
    }

    fn write_row(&self, segments: &[Segment], tokens: &mut Tokens) -> Result<()> {
        let vocabulary = &self.model.vocabulary;
        let write_piece = |id: u32, span, tokens: &mut Tokens| {
            tokens.push(id as i32, span, [&vocabulary.texts[id as usize], b""])
        };
        // A run of unknown characters is one token, unless they become bytes.
        let are_joined = |first: &Segment, second: &Segment| {
            first.id == vocabulary.unknown_id
                && second.id == first.id
                && vocabulary.byte_ids.is_none()
        };

        if let Some(id) = self.framing.bos {
            write_piece(id, 0..0, tokens)?;
        }
        let mut start = 0;
        for run in segments.chunk_by(are_joined) {
            let Segment { end, id } = run[run.len() - 1];
            let piece = &self.normalized.text[start..end];
            let span = self.normalized.origin(start)..self.normalized.origin(end);
            start = end;
            let is_control = vocabulary.kind(id) == PieceType::Control;
            ensure!(!is_control, "a text has the control piece {}", quoted(piece));

            match &vocabulary.byte_ids {
                Some(byte_ids) if id == vocabulary.unknown_id => {
                    // The last byte stands for the whole span, and the others for nothing.
                    for (count, &byte) in (1..).zip(piece) {
                        let end = if count == piece.len() { span.end } else { span.start };
                        write_piece(byte_ids[usize::from(byte)], span.start..end, tokens)?;
                    }
                }
                _ => tokens.push(id as i32, span, [piece, b""])?,
            }
        }
        if let Some(id) = self.framing.eos {
            write_piece(id, 0..0, tokens)?;
        }

        if self.framing.is_reversed {
            tokens.reverse_row();
        }
        tokens.end_row()
    }
}

/// Cuts a text with a function that gives the length of the segment at the start of the rest.
fn cut_by(
    vocabulary: &Vocabulary,
    text: &[u8],
    length_of: &dyn Fn(&[u8]) -> usize,
    segments: &mut Vec<Segment>,
) -> Result<()> {
    let mut watch = Watch::default();
    let mut start = 0;
    while start < text.len() {
        watch.step()?;
        let end = start + length_of(&text[start..]);
        push(segments, Segment { end, id: vocabulary.id(&text[start..end]) })?;
        start = end;
    }
    Ok(())
}

/// A word reaches to the next space, even in a model whose spaces belong to the word before them.
fn word_length(text: &[u8]) -> usize {
    1 + memmem::find(&text[1..], VISIBLE_SPACE).unwrap_or(text.len() - 1)
}
