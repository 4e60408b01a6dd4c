//! Non-maximum suppression: selects boxes by score, and drops those that overlap a selected one.
//!
//! In the patterns that the inputs' shapes must match, axes with the same letter must have the same
//! size: `b` is the batch, and `n` the boxes.

use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::pattern::{Pattern, SCALAR};
use tenon_core::{DType, Result, Tensor, Value};
use tenon_host::image::{CombinedNonMaxSuppression, NonMaxSuppression, SuppressionByOverlaps};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("CombinedNonMaxSuppression", Many(suppress_by_class)),
    ("NonMaxSuppression", One(|cx| Ok(suppress(cx)?.indices))),
    ("NonMaxSuppressionV2", One(|cx| Ok(suppress(cx)?.indices))),
    ("NonMaxSuppressionV3", One(|cx| Ok(suppress(cx)?.indices))),
    ("NonMaxSuppressionV4", Many(indices_and_count)),
    ("NonMaxSuppressionV5", Many(indices_scores_and_count)),
    ("NonMaxSuppressionWithOverlaps", Many(suppress_by_overlaps)),
];

/// The outputs of the op's latest version. The earlier ones give some of them.
struct Selected {
    indices: Value,
    scores: Value,
    /// How many boxes there are before any padding.
    count: Value,
}

fn indices_and_count(cx: &Context) -> Result<Vec<Value>> {
    let Selected { indices, count, .. } = suppress(cx)?;
    Ok(vec![indices, count])
}

fn indices_scores_and_count(cx: &Context) -> Result<Vec<Value>> {
    let Selected { indices, scores, count } = suppress(cx)?;
    Ok(vec![indices, scores, count])
}

fn suppress(cx: &Context) -> Result<Selected> {
    const BOXES: &Pattern = &[Axis('n'), AnyAxis];
    const SCORES: &Pattern = &[Axis('n')];
    /// Every version has the boxes, their scores and `max_output_size`.
    const COMMON_INPUTS: usize = 3;

    let complaint = "it takes a matrix of boxes, a score for each, and scalars";
    // The latest version has six inputs. Patterns beyond a node's inputs are ignored.
    let patterns = [BOXES, SCORES, SCALAR, SCALAR, SCALAR, SCALAR];
    let mut inputs = cx.inputs_matching(&patterns, complaint)?;
    let score_dtype = cx.dtype(inputs[1]);

    // Later versions added these three inputs, one by one. An earlier version implies them.
    let iou_threshold = cx.attr_or("iou_threshold", 0.0)?;
    let score_threshold = f32::MIN;
    let soft_nms_sigma = 0.0;
    let implied = [iou_threshold, score_threshold, soft_nms_sigma];
    for &number in &implied[inputs.len() - COMMON_INPUTS..] {
        inputs.push(cx.constant(Tensor::scalar(number)));
    }
    for input in &mut inputs {
        *input = cx.widen(*input)?;
    }

    let pad_to_max_output_size = cx.attr_or("pad_to_max_output_size", false)?;
    let kernel = NonMaxSuppression { pad_to_max_output_size };
    let outputs = cx.on_host_with(kernel, &inputs, vec![DType::I32, DType::F32, DType::I32])?;
    let scores = cx.cast(outputs[1], score_dtype)?;
    Ok(Selected { indices: outputs[0], scores, count: outputs[2] })
}

fn suppress_by_overlaps(cx: &Context) -> Result<Vec<Value>> {
    const OVERLAPS: &Pattern = &[Axis('n'), Axis('n')];
    const SCORES: &Pattern = &[Axis('n')];

    let complaint = "it takes a square matrix of overlaps, a score for each row, and scalars";
    let inputs = cx.inputs_matching(&[OVERLAPS, SCORES, SCALAR, SCALAR, SCALAR], complaint)?;
    cx.on_host_with(SuppressionByOverlaps, &inputs, vec![DType::I32])
}

fn suppress_by_class(cx: &Context) -> Result<Vec<Value>> {
    const BOXES: &Pattern = &[Axis('b'), Axis('n'), AnyAxis, AnyAxis];
    const SCORES: &Pattern = &[Axis('b'), Axis('n'), AnyAxis];

    let complaint = "it takes [batch, boxes, classes or 1, 4], [batch, boxes, classes] and scalars";
    let inputs = cx.inputs_matching(&[BOXES, SCORES, SCALAR, SCALAR, SCALAR, SCALAR], complaint)?;
    let kernel = CombinedNonMaxSuppression {
        pad_per_class: cx.attr("pad_per_class")?,
        clip_boxes: cx.attr("clip_boxes")?,
    };
    cx.on_host_with(kernel, &inputs, cx.output_dtypes()?)
}
