//! Kernels between encoded strings and rows of code points.
//!
//! The rows are ragged: one vector has all the code points, and the *row splits* tell where each
//! string's row starts and the last one ends.

use tenon_core::pattern::{VECTOR, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, ensure, refuse};

use super::each::StringFunction;
use super::encoding::{Decoded, Encoding, OutputEncoding};
use super::quote::quoted;
use crate::elements::{collect, vector};
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;

/// What becomes of malformed input.
#[derive(Clone, Copy, PartialEq)]
pub enum OnError {
    /// The run fails.
    Fail,
    /// The replacement character takes its place.
    Replace,
    /// It is left out.
    Ignore,
}

/// What counts as an error in a text, and what is done about it.
#[derive(Clone, Copy)]
pub struct ErrorHandling {
    /// What becomes of malformed input.
    pub on_error: OnError,
    /// The character that takes the place of an error, usually U+FFFD.
    pub replacement: char,
    /// Whether the control characters below U+0020 are replaced or left out too.
    pub replaces_controls: bool,
}

impl ErrorHandling {
    /// What to put out for a character, or for a malformed sequence.
    fn repair(self, character: Option<char>) -> Option<char> {
        match character {
            Some(valid) if !(self.replaces_controls && is_control(valid)) => Some(valid),
            _ if self.on_error == OnError::Ignore => None,
            _ => Some(self.replacement),
        }
    }

    /// The offset and the character of all that is left of a text after its repair.
    fn decode(
        self,
        encoding: Encoding,
        text: &[u8],
    ) -> Result<impl Iterator<Item = (usize, char)>> {
        let decoded = encoding.decode(text);
        if self.on_error == OnError::Fail
            && let Some(malformed) = decoded.iter().find(|it| it.character.is_none())
        {
            refuse!("{} is malformed at byte {}", quoted(text), malformed.offset);
        }
        Ok(decoded.into_iter().filter_map(move |it| Some((it.offset, self.repair(it.character)?))))
    }
}

fn is_control(character: char) -> bool {
    character < ' '
}

/// Decodes strings into ragged rows. It gives the row splits, and then the int32 code points.
pub struct UnicodeDecode {
    /// The strings' encoding.
    pub encoding: Encoding,
    /// What is done about malformed strings.
    pub errors: ErrorHandling,
    /// The type of the row splits.
    pub splits_dtype: DType,
    /// Whether a third output has the byte offset of each character in its string.
    pub gives_offsets: bool,
}

impl HostKernel for UnicodeDecode {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        let output_count = if self.gives_offsets { 3 } else { 2 };
        Ok(vec![Shape::of_rank(1); output_count])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let mut row_lengths = Vec::new();
        let mut codes = Vec::new();
        let mut offsets = Vec::new();
        for text in inputs[0].data::<Text>() {
            let row_start = codes.len();
            for (offset, character) in self.errors.decode(self.encoding, text)? {
                codes.push(character as i32);
                offsets.push(offset as i64);
            }
            row_lengths.push(codes.len() - row_start);
        }

        let splits = Splits::of_lengths(row_lengths)?.tensor(self.splits_dtype)?;
        let mut outputs = vec![splits, vector(codes)?];
        if self.gives_offsets {
            outputs.push(vector(offsets)?);
        }
        Ok(outputs)
    }
}

/// Encodes each ragged row as a string. It takes the int32 code points, and then their row splits.
pub struct UnicodeEncode {
    /// The strings' encoding.
    pub encoding: OutputEncoding,
    /// What is done about numbers that are not characters.
    pub errors: ErrorHandling,
}

impl UnicodeEncode {
    fn encode(&self, codes: &[i32]) -> Result<Text> {
        let mut text = Text::with_capacity(codes.len());
        for &code in codes {
            let character = char::from_u32(code as u32);
            if character.is_none() && self.errors.on_error == OnError::Fail {
                refuse!("{code} is not a character");
            }
            if let Some(character) = self.errors.repair(character) {
                self.encoding.append(character, &mut text);
            }
        }
        Ok(text)
    }
}

impl HostKernel for UnicodeEncode {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "the code points and their splits must be vectors";
        match_shapes(inputs, &[VECTOR, VECTOR], complaint)?;
        Ok(vec![Shape::of_rank(1)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let codes = inputs[0].data::<i32>();
        let rows = Splits::covering(&inputs[1], codes.len())?;
        let strings = rows.iter().map(|row| self.encode(&codes[row]));
        Ok(vec![collect(&[rows.len()], strings)?])
    }
}

/// Changes a string from one encoding to another.
pub struct UnicodeTranscode {
    /// The encoding that is read.
    pub from: Encoding,
    /// The encoding that is written.
    pub to: OutputEncoding,
    /// What is done about malformed strings.
    pub errors: ErrorHandling,
}

impl StringFunction for UnicodeTranscode {
    type Output = Text;

    fn apply(&self, text: &[u8]) -> Result<Text> {
        // Strict decoding replaces control characters, but strict transcoding refuses them.
        if self.errors.on_error == OnError::Fail && self.errors.replaces_controls {
            let is_refused = |decoded: &Decoded| decoded.character.is_some_and(is_control);
            let has_control = self.from.decode(text).iter().any(is_refused);
            ensure!(!has_control, "{} has a control character", quoted(text));
        }

        let mut output = Text::new();
        for (_, character) in self.errors.decode(self.from, text)? {
            self.to.append(character, &mut output);
        }
        Ok(output)
    }
}
