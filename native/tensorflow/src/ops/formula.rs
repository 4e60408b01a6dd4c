//! Element-wise formulas, written with operators.

use std::cell::OnceCell;
use std::ops::{Add, Div, Mul, Sub};

use tenon_core::op::{Binary, Reduction, Unary};
use tenon_core::{DType, Error, Op, Result, Value};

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
    let (dtype, error) = (cx.dtype(inputs[0]), OnceCell::new());
    for input in &mut inputs {
        *input = cx.widen(*input)?;
    }
    let results = formula(inputs.map(|value| Term { cx, error: &error, value }));
    let results = results.map(|result| result.then(cx.cast(result.value, dtype)).value);
    error.into_inner().map_or(Ok(results), Err)
}

impl Term<'_> {
    fn then(self, outcome: Result<Value>) -> Self {
        let keep_going = |error| {
            self.error.get_or_init(|| error);
            self.value
        };
        Self { value: outcome.unwrap_or_else(keep_going), ..self }
    }

    /// A scalar of this term's type.
    pub fn number(self, number: f64) -> Self {
        self.then(self.cx.scalar(self.cx.dtype(self.value), number))
    }

    pub fn map(self, op: Unary) -> Self {
        self.then(self.cx.add(op, &[self.value]))
    }

    pub fn with(self, op: Binary, other: Self) -> Self {
        self.then(self.cx.binary(self.value, op, other.value))
    }

    pub fn sqrt(self) -> Self {
        self.map(Unary::Sqrt)
    }

    pub fn square(self) -> Self {
        self.map(Unary::Square)
    }

    pub fn conjugate(self) -> Self {
        if self.cx.dtype(self.value) == DType::Complex64 { self.map(Unary::Conj) } else { self }
    }

    /// `then` where this term compares so with the bound, and `otherwise` elsewhere.
    pub fn choose(self, comparison: Binary, bound: f64, then: Self, otherwise: Self) -> Self {
        let holds = self.with(comparison, self.number(bound));
        self.then(self.cx.add(Op::Select, &[holds.value, then.value, otherwise.value]))
    }

    pub fn reduce(self, reduction: Reduction, axes: impl IntoIterator<Item = usize>) -> Self {
        self.then(self.cx.reduce(reduction, self.value, axes))
    }
}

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
