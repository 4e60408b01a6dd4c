//! The outputs that most tokenizers here have: tokens as strings, their rows, and their offsets.

use tenon_core::{DType, Result, Shape, Tensor, Text, Workers};

use crate::tokens::Output;
use crate::tokens::batch::{Tokens, tokenize_batch};

pub const ROW_SPLITS: Output = Output::RowSplits(DType::I64);

/// Adds the tokens of one string, of which it is given the position and the bytes.
pub type Split<'a> = dyn Fn(usize, &[u8], &mut Tokens) -> Result<()> + Sync + 'a;

/// The shapes of [`split_each`]'s outputs.
pub fn piece_shapes() -> Vec<Shape> {
    vec![Shape::of_rank(1); 4]
}

/// Splits each string of a tensor. It gives the tokens, their `rows`, their starts and their ends.
pub fn split_each(
    strings: &Tensor,
    rows: Output,
    workers: &dyn Workers,
    split: &Split,
) -> Result<Vec<Tensor>> {
    let strings = strings.data::<Text>();
    let outputs = [Output::Pieces, rows, Output::Starts, Output::Ends];
    tokenize_batch(strings, &outputs, workers, &|positions, tokens| {
        for position in positions {
            split(position, &strings[position], tokens)?;
            tokens.end_row()?;
        }
        Ok(())
    })
}
