//! When a pass may reorder arithmetic.
//!
//! The rule for every pass: its result is never much further from the exact value than the graph's
//! own order of operations would be.

use tenon_core::{DType, Graph, Value};

/// A float32 with these bits clear has at most four significant bits.
const FINE_BITS: u32 = (1 << 20) - 1;

/// Whether a product with these weights may well be exact, as with a selection of columns, a sum of
/// them or a Sobel filter. Any other product has a rounding error of its own, beside which one more
/// of that size is harmless. Weights that were trained fail this test at their first element.
pub(super) fn may_multiply_exactly(graph: &Graph, weights: Value) -> bool {
    let weights = graph.fact(weights).constant().filter(|weights| weights.dtype() == DType::F32);
    weights.is_some_and(|weights| {
        weights.data::<f32>().iter().all(|weight| weight.to_bits() & FINE_BITS == 0)
    })
}
