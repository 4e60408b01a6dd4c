//! The tokenizers of TensorFlow Text that have no serialized model, and what is done with tokens.

mod binarize;
mod bytes;
mod code_points;
mod labelled;
mod ngrams;
mod pieces;
mod regex_split;
mod sentences;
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
pub use trim::RoundRobin;
pub use whitespace::SplitAtWhitespace;
pub use wordpiece::Wordpiece;
