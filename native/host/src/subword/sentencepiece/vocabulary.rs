//! The pieces of a model, by their ids and by their texts.

use tenon_core::{Result, Text, ensure, error, refuse};

use super::trie::Trie;
use crate::elements::room;
use crate::sentencepiece_proto::{PieceType, SentencePiece};
use crate::subword::characters::announced_length;
use crate::text::quoted;

/// An unknown character scores this much less than the worst piece.
const UNKNOWN_PENALTY: f32 = 10.0;
/// A user-defined piece scores this much less than if each of its characters had the best score.
const USER_DEFINED_DISCOUNT: f64 = 0.1;

/// What a search needs of a piece.
#[derive(Clone, Copy)]
pub struct Piece {
    pub score: f32,
    pub kind: PieceType,
}

/// A piece of a text that is cut. It starts where the one before it ends.
#[derive(Clone, Copy)]
pub struct Segment {
    pub end: usize,
    pub id: u32,
}

pub struct Vocabulary {
    pub pieces: Vec<Piece>,
    pub texts: Vec<Text>,
    /// The pieces that a text can match: normal, user-defined and unused ones.
    pub ordinary: Trie,
    /// The others: control pieces, bytes, and the unknown piece.
    reserved: Trie,
    user_defined: Trie,
    /// A bit for each pair of bytes that are neighbours in some piece.
    byte_pairs: Vec<[u64; 4]>,
    pub unknown_id: u32,
    pub unknown_score: f32,
    /// The greatest score of a normal piece, but above zero.
    best_score: f32,
    /// The id of each byte's piece, if unknown characters fall back on those.
    pub byte_ids: Option<Vec<u32>>,
}

impl Vocabulary {
    pub fn new(entries: Vec<SentencePiece>, has_byte_fallback: bool) -> Result<Self> {
        use PieceType::{Byte, Control, Normal, Unknown, Unused, UserDefined};

        ensure!(i32::try_from(entries.len()).is_ok(), "it has too many pieces");
        let mut pieces = room(entries.len())?;
        let mut texts = room(entries.len())?;
        for entry in entries {
            ensure!(!entry.piece().is_empty(), "its piece {} is empty", pieces.len());
            pieces.push(Piece { score: entry.score(), kind: entry.r#type() });
            texts.push(entry.piece.unwrap_or_default());
        }

        let ids_of = |kinds: &[PieceType]| {
            Vec::from_iter(
                (0..pieces.len() as u32).filter(|&id| kinds.contains(&pieces[id as usize].kind)),
            )
        };
        let trie_of = |kinds: &[PieceType]| {
            Trie::new(ids_of(kinds).into_iter().map(|id| (&texts[id as usize][..], id)).collect())
        };
        let [unknown_id] = ids_of(&[Unknown])[..] else {
            refuse!("it must have exactly one piece for unknown text");
        };
        let normal_scores =
            || pieces.iter().filter(|piece| piece.kind == Normal).map(|piece| piece.score);

        Ok(Self {
            ordinary: trie_of(&[Normal, UserDefined, Unused])?,
            reserved: trie_of(&[Unknown, Control, Byte])?,
            user_defined: trie_of(&[UserDefined])?,
            byte_pairs: byte_pairs(&texts, !ids_of(&[Unused]).is_empty()),
            unknown_id,
            unknown_score: normal_scores().fold(f32::MAX, f32::min) - UNKNOWN_PENALTY,
            best_score: normal_scores().fold(f32::MIN_POSITIVE, f32::max),
            byte_ids: ids_by_byte(&texts, ids_of(&[Byte]), has_byte_fallback)?,
            pieces,
            texts,
        })
    }

    pub fn memory_bytes(&self) -> usize {
        let tries = [&self.ordinary, &self.reserved, &self.user_defined].map(Trie::memory_bytes);
        let pieces = self.texts.iter().map(|text| size_of::<(Piece, Text)>() + text.len());
        pieces.chain(tries).sum()
    }

    /// The id of a piece, or that of the unknown piece.
    pub fn id(&self, piece: &[u8]) -> u32 {
        self.reserved.find(piece).or_else(|| self.ordinary.find(piece)).unwrap_or(self.unknown_id)
    }

    #[inline]
    pub fn kind(&self, id: u32) -> PieceType {
        self.pieces[id as usize].kind
    }

    /// The text of an id that a run was given.
    pub fn checked_text(&self, id: i32) -> Result<&Text> {
        let count = self.texts.len();
        let text = usize::try_from(id).ok().and_then(|id| self.texts.get(id));
        text.ok_or_else(|| {
            error!(OutOfRange, "the id {id} is not among the model's {count} pieces")
        })
    }

    /// The length of the longest user-defined piece that a text starts with. Such a piece is
    /// neither normalised nor split.
    #[inline]
    pub fn user_defined_length(&self, text: &[u8]) -> Option<usize> {
        self.user_defined.prefixes(text).last().map(|(length, _)| length)
    }

    /// The length of the user-defined piece or else the character that a text starts with.
    pub fn symbol_length(&self, text: &[u8]) -> usize {
        self.user_defined_length(text).unwrap_or_else(|| announced_length(text))
    }

    /// Whether the texts before and after a place between these bytes are cut independently.
    #[inline]
    pub fn separates(&self, before: u8, after: u8) -> bool {
        self.byte_pairs[usize::from(before)][usize::from(after / 64)] >> (after % 64) & 1 == 0
    }

    /// A score by which a user-defined piece beats the normal ones that spell it.
    #[inline]
    pub fn user_defined_score(&self, length: usize) -> f64 {
        f64::from(length as f32 * self.best_score) - USER_DEFINED_DISCOUNT
    }
}

/// How an unused piece is split depends on the whole text, so with those every pair counts.
fn byte_pairs(texts: &[Text], has_unused_pieces: bool) -> Vec<[u64; 4]> {
    let mut pairs = vec![[if has_unused_pieces { u64::MAX } else { 0 }; 4]; 256];
    for pair in texts.iter().flat_map(|text| text.windows(2)) {
        pairs[usize::from(pair[0])][usize::from(pair[1] / 64)] |= 1 << (pair[1] % 64);
    }
    pairs
}

/// The byte that a piece such as `<0x7F>` stands for.
pub fn byte_of(piece: &[u8]) -> Option<u8> {
    let digit = |sign: u8| b"0123456789ABCDEF".iter().position(|&digit| digit == sign);
    let &[b'<', b'0', b'x', high, low, b'>'] = piece else { return None };
    Some((digit(high)? << 4 | digit(low)?) as u8)
}

/// Sorts the ids of the byte pieces by their bytes. A model has all 256 or none.
fn ids_by_byte(texts: &[Text], ids: Vec<u32>, has_byte_fallback: bool) -> Result<Option<Vec<u32>>> {
    let count = if has_byte_fallback { 256 } else { 0 };
    ensure!(ids.len() == count, "it must have {count} pieces for bytes, not {}", ids.len());
    let mut sorted = vec![0; count];
    for id in ids {
        let text = &texts[id as usize];
        let Some(byte) = byte_of(text) else { refuse!("its piece {} is no byte", quoted(text)) };
        sorted[usize::from(byte)] = id;
    }
    Ok(has_byte_fallback.then_some(sorted))
}
