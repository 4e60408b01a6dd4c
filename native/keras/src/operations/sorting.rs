//! Operations that order elements, or find their places in an order.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{floor, maximum, round};

use super::operands::Operands;
use super::shapes::axes_of;
use super::table::Formula::{Many, One};
use super::table::{Table, row};
use crate::formulas::{
    bucketize, concat, move_axis, permute, rank_of, reduce, reshape_to, search_sorted, size_of,
    take,
};

const SORT: &str = "x|values axis direction ~stable";
const QUANTILE: &str = "x q axis method keepdims";

pub const TABLE: Table = &[
    row("Argsort tf.argsort", SORT, One(|it| sort(it, INDICES))),
    row(
        "Digitize",
        "x bins",
        One(|it| Ok(bucketize(it.first()?, &it.required::<Vec<_>>("bins")?))),
    ),
    row("InTopK", "targets predictions k", One(in_top_k)),
    row("Median", "x axis keepdims", One(|it| quantile(it, it.float()?.scalar(0.5)))),
    row("Percentile", QUANTILE, One(|it| quantile(it, it.typed("q", DType::F32)? / 100.0))),
    row("Quantile", QUANTILE, One(|it| quantile(it, it.typed("q", DType::F32)?))),
    row("SearchSorted", "sorted_sequence values side", One(search)),
    row("Sort tf.sort", SORT, One(|it| sort(it, VALUES))),
    row("TopK tf.top_k", "x|input k ~sorted ~is_stable index_type", Many(top_k)),
    row("tf.compat.v1.math.in_top_k", "predictions targets k", One(in_top_k)),
];

/// The outputs of `TopKV2`.
const VALUES: usize = 0;
const INDICES: usize = 1;

/// x with its order reversed. Doing this twice gives x again, even for unsigned integers.
fn mirrored(x: Expr) -> Expr {
    x.unary(if x.dtype().is_float() { "Neg" } else { "Invert" })
}

/// The values and the indices of x, sorted along the last axis. Equal elements keep their order.
fn sorted(x: Expr, is_descending: bool) -> [Expr; 2] {
    let orient = |x| if is_descending { x } else { mirrored(x) };
    let top = orient(x).binary("TopKV2", size_of(x, -1));
    [orient(top.output(VALUES)), top.output(INDICES)]
}

fn sort<'a>(operands: &Operands<'a>, output: usize) -> Result<Expr<'a>> {
    let (x, _) = operands.along_axis(operands.first()?)?;
    let axis = operands.int_or("axis", -1)?;
    let is_descending =
        operands.choice("direction", &[("ASCENDING", false), ("DESCENDING", true)])?;
    move_axis(sorted(move_axis(x, axis, -1)?, is_descending)[output], -1, axis)
}

fn top_k<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let count = operands.like_or("k", operands.builder.int(0), 1.0)?;
    let top = operands.first()?.binary("TopKV2", count);
    Ok(vec![top.output(VALUES), top.output(INDICES).cast(operands.or("index_type", DType::I32)?)])
}

fn in_top_k<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let predictions = operands.typed("predictions", DType::F32)?;
    let inputs = [predictions, operands.indices("targets")?, operands.indices("k")?];
    Ok(operands.builder.op("InTopKV2", &inputs, &[]))
}

fn search<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (sequence, values) = operands.pair()?;
    let op = operands.choice("side", &[("left", "LowerBound"), ("right", "UpperBound")])?;
    Ok(search_sorted(op, sequence, values))
}

/// The quantiles at some fractions. If those are a vector, its axis is the result's first.
fn quantile<'a>(operands: &Operands<'a>, fractions: Expr<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let axes = axes_of(x, &operands.axes(x)?)?;
    let others = Vec::from_iter((0..rank_of(x)? as i64).filter(|axis| !axes.contains(axis)));
    let count = axes.iter().fold(x.builder.int(1), |count, &axis| count * size_of(x, axis));
    let sizes = Vec::from_iter(others.iter().map(|&axis| size_of(x, axis)).chain([count]));
    let rows = reshape_to(permute(x, &[&others[..], &axes].concat()), &sizes);
    let [ascending, _] = sorted(rows, false);
    let ascending = move_axis(ascending, -1, 0)?;

    let position = fractions.cast(DType::F64) * maximum(count - 1.0, 0.0).cast(DType::F64);
    let at = |position: Expr<'a>| take(ascending, position.cast(DType::I32), 0);
    let [lower, higher] = [floor(position), position.unary("Ceil")].map(at);
    let mut result = match operands.or("method", "linear".to_owned())?.as_str() {
        "linear" => {
            let weight = (position - floor(position)).cast_like(x);
            lower + (higher - lower) * others.iter().fold(weight, |it, _| it.expand_dims(-1))
        }
        "lower" => lower,
        "higher" => higher,
        "midpoint" => (lower + higher) / 2.0,
        "nearest" => at(round(position)),
        _ => return Err(operands.unsupported("method")),
    };
    if operands.flag("keepdims")? {
        let kept = reduce("Max", x, &axes, true).shape();
        result = result.reshape(concat(&[fractions.shape(), kept], 0));
    }
    Ok(result)
}
