//! All cuts of a text by a unigram model, as a graph: for its n best cuts, and for random ones.
//!
//! Each piece that occurs in the text is an *edge*, from the byte where it starts to that where it
//! ends. A cut is a path from the start of the text to its end.

use tenon_core::Result;

use super::vocabulary::{Segment, Vocabulary};
use crate::sentencepiece_proto::PieceType;
use crate::subword::chance::{Chance, log_sum};
use crate::subword::characters::announced_length;
use crate::tokens::limits::{Watch, push, refill};

#[derive(Clone, Copy)]
pub struct Edge {
    pub start: usize,
    pub segment: Segment,
    pub score: f32,
    /// The score of the best path from the text's start that ends with this edge.
    pub best_score: f32,
}

/// A cut of the whole text.
pub struct Cut {
    pub segments: Vec<Segment>,
    pub score: f32,
}

pub struct Lattice {
    /// Sorted by their ends, and then by their starts.
    edges: Vec<Edge>,
    /// For each position and one more, how many edges end before it.
    edges_before: Vec<usize>,
    pub text_length: usize,
}

impl Lattice {
    pub fn new(vocabulary: &Vocabulary, text: &[u8]) -> Result<Self> {
        let mut edges = edges_of(vocabulary, text)?;
        edges.sort_by_key(|edge| edge.segment.end);
        let mut edges_before = Vec::new();
        for position in 0..text.len() + 2 {
            push(&mut edges_before, edges.partition_point(|edge| edge.segment.end < position))?;
        }

        let mut lattice = Self { edges, edges_before, text_length: text.len() };
        for index in 0..lattice.edges.len() {
            let Edge { start, score, .. } = lattice.edges[index];
            lattice.edges[index].best_score = lattice.best_score_to(start) + score;
        }
        Ok(lattice)
    }

    /// The edges that end at a position. Only the text's start has none.
    pub fn arriving(&self, position: usize) -> &[Edge] {
        &self.edges[self.edges_before[position]..self.edges_before[position + 1]]
    }

    fn best_score_to(&self, position: usize) -> f32 {
        self.arriving(position).iter().map(|edge| edge.best_score).reduce(f32::max).unwrap_or(0.0)
    }

    /// A cut that is drawn from all, with a probability in proportion to `exp(alpha × score)`.
    pub fn sample(&self, alpha: f32, chance: &mut Chance) -> Result<Vec<Segment>> {
        // For each position, the logarithm of the summed weights of all paths that lead there.
        let mut log_totals = Vec::new();
        refill(&mut log_totals, self.text_length + 1, 0.0)?;
        let log_weights = |log_totals: &[f64], position: usize| {
            let log_weight = |edge: &Edge| log_totals[edge.start] + f64::from(alpha * edge.score);
            Vec::from_iter(self.arriving(position).iter().map(log_weight))
        };
        for position in 1..=self.text_length {
            log_totals[position] = log_sum(&log_weights(&log_totals, position));
        }
        self.walk_back(&mut |position, _| chance.choose(&log_weights(&log_totals, position)))
    }

    /// The path that `choose` takes from the text's end. It is given a position and the score of
    /// the edge that leaves there, and picks one of the edges that arrive.
    fn walk_back(&self, choose: &mut dyn FnMut(usize, f32) -> usize) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        let mut position = self.text_length;
        let mut next_score = 0.0;
        while position > 0 {
            let edge = self.arriving(position)[choose(position, next_score)];
            push(&mut segments, edge.segment)?;
            position = edge.start;
            next_score = edge.score;
        }
        segments.reverse();
        Ok(segments)
    }

    /// The best cut. Of edges that tie once the next one's score is added, the longest is taken.
    pub fn best_cut(&self) -> Result<Cut> {
        let segments = self.walk_back(&mut |position, next_score| {
            let best = self.best_score_to(position) + next_score;
            let is_best = |edge: &Edge| edge.best_score + next_score == best;
            self.arriving(position).iter().position(is_best).unwrap_or(0)
        })?;
        Ok(Cut { segments, score: self.best_score_to(self.text_length) })
    }
}

/// The edges of a text, by their starts. An unknown character has one too, so a path always exists.
fn edges_of(vocabulary: &Vocabulary, text: &[u8]) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    let mut watch = Watch::default();
    let mut start = 0;
    while start < text.len() {
        watch.step()?;
        let edge =
            |end, id, score| Edge { start, segment: Segment { end, id }, score, best_score: 0.0 };
        let character_end = start + announced_length(&text[start..]);
        let mut is_known = false;
        let mut end = character_end;
        let mut characters = 1;
        for (length, id) in vocabulary.ordinary.prefixes(&text[start..]) {
            // A piece that ends inside a character takes all of it.
            while end < start + length {
                end += announced_length(&text[end..]);
                characters += 1;
            }
            let piece = vocabulary.pieces[id as usize];
            let score = match piece.kind {
                PieceType::Unused => continue,
                PieceType::UserDefined => vocabulary.user_defined_score(characters) as f32,
                _ => piece.score,
            };
            push(&mut edges, edge(end, id, score))?;
            is_known |= end == character_end;
        }
        if !is_known {
            push(&mut edges, edge(character_end, vocabulary.unknown_id, vocabulary.unknown_score))?;
        }
        start = character_end;
    }
    Ok(edges)
}
