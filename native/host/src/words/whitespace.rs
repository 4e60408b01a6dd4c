//! Splitting strings at whitespace.

use tenon_core::pattern::{SCALAR, VECTOR, match_shapes};
use tenon_core::{Environment, Fact, Result, Shape, Tensor, Text};

use super::pieces::{ROW_SPLITS, piece_shapes, split_each};
use crate::kernel::HostKernel;
use crate::tokens::batch::Tokens;
use crate::unicode::characters;

/// Splits strings at whitespace. It gives tokens, row splits, starts and ends.
///
/// It takes a vector of strings, and one string that has a bit for each code point, lowest first,
/// which is set for whitespace.
pub struct SplitAtWhitespace;

impl HostKernel for SplitAtWhitespace {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "the strings must be a vector, and the config a scalar";
        match_shapes(inputs, &[VECTOR, SCALAR], complaint)?;
        Ok(piece_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let bits = &inputs[1].data::<Text>()[0];
        let split = |_, text: &[u8], tokens: &mut Tokens| split(text, bits, tokens);
        split_each(&inputs[0], ROW_SPLITS, environment.workers, &split)
    }
}

fn split(text: &[u8], whitespace_bits: &[u8], tokens: &mut Tokens) -> Result<()> {
    let is_whitespace = |character: char| {
        let code = character as usize;
        whitespace_bits.get(code / 8).is_some_and(|bits| bits >> (code % 8) & 1 == 1)
    };

    let mut token_start = None;
    for (character, bytes) in characters(text) {
        if !character.is_some_and(is_whitespace) {
            token_start.get_or_insert(bytes.start);
        } else if let Some(start) = token_start.take() {
            // TensorFlow leaves all but the last byte of a wide space on the token before it.
            tokens.push_slice(text, start..bytes.end - 1)?;
        }
    }
    token_start.map_or(Ok(()), |start| tokens.push_slice(text, start..text.len()))
}
