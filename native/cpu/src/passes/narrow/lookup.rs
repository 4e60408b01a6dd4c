//! Turns an element-wise op on one tensor of 8 bits into a table of its 256 results.
//!
//! Tables compose. So a quantised swish, which is a sigmoid and a product with a rounding after
//! each, takes one lookup for each element.

use std::array;

use tenon_core::rewrite::Rewriter;
use tenon_core::{Graph, Result, Tensor, Value};

use super::draft::Draft;
use super::evaluate;
use crate::fused::Lookup;

/// Adds the lookup for an element-wise op whose result is levels, if one can do its work.
pub(super) fn try_add(graph: &mut Rewriter, draft: &Draft) -> Result<Option<Value>> {
    let mut source = None;
    let mut samples = Vec::new();
    for (&input, encoding) in draft.inputs.iter().zip(&draft.narrow.inputs) {
        let fact = graph.fact(input);
        if encoding.grid().is_some() {
            let (bytes, table) = as_table(graph, input);
            if *source.get_or_insert(bytes) != bytes {
                return Ok(None);
            }
            samples.push(Tensor::from_bytes(fact.dtype, &[table.len()], &table)?);
        } else if let Some(constant) = fact.constant().filter(|constant| constant.len() == 1) {
            samples.push(constant.reshaped(&[])?);
        } else {
            return Ok(None);
        }
    }
    let Some(source) = source else { return Ok(None) };

    let results = evaluate(&draft.narrow.clone().into(), &samples)?;
    let table = Box::new(results.bytes().try_into().expect("each sample has a result"));
    graph.fuse(Lookup { table, dtype: results.dtype() }, &[source], &draft.replaced).map(Some)
}

/// A tensor of bytes as a table's results for another one, which may be itself.
fn as_table(graph: &Graph, value: Value) -> (Value, [u8; 256]) {
    let node = graph.producer(value);
    match node.op.as_fused::<Lookup>() {
        Some(lookup) => (node.inputs[0], *lookup.table),
        None => (value, array::from_fn(|byte| byte as u8)),
    }
}
