//! The plain recurrent cell: `h = activation(x × Wᵀ + h × Rᵀ + bias)`.

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::concat;

use super::{Auxiliary, Cell, INPUT, is_given};
use crate::graph::Context;
use crate::ops::activation::activate;
use crate::ops::dense::times_transposed;
use crate::ops::weights::Operands;

pub const AUXILIARY: Auxiliary = Auxiliary { input: 9, weights: 10 };

/// A cell's inputs are its weights, its recurrent weights, its bias and its state.
const FORWARD_INPUTS: usize = 1;
const BACKWARD_INPUTS: usize = 5;

pub struct Rnn<'a, 'c> {
    cx: &'c Context<'a>,
    operands: Operands,
    weights: Expr<'a>,
    recurrent_weights: Expr<'a>,
    bias: Expr<'a>,
    state_input: usize,
}

impl<'a, 'c> Rnn<'a, 'c> {
    pub fn single(cx: &'c Context<'a>) -> Result<Self> {
        Self::new(cx, FORWARD_INPUTS, AUXILIARY.weights)
    }

    pub fn pair(cx: &'c Context<'a>) -> Result<[Self; 2]> {
        Ok([Self::single(cx)?, Self::new(cx, BACKWARD_INPUTS, AUXILIARY.weights + 1)?])
    }

    fn new(cx: &'c Context<'a>, first: usize, auxiliary_weights: usize) -> Result<Self> {
        let weights_at = |weights| Operands { input: INPUT, weights }.weights(cx);
        let mut weights = vec![weights_at(first)?];
        if is_given(cx, auxiliary_weights) {
            weights.push(weights_at(auxiliary_weights)?);
        }
        Ok(Self {
            cx,
            operands: Operands { input: INPUT, weights: first },
            weights: concat(&weights, 1),
            recurrent_weights: weights_at(first + 1)?,
            bias: cx.real(first + 2)?,
            state_input: first + 3,
        })
    }
}

impl<'a> Cell<'a> for Rnn<'a, '_> {
    fn state_inputs(&self) -> Vec<usize> {
        vec![self.state_input]
    }

    fn operands(&self) -> Operands {
        self.operands
    }

    fn step(&self, x: Expr<'a>, states: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        let h = self.operands.round_rows(self.cx, states[0])?;
        let from_input = times_transposed(x, self.weights) + self.bias;
        Ok(vec![activate(self.cx, from_input + times_transposed(h, self.recurrent_weights))?])
    }
}
