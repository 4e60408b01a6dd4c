//! A row of the tables of operations.

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;

use super::operands::{Operands, Parameter};
use super::promotion::to_float;

/// What the name of a TensorFlow function starts with. Any other name is a class of Keras 3.
pub const SYMBOL_PREFIX: &str = "tf.";

pub type Table = &'static [Operation];

/// One computation, under all the names that it has.
pub struct Operation {
    names: &'static str,
    parameters: &'static str,
    formula: Formula,
}

/// How an operation's results follow from its operands.
#[derive(Clone, Copy)]
pub enum Formula {
    /// A TensorFlow op, of the first operand.
    Unary(&'static str),
    /// The same, after integers have become floats.
    FloatUnary(&'static str),
    /// A function of the first operand, after integers have become floats.
    FloatFunction(for<'a> fn(Expr<'a>) -> Expr<'a>),
    /// A TensorFlow op, of the first two operands in their common type.
    Binary(&'static str),
    /// A function of the first two operands in their common type.
    Pair(for<'a> fn(Expr<'a>, Expr<'a>) -> Expr<'a>),
    /// The same, after integers have become floats.
    FloatPair(for<'a> fn(Expr<'a>, Expr<'a>) -> Expr<'a>),
    /// Any function with one result.
    One(for<'a> fn(&Operands<'a>) -> Result<Expr<'a>>),
    /// Any function with a list of results.
    Many(for<'a> fn(&Operands<'a>) -> Result<Vec<Expr<'a>>>),
}

/// A row, such as `row("Sum tf.reduce_sum", "x|input_tensor axis keepdims", One(sum))`.
///
/// Spaces separate the names, and also the [`Parameter`]s. Those are in the order in which Keras 3
/// passes them by position. Keras 2 passes only the first that way.
pub const fn row(names: &'static str, parameters: &'static str, formula: Formula) -> Operation {
    Operation { names, parameters, formula }
}

impl Operation {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_whitespace()
    }

    pub fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.parameters.split_whitespace().map(Parameter)
    }

    pub fn apply<'a>(&self, operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
        let result = match self.formula {
            Formula::Unary(op) => operands.first()?.unary(op),
            Formula::FloatUnary(op) => operands.float()?.unary(op),
            Formula::FloatFunction(function) => function(operands.float()?),
            Formula::Binary(op) => operands.pair().map(|(x, y)| x.binary(op, y))?,
            Formula::Pair(function) => operands.pair().map(|(x, y)| function(x, y))?,
            Formula::FloatPair(function) => {
                let (x, y) = operands.pair()?;
                function(to_float(x), to_float(y))
            }
            Formula::One(function) => function(operands)?,
            Formula::Many(function) => return function(operands),
        };
        Ok(vec![result])
    }
}
