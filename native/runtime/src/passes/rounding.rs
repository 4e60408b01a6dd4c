//! When a pass may reorder arithmetic.
//!
//! The rule for every pass: its result is never much further from the exact value than the graph's
//! own order of operations would be.

use tenon_core::op::{Binary, Unary};
use tenon_core::{DType, Graph, Op, Value};

use super::polynomial::Coefficient;

/// A float32 with these bits clear has at most four significant bits.
const FINE_BITS: u32 = (1 << 20) - 1;

/// Whether a product with these weights may well be exact, as with a selection of columns, a sum of
/// them or a Sobel filter. Weights that are not constant may be any of those. Weights that were
/// trained fail this test at their first element.
pub(super) fn may_multiply_exactly(graph: &Graph, weights: Value) -> bool {
    let weights = graph.fact(weights).constant().filter(|weights| weights.dtype() == DType::F32);
    weights.is_none_or(|weights| {
        weights.data::<f32>().iter().all(|weight| weight.to_bits() & FINE_BITS == 0)
    })
}

/// For each node, the most that the constant factors after it magnify an error in its result: at
/// least 1, for each position of the last axis. Sums, rectifiers and moves pass an error on.
pub(super) fn magnifications(graph: &Graph) -> Vec<Coefficient> {
    let mut all = vec![Coefficient::number(1.0); graph.nodes().len()];
    let width = |value: Value| graph.fact(value).dims()?.last().copied();
    for (position, node) in graph.nodes().iter().enumerate().rev() {
        for (operand, &input) in node.inputs.iter().enumerate() {
            let later = &all[position];
            let scaled = |by: fn(f64, f64) -> f64| {
                let constant = Coefficient::of(graph, node.inputs[1 - operand]);
                constant.map_or_else(|| later.clone(), |constant| later.combine(&constant, by))
            };
            let own = match node.op {
                _ if graph.fact(input).constant().is_some() => continue,
                Op::Binary(Binary::Mul) => scaled(|later, factor| later * factor.abs()),
                Op::Binary(Binary::Div) if operand == 0 => scaled(|later, by| later / by.abs()),
                Op::Binary(Binary::Add | Binary::Sub | Binary::Maximum | Binary::Minimum)
                | Op::Unary(Unary::Neg | Unary::Abs | Unary::Relu | Unary::Relu6)
                | Op::Reshape(_) => later.clone(),
                Op::View(_) | Op::Concat => later.largest(),
                _ => continue,
            };
            let keeps_width = width(input) == width(Value { node: position, index: 0 });
            let own = if keeps_width { own } else { own.largest() };
            all[input.node] = all[input.node].combine(&own, f64::max);
        }
    }
    all
}
