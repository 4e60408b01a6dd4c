//! What all tokenizers share.
//!
//! A tokenizer takes a batch of strings and gives the tokens of all of them as one vector. *Row
//! splits* beside it tell where the tokens of each string start, and *offsets* where each token
//! starts and ends in its string.

pub(crate) mod batch;
pub(crate) mod limits;

pub use batch::Output;
