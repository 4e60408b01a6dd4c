//! Products of vectors, matrices and tensors.

use tenon_core::{DType, Result, ensure, limit};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{sqrt, square};

use super::arithmetic::TWO;
use super::operands::Operands;
use super::shapes::{axes_of, swap, with_rank};
use super::table::Formula::{FloatPair, One, Pair};
use super::table::{Table, row};
use crate::config::OneOrMore;
use crate::formulas::{
    known_size, move_axis, permute, product, rank_of, reduce, reshape_to, size_of, sizes_of,
    squeeze, take,
};

const MATMUL: &str = "x1|a x2|b transpose_a transpose_b adjoint_a adjoint_b output_type \
    ~a_is_sparse ~b_is_sparse ~grad_a ~grad_b";

pub const TABLE: Table = &[
    row("CDist", TWO, FloatPair(distances)),
    row("Cross tf.cross", "x1|a x2|b axisa axisb axisc axis", One(cross)),
    row("Dot", TWO, One(|it| dot(it, -2))),
    row("Einsum", "*inputs subscripts ~optimize", One(einsum)),
    row("Inner", TWO, One(|it| dot(it, -1))),
    row("Kron", TWO, One(kronecker)),
    row("Matmul tf.matmul", MATMUL, One(matmul)),
    row("MatrixPower", "x n", One(matrix_power)),
    row("Outer", TWO, Pair(|x, y| x.flatten().expand_dims(-1) * y.flatten())),
    row("Tensordot tf.tensordot", "x1|a x2|b axes", One(tensordot)),
    row("Vdot", TWO, Pair(|x, y| (x.flatten() * y.flatten()).sum_all())),
];

fn matmul<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    let widens = operands.is_keras() && x.dtype() == DType::I8;
    let dtype = operands.or("output_type", if widens { DType::I32 } else { x.dtype() })?;
    let oriented = |matrix: Expr<'a>, transpose, adjoint| {
        let is_adjoint = operands.flag(adjoint)?;
        ensure!(!is_adjoint || !dtype.is_complex(), "a complex adjoint is not supported");
        let matrix = matrix.cast(dtype);
        if is_adjoint || operands.flag(transpose)? { swap(matrix, -2, -1) } else { Ok(matrix) }
    };
    let x = oriented(x, "transpose_a", "adjoint_a")?;
    let y = oriented(y, "transpose_b", "adjoint_b")?;
    Ok(match (rank_of(x)?, rank_of(y)?) {
        (_, 1) => contract(x, y, &[-1], &[0])?,
        (1, _) => squeeze(product(x.expand_dims(0), y), -2),
        _ => product(x, y),
    })
}

/// Sums over the last axis of the first operand, and an axis of the second unless that is a vector.
fn dot<'a>(operands: &Operands<'a>, axis: i64) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    match (rank_of(x)?, rank_of(y)?) {
        (0, _) | (_, 0) => Ok(x * y),
        (_, 1) => contract(x, y, &[-1], &[0]),
        _ => contract(x, y, &[-1], &[axis]),
    }
}

fn tensordot<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    if let Ok([of_x, of_y]) = operands.required::<Vec<OneOrMore<i64>>>("axes").as_deref() {
        return contract(x, y, &of_x.0, &of_y.0);
    }
    let count = operands.int_or("axes", 2)?;
    ensure!((0..=rank_of(x)? as i64).contains(&count), "it cannot sum over {count} axes");
    contract(x, y, &Vec::from_iter(-count..0), &Vec::from_iter(0..count))
}

/// Sums the products over pairs of axes. The result has the other axes of x, and then those of y.
fn contract<'a>(x: Expr<'a>, y: Expr<'a>, of_x: &[i64], of_y: &[i64]) -> Result<Expr<'a>> {
    ensure!(of_x.len() == of_y.len(), "it must sum over as many axes of each operand");
    let (left, mut sizes) = as_matrix(x, of_x)?;
    let (right, right_sizes) = as_matrix(y, of_y)?;
    sizes.extend(right_sizes);
    let result = product(left, permute(right, &[1, 0]));
    Ok(if sizes.is_empty() { result.sum_all() } else { reshape_to(result, &sizes) })
}

/// x as a matrix whose rows run over some axes, and the sizes of its other axes.
fn as_matrix<'a>(x: Expr<'a>, summed: &[i64]) -> Result<(Expr<'a>, Vec<Expr<'a>>)> {
    let summed = axes_of(x, summed)?;
    let kept = Vec::from_iter((0..rank_of(x)? as i64).filter(|axis| !summed.contains(axis)));
    let count = |axes: &[i64]| axes.iter().fold(x.builder.int(1), |all, &it| all * size_of(x, it));
    let ordered = permute(x, &[&kept[..], &summed].concat());
    let sizes = kept.iter().map(|&axis| size_of(x, axis)).collect();
    Ok((reshape_to(ordered, &[count(&kept), count(&summed)]), sizes))
}

/// TensorFlow's op takes two operands at most, so more are multiplied from left to right.
fn einsum<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let equation = operands.required::<String>("subscripts")?.replace(' ', "");
    let tensors = operands.list("inputs")?;
    limit::RANK.check(tensors.len(), "it has too many operands")?;
    let (inputs, output) = match equation.split_once("->") {
        Some((inputs, output)) => (inputs, output.to_owned()),
        None => (&*equation, labels_of(&equation, |label| equation.matches(label).count() == 1)),
    };
    let terms = Vec::from_iter(inputs.split(','));
    ensure!(terms.len() == tensors.len(), "'{equation}' does not fit {} operands", tensors.len());
    let apply = |equation: String, inputs: &[Expr<'a>]| {
        operands.builder.op("Einsum", inputs, &[("equation", equation.as_str().into())])
    };
    if let [only] = terms[..] {
        return Ok(apply(format!("{only}->{output}"), &tensors));
    }

    let mut result = tensors[0];
    let mut labels = terms[0].to_owned();
    for next in 1..terms.len() {
        let pair = format!("{labels},{}", terms[next]);
        let later = terms[next + 1..].concat() + &output;
        let is_last = next + 1 == terms.len();
        labels = if is_last { output.clone() } else { labels_of(&pair, |it| later.contains(it)) };
        result = apply(format!("{pair}->{labels}"), &[result, tensors[next]]);
    }
    Ok(result)
}

/// The ellipsis of some terms if they have one, and then their wanted labels in alphabetical order.
fn labels_of(terms: &str, is_wanted: impl Fn(char) -> bool) -> String {
    let ellipsis = if terms.contains("...") { "..." } else { "" };
    let letters = ('A'..='Z').chain('a'..='z').filter(|&it| terms.contains(it) && is_wanted(it));
    ellipsis.chars().chain(letters).collect()
}

/// The distance between each row of x and each row of y.
fn distances<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    sqrt(reduce("Sum", square(x.expand_dims(-2) - y.expand_dims(-3)), &[-1], false))
}

fn cross<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    let axis = |own| operands.int_or("axis", operands.int_or(own, -1)?);
    let x = move_axis(x, axis("axisa")?, -1)?;
    let y = move_axis(y, axis("axisb")?, -1)?;
    let are_spatial = [x, y].iter().all(|&it| known_size(it, -1) == Some(3));
    ensure!(are_spatial, "only vectors of three elements are supported");
    let rotated = |vectors, order: [i64; 3]| take(vectors, operands.builder.ints(&order), -1);
    let [next, previous] = [[1, 2, 0], [2, 0, 1]];
    let result = rotated(x, next) * rotated(y, previous) - rotated(x, previous) * rotated(y, next);
    move_axis(result, -1, axis("axisc")?)
}

/// Each axis of x gets the same axis of y after it, and the two are then merged.
fn kronecker<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    let rank = rank_of(x)?.max(rank_of(y)?).max(1);
    let (x, y) = (with_rank(x, rank)?, with_rank(y, rank)?);
    let spread = |tensor: Expr<'a>, offset| {
        (0..rank as i64).fold(tensor, |tensor, axis| tensor.expand_dims(2 * axis + offset))
    };
    let sizes = Vec::from_iter(sizes_of(x)?.into_iter().zip(sizes_of(y)?).map(|(x, y)| x * y));
    Ok(reshape_to(spread(x, 1) * spread(y, 0), &sizes))
}

/// Multiplies the squares that the exponent's bits select. A negative one would need an inverse.
fn matrix_power<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let mut square = operands.first()?;
    let mut bits = u32::try_from(operands.int("n")?).map_err(|_| operands.unsupported("n"))?;
    let diagonal = reduce("Max", square, &[-1], false).unary("OnesLike");
    let mut result = diagonal.unary("MatrixDiag");
    while bits > 0 {
        if bits & 1 == 1 {
            result = product(result, square);
        }
        square = product(square, square);
        bits >>= 1;
    }
    Ok(result)
}
