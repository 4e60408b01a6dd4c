//! Matching and rewriting with regular expressions, by RE2's rules.

use std::sync::{Arc, Mutex};

use regex::bytes::Regex;
use tenon_core::{Bool, Result, Tensor, Text, Value, error, lock, stack};

use super::{map, quoted, re2};
use crate::lower::{Context, pattern};

/// The node's inputs, and after them these attributes as constants.
fn inputs(cx: &Context, attrs: &[&str]) -> Result<Vec<Value>> {
    let mut inputs = cx.all_inputs()?;
    for name in attrs {
        inputs.push(cx.constant(Tensor::scalar(cx.attr::<&[u8]>(name)?.to_vec())));
    }
    Ok(inputs)
}

pub fn full_match(cx: &Context, attrs: &[&str]) -> Result<Vec<Value>> {
    let (shapes, last) = (pattern("*,->*", "the pattern must be a scalar"), Last::default());
    cx.host_of(&inputs(cx, attrs)?, cx.output_dtypes()?, shapes, move |inputs| {
        let regex = last.compile(&inputs[1], |pattern| format!(r"\A(?:{pattern})\z"))?;
        Ok(vec![map(&inputs[0], &|text| Ok(Bool::from(regex.is_match(text))))?])
    })
}

pub fn replace(cx: &Context, attrs: &[&str]) -> Result<Vec<Value>> {
    let shapes = pattern("*,,->*", "the pattern and the rewrite must be scalars");
    let (is_global, last) = (cx.attr::<bool>("replace_global")?, Last::default());
    cx.host_of(&inputs(cx, attrs)?, cx.output_dtypes()?, shapes, move |inputs| {
        let regex = last.compile(&inputs[1], |pattern| pattern)?;
        let rewrite = Rewrite::parse(&inputs[2].data::<Text>()[0]);
        // TensorFlow ignores RE2's report of a bad rewrite, so models may rest on what is left.
        if rewrite.last_group >= regex.captures_len() || (rewrite.is_cut_short && !is_global) {
            return Ok(vec![inputs[0].clone()]);
        }
        Ok(vec![map(&inputs[0], &|text| Ok(rewrite.apply(&regex, text, is_global)))?])
    })
}

/// A node's latest pattern, which is nearly always its next one too.
#[derive(Default)]
struct Last(Mutex<Option<(Text, Arc<Regex>)>>);

impl Last {
    fn compile(&self, pattern: &Tensor, frame: fn(String) -> String) -> Result<Arc<Regex>> {
        let pattern = &pattern.data::<Text>()[0];
        let mut last = lock(&self.0);
        if let Some((_, regex)) = last.as_ref().filter(|(last, _)| last == pattern) {
            return Ok(regex.clone());
        }
        let regex = stack::deep(|| compile(pattern, frame))
            .map_err(|error| error.context(format_args!("bad pattern {}", quoted(pattern))))?;
        Ok(last.insert((pattern.clone(), Arc::new(regex))).1.clone())
    }
}

fn compile(pattern: &[u8], frame: fn(String) -> String) -> Result<Regex> {
    let pattern = str::from_utf8(pattern).map_err(|why| error!(InvalidArgument, "{why}"))?;
    Regex::new(&frame(re2::translate(pattern)?)).map_err(|why| {
        // The lines before the last show the translation, which the user never wrote.
        let why = why.to_string();
        error!(InvalidArgument, "{}", why.rsplit("error: ").next().unwrap_or(&why))
    })
}

enum Piece {
    Byte(u8),
    Group(usize),
}

/// Text in which `\0` to `\9` stand for groups, and `\\` for a backslash.
#[derive(Default)]
struct Rewrite {
    pieces: Vec<Piece>,
    last_group: usize,
    /// Whether it ends early, at another escape.
    is_cut_short: bool,
}

impl Rewrite {
    fn parse(text: &[u8]) -> Self {
        let (mut rewrite, mut bytes) = (Self::default(), text.iter().copied());
        while let Some(byte) = bytes.next() {
            let piece = match if byte == b'\\' { bytes.next() } else { Some(b'\\') } {
                Some(b'\\') => Piece::Byte(byte),
                Some(digit @ b'0'..=b'9') => {
                    let group = usize::from(digit - b'0');
                    rewrite.last_group = rewrite.last_group.max(group);
                    Piece::Group(group)
                }
                _ => {
                    rewrite.is_cut_short = true;
                    continue;
                }
            };
            rewrite.pieces.extend((!rewrite.is_cut_short).then_some(piece));
        }
        rewrite
    }

    fn apply(&self, regex: &Regex, text: &[u8], is_global: bool) -> Text {
        let (mut output, mut groups) = (Text::with_capacity(text.len()), regex.capture_locations());
        // Where the search goes on, and the end of the latest match.
        let (mut from, mut done) = (0, None);
        while from <= text.len() {
            let found = match self.last_group {
                0 => regex.find_at(text, from),
                _ => regex.captures_read_at(&mut groups, text, from),
            };
            let Some(found) = found else { break };
            if found.is_empty() && done == Some(found.start()) {
                from += first_character_length(&text[from..]);
                continue;
            }
            output.extend_from_slice(&text[done.unwrap_or(0)..found.start()]);
            for piece in &self.pieces {
                match *piece {
                    Piece::Byte(byte) => output.push(byte),
                    Piece::Group(0) => output.extend_from_slice(found.as_bytes()),
                    Piece::Group(group) => {
                        let (start, end) = groups.get(group).unwrap_or_default();
                        output.extend_from_slice(&text[start..end]);
                    }
                }
            }
            (from, done) = (found.end(), Some(found.end()));
            if !is_global {
                break;
            }
        }
        output.extend_from_slice(&text[done.unwrap_or(0)..]);
        output
    }
}

/// One byte, unless valid UTF-8 comes first.
fn first_character_length(text: &[u8]) -> usize {
    let chunk = text[..text.len().min(4)].utf8_chunks().next();
    chunk.and_then(|chunk| chunk.valid().chars().next()).map_or(1, char::len_utf8)
}
