//! Splitting strings where a model says that a character starts a token.

use std::ops::Range;

use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis, Size};
use tenon_core::pattern::{ANY_SHAPE, Pattern, SCALAR, VECTOR, match_shapes};
use tenon_core::{Bool, Environment, Fact, Result, Shape, Tensor, Text, ensure, refuse};

use super::pieces::{ROW_SPLITS, piece_shapes, split_each};
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;
use crate::text::quoted;
use crate::tokens::batch::Tokens;
use crate::unicode::first_character;

/// The label of a character that starts a token.
const SPLIT: i32 = 0;

/// Splits strings before the characters whose label is 0, and drops whitespace.
///
/// It takes strings, an int32 label for each character, and the row splits of the labels. It gives
/// tokens, row splits, starts and ends.
pub struct SplitByLabels {
    /// Whether whitespace ends a token, whatever the next label is.
    pub splits_at_whitespace: bool,
}

impl HostKernel for SplitByLabels {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "the labels and their row splits must be vectors";
        match_shapes(inputs, &[ANY_SHAPE, VECTOR, VECTOR], complaint)?;
        Ok(piece_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [strings, labels, splits] = unpack(&inputs);
        let rows = Splits::within(splits, labels.len())?;
        ensure!(rows.len() == strings.len(), "{splits} must have a row for each of {strings}");

        let split = |position: usize, text: &[u8], tokens: &mut Tokens| {
            let labels = &labels.data::<i32>()[rows.row(position)];
            let mut starts = labels.iter().map(|&label| label == SPLIT);
            split(text, &mut starts, self.splits_at_whitespace, tokens)
        };
        split_each(strings, ROW_SPLITS, environment.workers, &split)
    }
}

/// As [`SplitByLabels`], where a character starts a token if its first logit is above its second.
///
/// It takes strings, float32 logits of the shape `[strings, characters, 2]`, and a boolean that
/// tells whether whitespace ends a token.
pub struct SplitByLogits;

impl HostKernel for SplitByLogits {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let patterns: [&Pattern; 3] =
            [&[Axis('n'), AnyAxes], &[Axis('n'), AnyAxis, Size(2)], SCALAR];
        let complaint = "each string needs a row of pairs of logits, and the flag must be a scalar";
        match_shapes(inputs, &patterns, complaint)?;
        Ok(piece_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [strings, logits, splits_at_whitespace] = unpack(&inputs);
        ensure!(strings.len() <= logits.shape()[0], "{logits} lacks a row for each of {strings}");
        let (pairs, _) = logits.data::<f32>().as_chunks::<2>();
        let row_length = logits.shape()[1];

        let split = |position: usize, text: &[u8], tokens: &mut Tokens| {
            let row = &pairs[position * row_length..][..row_length];
            let mut starts = row.iter().map(|[split, merge]| split > merge);
            split(text, &mut starts, splits_at_whitespace.data::<Bool>()[0].get(), tokens)
        };
        split_each(strings, ROW_SPLITS, environment.workers, &split)
    }
}

/// `starts` tells for each character whether it starts a token.
fn split(
    text: &[u8],
    starts: &mut dyn Iterator<Item = bool>,
    splits_at_whitespace: bool,
    tokens: &mut Tokens,
) -> Result<()> {
    let mut token = Text::new();
    let mut source = 0..0;
    for bytes in unchecked_characters(text) {
        let Some(is_start) = starts.next() else {
            refuse!("{} has more characters than labels", quoted(text));
        };
        let character = first_character(&text[bytes.clone()]).and_then(|(character, _)| character);
        if character.is_some_and(char::is_whitespace) {
            continue;
        }

        let follows_whitespace = source.end < bytes.start;
        if !token.is_empty() && (is_start || (follows_whitespace && splits_at_whitespace)) {
            tokens.push_piece([&token, b""], source.clone())?;
            token.clear();
        }
        if token.is_empty() {
            source.start = bytes.start;
        }
        source.end = bytes.end;
        token.extend_from_slice(&text[bytes]);
    }
    if token.is_empty() { Ok(()) } else { tokens.push_piece([&token, b""], source) }
}

/// The bytes of each character, of which TensorFlow looks only at the first to find its length.
fn unchecked_characters(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let length = text.get(start)?.leading_ones().clamp(1, 4) as usize;
        end = text.len().min(start + length);
        Some(start..end)
    })
}
