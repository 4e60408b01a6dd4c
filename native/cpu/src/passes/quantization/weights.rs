//! Finds the 8-bit integers behind the weights of a product.

use tenon_core::op::{Binary, Reshape, View};
use tenon_core::rewrite::Rewriter;
use tenon_core::{DType, Op, Result, Tensor, Value};

use super::patterns::{Term, uniform};
use crate::fused::Grid;

/// Weights are followed back through so many transposes and reshapes.
const MAX_MOVES: usize = 8;

/// `(levels − zero_point) × scales`, with levels that constant folding will compute.
pub(super) struct QuantizedWeights {
    /// They are int8.
    pub levels: Value,
    pub zero_point: i32,
    /// One number, or one for each position along `axis`.
    pub scales: Vec<f32>,
    pub axis: Option<usize>,
}

impl QuantizedWeights {
    /// Adds the nodes that compute the levels of a constant value, if it has any.
    pub fn of(graph: &mut Rewriter, weights: Value) -> Result<Option<Self>> {
        Self::behind_moves(graph, weights, MAX_MOVES)
    }

    fn behind_moves(graph: &mut Rewriter, weights: Value, moves: usize) -> Result<Option<Self>> {
        let node = graph.producer(weights).clone();
        let is_move = match node.op {
            Op::Reshape(Reshape::Bitcast(_)) => false,
            Op::Reshape(_) | Op::View(View::Transpose) => moves > 0,
            _ => false,
        };
        if !is_move {
            return Self::at_source(graph, weights);
        }

        let source = node.inputs[0];
        let Some(mut found) = Self::behind_moves(graph, source, moves - 1)? else {
            return Ok(None);
        };
        if let Some(axis) = found.axis {
            let Some(axis) = moved_axis(graph, source, weights, axis) else { return Ok(None) };
            found.axis = Some(axis);
        }
        found.levels = graph.add(node.op, &[&[found.levels], &node.inputs[1..]].concat())?;
        Ok(Some(found))
    }

    fn at_source(graph: &mut Rewriter, weights: Value) -> Result<Option<Self>> {
        let term = Term { graph, value: weights };
        // The levels are `integers + shift`, which makes them signed bytes.
        let signed =
            |bytes| Grid::first_level(DType::I8) - Grid::first_level(graph.fact(bytes).dtype);
        let (integers, shift, zero_point, scales) = if let Some(it) = term.as_dequantized() {
            (it.levels, signed(it.levels), it.zero_point, it.scales.clone())
        } else if let Some(bytes) = term.cast_of_bytes(DType::I32) {
            (bytes, signed(bytes), 0, Tensor::scalar(1f32))
        } else if let Some(it) = term.as_fake_quantized() {
            // The shift nearest to zero that brings all the steps into a signed byte.
            let shift = 0.clamp(i32::from(i8::MIN) - it.least, i32::from(i8::MAX) - it.greatest);
            (it.steps, shift, 0, it.scales.clone())
        } else {
            return Ok(None);
        };

        let Some(rank) = graph.fact(weights).rank() else { return Ok(None) };
        let (scales, axis) = match uniform(&scales) {
            Some(scale) => (vec![scale], None),
            None => {
                let Some(from_end) = scales.shape().iter().rev().position(|&it| it == scales.len())
                else {
                    return Ok(None);
                };
                (scales.data().to_vec(), Some(rank - 1 - from_end))
            }
        };
        let levels = as_signed_bytes(graph, integers, shift)?;
        Ok(Some(Self { levels, zero_point: zero_point + shift, scales, axis }))
    }
}

/// `integers + shift`, as int8.
fn as_signed_bytes(graph: &mut Rewriter, integers: Value, shift: i32) -> Result<Value> {
    if graph.fact(integers).dtype == DType::I8 {
        return Ok(integers);
    }
    let wide = graph.add(Op::Cast(DType::I16), &[integers])?;
    let shift = graph.constant(Tensor::scalar(shift as i16));
    let shifted = graph.add(Binary::Add, &[wide, shift])?;
    graph.add(Op::Cast(DType::I8), &[shifted])
}

/// The axis of a transpose or a reshape that an axis of its source becomes, if it stays one axis.
fn moved_axis(graph: &Rewriter, source: Value, moved: Value, axis: usize) -> Option<usize> {
    if let Op::View(_) = graph.producer(moved).op {
        return graph.permutation(moved)?.iter().position(|&from| from == axis as i64);
    }
    let before = graph.fact(source).shape.sizes()?;
    let after = graph.fact(moved).shape.sizes()?;
    let stride = |sizes: &[usize], axis: usize| sizes[axis + 1..].iter().product::<usize>();
    (0..after.len())
        .find(|&it| after[it] == before[axis] && stride(&after, it) == stride(&before, axis))
}
