//! SVDF: a dense layer over the last few time steps, factored into a sum of `rank` filters for each
//! unit. A filter weighs the features of a step, and then its own results for the steps so far.

use tenon_core::{Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::concat;

use super::{INPUT, first_state};
use crate::graph::Context;
use crate::graph::quantize::Grid;
use crate::ops::activation::activate;
use crate::ops::dense::times_transposed;
use crate::ops::index::slice;
use crate::ops::weights::{self, Operands, sum_scales};

const BY_FEATURE: Operands = Operands { input: INPUT, weights: 1 };
const BY_TIME: Operands = Operands { input: INPUT, weights: 2 };
const BIAS: usize = 3;
/// For each filter, its results for the last steps, the oldest first.
const STATE: usize = 4;

pub fn step<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let builder = cx.builder;
    let [filters, memory] = cx.sizes(BY_TIME.weights)?;
    let rank = cx.options.int("rank")?;
    ensure!(
        rank > 0 && filters % rank == 0,
        "its rank {rank} does not divide its {filters} filters"
    );
    let state_grid = Grid::of(cx.input(STATE)?);

    let x = BY_FEATURE.round_rows(cx, cx.real(INPUT)?)?;
    let newest = times_transposed(x, BY_FEATURE.weights(cx)?);
    let newest = state_grid.as_ref().map_or(newest, |grid| {
        grid.rescaling_from(&sum_scales(cx, BY_FEATURE.weights, cx.scale(INPUT))).snap(newest)
    });
    let old = first_state(cx, STATE, x.size(builder.int(0)))?;
    let old = old.reshape(builder.ints(&[-1, filters, memory]));
    let history = concat(&[slice(old, &[0, 0, 1], &[-1; 3]), newest.expand_dims(2)], 2);
    cx.keep_state(STATE, history.reshape(builder.ints(&[-1, filters * memory])))?;

    let terms = history * BY_TIME.weights(cx)?;
    let y = terms.reshape(builder.ints(&[-1, filters / rank, rank * memory])).sum(builder.int(2));
    let state_scale = state_grid.map(|grid| grid.quantization.scales[0]);
    let y = weights::bias(cx, BIAS, BY_TIME.weights, state_scale)?.map_or(y, |bias| y + bias);
    // The integer kernel leaves the activation to the output's range.
    if state_scale.is_some() { Ok(y) } else { activate(cx, y) }
}
