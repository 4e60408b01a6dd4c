//! The ops of TensorFlow Text that have no serialized model. Their kernels are in
//! [`tenon_host::words`], [`tenon_host::tagging`] and [`tenon_host::text`].

use tenon_core::{DType, Result, Value, ensure, refuse};
use tenon_host::tagging::{ConstrainedSequence, MaxSpanningTree, RougeL, SpansToTags, TagsToSpans};
use tenon_host::text::{Encoding, FindSourceOffsets, Normalize, NormalizeWithOffsetMaps};
use tenon_host::tokens::Output;
use tenon_host::unicode::Form;
use tenon_host::words::{
    Binarize, FragmentsOfTexts, FragmentsOfTokens, JoinWindows, RegexSplit, RoundRobin,
    SplitAtOffsets, SplitAtWhitespace, SplitByLabels, SplitByLogits, SplitCodePoints,
    SplitIntoBytes, Wordpiece,
};

use super::Rule::{Many, One};
use super::Table;
use super::text::text_attr;
use crate::lower::Context;

pub const OPS: Table = &[
    ("CaseFoldUTF8", Many(|cx| cx.on_host(Normalize(Form::NfkcCaseFold)))),
    ("ConstrainedSequence", Many(constrained_sequence)),
    ("FindSourceOffsets", Many(|cx| cx.on_host(FindSourceOffsets))),
    ("MaxSpanningTree", Many(max_spanning_tree)),
    ("NormalizeUTF8", Many(|cx| cx.on_host(Normalize(form(cx)?)))),
    ("NormalizeUTF8WithOffsetsMap", Many(|cx| cx.on_host(NormalizeWithOffsetMaps(form(cx)?)))),
    ("RegexSplitWithOffsets", Many(regex_split)),
    ("RougeL", Many(|cx| cx.on_host(RougeL))),
    ("SentenceFragments", Many(sentence_fragments)),
    ("SentenceFragmentsV2", Many(|cx| cx.on_host(FragmentsOfTexts))),
    ("SplitMergeTokenizeWithOffsets", Many(split_by_labels)),
    ("TFText>BoiseTagsToOffsets", Many(|cx| cx.on_host(TagsToSpans))),
    ("TFText>ByteSplitByOffsets", Many(|cx| cx.on_host(SplitAtOffsets))),
    ("TFText>ByteSplitWithOffsets", Many(|cx| cx.on_host(SplitIntoBytes))),
    ("TFText>NgramsStringJoin", Many(ngrams)),
    ("TFText>OffsetsToBoiseTags", Many(|cx| cx.on_host(SpansToTags))),
    ("TFText>RoundRobinGenerateMasks", Many(|cx| cx.on_host(RoundRobin::Mask))),
    ("TFText>RoundRobinTrim", Many(|cx| cx.on_host(RoundRobin::Trim))),
    ("TFText>Utf8Binarize", One(binarize)),
    ("TFText>WhitespaceTokenizeWithOffsetsV2", Many(split_at_whitespace)),
    ("TokenizerFromLogits", Many(|cx| cx.on_host(SplitByLogits))),
    ("UnicodeScriptTokenizeWithOffsets", Many(split_by_script)),
    ("WhitespaceTokenizeWithOffsets", Many(|cx| cx.on_host(SplitCodePoints::AtWhitespace))),
    ("WordpieceTokenizeWithOffsets", Many(wordpiece)),
];

/// The types of a tokenizer's tokens, row splits, starts and ends.
const TOKEN_DTYPES: [DType; 4] = [DType::String, DType::I64, DType::I64, DType::I64];

fn form(cx: &Context) -> Result<Form> {
    Form::named(cx.attr("normalization_form")?)
}

/// This op has its row splits last.
fn regex_split(cx: &Context) -> Result<Vec<Value>> {
    let mut outputs = cx.on_host(RegexSplit::default())?;
    outputs[1..].rotate_left(1);
    Ok(outputs)
}

/// This op has int32 offsets.
fn split_at_whitespace(cx: &Context) -> Result<Vec<Value>> {
    let mut outputs = cx.on_host_with(SplitAtWhitespace, &cx.all_inputs()?, TOKEN_DTYPES.into())?;
    for offsets in &mut outputs[2..] {
        *offsets = cx.cast(*offsets, DType::I32)?;
    }
    Ok(outputs)
}

fn split_by_script(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(if cx.attr("keep_whitespace")? {
        SplitCodePoints::ByScriptAndWhitespace
    } else {
        SplitCodePoints::ByScript
    })
}

fn split_by_labels(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(SplitByLabels { splits_at_whitespace: cx.attr("force_split_at_break_character")? })
}

fn wordpiece(cx: &Context) -> Result<Vec<Value>> {
    let rows = match cx.attr("output_row_partition_type")? {
        "row_lengths" => Output::RowLengths,
        "row_splits" => Output::RowSplits(DType::I64),
        other => refuse!("the rows must be given as row_lengths or row_splits, not '{other}'"),
    };
    let most_piece_characters = match cx.attr::<i64>("max_chars_per_token")? {
        ..=0 => usize::MAX,
        limit => limit as usize,
    };
    let uses_unknown_token: bool = cx.attr("use_unknown_token")?;
    let kernel = Wordpiece {
        vocabulary: cx.table(1)?,
        suffix_indicator: text_attr(cx, "suffix_indicator")?,
        most_word_bytes: cx.attr("max_bytes_per_word")?,
        most_piece_characters,
        unknown_token: uses_unknown_token.then_some(text_attr(cx, "unknown_token")?),
        splits_unknown_characters: cx.attr("split_unknown_characters")?,
        rows,
    };
    cx.on_host_with(kernel, &[cx.input(0)?], TOKEN_DTYPES.into())
}

fn ngrams(cx: &Context) -> Result<Vec<Value>> {
    let width: usize = cx.attr("width")?;
    let axis: i64 = cx.attr("axis")?;
    ensure!(width > 0, "the width must be at least 1");
    ensure!(axis == -1, "the axis must be -1, not {axis}");
    cx.on_host(JoinWindows { width, separator: text_attr(cx, "string_separator")? })
}

fn binarize(cx: &Context) -> Result<Value> {
    cx.fill_on_host(Binarize {
        character_count: cx.attr("word_length")?,
        bit_count: cx.attr("bits_per_char")?,
        replacement: cx.attr::<i64>("replacement_char")? as i32,
    })
}

/// TensorFlow ignores the attributes about malformed tokens, which are never punctuation.
fn sentence_fragments(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(FragmentsOfTokens(Encoding::named(cx.attr("input_encoding")?)?))
}

fn constrained_sequence(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(ConstrainedSequence {
        is_viterbi: cx.attr("use_viterbi")?,
        is_in_log_space: cx.attr("use_log_space")?,
        has_outer_state: cx.attr("use_start_and_end_states")?,
        splits_dtype: cx.output_dtypes()?[1],
    })
}

fn max_spanning_tree(cx: &Context) -> Result<Vec<Value>> {
    let [node_counts, scores] = cx.inputs()?;
    let kernel = MaxSpanningTree { is_forest: cx.attr("forest")? };
    let inputs = [node_counts, cx.cast(scores, DType::F64)?];
    let outputs = cx.on_host_with(kernel, &inputs, vec![DType::F64, DType::I32])?;
    Ok(vec![cx.cast(outputs[0], cx.dtype(scores))?, outputs[1]])
}
