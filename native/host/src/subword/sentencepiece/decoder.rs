//! From a row of tokens to a text.

use tenon_core::{Result, Text};

use super::model::{Framing, Model};
use super::normalizer::Normalized;
use super::vocabulary::byte_of;
use crate::sentencepiece_proto::PieceType;
use crate::subword::characters::{REPLACEMENT_CHARACTER, VISIBLE_SPACE};
use crate::tokens::limits::{append, reserve};

/// A token's id and its string. Only that of the unknown piece can have any string.
pub type Token<'a> = (u32, &'a [u8]);

/// Writes the text of a row into an empty string.
pub fn decode<'a>(
    model: &'a Model,
    framing: Framing,
    mut row: Vec<Token<'a>>,
    text: &mut Text,
) -> Result<()> {
    let vocabulary = &model.vocabulary;
    let token_of = |id: u32| (id, &vocabulary.texts[id as usize][..]);
    if let Some(id) = framing.bos {
        row.insert(0, token_of(id));
    }
    row.extend(framing.eos.map(token_of));
    if framing.is_reversed {
        row.reverse();
    }

    let normalizer = &model.normalizer;
    // The space that was added is taken off only at the start, even if it was added at the end.
    let strips_space = normalizer.adds_space || normalizer.removes_extra_spaces;
    let mut bytes = Vec::new();
    for (id, mut piece) in row {
        let kind = vocabulary.kind(id);
        if kind == PieceType::Byte {
            bytes.extend(byte_of(piece));
            continue;
        }
        flush_bytes(&mut bytes, text)?;
        match kind {
            PieceType::Control => {}
            PieceType::Unknown if piece == token_of(id).1 => append(text, &model.unknown_surface)?,
            PieceType::Unknown => append(text, piece)?,
            _ => {
                if strips_space && text.is_empty() {
                    piece = piece.strip_prefix(VISIBLE_SPACE).unwrap_or(piece);
                }
                write_with_spaces(piece, text)?;
            }
        }
    }
    flush_bytes(&mut bytes, text)?;

    if let Some(denormalizer) = &model.denormalizer {
        let mut denormalized = Normalized::default();
        denormalizer.apply(text, None, &mut denormalized)?;
        *text = denormalized.text;
    }
    Ok(())
}

fn write_with_spaces(mut piece: &[u8], text: &mut Text) -> Result<()> {
    reserve(text, piece.len())?;
    while let [first, rest @ ..] = piece {
        let after_space = piece.strip_prefix(VISIBLE_SPACE);
        text.push(if after_space.is_some() { b' ' } else { *first });
        piece = after_space.unwrap_or(rest);
    }
    Ok(())
}

/// Moves a run of bytes to the text. Each that is not valid UTF-8 becomes a replacement character.
#[inline]
fn flush_bytes(bytes: &mut Vec<u8>, text: &mut Text) -> Result<()> {
    for chunk in bytes.utf8_chunks() {
        append(text, chunk.valid().as_bytes())?;
        append(text, &REPLACEMENT_CHARACTER.repeat(chunk.invalid().len()))?;
    }
    bytes.clear();
    Ok(())
}
