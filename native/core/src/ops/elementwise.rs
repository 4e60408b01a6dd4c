//! Ops that compute each element on its own.
//!
//! The shape rules work on `Fact`s: what is known of a value. A fact *tracks* the elements of a
//! small integer tensor, such as a shape. Each is a `Dim`: a constant times some symbols, which
//! stand for sizes that are known only in a run.

use super::common_dtype;
use crate::{DType, Dim, Fact, Result, Shape, Strided, ensure};

/// A function of one element. Those without a comment are TensorFlow's op of that name.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Unary {
    Abs,
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atanh,
    Ceil,
    Conj,
    Cos,
    Cosh,
    Elu,
    Erf,
    Erfc,
    Exp,
    Expm1,
    Floor,
    /// `x × (1 + erf(x / √2)) / 2`.
    Gelu,
    /// `x × (1 + tanh(√(2/π) × (x + 0.044715 x³))) / 2`.
    GeluTanh,
    /// `x × relu6(x + 3) / 6`.
    HardSwish,
    Invert,
    IsFinite,
    IsInf,
    IsNan,
    /// Holds the slope for negative inputs.
    LeakyRelu(f32),
    Log,
    Log1p,
    LogicalNot,
    Neg,
    Reciprocal,
    Relu,
    Relu6,
    /// Rounds to the nearest integer, and ties to the even one.
    Round,
    Rsqrt,
    Selu,
    Sigmoid,
    Sign,
    Sin,
    Sinh,
    Softplus,
    Softsign,
    Sqrt,
    Square,
    /// `x × sigmoid(x)`.
    Swish,
    Tan,
    Tanh,
}

impl Unary {
    /// Whether the function is defined for this type.
    pub fn accepts(self, dtype: DType) -> bool {
        use Unary::*;
        match self {
            LogicalNot => dtype == DType::Bool,
            Invert => dtype.is_integer(),
            Abs | Relu | Relu6 | Round => dtype.is_real(),
            Conj | Neg | Sign | Square => dtype.is_number(),
            Acos | Acosh | Asin | Asinh | Atan | Atanh | Cos | Cosh | Exp | Expm1 | Log | Log1p
            | Reciprocal | Rsqrt | Sigmoid | Sin | Sinh | Sqrt | Tan | Tanh => {
                dtype.is_float() || dtype.is_complex()
            }
            _ => dtype.is_float(),
        }
    }

    /// Whether the result is boolean whatever the input's type.
    pub fn is_predicate(self) -> bool {
        matches!(self, Self::IsFinite | Self::IsInf | Self::IsNan)
    }

    pub(crate) fn infer(self, x: &Fact) -> Result<Fact> {
        let dtype = common_dtype(&[x], |dtype| self.accepts(dtype))?;
        Ok(Fact::new(if self.is_predicate() { DType::Bool } else { dtype }, x.shape.clone()))
    }
}

/// A function of two elements. Those without a comment are TensorFlow's op of that name.
///
/// Integers wrap around. Dividing an integer by zero, or raising it to a negative power, is an
/// error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Binary {
    /// Joins strings, too.
    Add,
    Atan2,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    /// Rounds towards zero for integers only.
    Div,
    DivNoNan,
    Equal,
    FloorDiv,
    FloorMod,
    Greater,
    GreaterEqual,
    LeftShift,
    Less,
    LessEqual,
    LogicalAnd,
    LogicalOr,
    Maximum,
    Minimum,
    /// The remainder of `TruncateDiv`, with the sign of the dividend.
    Mod,
    Mul,
    MulNoNan,
    NotEqual,
    Pow,
    RightShift,
    SquaredDifference,
    Sub,
    TruncateDiv,
    Xdivy,
    Xlogy,
}

impl Binary {
    /// Whether the function is defined for this type.
    pub fn accepts(self, dtype: DType) -> bool {
        use Binary::*;
        match self {
            Equal | NotEqual => true,
            LogicalAnd | LogicalOr => dtype == DType::Bool,
            BitwiseAnd | BitwiseOr | BitwiseXor | LeftShift | RightShift => dtype.is_integer(),
            Atan2 => dtype.is_float(),
            DivNoNan | MulNoNan | Xdivy | Xlogy => dtype.is_float() || dtype.is_complex(),
            Add => dtype.is_number() || dtype == DType::String,
            Div | Mul | Pow | SquaredDifference | Sub => dtype.is_number(),
            _ => dtype.is_real(),
        }
    }

    /// Whether the result is boolean whatever the inputs' type.
    pub fn is_predicate(self) -> bool {
        use Binary::*;
        matches!(self, Equal | NotEqual | Greater | GreaterEqual | Less | LessEqual)
    }

    pub(crate) fn infer(self, x: &Fact, y: &Fact) -> Result<Fact> {
        let dtype = common_dtype(&[x, y], |dtype| self.accepts(dtype))?;
        let dtype = if self.is_predicate() { DType::Bool } else { dtype };
        let shape = x.shape.broadcast(&y.shape)?;
        Ok(Fact::new(dtype, shape.clone()).with_elements(|| {
            let xs = broadcast_elements(x, &shape)?;
            let ys = broadcast_elements(y, &shape)?;
            Some(xs.into_iter().zip(ys).map(|(a, b)| self.on_dims(a, b)).collect())
        }))
    }

    /// The function of two tracked elements.
    fn on_dims(self, a: Dim, b: Dim) -> Dim {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            // A divisor with a symbol might be zero, and that division has to fail in the run. A
            // dividend that is not simple (a number or a single size) is a product that might have
            // wrapped around, which would change the quotient.
            Self::Div | Self::FloorDiv | Self::TruncateDiv
                if b.known().is_some() && a.is_simple() =>
            {
                a.exact_div(b)
            }
            _ => Dim::UNKNOWN,
        }
    }
}

/// The tracked elements of an input, repeated to fill a shape.
fn broadcast_elements(input: &Fact, shape: &Shape) -> Option<Vec<Dim>> {
    let elements = input.elements()?;
    let walk = Strided::broadcast(&input.sizes(), &shape.sizes()?);
    Some(walk.offsets().map(|offset| elements[offset]).collect())
}

/// The shape rule of [`Op::Select`](crate::Op::Select).
pub(crate) fn infer_select(inputs: &[&Fact]) -> Result<Fact> {
    let condition = inputs[0];
    let x = inputs[1];
    let y = inputs[2];
    ensure!(condition.dtype == DType::Bool, "the condition must be bool, not {}", condition.dtype);
    let dtype = common_dtype(&[x, y], |_| true)?;
    Ok(Fact::new(dtype, x.shape.broadcast(&y.shape)?.broadcast(&condition.shape)?))
}

/// The shape rule of [`Op::Cast`](crate::Op::Cast).
pub(crate) fn infer_cast(to: DType, x: &Fact) -> Result<Fact> {
    let from = x.dtype;
    let possible = from == to || (from != DType::String && to != DType::String);
    ensure!(possible, "cannot cast {from} to {to}");

    // A product of sizes may have wrapped around in the narrow type, so in a wider type it is no
    // longer known to equal that product. A number or a single size is simple, and is kept.
    let widens = to.width() > from.width();
    let kept = |element: Dim| if widens && !element.is_simple() { Dim::UNKNOWN } else { element };
    let elements = || Some(x.elements()?.into_iter().map(kept).collect());
    Ok(Fact::new(to, x.shape.clone()).with_elements(elements))
}
