//! The greedy algorithm of non-maximum suppression: it selects boxes in the order of their scores,
//! and suppresses those that overlap a selected one.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::BOX_COORDINATES;

/// A box as `[y1, x1, y2, x2]`, which are any two opposite corners.
pub type Corners = [f32; BOX_COORDINATES];

/// The settings of one suppression.
pub struct Suppression {
    /// The most boxes to select.
    pub max_count: usize,
    /// A box whose intersection over union (IoU) with a selected one exceeds this is dropped.
    pub iou_threshold: f32,
    /// What a score has to exceed.
    pub score_threshold: f32,
    /// If it is positive, this is Soft-NMS: no box is dropped for its overlap, but each selected
    /// box multiplies its score by `exp(-IoU² / (2 sigma))`.
    pub sigma: f32,
}

impl Suppression {
    /// The selected boxes, from the best down.
    pub fn select(&self, boxes: &[Corners], scores: &[f32]) -> Vec<Candidate> {
        let mut queue = candidates(scores, self.score_threshold);
        let mut selected = Vec::new();
        let mut selected_boxes = Vec::new();
        while selected.len() < self.max_count
            && let Some(best) = queue.pop()
        {
            let own_box = Rectangle::new(boxes[best.index]);
            let score = self.rescore(best.score, &own_box, &selected_boxes[best.compared..]);
            if score == best.score {
                selected.push(best);
                selected_boxes.push(own_box);
            } else if score > self.score_threshold {
                // With its lower score, another box may now be the best.
                queue.push(Candidate { score, compared: selected.len(), ..best });
            }
        }
        selected
    }

    /// A box's score once these others are selected. It is minus infinity if the box is dropped.
    fn rescore(&self, score: f32, own_box: &Rectangle, selected: &[Rectangle]) -> f32 {
        // The latest come first, since they are nearest in score and so likeliest to overlap.
        let mut ious = selected.iter().rev().map(|other| own_box.iou(other));
        if self.sigma == 0.0 {
            let is_dropped = ious.any(|iou| iou > self.iou_threshold);
            return if is_dropped { f32::NEG_INFINITY } else { score };
        }

        let decay = -0.5 / self.sigma;
        ious.filter(|&iou| iou > 0.0).fold(score, |score, iou| score * (decay * iou * iou).exp())
    }
}

/// The boxes whose scores exceed a threshold. A heap orders only as many of them as are looked at,
/// which is usually few.
pub fn candidates(scores: &[f32], threshold: f32) -> BinaryHeap<Candidate> {
    let eligible = scores.iter().enumerate().filter(|&(_, &score)| score > threshold);
    eligible.map(|(index, &score)| Candidate { score, index, compared: 0 }).collect()
}

/// A box with its present score, which is never NaN. Of two candidates, the greater has the higher
/// score, or else the lower index.
#[derive(PartialEq)]
pub struct Candidate {
    pub score: f32,
    pub index: usize,
    /// How many of the selected boxes the score accounts for.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_score = self.score.partial_cmp(&other.score).unwrap_or(Ordering::Equal);
        by_score.then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A box with its corners in order, each as `[y, x]`.
struct Rectangle {
    low: [f32; 2],
    high: [f32; 2],
    area: f32,
}

impl Rectangle {
    fn new([y1, x1, y2, x2]: Corners) -> Self {
        let low = [y1.min(y2), x1.min(x2)];
        let high = [y1.max(y2), x1.max(x2)];
        Self { low, high, area: (high[0] - low[0]) * (high[1] - low[1]) }
    }

    /// The intersection over the union. For two empty boxes it is NaN, which exceeds no threshold.
    #[inline]
    fn iou(&self, other: &Self) -> f32 {
        // Unlike `f32::min` and `f32::max`, these are one instruction each.
        let min = |a, b| if a < b { a } else { b };
        let max = |a, b| if a > b { a } else { b };
        let overlap_along = |axis: usize| {
            let start = max(self.low[axis], other.low[axis]);
            let end = min(self.high[axis], other.high[axis]);
            max(end - start, 0.0)
        };

        let intersection = overlap_along(0) * overlap_along(1);
        intersection / (self.area + other.area - intersection)
    }
}
