//! Runs a tokenizer over a batch, on the session's threads, and makes tensors of its results.

use std::ops::Range;

use tenon_core::{DType, Dim, Fact, Result, Shape, Tensor, Text, Workers, account};

use super::limits::{Watch, push};
use crate::elements::collect;
use crate::integers::index_vector;
use crate::parallel::map_ranges;
use crate::sparse::splits::Splits;

/// Rough costs, which decide whether a batch is worth several threads.
const NANOS_PER_TEXT: usize = 50;
const NANOS_PER_BYTE: usize = 15;
const NANOS_PER_DECODED_TOKEN: usize = 20;

/// An output of a tokenizer. Each is a vector, and all but those about rows have an element for
/// each token.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    /// The ids, as int32 or int64.
    Ids(DType),
    /// The tokens as strings.
    Pieces,
    /// The splits that cut the tokens into a row for each text, as int32 or int64.
    RowSplits(DType),
    /// How many tokens each text has, as int64.
    RowLengths,
    /// The byte of its text at which each token starts, as int64.
    Starts,
    /// The byte after each token, as int64.
    Ends,
}

impl Output {
    /// The type of its elements.
    pub fn dtype(self) -> DType {
        match self {
            Self::Ids(dtype) | Self::RowSplits(dtype) => dtype,
            Self::Pieces => DType::String,
            Self::RowLengths | Self::Starts | Self::Ends => DType::I64,
        }
    }
}

/// The shapes of a tokenizer's outputs, for so many rows.
pub fn token_shapes(outputs: &[Output], rows: Dim) -> Vec<Shape> {
    let shape = |output: &Output| match output {
        Output::RowSplits(_) => vec![rows + Dim::ONE].into(),
        _ => Shape::of_rank(1),
    };
    outputs.iter().map(shape).collect()
}

/// The shape of a detokenizer's output, which has a string for each row.
pub fn text_shape(row_splits: &Fact) -> Shape {
    let rows = row_splits.shape.count().size().and_then(|count| count.checked_sub(1));
    vec![rows.map_or(Dim::UNKNOWN, Dim::from)].into()
}

struct Token {
    id: i32,
    span: Range<usize>,
}

/// The tokens of some neighbouring texts.
#[derive(Default)]
pub struct Tokens {
    tokens: Vec<Token>,
    /// Each token as a string, if an output needs that.
    pieces: Option<Vec<Text>>,
    piece_bytes: usize,
    row_lengths: Vec<usize>,
    /// The first token of the row that is being written.
    row_start: usize,
    watch: Watch,
}

impl Tokens {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Adds a token, which stands for a span of the text. Its string is the parts, joined.
    #[inline]
    pub fn push(&mut self, id: i32, span: Range<usize>, parts: [&[u8]; 2]) -> Result<()> {
        push(&mut self.tokens, Token { id, span })?;
        if self.pieces.is_some() { self.spell(parts) } else { Ok(()) }
    }

    /// Adds a token that has no id.
    pub fn push_piece(&mut self, parts: [&[u8]; 2], span: Range<usize>) -> Result<()> {
        self.push(0, span, parts)
    }

    /// Adds a token that has no id, and is a span of the text as it stands.
    pub fn push_slice(&mut self, text: &[u8], span: Range<usize>) -> Result<()> {
        self.push_piece([&text[span.clone()], b""], span)
    }

    fn spell(&mut self, parts: [&[u8]; 2]) -> Result<()> {
        self.watch.step()?;
        self.piece_bytes += parts[0].len() + parts[1].len();
        account::admit(self.piece_bytes)?;
        push(self.pieces.get_or_insert_default(), parts.concat())
    }

    /// Takes back all tokens but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        self.tokens.truncate(count);
        if let Some(pieces) = &mut self.pieces {
            pieces.truncate(count);
        }
    }

    /// Reverses the row that is being written.
    pub fn reverse_row(&mut self) {
        self.tokens[self.row_start..].reverse();
        if let Some(pieces) = &mut self.pieces {
            pieces[self.row_start..].reverse();
        }
    }

    pub fn end_row(&mut self) -> Result<()> {
        let length = self.len() - self.row_start;
        self.row_start = self.len();
        push(&mut self.row_lengths, length)
    }
}

/// The rough time that one thread takes for these texts.
pub fn nanos_for(texts: &[Text]) -> usize {
    texts.iter().map(|text| NANOS_PER_TEXT + text.len() * NANOS_PER_BYTE).sum()
}

/// Tokenizes a batch. `tokenize` writes the rows of the texts in a range.
pub fn tokenize_batch(
    texts: &[Text],
    outputs: &[Output],
    workers: &dyn Workers,
    tokenize: &(dyn Fn(Range<usize>, &mut Tokens) -> Result<()> + Sync),
) -> Result<Vec<Tensor>> {
    let mut parts = map_ranges(workers, texts.len(), nanos_for(texts), |range| {
        let pieces = outputs.contains(&Output::Pieces).then(Vec::new);
        let mut tokens = Tokens { pieces, ..Tokens::default() };
        tokenize(range, &mut tokens)?;
        Ok(tokens)
    })?;
    outputs.iter().map(|&output| gather(&mut parts, output)).collect()
}

/// One output, from the tokens of all ranges.
fn gather(parts: &mut [Tokens], output: Output) -> Result<Tensor> {
    let lengths = parts.iter().flat_map(|part| &part.row_lengths).copied();
    match output {
        Output::RowSplits(dtype) => return Splits::of_lengths(lengths)?.tensor(dtype),
        Output::RowLengths => return index_vector(DType::I64, &Vec::from_iter(lengths)),
        _ => {}
    }

    let mut tensor = Tensor::zeros(output.dtype(), &[parts.iter().map(Tokens::len).sum()])?;
    let mut start = 0;
    for Tokens { tokens, pieces, .. } in parts {
        let range = start..start + tokens.len();
        start = range.end;
        match output {
            Output::Pieces => {
                tensor.data_mut()[range].swap_with_slice(pieces.get_or_insert_default());
            }
            Output::Ids(DType::I32) => {
                fill(&mut tensor.data_mut()[range], tokens, |token| token.id)
            }
            _ => fill(&mut tensor.data_mut()[range], tokens, |token| match output {
                Output::Starts => token.span.start as i64,
                Output::Ends => token.span.end as i64,
                _ => token.id.into(),
            }),
        }
    }
    Ok(tensor)
}

fn fill<T>(slots: &mut [T], tokens: &[Token], field: impl Fn(&Token) -> T) {
    for (slot, token) in slots.iter_mut().zip(tokens) {
        *slot = field(token);
    }
}

/// Makes a string of each row of so many tokens. `detokenize` writes that of the tokens in a range.
pub fn detokenize_batch(
    token_count: usize,
    row_splits: &Tensor,
    workers: &dyn Workers,
    detokenize: &(dyn Fn(Range<usize>, &mut Text) -> Result<()> + Sync),
) -> Result<Vec<Tensor>> {
    let splits = Splits::within(row_splits, token_count)?;
    let nanos = splits.len() * NANOS_PER_TEXT + token_count * NANOS_PER_DECODED_TOKEN;
    let parts = map_ranges(workers, splits.len(), nanos, |rows| {
        let mut texts = Texts::default();
        let mut text = Text::new();
        let mut watch = Watch::default();
        for row in rows {
            watch.step()?;
            text.clear();
            detokenize(splits.row(row), &mut text)?;
            texts.push(&text)?;
        }
        Ok(texts)
    })?;
    Ok(vec![Texts::into_tensor(parts)?])
}

/// Some neighbouring strings of an output, which together keep to the session's memory limit.
#[derive(Default)]
pub struct Texts {
    texts: Vec<Text>,
    bytes: usize,
}

impl Texts {
    pub fn push(&mut self, text: &[u8]) -> Result<()> {
        self.bytes += text.len();
        account::admit(self.bytes)?;
        push(&mut self.texts, text.to_vec())
    }

    /// The vector of all parts' strings.
    pub fn into_tensor(parts: Vec<Self>) -> Result<Tensor> {
        let count = parts.iter().map(|part| part.texts.len()).sum();
        collect(&[count], parts.into_iter().flat_map(|part| part.texts).map(Ok))
    }
}
