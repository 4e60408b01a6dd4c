//! Recognises matrix products and convolutions that may have no rounding error. A pass must not
//! reorder their arithmetic, since that would add one.

use crate::{DType, Graph, Op, Value};

/// The low 20 of float32's 23 stored mantissa bits. A number in which they are all zero has at most
/// four significant bits.
const LOW_MANTISSA_BITS: u32 = (1 << 20) - 1;

/// Whether a product with these weights may well be exact.
///
/// That is so if all weights have at most four significant bits, as in a selection of columns, a
/// sum of them or a Sobel filter. Weights that are not constant may be any of those. Trained
/// weights fail the test at their first element, so it costs next to nothing.
pub fn may_multiply_exactly(graph: &Graph, weights: Value) -> bool {
    match graph.fact(weights).constant() {
        Some(weights) if weights.dtype() == DType::F32 => {
            weights.data::<f32>().iter().all(|weight| weight.to_bits() & LOW_MANTISSA_BITS == 0)
        }
        // A back end keeps only trained weights in a form of its own.
        _ => !matches!(graph.producer(weights).op, Op::Fused(_)),
    }
}
