//! Moves the sum of two tensors of levels into the int8 product that computes one of them.

use std::cmp::Reverse;

use tenon_core::op::Binary;
use tenon_core::rewrite::Rewriter;
use tenon_core::{Graph, Result, Value};

use super::draft::Draft;
use crate::fused::{Encoding, Grid, Narrow, Requantization};

/// Adds the product that also does the work of `sum`, if that is such a sum. `has_one_use` tells
/// whether nothing else reads the levels behind one of its inputs.
pub(super) fn try_add(
    graph: &mut Rewriter,
    sum: &Draft,
    has_one_use: impl Fn(&Rewriter, Value) -> bool,
) -> Result<Option<Value>> {
    let Narrow { op, inputs, output: Encoding::Levels(result), .. } = &sum.narrow else {
        return Ok(None);
    };
    let &[Encoding::Levels(a), Encoding::Levels(b)] = &inputs[..] else { return Ok(None) };
    if *op != Binary::Add.into() || result.nudge != 0.0 || sum.inputs[0] == sum.inputs[1] {
        return Ok(None);
    }
    // The later term is tried first, since the other is ready by then without any change of order.
    let mut terms = [(sum.inputs[0], a), (sum.inputs[1], b)];
    terms.sort_by_key(|(levels, _)| Reverse(levels.node));
    let can_take = |(levels, _): (Value, Grid), (_, other): (Value, Grid)| {
        other.dtype == Grid::NATIVE
            && has_one_use(graph, levels)
            && product_bounds(graph, levels).is_some()
    };
    if !can_take(terms[0], terms[1]) {
        terms.reverse();
    }
    let [(levels, own), (residual, other)] = terms;
    let Some(bounds) = product_bounds(graph, levels).filter(|_| can_take(terms[0], terms[1]))
    else {
        return Ok(None);
    };

    let mut product = Draft::of(graph, levels);
    product.replaced.extend(&sum.replaced);
    product.epilogue().expect("the op is a product").residual = true;
    product.inputs.push(residual);

    // Both terms are taken to the result's levels.
    let scale = own.scale / result.scale;
    let residual_grid = Grid { scale: other.scale / result.scale, ..other };
    product.narrow.inputs.push(Encoding::Levels(residual_grid));
    product.narrow.requantization = Some(Requantization {
        lowest: bounds.lowest as f32,
        highest: bounds.highest as f32,
        scale,
        shift: result.zero_point as f32 - own.zero_point as f32 * scale,
    });
    product.narrow.output = Encoding::Levels(Grid { scale: 1.0, zero_point: 0, ..*result });
    product.add_to(graph).map(Some)
}

/// The grid that an int8 product without a residual rounds to, if one in this scope gives the
/// levels.
fn product_bounds(graph: &Graph, levels: Value) -> Option<Grid> {
    let node = graph.producer(levels);
    let narrow = node.op.as_fused::<Narrow>()?;
    let is_open = !narrow.op.epilogue()?.residual && node.scope == graph.scope();
    narrow.inputs[1].grid().and(narrow.output.grid()).filter(|_| is_open)
}
