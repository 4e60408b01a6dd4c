//! Matching and rewriting with regular expressions, by the rules of RE2, which TensorFlow uses.

use std::sync::{Arc, Mutex};

use regex::bytes::{CaptureLocations, Match, Regex};
use tenon_core::pattern::{SAME_SHAPE, SCALAR, match_shapes};
use tenon_core::{Bool, Environment, Fact, Result, Shape, Tensor, Text, error, lock, stack};

use super::each::{map_strings, map_strings_in_parallel};
use super::quote::quoted;
use super::re2;
use crate::kernel::HostKernel;
use crate::unicode::first_character;

const NANOS_PER_BYTE: usize = 3;

/// Tells whether a pattern matches the whole of each string. It takes strings and the pattern.
#[derive(Default)]
pub struct RegexFullMatch {
    cache: RegexCache,
}

impl HostKernel for RegexFullMatch {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let sizes = match_shapes(inputs, &[SAME_SHAPE, SCALAR], "the pattern must be a scalar")?;
        Ok(vec![sizes.shape(SAME_SHAPE)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let regex = &self.cache.get(&inputs[1].data::<Text>()[0], Anchoring::WholeText)?.regex;
        Ok(vec![map_strings(&inputs[0], &|text| Ok(Bool::from(regex.is_match(text))))?])
    }
}

/// Replaces what a pattern matches in each string. It takes strings, the pattern and the rewrite.
///
/// In the rewrite, `\0` stands for the match, `\1` to `\9` for its groups, and `\\` for a backslash.
pub struct RegexReplace {
    replaces_all: bool,
    cache: RegexCache,
}

impl RegexReplace {
    /// One that replaces all matches in a string, or else only the first.
    pub fn new(replaces_all: bool) -> Self {
        Self { replaces_all, cache: RegexCache::default() }
    }

    fn replace(&self, regex: &Regex, rewrite: &Rewrite, text: &[u8]) -> Text {
        let mut output = Text::with_capacity(text.len());
        let mut groups = regex.capture_locations();
        let mut search_start = 0;
        let mut last_match_end = None;
        while search_start <= text.len() {
            // A search is faster if it need not find the groups.
            let found = match rewrite.highest_group {
                0 => regex.find_at(text, search_start),
                _ => regex.captures_read_at(&mut groups, text, search_start),
            };
            let Some(found) = found else { break };

            // RE2 takes no empty match right after another match, and goes on a character later.
            if found.is_empty() && last_match_end == Some(found.start()) {
                search_start += match first_character(&text[search_start..]) {
                    Some((Some(_), length)) => length,
                    _ => 1,
                };
                continue;
            }

            output.extend_from_slice(&text[last_match_end.unwrap_or(0)..found.start()]);
            rewrite.append(text, found, &groups, &mut output);
            search_start = found.end();
            last_match_end = Some(found.end());
            if !self.replaces_all {
                break;
            }
        }
        output.extend_from_slice(&text[last_match_end.unwrap_or(0)..]);
        output
    }
}

impl HostKernel for RegexReplace {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "the pattern and the rewrite must be scalars";
        Ok(vec![match_shapes(inputs, &[SAME_SHAPE, SCALAR, SCALAR], complaint)?.shape(SAME_SHAPE)])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let regex = &self.cache.get(&inputs[1].data::<Text>()[0], Anchoring::Anywhere)?.regex;
        let rewrite = Rewrite::parse(&inputs[2].data::<Text>()[0]);

        // TensorFlow ignores RE2's report of a bad rewrite, so a model may rely on what RE2 has
        // done by then. That is nothing, except that a global replacement uses the valid start of a
        // rewrite with a bad escape.
        let lacks_group = rewrite.highest_group >= regex.captures_len();
        if lacks_group || (rewrite.has_bad_escape && !self.replaces_all) {
            return Ok(vec![inputs[0].clone()]);
        }
        let replace = |text: &[u8]| Ok(self.replace(regex, &rewrite, text));
        Ok(vec![map_strings_in_parallel(
            &inputs[0],
            environment.workers,
            NANOS_PER_BYTE,
            &replace,
        )?])
    }
}

/// Where in a text a pattern must match.
#[derive(Clone, Copy)]
pub enum Anchoring {
    Anywhere,
    WholeText,
}

/// Keeps a kernel's latest pattern, which is nearly always its next one too.
#[derive(Default)]
pub struct RegexCache(Mutex<Option<Arc<Compiled>>>);

pub struct Compiled {
    pattern: Text,
    pub regex: Regex,
    /// Whether the first group is all of every match. A search is faster if it need not find groups.
    pub is_one_group: bool,
}

impl RegexCache {
    /// The anchoring must be the same in all calls.
    pub fn get(&self, pattern: &[u8], anchoring: Anchoring) -> Result<Arc<Compiled>> {
        let mut latest = lock(&self.0);
        if let Some(compiled) = &*latest
            && compiled.pattern == pattern
        {
            return Ok(compiled.clone());
        }

        // Compiling recurses as deep as the pattern nests, and the caller's stack may be small.
        let regex = stack::deep(|| compile(pattern, anchoring))
            .map_err(|error| error.context(format_args!("bad pattern {}", quoted(pattern))))?;
        let is_one_group = re2::is_one_group(pattern);
        let compiled = Arc::new(Compiled { pattern: pattern.to_vec(), regex, is_one_group });
        Ok(latest.insert(compiled).clone())
    }
}

fn compile(pattern: &[u8], anchoring: Anchoring) -> Result<Regex> {
    let pattern = str::from_utf8(pattern).map_err(|why| error!(InvalidArgument, "{why}"))?;
    let translated = re2::translate(pattern)?;
    let anchored = match anchoring {
        Anchoring::Anywhere => translated,
        Anchoring::WholeText => format!(r"\A(?:{translated})\z"),
    };
    Regex::new(&anchored).map_err(|why| {
        // The lines before the last show the translation, which the user never wrote.
        let why = why.to_string();
        error!(InvalidArgument, "{}", why.rsplit("error: ").next().unwrap_or(&why))
    })
}

/// The parsed text that takes the place of a match.
#[derive(Default)]
struct Rewrite {
    /// All that comes before the first bad escape.
    pieces: Vec<Piece>,
    /// The highest group that the text names, also after a bad escape.
    highest_group: usize,
    has_bad_escape: bool,
}

enum Piece {
    Byte(u8),
    Group(usize),
}

impl Rewrite {
    fn parse(text: &[u8]) -> Self {
        let mut rewrite = Self::default();
        let mut bytes = text.iter().copied();
        while let Some(byte) = bytes.next() {
            if byte != b'\\' {
                rewrite.push(Piece::Byte(byte));
                continue;
            }
            match bytes.next() {
                Some(b'\\') => rewrite.push(Piece::Byte(b'\\')),
                Some(digit @ b'0'..=b'9') => rewrite.push(Piece::Group(usize::from(digit - b'0'))),
                _ => rewrite.has_bad_escape = true,
            }
        }
        rewrite
    }

    fn push(&mut self, piece: Piece) {
        if let Piece::Group(group) = piece {
            self.highest_group = self.highest_group.max(group);
        }
        if !self.has_bad_escape {
            self.pieces.push(piece);
        }
    }

    /// Appends the replacement of one match in a text. A group that did not match is empty.
    fn append(&self, text: &[u8], found: Match, groups: &CaptureLocations, output: &mut Text) {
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
    }
}
