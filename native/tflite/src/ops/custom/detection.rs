//! `TFLite_Detection_PostProcess`: decodes an SSD's boxes, and suppresses those that overlap (NMS).
//!
//! The inputs are the boxes' encodings, their scores for each class, and the anchors, all for one
//! image. The outputs are the detections' boxes, classes and scores, padded with zeros, and their
//! number. All four are floats.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{concat, exp, stack};

use super::{option, required_option};
use crate::graph::Context;
use crate::ops::index::slice;
use crate::ops::shape::pad_to;

const BOX_COORDINATES: i64 = 4;
const DEFAULT_DETECTIONS_PER_CLASS: f64 = 100.0;

/// The settings of the suppression.
struct Limits<'a> {
    max_detections: Expr<'a>,
    iou_threshold: Expr<'a>,
    score_threshold: Expr<'a>,
}

/// Boxes, classes and scores, each with a row for each detection. Some rows may be zeros.
struct Detections<'a> {
    rows: [Expr<'a>; 3],
    count: Expr<'a>,
}

pub fn post_process<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let builder = cx.builder;
    let [batch, _, columns] = cx.sizes(1)?;
    let class_count = required_option(cx, "num_classes")? as i64;
    let classes_per_box = required_option(cx, "max_classes_per_detection")? as i64;
    let max_detections = required_option(cx, "max_detections")? as i64;
    ensure!(batch == 1, "it takes one image, not {batch}");
    ensure!(class_count > 0 && classes_per_box > 0, "it must have some classes");
    // The scores may start with those of the background.
    let first_class = columns - class_count;
    ensure!(matches!(first_class, 0 | 1), "it has {columns} scores for {class_count} classes");
    let scores =
        slice(cx.real(1)?.reshape(builder.ints(&[-1, columns])), &[0, first_class], &[-1; 2]);
    let boxes = decode_boxes(cx)?;

    let float = |number: f32| builder.scalar(DType::F32, number.into());
    let limits = Limits {
        max_detections: builder.int(max_detections),
        iou_threshold: float(required_option(cx, "nms_iou_threshold")? as f32),
        // A score may equal LiteRT's threshold, but has to exceed TensorFlow's.
        score_threshold: float((required_option(cx, "nms_score_threshold")? as f32).next_down()),
    };
    let detections = if option(cx, "use_regular_nms").is_some_and(|flag| flag != 0.0) {
        let per_class = option(cx, "detections_per_class").unwrap_or(DEFAULT_DETECTIONS_PER_CLASS);
        suppress_by_class(boxes, scores, &limits, builder.int(per_class as i64))
    } else {
        suppress_by_best_class(boxes, scores, &limits, classes_per_box, class_count)
    };

    let row_count = max_detections.saturating_mul(classes_per_box);
    let [boxes, classes, scores] = detections.rows.map(|it| pad_to(it, 0, builder.int(row_count)));
    Ok(vec![
        boxes.reshape(builder.ints(&[1, row_count, BOX_COORDINATES])),
        classes.reshape(builder.ints(&[1, row_count])),
        scores.reshape(builder.ints(&[1, row_count])),
        detections.count.cast(DType::F32).reshape(builder.ints(&[1])),
    ])
}

/// Boxes as `[y min, x min, y max, x max]`. Encodings and anchors are `[y, x, height, width]`, where
/// y and x are the centre's. Key points may follow an encoding.
fn decode_boxes<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let builder = cx.builder;
    let [_, _, encoding_size] = cx.sizes(0)?;
    let encodings = cx.real(0)?.reshape(builder.ints(&[-1, encoding_size]));
    let anchors = cx.real(2)?;
    let centre = |boxes| slice(boxes, &[0, 0], &[-1, 2]);
    let size = |boxes| slice(boxes, &[0, 2], &[-1, 2]);
    let scales = |y, x| -> Result<Expr<'a>> {
        let scale = |key| required_option(cx, key).map(|it| builder.scalar(DType::F32, it));
        Ok(stack(&[scale(y)?, scale(x)?], 0))
    };

    let centres =
        centre(encodings) / scales("y_scale", "x_scale")? * size(anchors) + centre(anchors);
    let half_sizes = exp(size(encodings) / scales("h_scale", "w_scale")?) * size(anchors) * 0.5;
    Ok(concat(&[centres - half_sizes, centres + half_sizes], 1))
}

/// Regular NMS: each class by itself, and then the best of all.
fn suppress_by_class<'a>(
    boxes: Expr<'a>,
    scores: Expr<'a>,
    limits: &Limits<'a>,
    per_class: Expr<'a>,
) -> Detections<'a> {
    let builder = boxes.builder;
    let inputs = [
        boxes.expand_dims(1).expand_dims(0),
        scores.expand_dims(0),
        per_class,
        limits.max_detections,
        limits.iou_threshold,
        limits.score_threshold,
    ];
    let found = builder.op("CombinedNonMaxSuppression", &inputs, &[("clip_boxes", false.into())]);
    let [boxes, scores, classes, count] =
        [0, 1, 2, 3].map(|it| found.output(it).gather(builder.int(0)));
    Detections { rows: [boxes, classes, scores], count }
}

/// Fast NMS: each box by its best score. A box that stays has a row for each of its best classes.
fn suppress_by_best_class<'a>(
    boxes: Expr<'a>,
    scores: Expr<'a>,
    limits: &Limits<'a>,
    classes_per_box: i64,
    class_count: i64,
) -> Detections<'a> {
    let builder = boxes.builder;
    let best_scores = scores.binary("Max", builder.int(1));
    let inputs =
        [boxes, best_scores, limits.max_detections, limits.iou_threshold, limits.score_threshold];
    let kept = builder.op("NonMaxSuppressionV3", &inputs, &[]);

    let named_count = classes_per_box.min(class_count);
    let best = scores.gather(kept).binary("TopKV2", builder.int(named_count));
    let kept_boxes =
        boxes.gather(kept).expand_dims(1).binary("Tile", builder.ints(&[1, named_count, 1]));
    let as_rows = |by_box, shape| {
        pad_to(by_box, 1, builder.int(classes_per_box)).reshape(builder.ints(shape))
    };
    let rows = [
        as_rows(kept_boxes, &[-1, BOX_COORDINATES]),
        as_rows(best.output(1).cast(DType::F32), &[-1]),
        as_rows(best, &[-1]),
    ];
    Detections { rows, count: kept.element_count() }
}
