//! SentencePiece (Kudo and Richardson, 2018), as version 0.1.96 behaves, which TensorFlow Text has.
//!
//! A text is first normalised, which also turns its spaces into `▁`. The result is cut into the
//! *pieces* of the vocabulary, by one of four algorithms.
//!
//! | Module | Its job |
//! |---|---|
//! | `kernels` | the kernels, and how a session keeps a model |
//! | `model`, `vocabulary`, `trie` | the parsed model |
//! | `normalizer` | the text that is cut, and where each of its bytes came from |
//! | `encoder`, `decoder` | from a text to tokens, and back |
//! | `unigram` | the cut whose pieces have the greatest sum of scores |
//! | `lattice`, `best_cuts` | random cuts, and the next best ones |
//! | `bpe` | the cut that merging pairs of pieces leads to |

mod best_cuts;
mod bpe;
mod decoder;
mod encoder;
mod kernels;
mod lattice;
mod model;
mod normalizer;
mod trie;
mod unigram;
mod vocabulary;

pub use kernels::{Declaration, Detokenize, Lookup, Question, Tokenize};
