//! Operations that join tensors, or cut one into parts.

use tenon_core::{Result, ensure, limit};
use tenon_tensorflow::expr::Expr;

use super::operands::Operands;
use super::shapes::{swap, with_rank};
use super::slicing::slice_axis;
use super::table::Formula::{Many, One};
use super::table::{Table, row};
use crate::config::Size;
use crate::formulas::{concat, fixed_size, rank_of, reshape, size_of, stack};

const SECTIONS: &str = "x indices_or_sections axis";

pub const TABLE: Table = &[
    row("Append", "x1 x2 axis", One(append)),
    row("ArraySplit Split", SECTIONS, Many(|it| sections(it, it.int_or("axis", 0)?))),
    row("ColumnStack", "xs", One(|it| join_as(it, as_columns, 1))),
    row("Concatenate tf.concat", "xs|values axis", One(concatenate)),
    row("Dsplit", SECTIONS, Many(|it| sections(it, 2))),
    row("Dstack", "xs", One(|it| join_as(it, as_volume, 2))),
    row("Hsplit", SECTIONS, Many(|it| sections(it, horizontal_axis(it.first()?)?))),
    row("Hstack", "xs", One(|it| join_as(it, as_vector, horizontal_axis(it.list("xs")?[0])?))),
    row("Meshgrid", "*xs indexing", Many(mesh_grid)),
    row("Stack tf.stack", "xs|x|values axis", One(stack_all)),
    row("Unstack tf.unstack", "x|value num axis", Many(unstack)),
    row("Vsplit", SECTIONS, Many(|it| sections(it, 0))),
    row("Vstack", "xs", One(|it| join_as(it, |x| with_rank(x, 2), 0))),
    row("tf.split", "value num_or_size_splits axis ~num", Many(split)),
];

/// A bound on the results of one operation, each of which takes memory while the model loads.
const MAX_PARTS: i64 = 1 << 16;

fn checked_count(parts: i64) -> Result<i64> {
    ensure!((1..=MAX_PARTS).contains(&parts), "it cannot cut its input into {parts} parts");
    Ok(parts)
}

fn concatenate<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    join(operands, operands.list("xs")?)
}

fn append<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    join(operands, vec![x, y])
}

fn join<'a>(operands: &Operands<'a>, mut parts: Vec<Expr<'a>>) -> Result<Expr<'a>> {
    for part in &mut parts {
        *part = operands.along_axis(*part)?.0;
    }
    Ok(concat(&parts, operands.int_or("axis", 0)?))
}

fn stack_all<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    Ok(stack(&operands.list("xs")?, operands.int_or("axis", 0)?))
}

/// Joins tensors along an axis, after `prepare` has given them that axis.
fn join_as<'a>(
    operands: &Operands<'a>,
    prepare: fn(Expr) -> Result<Expr>,
    axis: i64,
) -> Result<Expr<'a>> {
    let parts = operands.list("xs")?.into_iter().map(prepare).collect::<Result<Vec<_>>>()?;
    Ok(concat(&parts, axis))
}

fn horizontal_axis(x: Expr) -> Result<i64> {
    Ok(i64::from(rank_of(x)? > 1))
}

fn as_vector(x: Expr) -> Result<Expr> {
    with_rank(x, 1)
}

fn as_columns(x: Expr) -> Result<Expr> {
    Ok(if rank_of(x)? < 2 { reshape(x, &[-1, 1]) } else { x })
}

fn as_volume(x: Expr) -> Result<Expr> {
    Ok(if rank_of(x)? < 3 { with_rank(x, 2)?.expand_dims(-1) } else { x })
}

fn equal_parts(x: Expr, count: i64, axis: i64) -> Result<Vec<Expr>> {
    let attrs = [("num_split", checked_count(count)?.into())];
    Ok(x.builder.op("Split", &[x.builder.int(axis), x], &attrs).outputs())
}

/// NumPy's way: a number of parts, of which the first may be longer, or the indices to cut at.
fn sections<'a>(operands: &Operands<'a>, axis: i64) -> Result<Vec<Expr<'a>>> {
    let x = operands.first()?;
    let cuts = match operands.required("indices_or_sections") {
        Ok(Size(count)) => match fixed_size(x, axis) {
            Ok(size) if size % count != 0 => {
                let end_of = |part: i64| part * (size / count) + part.min(size % count);
                (1..checked_count(count)?).map(end_of).collect()
            }
            _ => return equal_parts(x, count, axis),
        },
        Err(_) => operands.required::<Vec<i64>>("indices_or_sections")?,
    };
    let starts = [None].into_iter().chain(cuts.iter().copied().map(Some));
    let stops = cuts.iter().copied().map(Some).chain([None]);
    starts.zip(stops).map(|(start, stop)| slice_axis(x, axis, start, stop)).collect()
}

/// TensorFlow's way: a number of equal parts, or the size of each.
fn split<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let x = operands.first()?;
    let axis = operands.int_or("axis", 0)?;
    let sizes = operands.indices("num_or_size_splits")?;
    if rank_of(sizes)? == 0 {
        return equal_parts(x, operands.int("num_or_size_splits")?, axis);
    }
    let attrs = [("num_split", checked_count(fixed_size(sizes, 0)?)?.into())];
    Ok(x.builder.op("SplitV", &[x, sizes, x.builder.int(axis)], &attrs).outputs())
}

fn unstack<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let x = operands.first()?;
    let axis = operands.int_or("axis", 0)?;
    let count = if operands.has("num") { operands.int("num")? } else { fixed_size(x, axis)? };
    let attrs = [("num", checked_count(count)?.into()), ("axis", axis.into())];
    Ok(x.builder.op("Unpack", &[x], &attrs).outputs())
}

fn mesh_grid<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let vectors = Vec::from_iter(operands.list("xs")?.into_iter().map(Expr::flatten));
    limit::RANK.check(vectors.len(), "its results have too many axes")?;
    let sizes = stack(&Vec::from_iter(vectors.iter().map(|&vector| size_of(vector, 0))), 0);
    let is_cartesian = operands.choice("indexing", &[("xy", true), ("ij", false)])?;

    let mut grids = Vec::new();
    for (axis, &vector) in vectors.iter().enumerate() {
        let mut shape = vec![1; vectors.len()];
        shape[axis] = -1;
        let grid = reshape(vector, &shape).binary("BroadcastTo", sizes);
        grids.push(if is_cartesian && vectors.len() > 1 { swap(grid, 0, 1)? } else { grid });
    }
    Ok(grids)
}
