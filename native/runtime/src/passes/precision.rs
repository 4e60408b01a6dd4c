//! Lets a graph's products round their operands, as the session's precision allows.
//!
//! It is no [`Pass`](tenon_core::rewrite::Pass), since it changes results, and since leaving all
//! passes out must not undo the setting.

use tenon_core::op::Precision;
use tenon_core::rewrite::{may_multiply_exactly, rewrite};
use tenon_core::{Graph, Result};

/// The graph, with this precision on its float32 products, convolutions and attention.
pub(super) fn allow(old: &Graph, precision: Precision) -> Result<Graph> {
    rewrite(old, |graph, value| {
        let node = graph.producer(value);
        let Some(op) = node.op.with_precision(precision) else { return Ok(None) };
        // Such weights select or add up elements, which rounding would only spoil.
        let is_selection = node.inputs[..2].iter().any(|&operand| {
            graph.fact(operand).constant().is_some() && may_multiply_exactly(graph, operand)
        });
        if !graph.is_f32(value) || is_selection {
            return Ok(None);
        }
        let inputs = node.inputs.clone();
        graph.add(op, &inputs).map(Some)
    })
}
