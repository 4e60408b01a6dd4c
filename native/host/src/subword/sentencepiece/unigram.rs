//! The unigram model's best cut of a text, by Viterbi's search.
//!
//! Cuts often tie but for rounding, as `a aa` and `aa a` do. So the widths of the sums and the
//! order of the comparisons here decide which ids a text gets, and are those of SentencePiece.

use tenon_core::Result;

use super::vocabulary::{Segment, Vocabulary};
use crate::sentencepiece_proto::PieceType;
use crate::subword::characters::announced_length;
use crate::tokens::limits::{Watch, push, refill};

/// The best cut of the text up to some position.
#[derive(Clone, Copy)]
struct Best {
    score: f32,
    /// The id and the length of its last piece. The length is 0 while no cut is known.
    id: u32,
    length: u32,
}

impl Best {
    /// Takes a cut if it is the first, or better. Of equal ones the longer last piece stays.
    #[inline]
    fn offer(&mut self, score: f64, id: u32, length: usize) {
        if self.length == 0 || score > f64::from(self.score) {
            *self = Self { score: score as f32, id, length: length as u32 };
        }
    }
}

/// The search's memory, which serves one text after another.
#[derive(Default)]
pub struct Viterbi {
    best: Vec<Best>,
    watch: Watch,
}

impl Viterbi {
    /// Adds the segments of a text's best cut to an empty list.
    pub fn cut(
        &mut self,
        vocabulary: &Vocabulary,
        text: &[u8],
        segments: &mut Vec<Segment>,
    ) -> Result<()> {
        refill(&mut self.best, text.len() + 1, Best { score: 0.0, id: 0, length: 0 })?;
        let mut start = 0;
        while start < text.len() {
            self.watch.step()?;
            let best = &mut self.best[start..];
            let score_so_far = best[0].score;
            let character_length = announced_length(&text[start..]);
            let mut is_known = false;
            for (length, id) in vocabulary.ordinary.prefixes(&text[start..]) {
                let piece = vocabulary.pieces[id as usize];
                let score = match piece.kind {
                    PieceType::Unused => continue,
                    PieceType::UserDefined => vocabulary.user_defined_score(length),
                    _ => piece.score.into(),
                };
                best[length].offer(score + f64::from(score_so_far), id, length);
                is_known |= length == character_length;
            }
            if !is_known {
                let score = vocabulary.unknown_score + score_so_far;
                best[character_length].offer(score.into(), vocabulary.unknown_id, character_length);
            }
            start += character_length;
        }

        let mut end = text.len();
        while end > 0 {
            let Best { id, length, .. } = self.best[end];
            push(segments, Segment { end, id })?;
            end -= length as usize;
        }
        segments.reverse();
        Ok(())
    }
}
