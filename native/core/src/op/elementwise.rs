//! Ops that compute each element on its own.

use super::{Op, common_dtype};
use crate::{DType, Dim, Fact, Result, Strided, ensure};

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
    /// With its slope below zero.
    LeakyRelu(f32),
    Log,
    Log1p,
    LogicalNot,
    Neg,
    Reciprocal,
    Relu,
    Relu6,
    /// To the nearest integer, halves to the even one.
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
                dtype.is_float() || dtype == DType::Complex64
            }
            _ => dtype.is_float(),
        }
    }

    /// Whether the result is boolean whatever the input's type.
    pub fn is_predicate(self) -> bool {
        matches!(self, Self::IsFinite | Self::IsInf | Self::IsNan)
    }

    pub(super) fn infer(self, x: &Fact) -> Result<Fact> {
        let dtype = common_dtype(&[x], |dtype| self.accepts(dtype))?;
        Ok(Fact::new(if self.is_predicate() { DType::Bool } else { dtype }, x.shape.clone()))
    }
}

/// A function of two elements. Those without a comment are TensorFlow's op of that name.
///
/// Integers wrap around. Dividing one by zero, or raising one to a negative power, is an error.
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
            DivNoNan | MulNoNan | Xdivy | Xlogy => dtype.is_float() || dtype == DType::Complex64,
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

    pub(super) fn infer(self, x: &Fact, y: &Fact) -> Result<Fact> {
        let dtype = common_dtype(&[x, y], |dtype| self.accepts(dtype))?;
        let dtype = if self.is_predicate() { DType::Bool } else { dtype };
        let shape = x.shape.broadcast(&y.shape)?;
        Ok(Fact::new(dtype, shape.clone()).with_elements(|| {
            let spread = |input: &Fact| {
                let (elements, sizes) = (input.elements()?, shape.sizes()?);
                let walk = Strided::broadcast(&input.sizes(), &sizes);
                Some(walk.offsets().map(|offset| elements[offset]).collect::<Vec<_>>())
            };
            let pairs = spread(x)?.into_iter().zip(spread(y)?);
            Some(pairs.map(|(a, b)| self.on_dims(a, b)).collect())
        }))
    }

    fn on_dims(self, a: Dim, b: Dim) -> Dim {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            // A divisor with a symbol might be zero, and that division has to fail in the run.
            // A dividend that is a product might have wrapped around.
            Self::Div | Self::FloorDiv | Self::TruncateDiv
                if b.known().is_some() && a.is_simple() =>
            {
                a.exact_div(b)
            }
            _ => Dim::UNKNOWN,
        }
    }
}

pub(super) fn infer_select(inputs: &[&Fact]) -> Result<Fact> {
    let (condition, x, y) = (inputs[0], inputs[1], inputs[2]);
    ensure!(condition.dtype == DType::Bool, "the condition must be bool, not {}", condition.dtype);
    let dtype = common_dtype(&[x, y], |_| true)?;
    Ok(Fact::new(dtype, x.shape.broadcast(&y.shape)?.broadcast(&condition.shape)?))
}

pub(super) fn infer_cast(to: DType, x: &Fact) -> Result<Fact> {
    let from = x.dtype;
    let possible = from == to || (from != DType::String && to != DType::String);
    ensure!(possible, "cannot cast {from} to {to}");
    // A product that has wrapped around is another number than the product in a wider type.
    let widens = to.width() > from.width();
    let kept = |element: Dim| if widens && !element.is_simple() { Dim::UNKNOWN } else { element };
    let elements = || Some(x.elements()?.into_iter().map(kept).collect());
    Ok(Fact::new(to, x.shape.clone()).with_elements(elements))
}

/// (x…): element-wise ops in one pass over memory. All the inputs broadcast together.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    /// The ops in order. The last one gives the result.
    pub links: Vec<Link>,
}

/// One op of a [`Chain`].
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// In an [`Op::Chain`], a `Unary` or a `Binary` on float32. The booleans of a comparison go
    /// only to a `Select` or a `Cast`, which gives float32 again.
    pub op: Op,
    /// What it reads: positions in a list of the chain's inputs, then of its links' results.
    pub operands: Vec<usize>,
}

impl Chain {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        Ok(self.values(inputs)?.pop().expect("a chain has links"))
    }

    /// Whether some link takes this one of the chain's inputs for a parameter.
    pub(super) fn has_parameter(&self, input: usize) -> bool {
        self.links.iter().any(|Link { op, operands }| {
            (0..operands.len())
                .any(|at| operands[at] == input && op.is_parameter(at, operands.len()))
        })
    }

    /// What is known of the inputs, and then of each link's result.
    pub fn values(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let mut values: Vec<_> = inputs.iter().map(|&input| input.clone()).collect();
        for link in &self.links {
            let operands: Vec<_> = link.operands.iter().map(|&operand| &values[operand]).collect();
            let results = link.op.infer(&operands)?;
            values.extend(results);
        }
        Ok(values)
    }
}
