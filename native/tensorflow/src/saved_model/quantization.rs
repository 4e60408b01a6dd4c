//! What the integers of a quantised input, output or weight stand for.
//!
//! TensorFlow's signatures have no field for that. So it is kept in private attributes of the node,
//! which TensorFlow ignores, and which survive an export.

use crate::attr::{self, FromAttr};
use crate::{Attr, Node};

const SCALES: &str = "_quantization_scales";
const ZERO_POINTS: &str = "_quantization_zero_points";
const AXIS: &str = "_quantization_axis";

/// An integer q stands for `scale × (q - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    /// One for the whole tensor, or one for each position along `axis`.
    pub scales: Vec<f32>,
    /// As many as there are scales.
    pub zero_points: Vec<i64>,
    /// It matters only if there are several scales.
    pub axis: usize,
}

impl Quantization {
    /// The attributes that describe a node's output, or a variable's value, as quantised so.
    pub fn to_attrs(&self) -> Vec<(&'static str, Attr)> {
        vec![
            (SCALES, self.scales.iter().copied().collect()),
            (ZERO_POINTS, self.zero_points.iter().copied().collect()),
            (AXIS, Attr::Int(self.axis as i64)),
        ]
    }

    /// Reads those attributes, if the node has them and they make sense.
    pub(super) fn of(node: &Node) -> Option<Self> {
        let quantization = Self {
            scales: FromAttr::from_attr(attr::find(&node.attrs, SCALES)?)?,
            zero_points: FromAttr::from_attr(attr::find(&node.attrs, ZERO_POINTS)?)?,
            axis: FromAttr::from_attr(attr::find(&node.attrs, AXIS)?)?,
        };
        let count = quantization.scales.len();
        (count > 0 && count == quantization.zero_points.len()).then_some(quantization)
    }
}
