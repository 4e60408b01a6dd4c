//! Fuzzes the models of tokenizers: SentencePiece's message, and the FlatBuffers of the fast ones.
//!
//! An input takes the place of the model in the recorded case whose own model is most like it. The
//! case then runs with no passes, and must end in results or in errors that are not internal.

#![no_main]

use tenon_fuzz::properties::tokenizers::{TOKENIZERS, Tokenizer};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let equal_bytes = |tokenizer: &&Tokenizer| {
        tokenizer.model.iter().zip(input).filter(|(a, b)| a == b && **a != 0).count()
    };
    TOKENIZERS.iter().max_by_key(equal_bytes).unwrap().run_with(input);
});
