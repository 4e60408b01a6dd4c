//! The kernels for non-maximum suppression (NMS) of a detector's boxes.
//!
//! It selects boxes in the order of their scores, and drops those whose intersection over union
//! (IoU) with a selected box exceeds a threshold. `Suppression` has the algorithm itself.

use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, ensure};

use super::BOX_COORDINATES;
use super::suppression::{Corners, Suppression, candidates};
use crate::HostKernel;
use crate::inputs::unpack;
use crate::integers::{count, index_vector};

/// Suppression among one list of boxes.
///
/// Inputs: float32 `boxes` and `scores`, an int32 `max_output_size`, and the float32 scalars
/// `iou_threshold`, `score_threshold` and `soft_nms_sigma`. Outputs: the int32 indices of the
/// selected boxes, their scores, and their int32 number.
pub struct NonMaxSuppression {
    /// Whether the indices and the scores are padded with zeros to `max_output_size`.
    pub pad_to_max_output_size: bool,
}

impl HostKernel for NonMaxSuppression {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let [boxes, _, max_count] = unpack(inputs);
        let coordinates = boxes.dims_of_rank(2, "the boxes")?[1];
        let fits = coordinates.merge(BOX_COORDINATES.into()).is_some();
        ensure!(fits, "a box has four coordinates, not {coordinates}");

        // Read as a shape of one size, the scalar is checked, and `count` gives its value if known.
        let max_count = max_count.shape_parameter("max_output_size")?.count();
        let length = if self.pad_to_max_output_size { max_count } else { Dim::UNKNOWN };
        Ok(vec![vec![length].into(), vec![length].into(), Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [boxes, scores, max_count, iou_threshold, score_threshold, sigma] = unpack(&inputs);
        let max_count = max_count.data::<i32>()[0];
        let iou_threshold = iou_threshold.data::<f32>()[0];
        let score_threshold = score_threshold.data::<f32>()[0];
        let sigma = sigma.data::<f32>()[0];
        ensure!(max_count >= 0, "max_output_size must not be negative, but is {max_count}");
        let is_fraction = (0.0..=1.0).contains(&iou_threshold);
        ensure!(is_fraction, "iou_threshold {iou_threshold} is not in [0, 1]");
        ensure!(sigma >= 0.0, "soft_nms_sigma must not be negative, but is {sigma}");

        let max_count = max_count as usize;
        let suppression = Suppression { max_count, iou_threshold, score_threshold, sigma };
        let (boxes, _) = boxes.data().as_chunks();
        let selected = suppression.select(boxes, scores.data());

        let length = if self.pad_to_max_output_size { max_count } else { selected.len() };
        let mut indices = Tensor::zeros(DType::I32, &[length])?;
        let mut scores = Tensor::zeros(DType::F32, &[length])?;
        let slots = indices.data_mut::<i32>().iter_mut().zip(scores.data_mut::<f32>());
        for ((index, score), candidate) in slots.zip(&selected) {
            *index = candidate.index as i32;
            *score = candidate.score;
        }
        Ok(vec![indices, scores, Tensor::scalar(selected.len() as i32)])
    }
}

/// Suppression by a given measure of overlap, in place of the IoU.
///
/// Inputs: a square float32 matrix of `overlaps`, with a row for each candidate and a column for
/// each selected box; float32 `scores`; an int32 `max_output_size`; and the float32 scalars
/// `overlap_threshold` and `score_threshold`. Output: the int32 indices of the selected boxes.
pub struct SuppressionByOverlaps;

impl HostKernel for SuppressionByOverlaps {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::of_rank(1)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [overlaps, scores, max_count, overlap_threshold, score_threshold] = unpack(&inputs);
        let max_count = count(max_count, "max_output_size")?;
        let overlap_threshold = overlap_threshold.data::<f32>()[0];
        let scores = scores.data::<f32>();

        let mut queue = candidates(scores, score_threshold.data::<f32>()[0]);
        let mut selected = Vec::new();
        while selected.len() < max_count
            && let Some(best) = queue.pop()
        {
            let overlaps = &overlaps.data::<f32>()[best.index * scores.len()..];
            if !selected.iter().any(|&other| overlaps[other] > overlap_threshold) {
                selected.push(best.index);
            }
        }
        Ok(vec![index_vector(DType::I32, &selected)?])
    }
}

/// Suppression for each class of each image of a batch. It keeps an image's best detections,
/// whatever their class.
///
/// Inputs: float32 `boxes` as `[batch, count, classes or 1, 4]`, float32 `scores` as
/// `[batch, count, classes]`, the int32 scalars `max_per_class` and `max_total`, and the float32
/// scalars `iou_threshold` and `score_threshold`. Outputs: the detections' boxes, scores and
/// classes, all float32 and padded with zeros, and their int32 number for each image.
pub struct CombinedNonMaxSuppression {
    /// Whether the outputs are padded only to `max_per_class * classes`, if that is less than
    /// `max_total`.
    pub pad_per_class: bool,
    /// Whether the coordinates of the outputs are clamped to `[0, 1]`.
    pub clip_boxes: bool,
}

impl HostKernel for CombinedNonMaxSuppression {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let [boxes, scores, _, max_total] = unpack(inputs);
        let box_dims = boxes.dims_of_rank(4, "the boxes")?;
        let &[batch, _, box_classes, coordinates] = unpack(&box_dims);
        let classes = scores.dims_of_rank(3, "the scores")?[2];
        ensure!(coordinates.merge(BOX_COORDINATES.into()).is_some(), "a box has four coordinates");
        let fits = box_classes.merge(Dim::ONE).is_some() || box_classes.merge(classes).is_some();
        ensure!(fits, "each class needs boxes, or all one");

        let max_total = max_total.shape_parameter("max_total_size")?.count();
        let length = if self.pad_per_class { Dim::UNKNOWN } else { max_total };
        Ok(vec![
            vec![batch, length, BOX_COORDINATES.into()].into(),
            vec![batch, length].into(),
            vec![batch, length].into(),
            vec![batch].into(),
        ])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [boxes, scores, max_per_class, max_total, iou_threshold, score_threshold] =
            unpack(&inputs);
        let max_total = max_total.data::<i32>()[0].max(0) as usize;
        let suppression = Suppression {
            max_count: max_per_class.data::<i32>()[0].max(0) as usize,
            iou_threshold: iou_threshold.data::<f32>()[0],
            score_threshold: score_threshold.data::<f32>()[0],
            sigma: 0.0,
        };
        let are_positive = suppression.max_count > 0 && max_total > 0;
        ensure!(are_positive, "the most boxes for a class, and in all, must be positive");
        let is_fraction = (0.0..=1.0).contains(&suppression.iou_threshold);
        ensure!(is_fraction, "iou_threshold must be in [0, 1]");

        let &[batch, _, classes] = unpack(scores.shape());
        let mut length = max_total;
        if self.pad_per_class {
            length = length.min(suppression.max_count.saturating_mul(classes));
        }
        let mut best_boxes = Tensor::zeros(DType::F32, &[batch, length, BOX_COORDINATES])?;
        let mut best_scores = Tensor::zeros(DType::F32, &[batch, length])?;
        let mut best_classes = Tensor::zeros(DType::F32, &[batch, length])?;
        let mut counts = Tensor::zeros(DType::I32, &[batch])?;

        let (box_slots, _) = best_boxes.data_mut::<f32>().as_chunks_mut();
        for (image, count) in counts.data_mut::<i32>().iter_mut().enumerate() {
            let mut detections = detect(&suppression, boxes, scores, image);
            detections.truncate(length);
            *count = detections.len() as i32;
            for (slot, Detection { score, class, corners }) in (image * length..).zip(detections) {
                let clipped = corners.map(|coordinate| coordinate.clamp(0.0, 1.0));
                box_slots[slot] = if self.clip_boxes { clipped } else { corners };
                best_scores.data_mut()[slot] = score;
                best_classes.data_mut()[slot] = class as f32;
            }
        }
        Ok(vec![best_boxes, best_scores, best_classes, counts])
    }
}

/// A box that was selected for a class.
struct Detection {
    score: f32,
    class: usize,
    corners: Corners,
}

/// The detections of all classes in one image of a batch, from the best down.
fn detect(
    suppression: &Suppression,
    boxes: &Tensor,
    scores: &Tensor,
    image: usize,
) -> Vec<Detection> {
    let &[_, count, box_classes] = unpack(boxes.shape());
    let &[_, _, classes] = unpack(scores.shape());
    // Without boxes the tensors are empty, so they can claim any number of classes, and the loop
    // below could take for ever.
    if count == 0 {
        return Vec::new();
    }
    let (boxes, _) = boxes.data::<f32>().as_chunks();
    let scores = scores.data::<f32>();

    let mut detections = Vec::new();
    for class in 0..classes {
        let rows = image * count..(image + 1) * count;
        // The remainder is 0 if all classes share their boxes.
        let box_class = class % box_classes;
        let own_boxes = Vec::from_iter(rows.clone().map(|i| boxes[i * box_classes + box_class]));
        let own_scores = Vec::from_iter(rows.map(|i| scores[i * classes + class]));
        for selected in suppression.select(&own_boxes, &own_scores) {
            let corners = own_boxes[selected.index];
            detections.push(Detection { score: selected.score, class, corners });
        }
    }
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections
}
