//! The tokenizers of TensorFlow Text that have no serialized model, and what is done with tokens.
//!
//! A tokenizer takes a batch of strings and gives the tokens of all of them as one vector. *Row
//! splits* beside it tell where the tokens of each string start, and *offsets* where each token
//! starts and ends in its string.

mod binarize;
mod bytes;
mod code_points;
mod labelled;
mod ngrams;
mod regex_split;
mod sentences;
mod tokens;
mod trim;
mod whitespace;
mod wordpiece;

pub use binarize::Binarize;
pub use bytes::{SplitAtOffsets, SplitIntoBytes};
pub use code_points::SplitCodePoints;
pub use labelled::{SplitByLabels, SplitByLogits};
pub use ngrams::JoinWindows;
pub use regex_split::RegexSplit;
pub use sentences::{FragmentsOfTexts, FragmentsOfTokens};
pub use tokens::RowFormat;
pub use trim::RoundRobin;
pub use whitespace::SplitAtWhitespace;
pub use wordpiece::Wordpiece;
