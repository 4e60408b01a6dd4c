//! Operations that ask for a tensor's shape, or rearrange its elements.

use tenon_core::{DType, Result, ensure, limit};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::range;

use super::operands::Operands;
use super::table::Formula::One;
use super::table::{Table, row};
use crate::config::Size;
use crate::formulas::{
    axis_of, concat, fixed_size, int_list, move_axis, permute, rank_of, repeat, reshape_to,
    reverse, search_sorted, size_of, sizes_of, take,
};
use crate::model::read_shape;

const PAD: &str = "x|tensor constant_values pad_width|paddings mode";
const BLOCKS: &str = "x|input block_size data_format";

pub const TABLE: Table = &[
    row("BroadcastTo tf.broadcast_to", "x|input shape", One(broadcast_to)),
    row("DepthToSpace tf.depth_to_space", BLOCKS, One(|it| move_blocks(it, "DepthToSpace"))),
    row("ExpandDims tf.expand_dims", "x|input axis|dim", One(expand_dims)),
    row("Flip tf.reverse", "x|tensor axis", One(flip)),
    row("Fliplr", "x", One(|it| Ok(reverse(it.first()?, &[1])))),
    row("Flipud", "x", One(|it| Ok(reverse(it.first()?, &[0])))),
    row("Moveaxis", "x source destination", One(move_axes)),
    row("Ndim tf.rank", "x|input", One(|it| Ok(it.first()?.rank()))),
    row("Pad tf.pad", PAD, One(pad)),
    row("Ravel", "x", One(|it| Ok(it.first()?.flatten()))),
    row("Repeat tf.repeat", "x|input repeats axis", One(repeat_elements)),
    row("Reshape tf.reshape", "x|tensor newshape|shape", One(reshape)),
    row("Roll tf.roll", "x|input shift axis", One(roll)),
    row("Rot90", "array k axis|axes", One(|it| rotate(it, &[0, 1]))),
    row("Size tf.size", "x|input out_type", One(|it| as_out_type(it, it.first()?.element_count()))),
    row("SpaceToDepth tf.space_to_depth", BLOCKS, One(|it| move_blocks(it, "SpaceToDepth"))),
    row("Squeeze tf.squeeze", "x|input axis|squeeze_dims", One(squeeze)),
    row(
        "Swapaxes",
        "x axis1 axis2",
        One(|it| swap(it.first()?, it.int("axis1")?, it.int("axis2")?)),
    ),
    row("Tile tf.tile", "x|input repeats|multiples", One(tile)),
    row("Transpose tf.transpose", "x|a axes|perm conjugate", One(transpose)),
    row("tf.ensure_shape", "x shape", One(ensure_shape)),
    row("tf.image.rot90", "image k", One(|it| rotate(it, &[-3, -2]))),
    row("tf.keras.backend.batch_flatten", "x", One(flatten_samples)),
    row("tf.matrix_transpose", "a", One(|it| swap(it.first()?, -2, -1))),
    row("tf.shape", "input out_type", One(|it| as_out_type(it, it.first()?.shape()))),
];

/// x with two axes exchanged.
pub fn swap(x: Expr, first: i64, second: i64) -> Result<Expr> {
    let mut order = Vec::from_iter(0..rank_of(x)? as i64);
    order.swap(axis_of(x, first)?, axis_of(x, second)?);
    Ok(permute(x, &order))
}

/// x with axes of size 1 put in front, until it has a rank.
pub fn with_rank(x: Expr, rank: usize) -> Result<Expr> {
    Ok((rank_of(x)?..rank).fold(x, |x, _| x.expand_dims(0)))
}

/// Axes of x, counted from the front.
pub fn axes_of(x: Expr, axes: &[i64]) -> Result<Vec<i64>> {
    axes.iter().map(|&axis| Ok(axis_of(x, axis)? as i64)).collect()
}

fn as_out_type<'a>(operands: &Operands<'a>, sizes: Expr<'a>) -> Result<Expr<'a>> {
    Ok(sizes.cast(operands.or("out_type", DType::I32)?))
}

/// Keras 3 writes `None` for a size that it does not know, which is then that of the input.
fn broadcast_to<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let Ok(stated) = operands.required::<Vec<Option<i64>>>("shape") else {
        return Ok(x.binary("BroadcastTo", operands.indices("shape")?));
    };
    let x = with_rank(x, stated.len())?;
    let size = |(size, axis): (&Option<i64>, i64)| match size {
        Some(size) => x.builder.ints(&[*size]),
        None => size_of(x, axis).flatten(),
    };
    let sizes = Vec::from_iter(stated.iter().zip(0..).map(size));
    Ok(if sizes.is_empty() { x } else { x.binary("BroadcastTo", concat(&sizes, 0)) })
}

fn reshape<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    Ok(operands.first()?.reshape(operands.indices("newshape")?.flatten()))
}

fn flatten_samples<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let features = sizes_of(x)?.into_iter().skip(1).fold(x.builder.int(1), |all, size| all * size);
    Ok(reshape_to(x, &[size_of(x, 0), features]))
}

/// The axes are those of the result.
fn expand_dims<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let mut axes = operands.ints("axis")?.ok_or_else(|| operands.unsupported("axis"))?;
    let rank = (rank_of(x)? + axes.len()) as i64;
    limit::RANK.check(rank as usize, "its result has too many axes")?;
    axes.iter_mut().filter(|axis| **axis < 0).for_each(|axis| *axis += rank);
    axes.sort_unstable();
    Ok(axes.into_iter().fold(x, Expr::expand_dims))
}

fn squeeze<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let axes = int_list(&operands.ints("axis")?.unwrap_or_default());
    Ok(operands.builder.op("Squeeze", &[operands.first()?], &[("squeeze_dims", axes)]))
}

fn flip<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    Ok(reverse(x, &operands.axes(x)?))
}

fn transpose<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let conjugates = operands.flag("conjugate")? && x.dtype().is_complex();
    let x = if conjugates { x.unary("Conj") } else { x };
    let reversed = Vec::from_iter((0..rank_of(x)? as i64).rev());
    let order = axes_of(x, &operands.ints("axes")?.unwrap_or(reversed))?;
    Ok(x.binary("Transpose", x.builder.ints(&order)))
}

fn move_axes<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let sources = axes_of(x, &operands.ints("source")?.unwrap_or_default())?;
    let destinations = axes_of(x, &operands.ints("destination")?.unwrap_or_default())?;
    ensure!(sources.len() == destinations.len(), "it needs a destination for each source");

    let mut order = Vec::from_iter((0..rank_of(x)? as i64).filter(|it| !sources.contains(it)));
    let mut moves = Vec::from_iter(destinations.into_iter().zip(sources));
    moves.sort_unstable();
    for (destination, source) in moves {
        order.insert(order.len().min(destination as usize), source);
    }
    Ok(permute(x, &order))
}

/// Turns by `k` quarters, from the first axis of a plane towards its second.
fn rotate<'a>(operands: &Operands<'a>, default_plane: &[i64]) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let [first, second] = operands.ints("axis")?.unwrap_or(default_plane.to_vec())[..] else {
        return Err(operands.unsupported("axis"));
    };
    match operands.int_or("k", 1)?.rem_euclid(4) {
        0 => Ok(x),
        1 => swap(reverse(x, &[second]), first, second),
        2 => Ok(reverse(x, &[first, second])),
        _ => swap(reverse(x, &[first]), first, second),
    }
}

fn roll<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let shift = operands.indices("shift")?;
    let Some(axes) = operands.ints("axis")? else {
        let rolled = x.builder.op("Roll", &[x.flatten(), shift, x.builder.int(0)], &[]);
        return Ok(rolled.reshape_like(x));
    };
    let axes = x.builder.ints(&axes);
    Ok(x.builder.op("Roll", &[x, shift.broadcast_like(axes), axes], &[]))
}

fn pad<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let mut amounts = operands.indices("pad_width")?;
    // NumPy takes one amount, or one pair, for all axes.
    let full_shape = [rank_of(x)?, 2];
    if !amounts.fact().shape.admits(&full_shape) {
        amounts = amounts.binary("BroadcastTo", x.builder.ints(&full_shape.map(|it| it as i64)));
    }

    let modes =
        [("constant", None), ("reflect", Some("REFLECT")), ("symmetric", Some("SYMMETRIC"))];
    if let Some(mode) = operands.choice("mode", &modes)? {
        return Ok(x.builder.op("MirrorPad", &[x, amounts], &[("mode", mode.into())]));
    }
    // Convolutions absorb the plain op.
    if operands.or("constant_values", 0.0).is_ok_and(|value| value == 0.0) {
        return Ok(x.binary("Pad", amounts));
    }
    Ok(x.builder.op("PadV2", &[x, amounts, operands.typed("constant_values", x.dtype())?], &[]))
}

fn tile<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let multiples = operands.indices("repeats")?.flatten();
    let count = fixed_size(multiples, 0)? as usize;
    limit::RANK.check(count, "its result has too many axes")?;
    let x = with_rank(operands.first()?, count)?;
    let ones = x.builder.ints(&vec![1; rank_of(x)? - count]);
    Ok(x.binary("Tile", concat(&[ones, multiples], 0)))
}

fn repeat_elements<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let x = if operands.has("axis") { x } else { x.flatten() };
    let axis = axis_of(x, operands.int_or("axis", 0)?)?;
    if let Ok(Size(times)) = operands.required("repeats") {
        return repeat(x, times, axis);
    }

    // Each position of the result comes from the first slice whose copies end after it.
    let positions = range(size_of(x, axis as i64));
    let counts = operands.indices("repeats")?.broadcast_like(positions);
    let ends = counts.binary("Cumsum", x.builder.int(0));
    let total = counts.sum_all();
    let sources = search_sorted("UpperBound", ends, range(total));
    let mut sizes = sizes_of(x)?;
    sizes[axis] = total;
    Ok(reshape_to(take(x, sources, axis as i64), &sizes))
}

fn move_blocks<'a>(operands: &Operands<'a>, op: &str) -> Result<Expr<'a>> {
    let attrs = [("block_size", operands.int("block_size")?.into())];
    let channels = if operands.is_channels_first()? { 1 } else { -1 };
    let x = move_axis(operands.first()?, channels, -1)?;
    move_axis(x.builder.op(op, &[x], &attrs), -1, channels)
}

fn ensure_shape<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let shape = read_shape(operands.optional("shape")?)?;
    Ok(operands.builder.op("EnsureShape", &[operands.first()?], &[("shape", shape.into())]))
}
