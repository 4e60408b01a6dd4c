//! The GRU cell, which resets its state before the product.

use tenon_core::op::Unary::{Sigmoid, Tanh};
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::{Result, Value};

use super::dense::{Dense, shaped_like, wide_inputs};
use crate::lower::Context;
use crate::ops::formula::compute;

/// The outputs are the reset gate, the update gate, the candidate, and the new state.
pub fn one_step(cx: &Context) -> Result<Vec<Value>> {
    let [x, previous, gate_weights, candidate_weights, gate_bias, candidate_bias] =
        wide_inputs(cx)?;
    let gate_layer = Dense::new(cx, gate_weights, gate_bias, 2, cx.is_in_loop())?;
    let candidate_layer = Dense::new(cx, candidate_weights, candidate_bias, 1, cx.is_in_loop())?;
    let h = cx.expect(
        &[
            (previous, &[Axis('b'), Axis('u')]),
            (x, &[Axis('b'), AnyAxis]),
            (gate_layer.per_unit, &[Axis('u')]),
            (candidate_layer.per_unit, &[Axis('u')]),
        ],
        "the state must have a row for each row of the input, and a column for each unit",
    )?;

    let [reset, update] = gate_layer.gates(cx, x, h)?;
    let [reset, update, reset_state] = compute(cx, [reset, update, h], |[reset, update, h]| {
        let reset = reset.map(Sigmoid);
        [reset, update.map(Sigmoid), h * reset]
    })?;
    let [candidate] = candidate_layer.gates(cx, x, reset_state)?;
    let [candidate, next] = compute(cx, [candidate, update, h], |[candidate, update, h]| {
        let candidate = candidate.map(Tanh);
        [candidate, update * (h - candidate) + candidate]
    })?;
    Ok(vec![reset, update, candidate, shaped_like(cx, next, previous)?])
}
