//! TensorFlow Text's tokenizers that carry a serialized model.
//!
//! | Module | Its job |
//! |---|---|
//! | [`sentencepiece`] | SentencePiece, whose model is a message that a session parses once |
//! | [`fast`] | the tokenizers whose model is a FlatBuffer in a tensor, which is read in place |
//! | `darts` | the serialized tries that both kinds of model hold |
//! | `characters` | reading UTF-8, and the classes of characters |
//! | `chance` | random choices, for tokenizers that sample |

mod chance;
mod characters;
mod darts;
pub mod fast;
pub mod sentencepiece;
