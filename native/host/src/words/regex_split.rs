//! Splitting strings where a regular expression matches.

use std::ops::Range;

use regex::bytes::Regex;
use tenon_core::pattern::{ANY_SHAPE, SCALAR, match_shapes};
use tenon_core::{Environment, Fact, Result, Shape, Tensor, Text, refuse};

use super::pieces::{ROW_SPLITS, piece_shapes, split_each};
use crate::kernel::HostKernel;
use crate::text::{Anchoring, Compiled, RegexCache, before_zero, quoted};
use crate::tokens::batch::Tokens;

/// Splits strings at delimiters. It gives tokens, row splits, starts and ends.
///
/// It takes strings and two patterns. The first group of the first pattern is a delimiter. One that
/// the second pattern matches as a whole becomes a token too. A zero byte ends a string.
#[derive(Default)]
pub struct RegexSplit {
    delimiter: RegexCache,
    kept: RegexCache,
}

impl HostKernel for RegexSplit {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        match_shapes(inputs, &[ANY_SHAPE, SCALAR, SCALAR], "the patterns must be scalars")?;
        Ok(piece_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [delimiter, kept] = [1, 2].map(|input| &inputs[input].data::<Text>()[0]);
        let splitter = Splitter {
            delimiter: &*self.delimiter.get(delimiter, Anchoring::Anywhere)?,
            kept: &self.kept.get(kept, Anchoring::WholeText)?.regex,
            keeps_any: !kept.is_empty(),
        };
        let split = |_, text: &[u8], tokens: &mut Tokens| splitter.split(text, tokens);
        split_each(&inputs[0], ROW_SPLITS, environment.workers, &split)
    }
}

struct Splitter<'a> {
    delimiter: &'a Compiled,
    kept: &'a Regex,
    keeps_any: bool,
}

impl Splitter<'_> {
    fn split(&self, text: &[u8], tokens: &mut Tokens) -> Result<()> {
        let text = before_zero(text);

        // Each search sees only the rest of the text, so `^` matches after every delimiter.
        let mut start = 0;
        while let Some((group, match_end)) = self.find(&text[start..]) {
            if match_end == 0 {
                refuse!("an empty delimiter matches without end in {}", quoted(text));
            }
            let delimiter = start + group.start..start + group.end;
            if start < delimiter.start {
                tokens.push_slice(text, start..delimiter.start)?;
            }
            if self.keeps_any && self.kept.is_match(&text[delimiter.clone()]) {
                tokens.push_slice(text, delimiter)?;
            }
            start += match_end;
        }

        if start < text.len() {
            tokens.push_slice(text, start..text.len())?;
        }
        Ok(())
    }

    /// The first delimiter in a text, and the end of the match that it is part of.
    fn find(&self, text: &[u8]) -> Option<(Range<usize>, usize)> {
        // TensorFlow's Python puts every pattern in a group.
        if self.delimiter.is_one_group {
            return self.delimiter.regex.find(text).map(|found| (found.range(), found.end()));
        }
        let groups = self.delimiter.regex.captures(text)?;
        Some((groups.get(1)?.range(), groups.get_match().end()))
    }
}
