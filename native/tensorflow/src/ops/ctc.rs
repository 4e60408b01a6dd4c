//! What follows a speech or handwriting model: the CTC decoders, the CTC loss, and edit distance.

use tenon_core::{DType, Result, Value};
use tenon_host::ctc::{BeamSearchDecoder, Blank, CtcLoss, GreedyDecoder, LossOutput};
use tenon_host::sparse::EditDistance;

use super::Rule::Many;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("CTCBeamSearchDecoder", Many(beam_search)),
    ("CTCGreedyDecoder", Many(greedy)),
    ("CTCLoss", Many(|cx| loss(cx, Blank::Last))),
    ("CTCLossV2", Many(|cx| loss(cx, Blank::First))),
    ("EditDistance", Many(|cx| cx.on_host(EditDistance { normalizes: cx.attr("normalize")? }))),
];

fn greedy(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(GreedyDecoder {
        merges_repeats: cx.attr("merge_repeated")?,
        blank: cx.attr("blank_index")?,
    })
}

fn beam_search(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(BeamSearchDecoder {
        width: cx.attr("beam_width")?,
        top_paths: cx.attr("top_paths")?,
        merges_repeats: cx.attr("merge_repeated")?,
    })
}

/// The loss and its gradient, which are computed in float64.
fn loss(cx: &Context, blank: Blank) -> Result<Vec<Value>> {
    let mut inputs = cx.all_inputs()?;
    inputs[0] = cx.cast(inputs[0], DType::F64)?;
    let compute = |output| {
        let kernel = CtcLoss {
            output,
            blank,
            collapses_labels: cx.attr("preprocess_collapse_repeated")?,
            merges_repeats: cx.attr("ctc_merge_repeated")?,
            ignores_long_labels: cx.attr("ignore_longer_outputs_than_inputs")?,
        };
        cx.cast(cx.on_host_with(kernel, &inputs, vec![DType::F64])?[0], cx.output_dtype()?)
    };
    Ok(vec![compute(LossOutput::Loss)?, compute(LossOutput::Gradient)?])
}
