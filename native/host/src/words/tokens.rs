//! Collects the tokens of a batch of strings, on the session's threads.

use std::ops::Range;

use tenon_core::{DType, Result, Shape, Tensor, Text, Workers, account, stop};

use crate::elements::{collect, room};
use crate::integers::index_vector;
use crate::parallel::map_ranges;
use crate::sparse::splits::Splits;

/// How many tokens are made between two looks at the session's memory limit and at whether the run
/// is cancelled.
const TOKENS_PER_CHECK: usize = 1024;

/// How an output tells which tokens belong to which string.
#[derive(Clone, Copy)]
pub enum RowFormat {
    /// Where each string's tokens start, and where the last one's end.
    Splits,
    /// How many tokens each string has.
    Lengths,
}

struct Token {
    text: Text,
    /// Its bytes in its string.
    source: Range<usize>,
}

/// The tokens of some neighbouring strings.
#[derive(Default)]
pub struct Tokens {
    tokens: Vec<Token>,
    row_lengths: Vec<usize>,
    /// The memory of all tokens that were ever added.
    bytes: usize,
}

impl Tokens {
    /// Adds the token that is these bytes of its string.
    pub fn push_slice(&mut self, text: &[u8], source: Range<usize>) -> Result<()> {
        self.push(&[&text[source.clone()]], source)
    }

    /// Adds a token that stands for some bytes of its string, and is spelled as these parts.
    pub fn push(&mut self, parts: &[&[u8]], source: Range<usize>) -> Result<()> {
        let mut text = room(parts.iter().map(|part| part.len()).sum())?;
        parts.iter().for_each(|part| text.extend_from_slice(part));
        self.bytes += size_of::<Token>() + text.len();
        self.tokens.push(Token { text, source });

        if self.tokens.len().is_multiple_of(TOKENS_PER_CHECK) {
            account::admit(self.bytes)?;
            stop::check()?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Takes back all but so many tokens.
    pub fn truncate(&mut self, count: usize) {
        self.tokens.truncate(count);
    }
}

/// Adds the tokens of one string, of which it is given the position and the bytes.
pub type Split<'a> = dyn Fn(usize, &[u8], &mut Tokens) -> Result<()> + Sync + 'a;

/// The tokens of a whole batch.
pub struct Batch(Vec<Tokens>);

impl Batch {
    /// The shapes of [`Self::into_outputs`].
    pub fn shapes() -> Vec<Shape> {
        vec![Shape::of_rank(1); 4]
    }

    /// Splits each string of a tensor. `nanos_per_byte` is a rough estimate of the time for that.
    pub fn new(
        strings: &Tensor,
        workers: &dyn Workers,
        nanos_per_byte: usize,
        split: &Split,
    ) -> Result<Self> {
        let strings = strings.data::<Text>();
        let nanos = strings.iter().map(Text::len).sum::<usize>() * nanos_per_byte;
        let split_range = |positions: Range<usize>| {
            let mut tokens = Tokens { row_lengths: room(positions.len())?, ..Tokens::default() };
            for position in positions {
                let earlier = tokens.len();
                split(position, &strings[position], &mut tokens)?;
                tokens.row_lengths.push(tokens.len() - earlier);
            }
            Ok(tokens)
        };
        map_ranges(workers, strings.len(), nanos, split_range).map(Self)
    }

    /// The tokens, their rows, their starts and their ends. The last three are int64.
    pub fn into_outputs(self, format: RowFormat) -> Result<Vec<Tensor>> {
        let lengths = self.0.iter().flat_map(|part| &part.row_lengths).copied();
        let rows = match format {
            RowFormat::Splits => Splits::of_lengths(lengths)?.tensor(DType::I64)?,
            RowFormat::Lengths => index_vector(DType::I64, &Vec::from_iter(lengths))?,
        };

        let shape = [self.0.iter().map(Tokens::len).sum()];
        let sources = || self.0.iter().flat_map(|part| &part.tokens).map(|token| &token.source);
        let starts = collect(&shape, sources().map(|source| Ok(source.start as i64)))?;
        let ends = collect(&shape, sources().map(|source| Ok(source.end as i64)))?;
        let tokens = self.0.into_iter().flat_map(|part| part.tokens);
        Ok(vec![collect(&shape, tokens.map(|token| Ok(token.text)))?, rows, starts, ends])
    }
}
