//! Comparisons, booleans, bits, and choosing between tensors.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    abs, equal, less_equal, logical_and, logical_not, logical_or, not_equal, select,
};

use super::arithmetic::{TWO, has_sign_bit};
use super::operands::{Operands, elements_of};
use super::promotion::to_float;
use super::table::Formula::{Binary, FloatFunction, FloatUnary, One, Pair, Unary};
use super::table::{Table, row};
use crate::formulas::{is_nan, permute, reduce};

const CLOSENESS: &str = "x1 x2 rtol atol equal_nan";

pub const TABLE: Table = &[
    row("AllClose", CLOSENESS, One(|it| Ok(reduce("All", is_close(it)?.flatten(), &[0], false)))),
    row("BitwiseAnd tf.bitwise.bitwise_and", TWO, Binary("BitwiseAnd")),
    row("BitwiseInvert BitwiseNot tf.bitwise.invert", "x", Unary("Invert")),
    row("BitwiseLeftShift LeftShift tf.bitwise.left_shift", TWO, Binary("LeftShift")),
    row("BitwiseOr tf.bitwise.bitwise_or", TWO, Binary("BitwiseOr")),
    row("BitwiseRightShift RightShift tf.bitwise.right_shift", TWO, Binary("RightShift")),
    row("BitwiseXor tf.bitwise.bitwise_xor", TWO, Binary("BitwiseXor")),
    row("Equal tf.equal", TWO, Binary("Equal")),
    row("Greater tf.greater", TWO, Binary("Greater")),
    row("GreaterEqual tf.greater_equal", TWO, Binary("GreaterEqual")),
    row("IsIn", "x1 x2 ~assume_unique invert", One(is_in)),
    row("Isclose", CLOSENESS, One(is_close)),
    row("Isfinite tf.is_finite", "x", FloatUnary("IsFinite")),
    row("Isinf tf.is_inf", "x", FloatUnary("IsInf")),
    row("Isnan tf.is_nan", "x", FloatUnary("IsNan")),
    row("Isneginf", "x", FloatFunction(|x| equal(x, f64::NEG_INFINITY))),
    row("Isposinf", "x", FloatFunction(|x| equal(x, f64::INFINITY))),
    row("Less tf.less", TWO, Binary("Less")),
    row("LessEqual tf.less_equal", TWO, Binary("LessEqual")),
    row("LogicalAnd tf.logical_and", TWO, Pair(|x, y| logical_and(truth(x), truth(y)))),
    row("LogicalNot tf.logical_not", "x", One(|it| Ok(logical_not(truth(it.first()?))))),
    row("LogicalOr tf.logical_or", TWO, Pair(|x, y| logical_or(truth(x), truth(y)))),
    row("LogicalXor tf.logical_xor", TWO, Pair(|x, y| not_equal(truth(x), truth(y)))),
    row("NotEqual tf.not_equal", TWO, Binary("NotEqual")),
    row("Select", "condlist choicelist default", One(first_that_holds)),
    row("Signbit", "x", FloatFunction(has_sign_bit)),
    row("Where tf.where", "condition x1|x x2|y", One(|it| choose(it, "SelectV2"))),
    row("tf.__operators__.eq", "self other", Binary("Equal")),
    row("tf.__operators__.ne", "self other", Binary("NotEqual")),
    row("tf.compat.v1.where", "condition x1|x x2|y", One(|it| choose(it, "Select"))),
];

/// Whether each element is not zero.
pub fn truth(x: Expr) -> Expr {
    x.cast(DType::Bool)
}

/// The indices of the elements that are not zero, with a row for each axis.
pub fn nonzero(x: Expr) -> Expr {
    permute(truth(x).unary("Where"), &[1, 0]).cast(DType::I32)
}

fn is_close<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    let (x, y) = (to_float(x), to_float(y));
    let bound = operands.like_or("atol", x, 1e-8)? + operands.like_or("rtol", x, 1e-5)? * abs(y);
    let is_near = logical_and(less_equal(abs(x - y), bound), y.unary("IsFinite"));
    let is_close = logical_or(is_near, equal(x, y));
    let are_nan = || logical_and(is_nan(x), is_nan(y));
    Ok(if operands.flag("equal_nan")? { logical_or(is_close, are_nan()) } else { is_close })
}

fn is_in<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, members) = operands.pair()?;
    let is_member = reduce("Any", equal(x.expand_dims(-1), members.flatten()), &[-1], false);
    Ok(if operands.flag("invert")? { logical_not(is_member) } else { is_member })
}

/// With a condition alone, the result is the indices at which it holds.
fn choose<'a>(operands: &Operands<'a>, op: &str) -> Result<Expr<'a>> {
    let condition = truth(operands.first()?);
    if !operands.has("x1") && !operands.has("x2") {
        return Ok(if operands.is_keras() { nonzero(condition) } else { condition.unary("Where") });
    }
    let (then, otherwise) = operands.both("x1", "x2")?;
    Ok(operands.builder.op(op, &[condition, then, otherwise], &[]))
}

fn first_that_holds<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let conditions = elements_of(operands.operand("condlist")?);
    let choices = operands.list("choicelist")?;
    ensure!(conditions.len() == choices.len(), "it needs a choice for each condition");
    let mut result = operands.like_or("default", choices[0], 0.0)?;
    for (condition, choice) in conditions.iter().zip(choices).rev() {
        result = select(operands.convert(condition, DType::Bool)?, choice, result);
    }
    Ok(result)
}
