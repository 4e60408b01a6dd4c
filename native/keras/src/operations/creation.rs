//! Operations that make a tensor from a shape, a range or a diagonal.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    equal, greater_equal, less_equal, pow, range, select, zeros_like,
};

use super::operands::Operands;
use super::promotion::{to_accumulator, to_float};
use super::table::Formula::One;
use super::table::{Table, row};
use crate::config::Size;
use crate::formulas::{axis_of, move_axis, pad, permute, rank_of, reduce, reverse, size_of};
use crate::layer::Argument;

const LIKE: &str = "x|input dtype ~optimize ~layout";
const SHAPED: &str = "shape dtype ~layout";
const DIAGONAL: &str = "x offset axis1 axis2";
const SPACED: &str = "start stop num endpoint retstep dtype axis base";

pub const TABLE: Table = &[
    row("Arange tf.range", "start stop|limit step|delta dtype", One(arange)),
    row("Diag", "x offset|k", One(diag)),
    row("Diagflat", "x offset|k", One(|it| diagonal_matrix(it.first()?.flatten(), it))),
    row("Diagonal", DIAGONAL, One(|it| diagonal(it, [0, 1]))),
    row("EmptyLike ZerosLike tf.zeros_like", LIKE, One(|it| filled_like(it, 0.0))),
    row("Full", "fill_value shape dtype", One(fill)),
    row("FullLike", "x fill_value dtype", One(|it| filled_like(it, 0.0))),
    row("Linspace tf.linspace", SPACED, One(|it| spaced(it, |x, _| x))),
    row("Logspace", SPACED, One(|it| spaced(it, |x, base| pow(x.scalar(base), x)))),
    row("OnesLike tf.ones_like", LIKE, One(|it| filled_like(it, 1.0))),
    row("Trace", DIAGONAL, One(|it| trace(it, [0, 1]))),
    row("Tril", "x k", One(|it| triangle(it, less_equal))),
    row("Triu", "x k", One(|it| triangle(it, greater_equal))),
    row("Vander", "x N increasing", One(vandermonde)),
    row("tf.band_part", "input num_lower num_upper", One(band)),
    row("tf.diag", "diagonal k num_rows num_cols padding_value ~align", One(batch_diag)),
    row("tf.diag_part", "input offset|k ~padding_value ~align", One(|it| diagonal(it, [-2, -1]))),
    row("tf.eye", "num_rows num_columns dtype", One(eye)),
    row("tf.fill", "shape|dims fill_value|value ~layout", One(fill)),
    row("tf.ones", SHAPED, One(|it| filled(it, 1.0))),
    row("tf.random.normal", "shape mean stddev dtype ~seed", One(normal)),
    row("tf.random.uniform", "shape minval maxval dtype ~seed", One(uniform)),
    row("tf.trace", "x", One(|it| trace(it, [-2, -1]))),
    row("tf.zeros", SHAPED, One(|it| filled(it, 0.0))),
];

fn filled_like<'a>(operands: &Operands<'a>, default: f64) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let typed = operands.builder.int(0).cast(operands.or("dtype", x.dtype())?);
    Ok(operands.like_or("fill_value", typed, default)?.broadcast_like(x))
}

fn filled<'a>(operands: &Operands<'a>, value: f64) -> Result<Expr<'a>> {
    let value = operands.builder.scalar(DType::F32, value).cast(operands.or("dtype", DType::F32)?);
    Ok(value.binary("BroadcastTo", operands.indices("shape")?.flatten()))
}

fn fill<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let value = operands.tensor("fill_value")?;
    let default = if operands.is_keras() { DType::F32 } else { value.dtype() };
    let value = value.cast(operands.or("dtype", default)?);
    Ok(value.binary("BroadcastTo", operands.indices("shape")?.flatten()))
}

fn arange<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let first = operands.operand("start")?.clone();
    let step = operands.get("step").cloned().unwrap_or(Argument::Plain(1.into()));
    let bounds = match operands.get("stop") {
        Some(stop) => [first, stop.clone(), step],
        None => [Argument::Plain(0.into()), first, step],
    };
    let numbers = operands.builder.op("Range", &operands.promote(&bounds)?, &[]);
    Ok(numbers.cast(operands.or("dtype", numbers.dtype())?))
}

/// Evenly spaced numbers, each passed through a function of itself and the argument `base`.
fn spaced<'a>(operands: &Operands<'a>, map: fn(Expr, f64) -> Expr) -> Result<Expr<'a>> {
    if operands.flag("retstep")? {
        return Err(operands.unsupported("retstep"));
    }
    let (start, stop) = operands.pair()?;
    let [start, stop] = [start, stop].map(|end| to_float(end).expand_dims(-1));
    let Size(count) = operands.or("num", Size(50))?;
    let steps = (count - i64::from(operands.or("endpoint", true)?)).max(1);
    let fractions = range(operands.builder.int(count)).cast_like(start) / steps as f64;
    let numbers = map(start + (stop - start) * fractions, operands.or("base", 10.0)?);
    let numbers = move_axis(numbers, -1, operands.int_or("axis", 0)?)?;
    Ok(numbers.cast(operands.or("dtype", numbers.dtype())?))
}

/// For each element of a matrix, how far above the main diagonal it is.
fn heights<'a>(rows: Expr<'a>, columns: Expr<'a>) -> Expr<'a> {
    range(columns) - range(rows).expand_dims(-1)
}

fn eye<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let rows = operands.indices("num_rows")?;
    let columns = operands.like("num_columns", rows)?.unwrap_or(rows);
    Ok(equal(heights(rows, columns), 0.0).cast(operands.or("dtype", DType::F32)?))
}

fn triangle<'a>(
    operands: &Operands<'a>,
    is_kept: fn(Expr<'a>, f64) -> Expr<'a>,
) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let heights = heights(size_of(x, -2), size_of(x, -1));
    Ok(select(is_kept(heights, operands.int_or("k", 0)? as f64), x, zeros_like(x)))
}

fn band<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let inputs =
        [operands.first()?, operands.indices("num_lower")?, operands.indices("num_upper")?];
    Ok(operands.builder.op("MatrixBandPart", &inputs, &[]))
}

fn diag<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    if rank_of(x)? == 1 { diagonal_matrix(x, operands) } else { diagonal(operands, [0, 1]) }
}

fn diagonal_matrix<'a>(vector: Expr<'a>, operands: &Operands<'a>) -> Result<Expr<'a>> {
    let offset = operands.int_or("offset", 0)?;
    let [above, below] = [offset.max(0), (-offset).max(0)];
    pad(vector.unary("MatrixDiag"), &[[below, above], [above, below]])
}

/// The diagonal of the plane of two axes, which becomes the last axis.
fn diagonal<'a>(operands: &Operands<'a>, default_plane: [i64; 2]) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let rows = axis_of(x, operands.int_or("axis1", default_plane[0])?)? as i64;
    let columns = axis_of(x, operands.int_or("axis2", default_plane[1])?)? as i64;
    let others = (0..rank_of(x)? as i64).filter(|&axis| axis != rows && axis != columns);
    let matrices = permute(x, &Vec::from_iter(others.chain([rows, columns])));
    let offset = x.builder.int(operands.int_or("offset", 0)?);
    let filler = x.builder.int(0).cast_like(x);
    Ok(x.builder.op("MatrixDiagPartV3", &[matrices, offset, filler], &[]))
}

fn trace<'a>(operands: &Operands<'a>, default_plane: [i64; 2]) -> Result<Expr<'a>> {
    Ok(reduce("Sum", to_accumulator(diagonal(operands, default_plane)?), &[-1], false))
}

/// A square matrix for each vector. The arguments that would change its size must say so too.
fn batch_diag<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    for (name, usual) in [("k", 0), ("num_rows", -1), ("num_cols", -1), ("padding_value", 0)] {
        if operands.int_or(name, usual)? != usual {
            return Err(operands.unsupported(name));
        }
    }
    Ok(operands.first()?.unary("MatrixDiag"))
}

fn vandermonde<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let length = size_of(x, 0);
    let rising = range(operands.like("N", length)?.unwrap_or(length));
    let exponents = if operands.flag("increasing")? { rising } else { reverse(rising, &[0]) };
    Ok(pow(x.expand_dims(-1), exponents.cast_like(x)))
}

/// New random floats in each run. No seed would give the numbers that Keras has drawn.
fn noise<'a>(operands: &Operands<'a>, op: &str) -> Result<Expr<'a>> {
    let attrs = [("dtype", operands.or("dtype", DType::F32)?.into())];
    let name = format!("{}/noise", operands.path);
    Ok(operands.builder.named(&name, op, &[operands.indices("shape")?], &attrs))
}

fn normal<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let noise = noise(operands, "RandomStandardNormal")?;
    Ok(noise * operands.like_or("stddev", noise, 1.0)? + operands.like_or("mean", noise, 0.0)?)
}

fn uniform<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let noise = noise(operands, "RandomUniform")?;
    let low = operands.like_or("minval", noise, 0.0)?;
    Ok(noise * (operands.like_or("maxval", noise, 1.0)? - low) + low)
}
