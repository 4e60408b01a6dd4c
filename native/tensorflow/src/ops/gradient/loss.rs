//! Softmax cross-entropies. Each gives the loss of every row of logits, and its gradient with
//! respect to them, which is `softmax(logits) - labels`.

use tenon_core::op::{Binary, Gather, Reduction, Unary};
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::{DType, Op, Result, Shape, Value};

use crate::lower::Context;
use crate::ops::compose::{axis_size, broadcast_shapes};
use crate::ops::formula::compute;

/// The labels are a probability for each class, and the loss is `-sum(labels * log_softmax)`.
pub fn cross_entropy(cx: &Context) -> Result<Vec<Value>> {
    let [mut logits, mut labels] = cx.inputs()?;
    if !cx.fact(logits).shape.same(&cx.fact(labels).shape) {
        let shape = broadcast_shapes(cx, cx.shape(logits)?, cx.shape(labels)?)?;
        logits = cx.broadcast(logits, shape)?;
        // The outputs' ranks are then known, as they are in TensorFlow.
        if cx.known_rank(labels).is_none() {
            labels = cx.ensure(cx.broadcast(labels, shape)?, Shape::of_rank(2))?;
        }
    }
    let log_probs = log_softmax(cx, cx.ensure(logits, Shape::of_rank(2))?)?;

    let outputs = compute(cx, [labels, log_probs], |[labels, log_probs]| {
        let loss = 0.0 - (labels * log_probs).reduce(Reduction::Sum, [1]);
        let gradient = log_probs.map(Unary::Exp) - labels;
        [loss, gradient]
    })?;
    Ok(outputs.into())
}

/// The labels are a class for each row, and the loss is `-log_softmax[label]`.
pub fn sparse_cross_entropy(cx: &Context) -> Result<Vec<Value>> {
    let [logits, labels] = cx.inputs()?;
    let complaint = "the logits must be a matrix, with a label for each row";
    let logits =
        cx.expect(&[(logits, &[Axis('n'), AnyAxis]), (labels, &[Axis('n')])], complaint)?;
    let log_probs = log_softmax(cx, logits)?;
    let labels = cx.cast(cx.ensure(labels, Shape::of_rank(1))?, DType::I64)?;
    // This is `log_probs[i, labels[i]]` for each row i.
    let of_label = cx.add(Gather { batch_dims: 1 }, &[log_probs, labels, cx.int(1)])?;

    let classes = cx.count_to(axis_size(cx, log_probs, 1)?)?;
    let is_label = cx.binary(cx.expand_dims(labels, 1)?, Binary::Equal, classes)?;
    let one_hot = cx.cast(is_label, cx.dtype(log_probs))?;

    let inputs = [log_probs, of_label, one_hot];
    let [loss, gradient] = compute(cx, inputs, |[log_probs, of_label, one_hot]| {
        [0.0 - of_label, log_probs.map(Unary::Exp) - one_hot]
    })?;
    let dtype = cx.output_dtype()?;
    Ok(vec![cx.cast(loss, dtype)?, cx.cast(gradient, dtype)?])
}

fn log_softmax(cx: &Context, logits: Value) -> Result<Value> {
    cx.add(Op::Softmax { log: true }, &[cx.widen(logits)?])
}
