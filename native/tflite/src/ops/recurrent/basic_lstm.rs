//! The `BASIC` kernel of `LSTM`, which the first converter made of TensorFlow 1's `BasicLSTMCell`.

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{concat, sigmoid, tanh};

use super::INPUT;
use crate::graph::Context;
use crate::ops::dense::times_transposed;
use crate::ops::shape::split_evenly;
use crate::ops::weights::Operands;

const OUTPUT_STATE: usize = 1;
const OPERANDS: Operands = Operands { input: INPUT, weights: 2 };
const BIAS: usize = 3;
const CELL_STATE: usize = 4;

/// The outputs are the two new states, and then the input and the result of the one product.
pub fn step<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let joined = concat(&[cx.real(INPUT)?, cx.real(OUTPUT_STATE)?], -1);
    let sums = OPERANDS.add_bias(cx, times_transposed(joined, OPERANDS.weights(cx)?), BIAS)?;
    let [admit, candidate, forget, emit] = split_evenly(sums, 4, -1)[..] else { unreachable!() };

    let cell = sigmoid(admit) * tanh(candidate) + sigmoid(forget) * cx.real(CELL_STATE)?;
    let output = sigmoid(emit) * tanh(cell);
    cx.keep_state(OUTPUT_STATE, output)?;
    cx.keep_state(CELL_STATE, cell)?;
    Ok(vec![output, cell, joined, sums])
}
