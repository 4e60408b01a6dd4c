//! Between spans of a text and tags of its tokens.
//!
//! A tag is `O` for a token outside all spans. Otherwise it is the span's type after `B-`, `I-` or
//! `E-`, for the span's beginning, inside and end, or after `S-` if the token is the whole span.

use std::ops::Range;

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{Pattern, SCALAR, match_shapes};
use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, Text, account, ensure};

use crate::elements::{collect, room, vector};
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;

const TOKENS: &Pattern = &[Axis('t')];
const SPANS: &Pattern = &[Axis('s')];
const ROWS: &Pattern = &[Axis('r')];

const OUTSIDE: &[u8] = b"O";
const BEGINNING: &[u8] = b"B-";
const INSIDE: &[u8] = b"I-";
const END: &[u8] = b"E-";
const SINGLE: &[u8] = b"S-";

/// Tags each token by the spans that it overlaps. Tokens and spans must ascend in each row.
///
/// It takes the tokens' int32 starts and ends, the spans' starts, ends and types, and row splits for
/// each of those five. Last comes a boolean that is true if a token that reaches out of a span is
/// outside it.
pub struct SpansToTags;

impl HostKernel for SpansToTags {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let patterns = [TOKENS, TOKENS, SPANS, SPANS, SPANS, ROWS, ROWS, ROWS, ROWS, ROWS, SCALAR];
        let complaint = "the vectors of the tokens, of the spans and of the splits must each agree";
        match_shapes(inputs, &patterns, complaint)?;
        Ok(vec![Shape::of_rank(1)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let token_rows = common_splits(&inputs[5..7], inputs[0].len())?;
        let span_rows = common_splits(&inputs[7..10], inputs[2].len())?;
        let spans = Spans {
            offsets: offsets(&inputs[2], &inputs[3])?,
            types: inputs[4].data(),
            is_strict: inputs[10].data::<Bool>()[0].get(),
        };
        let tokens = offsets(&inputs[0], &inputs[1])?;

        let mut tags = room(tokens.len())?;
        let mut bytes = 0;
        for (token_row, mut unfinished) in token_rows.iter().zip(span_rows.iter()) {
            for token in &tokens[token_row] {
                let tag = spans.tag(token, &mut unfinished);
                // Many tokens may each copy one long type.
                bytes += tag.len();
                account::admit(bytes)?;
                tags.push(tag);
            }
        }
        Ok(vec![vector(tags)?])
    }
}

struct Spans<'a> {
    offsets: Vec<Range<i32>>,
    types: &'a [Text],
    is_strict: bool,
}

impl Spans<'_> {
    /// A token's tag. The spans that end within it or before it are taken from `unfinished`.
    fn tag(&self, token: &Range<i32>, unfinished: &mut Range<usize>) -> Text {
        // Of several spans that a token overlaps, the last decides.
        let mut tag = OUTSIDE.to_vec();
        while let Some(position) = unfinished.clone().next() {
            let span = &self.offsets[position];
            let tagged = |prefix: &[u8]| [prefix, &self.types[position]].concat();
            if token.end <= span.start {
                break;
            }
            if token.start >= span.end {
                unfinished.next();
                continue;
            }

            let starts_inside = token.start >= span.start;
            let ends_inside = token.end <= span.end;
            if token == span {
                unfinished.next();
                return tagged(SINGLE);
            } else if token.start <= span.start && ends_inside {
                return if self.is_strict && !starts_inside { tag } else { tagged(BEGINNING) };
            } else if token.end < span.end {
                return tagged(INSIDE);
            }

            unfinished.next();
            if starts_inside && self.is_strict && !ends_inside {
                break;
            }
            tag = tagged(if starts_inside { END } else { BEGINNING });
        }
        tag
    }
}

/// Finds the spans that tags stand for, also where the tags are not in a proper order.
///
/// It takes the tokens' int32 starts, ends and tags, and row splits for each of those. It gives the
/// spans' starts, ends, types and row splits.
pub struct TagsToSpans;

impl HostKernel for TagsToSpans {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "the vectors of the tokens and those of the splits must each agree";
        match_shapes(inputs, &[TOKENS, TOKENS, TOKENS, ROWS, ROWS, ROWS], complaint)?;
        Ok(vec![Shape::of_rank(1); 4])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let tokens = offsets(&inputs[0], &inputs[1])?;
        let tags = inputs[2].data::<Text>();
        let mut spans = Vec::new();
        let mut row_lengths = Vec::new();
        for row in common_splits(&inputs[3..], tokens.len())?.iter() {
            let earlier = spans.len();
            find_spans(&tokens[row.clone()], &tags[row], &mut spans);
            row_lengths.push(spans.len() - earlier);
        }

        let shape = [spans.len()];
        Ok(vec![
            collect(&shape, spans.iter().map(|(offsets, _)| Ok(offsets.start)))?,
            collect(&shape, spans.iter().map(|(offsets, _)| Ok(offsets.end)))?,
            collect(&shape, spans.iter().map(|(_, kind)| Ok(kind.to_vec())))?,
            Splits::of_lengths(row_lengths)?.tensor(DType::I64)?,
        ])
    }
}

/// A span's offsets, and its type, which is that of its last tag.
type Span<'a> = (Range<i32>, &'a [u8]);

fn find_spans<'a>(tokens: &[Range<i32>], tags: &'a [Text], spans: &mut Vec<Span<'a>>) {
    let mut open: Option<Span> = None;
    for (token, tag) in tokens.iter().zip(tags) {
        if tag.starts_with(OUTSIDE) {
            spans.extend(open.take());
            continue;
        }

        let (prefix, kind) = tag.split_at_checked(BEGINNING.len()).unwrap_or_default();
        if [BEGINNING, INSIDE, END, SINGLE].contains(&prefix) {
            let start = open.map_or(token.start, |(offsets, _)| offsets.start);
            open = Some((start..token.end, kind));
        } else if let Some((offsets, _)) = &mut open {
            offsets.end = token.end;
        }
        if [END, SINGLE].contains(&prefix) {
            spans.extend(open.take());
        }
    }
    spans.extend(open);
}

fn offsets(starts: &Tensor, ends: &Tensor) -> Result<Vec<Range<i32>>> {
    let mut ranges = room(starts.len())?;
    ranges.extend(starts.data::<i32>().iter().zip(ends.data()).map(|(&start, &end)| start..end));
    Ok(ranges)
}

/// The row splits that several vectors of `count` values must share.
fn common_splits(copies: &[Tensor], count: usize) -> Result<Splits> {
    ensure!(copies.iter().all(|copy| *copy == copies[0]), "the row splits differ");
    Splits::within(&copies[0], count)
}
