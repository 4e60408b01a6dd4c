//! The kernels that find the fragments of texts and of rows of tokens.
//!
//! Both give five int64 vectors: the fragments' starts, ends and properties, the position of each
//! one's terminal mark or -1, and the number of fragments in each document.

use std::ops::Range;

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{Pattern, VECTOR, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, ensure};

use super::emoticons::emoticon_length;
use super::fragments::{Document, Fragment, find_fragments};
use super::marks::Mark;
use crate::elements::collect;
use crate::inputs::unpack;
use crate::integers::{index_vector, sizes};
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;
use crate::text::Encoding;
use crate::unicode::first_character;

const OUTPUT_COUNT: usize = 5;
const DOTS: &[u8] = b"...";

/// The bits of a token's properties that matter here.
const EMOTICON: i64 = 0x80;
const ACRONYM: i64 = 0x100;

/// Finds the fragments of each string of a vector, by their bytes.
pub struct FragmentsOfTexts;

impl HostKernel for FragmentsOfTexts {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        match_shapes(inputs, &[VECTOR], "the documents must be a vector")?;
        Ok(vec![Shape::of_rank(1); OUTPUT_COUNT])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let mut found = Found::default();
        inputs[0].data::<Text>().iter().for_each(|text| found.add(&Bytes(text)));
        found.outputs()
    }
}

/// Finds the fragments of rows of tokens, by their positions in the rows.
///
/// It takes the rows' lengths, and the tokens' starts, ends, strings and properties.
pub struct FragmentsOfTokens(pub Encoding);

impl HostKernel for FragmentsOfTokens {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let each: &Pattern = &[Axis('n')];
        let complaint = "the inputs must be vectors, with one length for all but the first";
        match_shapes(inputs, &[VECTOR, each, each, each, each], complaint)?;
        Ok(vec![Shape::of_rank(1); OUTPUT_COUNT])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [lengths, _, _, words, properties] = unpack(&inputs);
        let rows = Splits::of_lengths(sizes(lengths, "row lengths")?)?;
        ensure!(rows.total() == words.len(), "the rows have {} tokens, not {words}", rows.total());

        let mut found = Found::default();
        for row in rows.iter() {
            let tokens = words.data::<Text>()[row.clone()].iter().zip(&properties.data()[row]);
            let tokens = tokens.map(|(word, &properties)| Token::new(word, properties, self.0));
            found.add(&Vec::from_iter(tokens));
        }
        found.outputs()
    }
}

#[derive(Default)]
struct Found {
    fragments: Vec<Fragment>,
    row_lengths: Vec<usize>,
}

impl Found {
    fn add(&mut self, document: &dyn Document) {
        let earlier = self.fragments.len();
        find_fragments(document, &mut self.fragments);
        self.row_lengths.push(self.fragments.len() - earlier);
    }

    fn outputs(self) -> Result<Vec<Tensor>> {
        let column = |field: fn(&Fragment) -> i64| {
            collect(&[self.fragments.len()], self.fragments.iter().map(field).map(Ok))
        };
        Ok(vec![
            column(|fragment| fragment.positions.start as i64)?,
            column(|fragment| fragment.positions.end as i64)?,
            column(|fragment| fragment.properties)?,
            column(|fragment| fragment.terminal.map_or(-1, |position| position as i64))?,
            index_vector(DType::I64, &self.row_lengths)?,
        ])
    }
}

struct Bytes<'a>(&'a [u8]);

impl Document for Bytes<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn mark(&self, position: usize) -> Mark {
        let rest = &self.0[position..];
        let (character, character_length) = first_character(rest).unwrap_or((None, 1));
        let is_dots = rest.starts_with(DOTS);
        let emoticon = emoticon_length(rest);
        let length = emoticon.unwrap_or(if is_dots { DOTS.len() } else { character_length });
        Mark::new(length, character, is_dots, emoticon.is_some())
    }

    fn acronym_length(&self, position: usize) -> Option<usize> {
        let pairs = self.0[position..].chunks_exact(2);
        let letters = pairs.take_while(|pair| matches!(pair, [b'A'..=b'Z', b'.'])).count();
        (letters > 1).then_some(2 * letters)
    }

    /// Only the first byte of a wide space is skipped, as in TensorFlow.
    fn is_skipped(&self, position: usize) -> bool {
        self.mark(position).character.is_some_and(char::is_whitespace)
    }

    /// TensorFlow never finds that in a text.
    fn starts_with_last_bracket(&self, _: Range<usize>) -> Option<bool> {
        None
    }

    /// In a text, TensorFlow takes the ambiguous mark itself.
    fn terminal_after(&self, ambiguous: usize, _: Range<usize>) -> usize {
        ambiguous
    }
}

struct Token {
    mark: Mark,
    is_acronym: bool,
}

impl Token {
    fn new(word: &[u8], properties: i64, encoding: Encoding) -> Self {
        let character = match encoding.decode(word)[..] {
            [only] => only.character,
            _ => None,
        };
        Self {
            mark: Mark::new(1, character, word == DOTS, properties & EMOTICON != 0),
            is_acronym: properties & ACRONYM != 0 && word.ends_with(b"."),
        }
    }
}

impl Document for Vec<Token> {
    fn len(&self) -> usize {
        self.len()
    }

    fn mark(&self, position: usize) -> Mark {
        self[position].mark
    }

    fn acronym_length(&self, position: usize) -> Option<usize> {
        self[position].is_acronym.then_some(1)
    }

    fn is_skipped(&self, _: usize) -> bool {
        false
    }

    fn starts_with_last_bracket(&self, fragment: Range<usize>) -> Option<bool> {
        self[fragment].iter().rposition(|token| token.mark.is_opening_bracket()).map(|it| it == 0)
    }

    fn terminal_after(&self, ambiguous: usize, terminals: Range<usize>) -> usize {
        if ambiguous + 1 < terminals.end { ambiguous + 1 } else { terminals.start }
    }
}
