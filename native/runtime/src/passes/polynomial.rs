//! Float32 arithmetic in a normal form, so that a pass recognises a formula however it is spelled.
//!
//! `x * 0.5 * (1 + g)` and `(x + x * g) / 2` expand to the same two terms.

use smallvec::{SmallVec, smallvec};
use tenon_core::op::{Binary, Unary};
use tenon_core::{DType, Graph, Op, Value};

/// The formulas that passes look for are no deeper and no longer than this.
const DEEPEST: usize = 7;
const MOST_TERMS: usize = 6;

/// A constant that is one number, or one for each position of the last axis.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Coefficient(SmallVec<[f64; 1]>);

impl Coefficient {
    pub fn number(number: f64) -> Self {
        Self(smallvec![number])
    }

    /// The value as a coefficient, if it is a finite constant of such a shape.
    pub fn of(graph: &Graph, value: Value) -> Option<Self> {
        let tensor = graph.fact(value).constant().filter(|tensor| tensor.dtype() == DType::F32)?;
        let is_row = tensor.len() == *tensor.shape().last().unwrap_or(&1) && !tensor.is_empty();
        let numbers = is_row.then(|| tensor.floats())??;
        numbers.iter().all(|number| number.is_finite()).then(|| Self(numbers.into()))
    }

    /// The number, if there is just one.
    pub fn scalar(&self) -> Option<f64> {
        (self.0.len() == 1).then(|| self.0[0])
    }

    /// One number for each of `width` positions, if float32 holds them all.
    pub fn row(&self, width: usize) -> Option<Vec<f32>> {
        let row: Vec<_> = self.0.iter().cycle().take(width).map(|&number| number as f32).collect();
        let fits =
            [1, width].contains(&self.0.len()) && row.iter().all(|number| number.is_finite());
        fits.then_some(row)
    }

    /// As [`Self::row`], for factors, which must not underflow either.
    pub fn factors(&self, width: usize) -> Option<Vec<f32>> {
        self.row(width).filter(|_| self.all(|factor| factor == 0.0 || (factor as f32).is_normal()))
    }

    /// The largest of the numbers, for all positions.
    pub fn largest(&self) -> Self {
        Self::number(self.0.iter().copied().fold(f64::MIN, f64::max))
    }

    /// Whether each number passes a test.
    pub fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        self.0.iter().all(|&number| test(number))
    }

    pub fn combine(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let pairs = self.0.iter().cycle().zip(other.0.iter().cycle());
        Self(pairs.take(self.0.len().max(other.0.len())).map(|(&a, &b)| combine(a, b)).collect())
    }

    /// Whether the two are equal, up to the rounding of a constant that someone typed.
    pub fn is_near(&self, other: &Self) -> bool {
        self.combine(other, |a, b| (a - b).abs() - 2e-6 * b.abs()).all(|excess| excess <= 0.0)
    }
}

/// A value that is not expanded further, or one over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Atom {
    node: usize,
    index: usize,
    inverse: bool,
}

impl Atom {
    pub fn inverse(value: Value) -> Self {
        Self { inverse: true, ..value.into() }
    }
}

impl From<Value> for Atom {
    fn from(Value { node, index }: Value) -> Self {
        Self { node, index, inverse: false }
    }
}

type Product = SmallVec<[Atom; 4]>;

/// A sum of products of atoms, each with a coefficient.
#[derive(Clone, Debug)]
pub(super) struct Polynomial(Vec<(Product, Coefficient)>);

impl Polynomial {
    /// Multiplies a value's arithmetic out, down to `x` and to whatever is no arithmetic.
    pub fn expand(graph: &Graph, value: Value, x: Value) -> Option<Self> {
        Self::expand_within(graph, value, x, DEEPEST)
    }

    fn expand_within(graph: &Graph, value: Value, x: Value, depth: usize) -> Option<Self> {
        if let Some(coefficient) = Coefficient::of(graph, value) {
            return Some(Self::constant(coefficient));
        }
        let node = graph.producer(value);
        if value == x || !is_arithmetic(&node.op) {
            return Some(Self::atom(value.into()));
        }
        let operand = |position: usize| {
            Self::expand_within(graph, node.inputs[position], x, depth.checked_sub(1)?)
        };
        let constant = || Coefficient::of(graph, node.inputs[1]);
        let a = operand(0)?;
        match node.op {
            Op::Unary(Unary::Neg) => a.negated(),
            Op::Unary(Unary::Square) => a.times(&a),
            Op::Binary(Binary::Add) => a.plus(operand(1)?),
            Op::Binary(Binary::Sub) => a.plus(operand(1)?.negated()?),
            Op::Binary(Binary::Mul) => a.times(&operand(1)?),
            Op::Binary(Binary::SquaredDifference) => {
                a.plus(operand(1)?.negated()?).and_then(|d| d.times(&d))
            }
            Op::Binary(Binary::Div) => a.times(&match constant() {
                Some(divisor) => {
                    Self::constant(Coefficient::number(1.0).combine(&divisor, |a, b| a / b))
                }
                None => Self::atom(Atom::inverse(node.inputs[1])),
            }),
            Op::Binary(Binary::Pow) => match constant()?.scalar()? {
                2.0 => a.times(&a),
                3.0 => a.times(&a)?.times(&a),
                _ => None,
            },
            _ => None,
        }
    }

    /// The coefficients of these products, zero for an absent one; `None` if there are others.
    pub fn coefficients<const N: usize>(&self, products: [&[Atom]; N]) -> Option<[Coefficient; N]> {
        let mut found = 0;
        let coefficients = products.map(|atoms| {
            let mut product = Product::from_slice(atoms);
            product.sort_unstable();
            let term = self.0.iter().find(|(own, _)| *own == product).inspect(|_| found += 1);
            term.map_or(Coefficient::number(0.0), |(_, coefficient)| coefficient.clone())
        });
        (found == self.0.len()).then_some(coefficients)
    }

    /// Whether it is this sum of products.
    pub fn is<const N: usize>(&self, terms: [(f64, &[Atom]); N]) -> bool {
        self.coefficients(terms.map(|(_, atoms)| atoms)).is_some_and(|coefficients| {
            coefficients
                .iter()
                .zip(terms)
                .all(|(own, (number, _))| own.is_near(&Coefficient::number(number)))
        })
    }

    fn atom(atom: Atom) -> Self {
        Self(vec![(smallvec![atom], Coefficient::number(1.0))])
    }

    fn constant(coefficient: Coefficient) -> Self {
        Self(vec![(Product::new(), coefficient)])
    }

    fn negated(&self) -> Option<Self> {
        self.times(&Self::constant(Coefficient::number(-1.0)))
    }

    fn plus(mut self, other: Self) -> Option<Self> {
        for (product, coefficient) in other.0 {
            match self.0.iter_mut().find(|(own, _)| *own == product) {
                Some((_, own)) => *own = own.combine(&coefficient, |a, b| a + b),
                None => self.0.push((product, coefficient)),
            }
        }
        (self.0.len() <= MOST_TERMS).then_some(self)
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let terms = pairs.map(|((a, a_coefficient), (b, b_coefficient))| {
            let mut product: Product = a.iter().chain(b).copied().collect();
            product.sort_unstable();
            (product, a_coefficient.combine(b_coefficient, |a, b| a * b))
        });
        Self(Vec::new()).plus(Self(terms.collect()))
    }
}

fn is_arithmetic(op: &Op) -> bool {
    use Binary::*;
    matches!(
        op,
        Op::Unary(Unary::Neg | Unary::Square)
            | Op::Binary(Add | Sub | Mul | Div | Pow | SquaredDifference)
    )
}

/// The value and those that its arithmetic reads, the nearest first: the candidates for a part in
/// a formula.
pub(super) fn operands(graph: &Graph, value: Value) -> Vec<Value> {
    const MOST: usize = 16;
    let (mut found, mut next) = (vec![value], 0);
    while let Some(node) = found.get(next).map(|&value| graph.producer(value)) {
        for &input in node.inputs.iter().filter(|_| is_arithmetic(&node.op)) {
            if graph.fact(input).constant().is_none()
                && !found.contains(&input)
                && found.len() < MOST
            {
                found.push(input);
            }
        }
        next += 1;
    }
    found
}
