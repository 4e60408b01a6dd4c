//! TensorFlow Text's tokenizers that carry a serialized model. Their kernels are in
//! [`tenon_host::subword`].

use std::sync::Arc;

use tenon_core::{DType, Result, Value, ensure};
use tenon_host::HostKernel;
use tenon_host::subword::fast;
use tenon_host::subword::sentencepiece::{Declaration, Detokenize, Lookup, Question, Tokenize};
use tenon_host::tokens::Output;

use super::Rule::{Any, Many};
use super::Table;
use crate::lower::{Context, Lowered, Resource};

pub const OPS: Table = &[
    ("FastBertNormalize", Many(fast_bert_normalize)),
    ("FastWordpieceTokenizeWithOffsets", Many(fast_wordpiece_tokenize)),
    ("PhraseTokenize", Many(|cx| cx.on_host(fast::PhraseTokenize))),
    ("SentencepieceDetokenizeOp", Many(|cx| on_model(cx, Detokenize(declaration(cx)?)))),
    ("SentencepieceIdToStringOp", Many(|cx| look_up(cx, Question::Pieces))),
    ("SentencepieceOp", Any(declare)),
    ("SentencepieceStringToIdOp", Many(|cx| look_up(cx, Question::Ids))),
    ("SentencepieceTokenizeOp", Many(tokenize)),
    ("SentencepieceTokenizeWithOffsetsOp", Many(tokenize)),
    ("SentencepieceVocabSizeOp", Many(|cx| look_up(cx, Question::Size))),
    ("TFText>FastSentencepieceDetokenize", Many(|cx| cx.on_host(fast::SentencepieceDetokenize))),
    ("TFText>FastSentencepieceTokenize", Many(fast_sentencepiece_tokenize)),
    ("TFText>FastWordpieceDetokenize", Many(|cx| cx.on_host(fast::WordpieceDetokenize))),
    ("TFText>PhraseDetokenize", Many(|cx| cx.on_host(fast::PhraseDetokenize))),
];

/// Declares a SentencePiece model, which is not parsed until a run needs it.
fn declare(cx: &Context) -> Result<Vec<Lowered>> {
    let name = cx.resource_name()?;
    let serialized = cx.attr::<&[u8]>("model")?.to_vec();
    let resource = Resource::new(name.clone(), Declaration { name, serialized });
    Ok(vec![Lowered::Resource(Box::new(resource))])
}

fn declaration(cx: &Context) -> Result<Arc<Declaration>> {
    cx.resource(0, "a SentencePiece model")
}

/// Adds a kernel that takes the node's inputs after the model's handle.
fn on_model(cx: &Context, kernel: impl HostKernel) -> Result<Vec<Value>> {
    let inputs = (1..cx.input_count()).map(|position| cx.input(position));
    cx.on_host_with(kernel, &inputs.collect::<Result<Vec<_>>>()?, cx.output_dtypes()?)
}

fn look_up(cx: &Context, question: Question) -> Result<Vec<Value>> {
    on_model(cx, Lookup { declaration: declaration(cx)?, question })
}

/// The outputs of an op that tokenizes with SentencePiece: tokens, row splits and perhaps offsets.
fn sentencepiece_outputs(cx: &Context) -> Result<Vec<Output>> {
    let dtypes = cx.output_dtypes()?;
    let tokens = if dtypes[0] == DType::String { Output::Pieces } else { Output::Ids(dtypes[0]) };
    Ok([tokens, Output::RowSplits(dtypes[1]), Output::Starts, Output::Ends][..dtypes.len()].into())
}

fn tokenize(cx: &Context) -> Result<Vec<Value>> {
    let kernel = Tokenize {
        declaration: declaration(cx)?,
        outputs: sentencepiece_outputs(cx)?,
        returns_several: cx.attr("return_nbest")?,
    };
    on_model(cx, kernel)
}

fn fast_sentencepiece_tokenize(cx: &Context) -> Result<Vec<Value>> {
    let outputs = sentencepiece_outputs(cx)?;
    ensure!(outputs[0] != Output::Pieces, "it gives only ids, so out_type must be int32");
    cx.on_host(fast::SentencepieceTokenize { outputs })
}

fn fast_bert_normalize(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(fast::BertNormalize { gives_offsets: cx.attr("get_offsets")? })
}

/// The tokens' strings cost more than all other outputs together, and few models read them. So they
/// get an op of their own, which is dropped if nothing does.
fn fast_wordpiece_tokenize(cx: &Context) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    let compute = |outputs: &[Output]| {
        let dtypes = outputs.iter().map(|output| output.dtype()).collect();
        cx.on_host_with(fast::WordpieceTokenize { outputs: outputs.into() }, &inputs, dtypes)
    };
    let numbers =
        [Output::Ids(DType::I64), Output::RowSplits(DType::I64), Output::Starts, Output::Ends];
    Ok([compute(&[Output::Pieces])?, compute(&numbers)?].concat())
}
