//! The layer inside a cell: `[x, h] × weights + bias`, for an input x and a state h.

use tenon_core::op::{Binary, MatMul, View};
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::{Result, Value};

use crate::lower::Context;

/// The weights and the bias of some gates, each of which has a column for every unit.
pub struct Dense {
    weights: Weights,
    bias: Value,
    gate_count: usize,
    /// A vector with an element for each unit, to check shapes against.
    pub per_unit: Value,
}

enum Weights {
    Whole(Value),
    /// The rows for x and those for h. The product of x then does not depend on the state, and the
    /// pass `hoist` can compute it for many steps at once.
    Split {
        input: Value,
        state: Value,
    },
}

impl Dense {
    /// Splitting copies the weights, so it is done only if the layer `is_looped` over.
    pub fn new(
        cx: &Context,
        weights: Value,
        bias: Value,
        gate_count: usize,
        is_looped: bool,
    ) -> Result<Self> {
        let complaint = "the weights must be a matrix, and the bias have a value for each column";
        let weights =
            cx.expect(&[(weights, &[AnyAxis, Axis('c')]), (bias, &[Axis('c')])], complaint)?;
        let per_unit = cx.add_node(View::Split(gate_count), &[bias, cx.int(0)])?[0];

        let weights = if is_looped {
            let row_counts = cx.concat(&[cx.ints([-1])?, cx.shape(per_unit)?], 0)?;
            let parts = cx.add_node(View::Split(2), &[weights, cx.int(0), row_counts])?;
            Weights::Split { input: parts[0], state: parts[1] }
        } else {
            Weights::Whole(weights)
        };
        Ok(Self { weights, bias, gate_count, per_unit })
    }

    /// The gates before their activations.
    pub fn gates<const N: usize>(&self, cx: &Context, x: Value, h: Value) -> Result<[Value; N]> {
        let biased = |rows, weights| {
            cx.binary(cx.add(MatMul::default(), &[rows, weights])?, Binary::Add, self.bias)
        };
        let sums = match self.weights {
            Weights::Whole(weights) => biased(cx.concat(&[x, h], 1)?, weights)?,
            Weights::Split { input, state } => {
                let of_input = cx.add(MatMul::default(), &[x, input])?;
                cx.binary(biased(h, state)?, Binary::Add, of_input)?
            }
        };
        let gates = cx.add_node(View::Split(self.gate_count), &[sums, cx.int(1)])?;
        Ok(std::array::from_fn(|gate| gates[gate]))
    }
}

/// The node's first `N` inputs, with half precision as float32.
pub fn wide_inputs<const N: usize>(cx: &Context) -> Result<[Value; N]> {
    let mut inputs = cx.inputs()?;
    for input in &mut inputs {
        *input = cx.widen(*input)?;
    }
    Ok(inputs)
}

/// A state's next value, with the very symbols for its sizes that the previous one has. A loop then
/// knows that the state keeps its shape, even if the input's batch size has another symbol.
pub fn shaped_like(cx: &Context, next: Value, previous: Value) -> Result<Value> {
    let is_alike = cx.fact(next).shape.same(&cx.fact(previous).shape);
    if is_alike { Ok(next) } else { cx.reshape(next, cx.shape(previous)?) }
}
