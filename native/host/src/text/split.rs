//! Splitting strings into tokens.

use memchr::memmem;
use tenon_core::pattern::Part::{AnyAxis, Size};
use tenon_core::pattern::{Pattern, SCALAR, VECTOR, match_shapes};
use tenon_core::{Environment, Fact, Result, Shape, Tensor, Text};

use super::whitespace::{is_space, strip_start};
use crate::elements::collect;
use crate::kernel::HostKernel;
use crate::sparse::splits::{Splits, to_sparse};

/// The indices, the values and the dense shape of a sparse matrix.
const SPARSE_MATRIX: [&Pattern; 3] = [&[AnyAxis, Size(2)], VECTOR, &[Size(2)]];

/// Splits a vector of strings at a scalar separator, into a sparse matrix with a row for each.
#[derive(Clone, Copy)]
pub enum Split {
    /// Splits at each of the separator's bytes, or into single bytes if it has none.
    AtAnyByte {
        /// Whether empty tokens are left out.
        skips_empty: bool,
    },
    /// Splits at the whole separator, or at runs of white space if it is empty.
    AtSeparator {
        /// After so many splits, the rest of the string is the last token.
        most_splits: usize,
    },
}

impl Split {
    fn tokens<'a>(self, text: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
        match self {
            Self::AtAnyByte { skips_empty } => at_any_byte(text, separator, skips_empty),
            Self::AtSeparator { most_splits } if separator.is_empty() && most_splits > 0 => {
                at_white_space(text, most_splits)
            }
            Self::AtSeparator { most_splits } => at_separator(text, separator, most_splits),
        }
    }
}

impl HostKernel for Split {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "it takes a vector of strings and a scalar separator";
        let sizes = match_shapes(inputs, &[VECTOR, SCALAR], complaint)?;
        Ok(SPARSE_MATRIX.map(|pattern| sizes.shape(pattern)).into())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let strings = inputs[0].data::<Text>();
        let separator = &inputs[1].data::<Text>()[0];

        let rows = Vec::from_iter(strings.iter().map(|text| self.tokens(text, separator)));
        let splits = Splits::of_lengths(rows.iter().map(Vec::len))?;
        let tokens = rows.into_iter().flatten().map(|token| Ok(token.to_vec()));
        let tokens = collect(&[splits.total()], tokens)?;
        Ok(to_sparse(&[&splits], tokens)?.into())
    }
}

fn at_any_byte<'a>(text: &'a [u8], delimiters: &[u8], skips_empty: bool) -> Vec<&'a [u8]> {
    // An empty string has no tokens, not even an empty one.
    if text.is_empty() || delimiters.is_empty() {
        return text.chunks(1).collect();
    }
    let tokens = text.split(|byte| delimiters.contains(byte));
    tokens.filter(|token| !(skips_empty && token.is_empty())).collect()
}

fn at_separator<'a>(text: &'a [u8], separator: &[u8], most_splits: usize) -> Vec<&'a [u8]> {
    let mut tokens = Vec::new();
    let mut start = 0;
    for end in memmem::find_iter(text, separator).take(most_splits) {
        tokens.push(&text[start..end]);
        start = end + separator.len();
    }
    tokens.push(&text[start..]);
    tokens
}

fn at_white_space(text: &[u8], most_splits: usize) -> Vec<&[u8]> {
    let mut words = Vec::new();
    let mut rest = strip_start(text);
    while !rest.is_empty() && words.len() < most_splits {
        let (word, after) = rest.split_at(rest.iter().position(is_space).unwrap_or(rest.len()));
        words.push(word);
        rest = strip_start(after);
    }
    // Once the limit is reached, the rest is one more token even if it is empty.
    if words.len() == most_splits {
        words.push(rest);
    }
    words
}

/// A text up to its first zero byte. Some of TensorFlow's ops read it as a string of C.
pub fn before_zero(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}
