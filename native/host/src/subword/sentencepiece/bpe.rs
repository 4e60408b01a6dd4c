//! Byte-pair encoding: a text starts as characters, and neighbours are merged while they spell a
//! piece. The piece with the best score is merged first, and of equal ones the leftmost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use tenon_core::{Result, account, ensure};

use super::trie::ROOT;
use super::vocabulary::{Segment, Vocabulary};
use crate::sentencepiece_proto::PieceType;
use crate::subword::chance::Chance;
use crate::subword::characters::announced_length;
use crate::tokens::limits::{Watch, push, refill};

/// A character, or several that were merged. It is kept at the position of its first byte.
#[derive(Clone, Copy, Default)]
struct Symbol {
    /// Where the symbol before it starts.
    previous: u32,
    /// Where it ends. This is 0 at a position at which no symbol starts.
    end: u32,
    /// Its node in the trie of pieces, if some piece starts with it and it may be merged.
    node: Option<u32>,
    /// A user-defined piece is never merged.
    is_frozen: bool,
}

/// A merge of two symbols, which is stale once either has been merged otherwise.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merge(u128);

impl Merge {
    /// Packs the fields so that one comparison orders merges: by score, and then from the left.
    fn new(score: f32, start: u32, end: u32, node: u32) -> Self {
        // A better score gets a lower rank. A float's bits ascend with its magnitude, and have the
        // sign on top. Adding zero turns -0 into 0.
        let bits = (score + 0.0).to_bits();
        let rank = if score < 0.0 { bits } else { !bits & (u32::MAX >> 1) };
        Self(
            [rank, start, end, node]
                .into_iter()
                .fold(0, |all, field| all << 32 | u128::from(field)),
        )
    }

    /// The start and the end of the merged symbol, and its node.
    fn fields(self) -> [u32; 3] {
        [64, 32, 0].map(|shift| (self.0 >> shift) as u32)
    }
}

/// The merger's memory, which serves one text after another.
#[derive(Default)]
pub struct Merger {
    symbols: Vec<Symbol>,
    queue: BinaryHeap<Reverse<Merge>>,
    /// For each unused piece, the length of the left symbol that it was last offered with.
    unused_splits: BTreeMap<u32, usize>,
    chance: Chance,
    watch: Watch,
}

impl Merger {
    /// Adds a text's segments to a list. Each merge is skipped with the probability `dropout`.
    pub fn cut(
        &mut self,
        vocabulary: &Vocabulary,
        text: &[u8],
        dropout: f32,
        segments: &mut Vec<Segment>,
    ) -> Result<()> {
        ensure!(u32::try_from(text.len()).is_ok(), "a text of {} bytes is too long", text.len());
        account::admit(text.len() * size_of::<Merge>())?;
        self.unused_splits.clear();
        self.queue.clear();
        refill(&mut self.symbols, text.len() + 1, Symbol::default())?;

        let mut start = 0;
        while start < text.len() {
            self.watch.step()?;
            let frozen_length = vocabulary.user_defined_length(&text[start..]);
            let end = start + frozen_length.unwrap_or_else(|| announced_length(&text[start..]));
            let node = vocabulary.ordinary.descend(ROOT, &text[start..end]);
            let is_frozen = frozen_length.is_some();
            let previous = self.symbols[start].previous;
            self.symbols[end].previous = start as u32;
            self.symbols[start] = Symbol { previous, end: end as u32, node, is_frozen };
            if start > 0 {
                self.offer(vocabulary, text, previous);
            }
            // Merging wherever no piece reaches across, as between most words, keeps the queue
            // short.
            if end == text.len() || vocabulary.separates(text[end - 1], text[end]) {
                self.merge_all(vocabulary, text, dropout)?;
            }
            start = end;
        }
        self.write_segments(vocabulary, text, segments)
    }

    fn merge_all(&mut self, vocabulary: &Vocabulary, text: &[u8], dropout: f32) -> Result<()> {
        while let Some(Reverse(merge)) = self.queue.pop() {
            self.watch.step()?;
            let [start, end, node] = merge.fields();
            let left = self.symbols[start as usize];
            let is_stale = left.end == 0 || self.symbols[left.end as usize].end != end;
            if is_stale || self.chance.happens(dropout) {
                continue;
            }
            self.symbols[left.end as usize].end = 0;
            self.symbols[start as usize] = Symbol { end, node: Some(node), ..left };
            self.symbols[end as usize].previous = start;
            if start > 0 {
                self.offer(vocabulary, text, left.previous);
            }
            self.offer(vocabulary, text, start);
        }
        Ok(())
    }

    /// Queues the merge of a symbol with the next, if they spell a piece.
    #[inline]
    fn offer(&mut self, vocabulary: &Vocabulary, text: &[u8], start: u32) {
        let left = self.symbols[start as usize];
        let right = self.symbols[left.end as usize];
        if right.end == 0 || left.is_frozen || right.is_frozen {
            return;
        }
        let right_text = &text[left.end as usize..right.end as usize];
        if let Some(node) = left.node.and_then(|node| vocabulary.ordinary.descend(node, right_text))
            && let Some(id) = vocabulary.ordinary.id(node)
        {
            let piece = vocabulary.pieces[id as usize];
            self.queue.push(Reverse(Merge::new(piece.score, start, right.end, node)));
            if piece.kind == PieceType::Unused {
                self.unused_splits.insert(id, (left.end - start) as usize);
            }
        }
    }

    /// Writes the symbols that are left. An unused piece is split again into what it was made of.
    fn write_segments(
        &self,
        vocabulary: &Vocabulary,
        text: &[u8],
        segments: &mut Vec<Segment>,
    ) -> Result<()> {
        // The ends of the parts of a symbol that are still to be written, with the nearest last.
        let mut ends = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let end = ends.pop().unwrap_or(self.symbols[start].end as usize);
            let id = vocabulary.id(&text[start..end]);
            match self.unused_splits.get(&id) {
                Some(left_length) => ends.extend([end, start + left_length]),
                None => {
                    push(segments, Segment { end, id })?;
                    start = end;
                }
            }
        }
        Ok(())
    }
}
