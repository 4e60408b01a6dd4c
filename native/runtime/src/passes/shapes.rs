//! Replaces a model's shape arithmetic by direct reads of the sizes that it comes from.
//!
//! Besides saving steps, this takes `Shape` ops off intermediate values, which can then be fused.

use tenon_core::op::{Measure, Term};
use tenon_core::{Dim, Graph, Op, Result, Value};

use super::{Context, rewrite};

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        // A check has to stay, however well its result is known.
        let op = &draft.producer(value).op;
        let fact = draft.fact(value);
        if !op.is_pure() || matches!(op, Op::Expect(_)) || fact.constant().is_some() {
            return Ok(None);
        }
        let mut inputs = Vec::new();
        // An empty result says nothing of whether the op's inputs suit it.
        let terms = fact.elements().filter(|elements| !elements.is_empty()).and_then(|elements| {
            elements.into_iter().map(|element| term(draft, element, &mut inputs)).collect()
        });
        let Some(terms) = terms else { return Ok(None) };
        let measure = Measure { dtype: fact.dtype, sizes: fact.sizes(), terms };
        draft.add(measure, &inputs).map(Some)
    })
}

/// The element as a product of sizes of `inputs`, to which it adds the values that it reads.
fn term(graph: &Graph, element: Dim, inputs: &mut Vec<Value>) -> Option<Term> {
    let (factor, symbols) = element.factors()?;
    let locate = |symbol| {
        let (source, axis) = graph.source_of(symbol);
        let position = inputs.iter().position(|&input| input == source).unwrap_or_else(|| {
            inputs.push(source);
            inputs.len() - 1
        });
        (position, axis)
    };
    Some(Term { factor, axes: symbols.map(locate).collect() })
}
