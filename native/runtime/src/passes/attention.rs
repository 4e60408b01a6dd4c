//! Recognises `softmax(q × kᵀ × scale + mask) × v`.
//!
//! Models transpose q, k and v to bring their heads to the front, and transpose the result back.
//! The fused op can read the heads where the projections left them, so those transposes are dropped
//! too.

use std::ops::RangeInclusive;

use tenon_core::op::{Attention, Binary, MatMul, Unary, View};
use tenon_core::rewrite::{Pass, Rewriter, rewrite};
use tenon_core::{Graph, Op, Result, Value};

use super::coefficient::Coefficient;

pub(super) const PASS: Pass =
    Pass { name: "attention", starts_from: |op| matches!(op, Op::Softmax { .. }), run };

/// The scale is `1 / √depth`. A far smaller one may be there to keep the product from overflowing.
const QUERY_SCALES: RangeInclusive<f64> = 1e-2..=1.0;

/// The input of the softmax: `product × scale + mask`.
struct Scores {
    /// The product of the queries and the keys.
    product: Value,
    scale: f32,
    mask: Option<Value>,
    /// Whether the model subtracts its mask, instead of adding it.
    subtracts_mask: bool,
}

fn run(old: &Graph) -> Result<Graph> {
    // `rewrite` copies the graph, and offers each copied value to the closure to replace.
    rewrite(old, |graph, value| match recognise(graph, value) {
        Some(scores) => fuse_attention(graph, value, scores).map(Some),
        None => absorb_head_transposes(graph, value),
    })
}

/// The scores, if a value is the product of their softmax and some values.
fn recognise(graph: &Rewriter, value: Value) -> Option<Scores> {
    let node = graph.producer(value);
    let Op::MatMul(matmul) = node.op else { return None };
    let is_plain = !matmul.transpose_a && !matmul.transpose_b && matmul.epilogue.is_empty();
    if !is_plain || !graph.is_f32(value) {
        return None;
    }
    let weights = node.inputs[0];
    let softmax = graph.producer(weights);
    if softmax.op != (Op::Softmax { log: false }) || !graph.has_one_use(weights) {
        return None;
    }

    let logits = softmax.inputs[0];
    let scores = match graph.as_binary(logits) {
        Some((Binary::Add, a, b)) if graph.has_one_use(logits) => {
            as_scores(graph, a, Some(b)).or_else(|| as_scores(graph, b, Some(a)))?
        }
        Some((Binary::Sub, a, b)) if graph.has_one_use(logits) => {
            Scores { subtracts_mask: true, ..as_scores(graph, a, Some(b))? }
        }
        _ => as_scores(graph, logits, None)?,
    };

    // With a mask, the number of keys must provably equal that of the rows of v. Otherwise a single
    // key might broadcast against a wider mask, which the fused op does not allow.
    let keys = *graph.fact(scores.product).dims()?.last()?;
    let [.., value_rows, _] = graph.fact(node.inputs[1]).dims()? else { return None };
    (scores.mask.is_none() || keys.same(*value_rows)).then_some(scores)
}

/// The scores, if `scaled` is a matrix product times a number, and nothing else reads either.
fn as_scores(graph: &Rewriter, scaled: Value, mask: Option<Value>) -> Option<Scores> {
    let (product, scale) = split_off_factor(graph, scaled)?;
    let Op::MatMul(matmul) = graph.producer(product).op else { return None };
    let can_fuse = !matmul.transpose_a
        && matmul.epilogue.is_empty()
        && graph.same_shape(product, scaled)
        && graph.has_one_use(scaled)
        && graph.has_one_use(product);
    can_fuse.then_some(Scores { product, scale: scale as f32, mask, subtracts_mask: false })
}

/// A value as another one times a number, which is 1 if it is no product or quotient.
fn split_off_factor(graph: &Rewriter, value: Value) -> Option<(Value, f64)> {
    let number = |value| Coefficient::scalar_of(graph, value);
    match graph.as_binary(value) {
        Some((Binary::Mul, a, b)) => match number(b) {
            Some(factor) => Some((a, factor)),
            None => Some((b, number(a)?)),
        },
        Some((Binary::Div, a, b)) => Some((a, 1.0 / number(b)?)),
        _ => Some((value, 1.0)),
    }
}

fn fuse_attention(graph: &mut Rewriter, result: Value, scores: Scores) -> Result<Value> {
    let product = graph.producer(scores.product).clone();
    let (queries, query_scale) = split_off_query_scale(graph, product.inputs[0]);
    let mut inputs = vec![queries, product.inputs[1]];
    inputs.push(graph.producer(result).inputs[1]);
    inputs.extend(scores.mask);
    let replaced = graph.between(&inputs, result);

    // Both products must allow any rounding.
    let precision = product.op.precision();
    let precision = precision.filter(|_| precision == graph.producer(result).op.precision());

    // The op takes k, so a product that was given kᵀ needs a transpose.
    if let Op::MatMul(MatMul { transpose_b: false, .. }) = product.op {
        inputs[1] = swap_last_axes(graph, inputs[1])?;
    }
    if scores.subtracts_mask {
        inputs[3] = graph.add(Unary::Neg, &[inputs[3]])?;
    }
    let precision = precision.unwrap_or_default();
    graph.fuse(
        Attention { scale: scores.scale * query_scale, interleaved: false, precision },
        &inputs,
        &replaced,
    )
}

/// The queries before they are scaled, and that scale. It is 1 if the model does not scale them so.
fn split_off_query_scale(graph: &Rewriter, queries: Value) -> (Value, f32) {
    let suits = |&(unscaled, scale): &(Value, f64)| {
        QUERY_SCALES.contains(&scale)
            && graph.has_one_use(queries)
            && graph.same_shape(unscaled, queries)
    };
    let (queries, scale) = split_off_factor(graph, queries).filter(suits).unwrap_or((queries, 1.0));
    (queries, scale as f32)
}

/// Transposes the last two axes of a value. If it is a transpose already, the two become one.
fn swap_last_axes(graph: &mut Rewriter, value: Value) -> Result<Value> {
    let rank = graph.fact(value).rank().expect("the product has a known rank");
    let mut x = value;
    let mut order = Vec::from_iter(0..rank as i64);
    let node = graph.producer(value);
    if let Op::View(View::Transpose) = node.op
        && let Some(earlier_order) = graph.fact(node.inputs[1]).ints()
    {
        x = node.inputs[0];
        order = earlier_order;
    }

    order.swap(rank - 2, rank - 1);
    let order = graph.int_vector(&order)?;
    graph.add(View::Transpose, &[x, order])
}

/// Drops the transposes around an attention, if q, k, v and the result all have their heads and
/// rows exchanged. The new op is `interleaved`: it takes `[…, rows, heads, depth]` as it is.
fn absorb_head_transposes(graph: &mut Rewriter, value: Value) -> Result<Option<Value>> {
    let Some(result) = before_head_swap(graph, value) else { return Ok(None) };
    let node = graph.producer(result);
    let Op::Attention(attention) = node.op else { return Ok(None) };
    if attention.interleaved || !graph.has_one_use(result) {
        return Ok(None);
    }

    let mut inputs = node.inputs.clone();
    let mut replaced = vec![result, value];
    // The fourth input is the mask, which keeps its layout.
    for input in &mut inputs[..3] {
        let Some(interleaved) = before_head_swap(graph, *input) else { return Ok(None) };
        replaced.push(*input);
        *input = interleaved;
    }
    graph.fuse(Attention { interleaved: true, ..attention }, &inputs, &replaced).map(Some)
}

/// The input, if a value is a transpose that only exchanges the two axes before the last.
fn before_head_swap(graph: &Rewriter, value: Value) -> Option<Value> {
    let mut order = graph.permutation(value)?;
    let first = order.len().checked_sub(3)?;
    order.swap(first, first + 1);
    order.is_sorted().then(|| graph.producer(value).inputs[0])
}
