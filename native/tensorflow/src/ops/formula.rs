//! Element-wise formulas, written with Rust's operators.
//!
//! `compute(cx, [y, dy], |[y, dy]| [dy * (1.0 - y.square())])` adds three ops to the graph. An
//! operator cannot return an error, so the first one is set aside, and [`compute`] returns it.

use std::cell::OnceCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use tenon_core::op::{Binary, Reduction, Unary};
use tenon_core::{Error, Op, Result, Value};

use super::compose;
use crate::lower::Context;

/// A value inside a formula.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    cx: &'a Context<'a>,
    /// The formula's first error, after which its terms mean nothing.
    error: &'a OnceCell<Error>,
    value: Value,
}

/// Adds the ops of a formula. It computes half-precision inputs in float32, and gives its results
/// the type of its first input.
pub fn compute<const N: usize, const M: usize>(
    cx: &Context,
    mut inputs: [Value; N],
    formula: impl for<'a> FnOnce([Term<'a>; N]) -> [Term<'a>; M],
) -> Result<[Value; M]> {
    let dtype = cx.dtype(inputs[0]);
    for input in &mut inputs {
        *input = cx.widen(*input)?;
    }

    let error = OnceCell::new();
    let results = formula(inputs.map(|value| Term { cx, error: &error, value }));
    let results = results.map(|result| result.derive(cx.cast(result.value, dtype)).value);
    match error.into_inner() {
        Some(error) => Err(error),
        None => Ok(results),
    }
}

impl Term<'_> {
    /// The term for the result of a new op. If that failed, this term stands in for it.
    fn derive(self, result: Result<Value>) -> Self {
        match result {
            Ok(value) => Self { value, ..self },
            Err(error) => {
                self.error.get_or_init(|| error);
                self
            }
        }
    }

    /// A scalar constant of this term's type.
    pub fn number(self, number: f64) -> Self {
        self.derive(self.cx.scalar(self.cx.dtype(self.value), number))
    }

    /// `op(self)`.
    pub fn map(self, op: Unary) -> Self {
        self.derive(self.cx.add(op, &[self.value]))
    }

    /// `op(self, other)`, for the ops that have no operator.
    pub fn with(self, op: Binary, other: Self) -> Self {
        self.derive(self.cx.binary(self.value, op, other.value))
    }

    pub fn sqrt(self) -> Self {
        self.map(Unary::Sqrt)
    }

    pub fn square(self) -> Self {
        self.map(Unary::Square)
    }

    pub fn abs(self) -> Self {
        self.map(Unary::Abs)
    }

    pub fn sign(self) -> Self {
        self.map(Unary::Sign)
    }

    pub fn conjugate(self) -> Self {
        self.derive(compose::conjugate(self.cx, self.value))
    }

    pub fn clamp(self, low: Self, high: Self) -> Self {
        self.derive(compose::clamp(self.cx, self.value, low.value, high.value))
    }

    /// The booleans that tell where this term compares so with a number.
    pub fn compare(self, comparison: Binary, number: f64) -> Self {
        self.with(comparison, self.number(number))
    }

    /// `then` where this boolean term is true, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        self.derive(self.cx.add(Op::Select, &[self.value, then.value, otherwise.value]))
    }

    /// This term, but a run fails with the complaint unless the condition holds everywhere.
    pub fn require(self, condition: Self, complaint: &'static str) -> Self {
        self.derive(compose::require(self.cx, self.value, condition.value, complaint))
    }

    /// Reduces over these axes, which the result lacks.
    pub fn reduce(self, reduction: Reduction, axes: impl IntoIterator<Item = usize>) -> Self {
        self.derive(self.cx.reduce(reduction, self.value, axes))
    }
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Unary::Neg)
    }
}

/// Implements each operator between two terms, and between a number on the left and a term.
macro_rules! operators {
    ($($op:ident $method:ident),+) => {$(
        impl $op for Term<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with(Binary::$op, other)
            }
        }

        impl<'a> $op<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, other: Term<'a>) -> Term<'a> {
                other.number(self).with(Binary::$op, other)
            }
        }
    )+};
}

operators!(Add add, Sub sub, Mul mul, Div div);
