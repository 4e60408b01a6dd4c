//! Recognises `softmax(q × kᵀ × scale + mask) × v`.

use tenon_core::op::{Attention, Binary, MatMul, View};
use tenon_core::{Graph, Op, Result, Value};

use super::draft::Draft;
use super::polynomial::Coefficient;
use super::{Context, rewrite};

struct Found {
    /// The product of the queries and the keys.
    product: Value,
    scale: f32,
    mask: Option<Value>,
    values: Value,
}

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        let Some(Found { product, scale, mask, values }) = recognise(draft, value) else {
            return interleave(draft, value);
        };
        let node = draft.producer(product).clone();
        let mut inputs: Vec<_> = node.inputs.iter().copied().chain([values]).chain(mask).collect();
        let covered = draft.between(&inputs, value);
        if node.op == Op::MatMul(MatMul::default()) {
            inputs[1] = transposed(draft, inputs[1])?;
        }
        draft.fuse(Attention { scale, interleaved: false }, &inputs, &covered).map(Some)
    })
}

fn recognise(draft: &Draft, value: Value) -> Option<Found> {
    let node = draft.producer(value);
    if node.op != Op::MatMul(MatMul::default()) || !draft.is_f32(value) {
        return None;
    }
    let (weights, values) = (node.inputs[0], node.inputs[1]);
    let softmax = draft.producer(weights);
    if softmax.op != (Op::Softmax { log: false }) || !draft.has_one_use(weights) {
        return None;
    }
    let scores = softmax.inputs[0];
    let with_mask = |scores, mask| scaled_product(draft, scores).map(|found| (found, mask));
    let ((product, scale), mask) = match draft.as_binary(scores) {
        Some((Binary::Add, a, b)) if draft.has_one_use(scores) => {
            with_mask(a, Some(b)).or_else(|| with_mask(b, Some(a)))?
        }
        _ => with_mask(scores, None)?,
    };
    // One key would broadcast against a wider mask, which the fused op does not allow.
    let keys = *draft.fact(product).dims()?.last()?;
    let [.., rows, _] = draft.fact(values).dims()? else { return None };
    (mask.is_none() || keys.same(*rows)).then_some(Found { product, scale, mask, values })
}

/// The product and the number that a value multiplies.
fn scaled_product(draft: &Draft, value: Value) -> Option<(Value, f32)> {
    let number = |value| Coefficient::of(draft, value)?.scalar();
    let (product, scale) = match draft.as_binary(value) {
        Some((Binary::Mul, a, b)) => {
            number(b).map(|by| (a, by)).or_else(|| Some((b, number(a)?)))?
        }
        Some((Binary::Div, a, b)) => (a, 1.0 / number(b)?),
        _ => (value, 1.0),
    };
    let Op::MatMul(matmul) = draft.producer(product).op else { return None };
    let is_plain =
        !matmul.transpose_a && matmul.epilogue.is_empty() && draft.same_shape(product, value);
    (is_plain && draft.has_one_use(value) && draft.has_one_use(product))
        .then_some((product, scale as f32))
}

/// Drops the transpositions that bring the heads to the front for an attention, and back after it.
fn interleave(draft: &mut Draft, value: Value) -> Result<Option<Value>> {
    let unswapped = |value: Value| {
        let mut order = draft.permutation(value).filter(|order| order.len() >= 3)?;
        let rank = order.len();
        order.swap(rank - 3, rank - 2);
        order.is_sorted().then(|| draft.producer(value).inputs[0])
    };
    let Some(result) = unswapped(value).filter(|&result| draft.has_one_use(result)) else {
        return Ok(None);
    };
    let node = draft.producer(result);
    let Op::Attention(Attention { scale, interleaved: false }) = node.op else { return Ok(None) };
    let (heads, mask) = node.inputs.split_at(3);
    let Some(inputs) = heads.iter().map(|&x| unswapped(x)).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let (inputs, covered) = ([&inputs, mask].concat(), [&[result, value], heads].concat());
    draft.fuse(Attention { scale, interleaved: true }, &inputs, &covered).map(Some)
}

/// The value with its last two axes swapped, in one step with a transposition before it.
fn transposed(draft: &mut Draft, value: Value) -> Result<Value> {
    let node = draft.producer(value);
    let earlier = (node.op == Op::View(View::Transpose)).then(|| draft.fact(node.inputs[1]).ints());
    let rank = draft.fact(value).rank().expect("the product has a known rank");
    let (x, mut order) = match earlier.flatten() {
        Some(order) => (node.inputs[0], order),
        None => (value, (0..rank as i64).collect()),
    };
    order.swap(rank - 2, rank - 1);
    let order = draft.ints(&order)?;
    draft.add(View::Transpose, &[x, order])
}
