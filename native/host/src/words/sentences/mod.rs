//! Cuts documents into *fragments*, each of which ends where a sentence may end.
//!
//! A fragment's *ending* is some terminal marks, such as `?!`, and then some closing ones, such as
//! `)`. A document is either a text or a row of tokens, and its positions are bytes or tokens.

mod emoticons;
mod fragments;
mod kernels;
mod marks;

pub use kernels::{FragmentsOfTexts, FragmentsOfTokens};
