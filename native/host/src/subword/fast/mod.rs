//! The tokenizers whose model is an input: a FlatBuffer, as a vector of uint8.
//!
//! A model is read in place. A run finds its few arrays, and checks each index as it uses it. So a
//! model is never copied or verified whole, whether it is a constant, a variable or a feed.

mod bert_normalizer;
mod flatbuffer;
mod phrase;
mod sentencepiece;
mod shapes;
mod wordpiece;
mod wordpiece_model;

pub use bert_normalizer::BertNormalize;
pub use phrase::{PhraseDetokenize, PhraseTokenize};
pub use sentencepiece::{SentencepieceDetokenize, SentencepieceTokenize};
pub use wordpiece::{WordpieceDetokenize, WordpieceTokenize};
