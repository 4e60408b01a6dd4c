//! Operators that pick or place elements by their indices.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    concat, div_no_nan, equal, gather_nd, greater_equal, less, logical_and, minimum, select, sqrt,
    square, zeros_like,
};

use super::Table;
use super::weights::hybrid_weights;
use crate::graph::Context;
use crate::graph::Rule::{Many, One, Stored};
use crate::graph::quantize::{Grid, dequantize};
use crate::schema;

pub const OPERATORS: Table = &[
    ("DYNAMIC_UPDATE_SLICE", Stored("XlaDynamicUpdateSlice")),
    ("EMBEDDING_LOOKUP", One(look_up_embeddings)),
    ("EMBEDDING_LOOKUP_SPARSE", One(combine_embeddings)),
    ("GATHER", One(gather)),
    ("GATHER_ND", One(|cx| Ok(gather_nd(cx.stored(0)?, indices(cx, 1)?)))),
    ("HASHTABLE_LOOKUP", Many(look_up_sorted)),
    ("ONE_HOT", One(one_hot)),
    ("SCATTER_ND", Stored("ScatterNd")),
    ("SLICE", Stored("Slice")),
    ("SPARSE_TO_DENSE", One(sparse_to_dense)),
    ("STRIDED_SLICE", One(strided_slice)),
    ("UNIQUE", Stored("Unique")),
    ("WHERE", Stored("Where")),
];

/// The block of a value that has this start and these sizes. A size of -1 takes the rest.
pub fn slice<'a>(x: Expr<'a>, start: &[i64], sizes: &[i64]) -> Expr<'a> {
    x.builder.op("Slice", &[x, x.builder.ints(start), x.builder.ints(sizes)], &[])
}

/// An input of indices. LiteRT also takes narrow ones.
fn indices<'a>(cx: &Context<'a>, position: usize) -> Result<Expr<'a>> {
    let indices = cx.stored(position)?;
    Ok(if cx.input(position)?.dtype()?.is_index() { indices } else { indices.cast(DType::I32) })
}

fn gather<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let inputs = [cx.stored(0)?, indices(cx, 1)?, cx.builder.int(cx.options.int("axis")?)];
    Ok(cx.builder.op("GatherV2", &inputs, &[cx.int_attr("batch_dims")?]))
}

fn strided_slice<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    const MASKS: [&str; 5] =
        ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
    let begin = cx.stored(1)?;
    let mut end = cx.stored(2)?;
    if cx.options.flag("offset")? {
        // `end` holds the sizes. The sum would wrap around for a slice that counts from the axis's
        // end and reaches it.
        end = begin + end;
        let reaches_end = logical_and(less(begin, 0.0), greater_equal(end, 0.0));
        end = select(reaches_end, end.scalar(i32::MAX.into()), end);
    }
    let attrs: Vec<_> = MASKS.iter().map(|mask| cx.int_attr(mask)).collect::<Result<_>>()?;
    Ok(cx.builder.op("StridedSlice", &[cx.stored(0)?, begin, end, cx.stored(3)?], &attrs))
}

fn one_hot<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let inputs = [cx.stored(0)?, cx.scalar(1)?, cx.scalar(2)?, cx.scalar(3)?];
    Ok(cx.builder.op("OneHot", &inputs, &[cx.int_attr("axis")?]))
}

fn sparse_to_dense<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let inputs = [cx.stored(0)?, cx.stored(1)?, cx.stored(2)?, cx.scalar(3)?];
    // LiteRT checks no order, whatever its option says.
    Ok(cx.builder.op("SparseToDense", &inputs, &[("validate_indices", false.into())]))
}

/// Picks rows of a table, and dequantises them if the output is of floats.
fn look_up_embeddings<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    const TABLE: usize = 1;
    let ids = cx.stored(0)?;
    let table = cx.input(TABLE)?;
    let rows = cx.stored(TABLE)?.gather(ids);
    if table.type_name == cx.output(0)?.type_name {
        return Ok(rows);
    }
    // A table can be large, so where its scales allow, only the rows are dequantised.
    match Grid::of(table) {
        Some(grid) if grid.dtype == DType::I8 && grid.quantization.axis == 0 => {
            let is_per_row = grid.quantization.scales.len() > 1;
            let of_rows = |all: Expr<'a>| if is_per_row { all.gather(ids) } else { all };
            let scales = of_rows(grid.scale(cx.builder));
            Ok(dequantize(rows, scales, of_rows(grid.zero_point(cx.builder))))
        }
        _ => Ok(hybrid_weights(cx, TABLE)?.gather(ids)),
    }
}

/// The ids and their weights are the elements of a sparse tensor. Each *bag*, which is a vector
/// along its last axis, gives a weighted sum of the table's rows.
fn combine_embeddings<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let ids = cx.stored(0)?;
    let positions = cx.stored(1)?;
    let dense_shape = cx.stored(2)?;
    let weights = cx.real(3)?.expand_dims(1);
    let table = cx.real(4)?;
    let [_, sparse_rank] = cx.sizes(1)?;
    let builder = cx.builder;

    let bags_shape = slice(dense_shape, &[0], &[sparse_rank - 1]);
    let from_the_end = [("exclusive", true.into()), ("reverse", true.into())];
    let strides = builder.op("Cumprod", &[bags_shape, builder.int(0)], &from_the_end);
    let bags = (slice(positions, &[0, 0], &[-1, sparse_rank - 1]) * strides).sum(builder.int(1));
    let bag_count = bags_shape.binary("Prod", builder.int(0));
    let sum_bags = |terms| builder.op("UnsortedSegmentSum", &[terms, bags, bag_count], &[]);

    let row_shape = slice(table.shape(), &[1], &[-1]);
    let row_size = row_shape.binary("Prod", builder.ints(&[0])).expand_dims(0);
    let rows = table.gather(ids).reshape(concat(&[builder.ints(&[-1]), row_size], 0));
    let sums = sum_bags(rows * weights);
    let combined = match cx.options.choice("combiner", schema::COMBINER_TYPE)? {
        "MEAN" => div_no_nan(sums, sum_bags(weights)),
        "SQRTN" => div_no_nan(sums, sqrt(sum_bags(square(weights)))),
        _ => sums,
    };
    Ok(combined.reshape(concat(&[bags_shape, row_shape], 0)))
}

/// Finds keys in a sorted vector. The outputs are their rows of values, with zeros for a key that is
/// missing, and whether each was found.
fn look_up_sorted<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let wanted = cx.stored(0)?;
    let keys = cx.stored(1)?;
    let bounds = keys.expand_dims(0).binary("LowerBound", wanted.expand_dims(0));
    let positions = minimum(bounds.flatten(), keys.element_count() - 1.0);

    let is_found = equal(keys.gather(positions), wanted);
    let rows = cx.stored(2)?.gather(positions);
    Ok(vec![cx.builder.op("Select", &[is_found, rows, zeros_like(rows)], &[]), is_found])
}
