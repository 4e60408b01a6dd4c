//! Splitting rows of code points into tokens, at whitespace or where the script changes.

use tenon_core::{Environment, Fact, Result, Shape, Tensor};

use crate::elements::{room, vector};
use crate::integers::index_vector;
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;
use crate::unicode::ScriptFinder;

/// Splits rows of int32 code points into tokens. It takes the code points and their row splits.
///
/// It gives the code points of all tokens, and the splits that cut those into tokens. Then come the
/// int64 starts and ends of the tokens in their rows, and the splits that cut the tokens into rows.
#[derive(Clone, Copy, PartialEq)]
pub enum SplitCodePoints {
    /// At whitespace, which is dropped.
    AtWhitespace,
    /// Where the script changes. Whitespace is dropped. It has the script of digits and
    /// punctuation, so it does not separate those.
    ByScript,
    /// Where the script changes, and around whitespace, which makes tokens of its own.
    ByScriptAndWhitespace,
}

impl HostKernel for SplitCodePoints {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::of_rank(1); 5])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let codes = inputs[0].data::<i32>();
        let rows = Splits::within(&inputs[1], codes.len())?;

        let mut tokens = CodeTokens { codes: room(codes.len())?, ..CodeTokens::default() };
        let mut row_splits = room(rows.len() + 1)?;
        row_splits.push(0);
        for row in rows.iter() {
            self.split(&codes[row], &mut tokens);
            row_splits.push(tokens.starts.len());
        }
        tokens.splits.push(tokens.codes.len());

        let splits_dtype = inputs[1].dtype();
        Ok(vec![
            vector(tokens.codes)?,
            index_vector(splits_dtype, &tokens.splits)?,
            vector(tokens.starts)?,
            vector(tokens.ends)?,
            index_vector(splits_dtype, &row_splits)?,
        ])
    }
}

#[derive(Default)]
struct CodeTokens {
    codes: Vec<i32>,
    /// Where each token starts in `codes`.
    splits: Vec<usize>,
    starts: Vec<i64>,
    ends: Vec<i64>,
}

impl SplitCodePoints {
    fn split(self, row: &[i32], tokens: &mut CodeTokens) {
        let mut finder = ScriptFinder::default();
        // A token ends where the kind of its characters changes.
        let mut latest_kind = None;
        let mut is_in_token = false;
        for (position, &code) in (0..).zip(row) {
            let is_space = char::from_u32(code as u32).is_some_and(char::is_whitespace);
            let kind = match self {
                Self::AtWhitespace => (0, is_space),
                Self::ByScript => (finder.script(code), false),
                Self::ByScriptAndWhitespace => (finder.script(code), is_space),
            };
            is_in_token &= latest_kind.replace(kind) == Some(kind);
            if is_space && self != Self::ByScriptAndWhitespace {
                continue;
            }

            if is_in_token {
                tokens.ends.pop();
            } else {
                tokens.splits.push(tokens.codes.len());
                tokens.starts.push(position);
            }
            tokens.ends.push(position + 1);
            tokens.codes.push(code);
            is_in_token = true;
        }
    }
}
