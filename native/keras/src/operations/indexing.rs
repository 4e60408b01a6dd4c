//! Operations that read or write elements at indices.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{floor_div, floor_mod, gather_nd, less, maximum, range, select};

use super::logic::{nonzero, truth};
use super::operands::Operands;
use super::table::Formula::{Many, One};
use super::table::{Table, row};
use crate::config::Size;
use crate::formulas::{
    axis_of, concat, move_axis, one_hot, rank_of, reduce, reshape, reshape_to, size_of, sizes_of,
    stack, take,
};

const GATHER: &str = "params indices ~validate_indices axis batch_dims";
const UPDATE: &str = "inputs|tensor indices updates reduction ~bad_indices_policy";
const SEGMENTS: &str = "data segment_ids num_segments ~sorted";
const ONE_HOT: &str = "x|indices|inputs num_classes|depth axis dtype on_value off_value ~sparse";

pub const TABLE: Table = &[
    row("Bincount", "x weights minlength ~sparse", One(bin_count)),
    row("MultiHot", ONE_HOT, One(multi_hot)),
    row("Nonzero", "x", Many(nonzero_by_axis)),
    row("OneHot tf.one_hot", ONE_HOT, One(encode_one_hot)),
    row("Scatter tf.scatter_nd", "indices values|updates shape ~bad_indices_policy", One(scatter)),
    row("ScatterUpdate tf.tensor_scatter_nd_update", UPDATE, One(scatter_update)),
    row("SegmentMax tf.unsorted_segment_max", SEGMENTS, One(|it| segments(it, "Max"))),
    row("SegmentMin tf.unsorted_segment_min", SEGMENTS, One(|it| segments(it, "Min"))),
    row("SegmentProd tf.unsorted_segment_prod", SEGMENTS, One(|it| segments(it, "Prod"))),
    row("SegmentSum tf.unsorted_segment_sum", SEGMENTS, One(|it| segments(it, "Sum"))),
    row("Take", "x indices axis", One(take_from_axis)),
    row("TakeAlongAxis", "x indices axis", One(take_along_axis)),
    row("UnravelIndex", "indices shape", Many(unravel)),
    row("tf.boolean_mask", "tensor mask axis", One(boolean_mask)),
    row(
        "tf.embedding_lookup",
        "params indices|ids ~validate_indices ~partition_strategy",
        One(gather),
    ),
    row("tf.gather", GATHER, One(gather)),
    row("tf.gather_nd", "params indices batch_dims ~bad_indices_policy", One(gather_points)),
    row("tf.sequence_mask", "lengths maxlen dtype", One(sequence_mask)),
    row("tf.tensor_scatter_nd_add", UPDATE, One(|it| update(it, "TensorScatterAdd"))),
];

/// The slices of x where a mask holds. The mask covers the axes from `axis` on, which become one.
pub fn masked<'a>(x: Expr<'a>, mask: Expr<'a>, axis: usize) -> Result<Expr<'a>> {
    let mut sizes = sizes_of(x)?;
    let end = axis + rank_of(mask)?;
    ensure!(end <= sizes.len(), "its mask has too many axes");
    sizes.splice(axis..end, [mask.element_count()]);
    Ok(take(reshape_to(x, &sizes), mask.flatten().unary("Where").flatten(), axis as i64))
}

/// Indices of an axis of x, with negative ones counted from the end.
fn wrapped<'a>(indices: Expr<'a>, x: Expr<'a>, axis: i64) -> Expr<'a> {
    select(less(indices, 0.0), indices + size_of(x, axis), indices)
}

fn nonzero_by_axis<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let x = operands.first()?;
    let rows = nonzero(x);
    Ok((0..rank_of(x)? as i64).map(|axis| rows.gather(x.builder.int(axis))).collect())
}

fn take_from_axis<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, axis) = operands.along_axis(operands.first()?)?;
    Ok(take(x, wrapped(operands.indices("indices")?, x, axis), axis))
}

/// With the axis last, and the others broadcast against each other, this is a batched gather.
fn take_along_axis<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, axis) = operands.along_axis(operands.first()?)?;
    let indices = move_axis(wrapped(operands.indices("indices")?, x, axis), axis, -1)?;
    let x = move_axis(x, axis, -1)?;
    let last = rank_of(x)? as i64 - 1;
    ensure!(rank_of(indices)? == rank_of(x)?, "its indices must have as many axes as its input");

    let broadcast = |tensor: Expr<'a>| {
        let shared = (0..last).map(|axis| maximum(size_of(x, axis), size_of(indices, axis)));
        let sizes = Vec::from_iter(shared.chain([size_of(tensor, last)]));
        tensor.binary("BroadcastTo", stack(&sizes, 0))
    };
    let inputs = [broadcast(x), broadcast(indices), x.builder.int(last)];
    move_axis(x.builder.op("GatherV2", &inputs, &[("batch_dims", last.into())]), -1, axis)
}

fn gather<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let batch_axes = operands.int_or("batch_dims", 0)?;
    let axis = operands.builder.int(operands.int_or("axis", batch_axes)?);
    let inputs = [operands.first()?, operands.tensor("indices")?, axis];
    Ok(operands.builder.op("GatherV2", &inputs, &[("batch_dims", batch_axes.into())]))
}

/// Each index gets its own position along the batch axes put before it.
fn gather_points<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let indices = operands.indices("indices")?;
    let rank = rank_of(indices)?;
    let mut columns = Vec::new();
    for axis in 0..operands.int_or("batch_dims", 0)? {
        let mut shape = vec![1; rank];
        shape[axis_of(indices, axis)?] = -1;
        let positions = reshape(range(size_of(indices, axis)), &shape);
        columns.push(positions.broadcast_like(reduce("Max", indices, &[-1], true)));
    }
    columns.push(indices);
    Ok(gather_nd(operands.first()?, concat(&columns, -1)))
}

fn boolean_mask<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    masked(x, truth(operands.tensor("mask")?), axis_of(x, operands.int_or("axis", 0)?)?)
}

fn scatter<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let shape = operands.indices("shape")?;
    let inputs = [operands.indices("indices")?, operands.tensor("values")?, shape];
    Ok(operands.builder.op("ScatterNd", &inputs, &[]))
}

fn scatter_update<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let ops = [
        ("update", "TensorScatterUpdate"),
        ("add", "TensorScatterAdd"),
        ("max", "TensorScatterMax"),
        ("min", "TensorScatterMin"),
    ];
    update(operands, operands.choice("reduction", &ops)?)
}

fn update<'a>(operands: &Operands<'a>, op: &str) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let inputs = [x, operands.indices("indices")?, operands.typed("updates", x.dtype())?];
    Ok(x.builder.op(op, &inputs, &[]))
}

/// The argument with a count, or else one more than the greatest of some integers.
fn count_or_above<'a>(operands: &Operands<'a>, name: &str, ints: Expr<'a>) -> Result<Expr<'a>> {
    let above = || reduce("Max", ints.flatten(), &[0], false) + 1.0;
    Ok(operands.like(name, ints)?.unwrap_or_else(above))
}

fn segments<'a>(operands: &Operands<'a>, reduction: &str) -> Result<Expr<'a>> {
    let ids = operands.indices("segment_ids")?;
    let inputs = [operands.first()?, ids, count_or_above(operands, "num_segments", ids)?];
    Ok(operands.builder.op(&format!("UnsortedSegment{reduction}"), &inputs, &[]))
}

fn sequence_mask<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let lengths = operands.indices("lengths")?;
    let positions = range(count_or_above(operands, "maxlen", lengths - 1.0)?);
    Ok(less(positions, lengths.expand_dims(-1)).cast(operands.or("dtype", DType::Bool)?))
}

fn encode_one_hot<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let hot = one_hot(operands.indices("x")?, operands.indices("num_classes")?);
    let hot = move_axis(hot, -1, operands.int_or("axis", -1)?)?;
    let Some(given) = ["on_value", "off_value"].into_iter().find(|name| operands.has(name)) else {
        return Ok(hot.cast(operands.or("dtype", DType::F32)?));
    };
    let typed = hot.cast(operands.or("dtype", operands.tensor(given)?.dtype())?);
    let on = operands.like_or("on_value", typed, 1.0)?;
    Ok(select(truth(hot), on, operands.like_or("off_value", typed, 0.0)?))
}

fn multi_hot<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let axis = i64::from(rank_of(operands.first()?)? > 1);
    let hot = encode_one_hot(operands)?;
    Ok(reduce("Max", hot.cast(DType::F32), &[axis], false).cast_like(hot))
}

/// Counts along the last axis.
fn bin_count<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.indices("x")?;
    let needed = reduce("Max", x.flatten(), &[0], false) + 1.0;
    let hot = one_hot(x, maximum(needed, operands.int_or("minlength", 0)? as f64));
    let terms = if operands.has("weights") {
        let weights = operands.tensor("weights")?;
        hot.cast_like(weights) * weights.expand_dims(-1)
    } else {
        hot.cast(DType::I32)
    };
    Ok(reduce("Sum", terms, &[-2], false))
}

fn unravel<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let mut rest = operands.first()?;
    let mut coordinates = Vec::new();
    for Size(size) in operands.required::<Vec<Size>>("shape")?.into_iter().rev() {
        coordinates.push(floor_mod(rest, size as f64));
        rest = floor_div(rest, size as f64);
    }
    coordinates.reverse();
    Ok(coordinates)
}
