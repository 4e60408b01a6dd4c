//! Element-wise functions over slices of floats, for chains and epilogues.
//!
//! The common ones have a vector form, which is one line in [`vector_map`] or [`vector_zip`]. Any
//! other falls back on the scalar function of the general kernels.

use tenon_core::op::{Binary, Unary};

use crate::general::{self, Map, Zip};
use crate::simd::{Compiled, Group, Vector, math};

/// So many vectors go through a formula together, as one `Group`, so that the CPU can overlap their
/// chains of dependent instructions.
const GROUP_VECTORS: usize = 4;

/// A scalar function cannot work in place, so it reads a copy of so many floats at a time.
const COPY_LEN: usize = 64;

/// A unary function, which may work in place. Only `LeakyRelu` has a parameter, its slope.
///
/// Safety: both pointers reach `len` elements, which are the same ones or do not overlap.
type VectorMap = unsafe fn(parameter: f32, from: *const f32, to: *mut f32, len: usize);

/// A binary function.
type VectorZip = fn(x: &[f32], y: &[f32], to: &mut [f32]);

/// The element-wise functions of one instruction set.
pub(super) struct ElementwiseKernels {
    unary: fn(Unary) -> Option<VectorMap>,
    binary: fn(Binary) -> Option<VectorZip>,
    /// Takes a condition and two values. It picks the first value where the condition is not zero.
    pub select: fn([&[f32]; 3], &mut [f32]),
}

impl Compiled for ElementwiseKernels {
    fn compile<V: Vector>() -> Self {
        Self { unary: vector_map::<V>, binary: vector_zip::<V>, select: select::<V> }
    }
}

impl ElementwiseKernels {
    /// Returns `None` unless the op maps floats to floats.
    pub fn unary(&self, op: Unary) -> Option<UnaryFunction> {
        let parameter = if let Unary::LeakyRelu(slope) = op { slope } else { 0.0 };
        match (self.unary)(op) {
            Some(function) => Some(UnaryFunction::Vector { function, parameter }),
            None => general::unary_function(op).map(UnaryFunction::Scalar),
        }
    }

    /// Returns `None` unless the op takes floats. A comparison gives 1 or 0.
    pub fn binary(&self, op: Binary) -> Option<Zip<f32>> {
        match (self.binary)(op) {
            Some(function) => Some(Box::new(function)),
            None => general::binary_function(op),
        }
    }
}

/// A function from floats to floats, in its fastest form.
pub(super) enum UnaryFunction {
    Vector { function: VectorMap, parameter: f32 },
    Scalar(Map<f32>),
}

impl UnaryFunction {
    /// Fills `to` with the function of the first elements of `from`.
    #[inline]
    pub fn apply(&self, from: &[f32], to: &mut [f32]) {
        let from = &from[..to.len()];
        match *self {
            // SAFETY: both slices have this length, and a mutable one overlaps no other.
            Self::Vector { function, parameter } => unsafe {
                function(parameter, from.as_ptr(), to.as_mut_ptr(), to.len());
            },
            Self::Scalar(ref function) => function(from, to),
        }
    }

    #[inline]
    pub fn apply_in_place(&self, values: &mut [f32]) {
        match *self {
            // SAFETY: the source and the target are the same slice, which has this length.
            Self::Vector { function, parameter } => unsafe {
                let start = values.as_mut_ptr();
                function(parameter, start, start, values.len());
            },
            Self::Scalar(ref function) => {
                let mut copy = [0.0; COPY_LEN];
                for chunk in values.chunks_mut(copy.len()) {
                    copy[..chunk.len()].copy_from_slice(chunk);
                    function(&copy[..chunk.len()], chunk);
                }
            }
        }
    }
}

/// Stores a formula of the elements at each position: a group of vectors at a time, and then one.
///
/// Safety: all pointers reach `len` elements. A source is the target, or does not overlap it.
macro_rules! for_all {
    ($len:expr, $to:expr, |$($x:ident in $from:ident),+| $formula:expr) => {
        V::enable(
            #[inline(always)]
            move || {
                let mut at = 0;
                while at + GROUP_VECTORS * V::LANES <= $len {
                    $(let $x = Group::<V, GROUP_VECTORS>::load($from.add(at));)+
                    Vector::store($formula, $to.add(at));
                    at += GROUP_VECTORS * V::LANES;
                }
                while at < $len {
                    $(let $x = V::zero().load_up_to($from.add(at), $len - at);)+
                    Vector::store_up_to($formula, $to.add(at), $len - at);
                    at += V::LANES;
                }
            },
        )
    };
}

// A formula is evaluated both on groups and on single vectors. These helpers let it write a
// constant without naming either type.

#[inline(always)]
fn zero<V: Vector>() -> V {
    V::zero()
}

#[inline(always)]
fn one<V: Vector>() -> V {
    V::splat(1.0)
}

#[inline(always)]
fn reciprocal<V: Vector>(x: V) -> V {
    one::<V>() / x
}

fn select<V: Vector>(operands: [&[f32]; 3], to: &mut [f32]) {
    let len = to.len();
    let [mask, then, otherwise] = operands.map(|operand| operand[..len].as_ptr());
    let to = to.as_mut_ptr();
    // SAFETY: all four slices have this length, and a mutable one overlaps no other.
    unsafe {
        for_all!(len, to, |condition in mask, x in then, y in otherwise| condition.if_equal(zero(), y, x))
    }
}

/// The vector form of a unary op, if it has one.
fn vector_map<V: Vector>(op: Unary) -> Option<VectorMap> {
    macro_rules! map {
        (|$x:ident| $result:expr) => {
            map!(|$x, _parameter| $result)
        };
        (|$x:ident, $parameter:ident| $result:expr) => {
            // SAFETY: the caller of a `VectorMap` guarantees what `for_all` requires.
            |$parameter, from, to, len| unsafe { for_all!(len, to, |$x in from| $result) }
        };
    }

    Some(match op {
        Unary::Abs => map!(|x| x.abs()),
        Unary::Elu => map!(|x| math::elu(x)),
        Unary::Erf => map!(|x| math::erf(x)),
        Unary::Erfc => map!(|x| math::erfc(x)),
        Unary::Exp => map!(|x| math::exp(x)),
        Unary::Floor => map!(|x| x.floor()),
        Unary::Gelu => map!(|x| math::gelu(x)),
        Unary::GeluTanh => map!(|x| math::gelu_tanh(x)),
        Unary::HardSwish => map!(|x| x * ((x + 3.0).clamp(0.0, 6.0) * (1.0 / 6.0))),
        Unary::LeakyRelu(_) => map!(|x, slope| Vector::if_less(zero(), x, x, x * slope)),
        Unary::Log => map!(|x| math::ln(x)),
        Unary::Neg => map!(|x| x.negated()),
        Unary::Reciprocal => map!(|x| reciprocal(x)),
        Unary::Relu => map!(|x| x.at_least(zero())),
        Unary::Relu6 => map!(|x| x.clamp(0.0, 6.0)),
        Unary::Round => map!(|x| x.round()),
        Unary::Rsqrt => map!(|x| reciprocal(x.sqrt())),
        Unary::Selu => map!(|x| math::selu(x)),
        Unary::Sigmoid => map!(|x| math::sigmoid(x)),
        Unary::Softplus => map!(|x| math::softplus(x)),
        Unary::Softsign => map!(|x| x / (x.abs() + 1.0)),
        Unary::Sqrt => map!(|x| x.sqrt()),
        Unary::Square => map!(|x| x * x),
        Unary::Swish => map!(|x| math::swish(x)),
        Unary::Tanh => map!(|x| math::tanh(x)),
        _ => return None,
    })
}

/// The vector form of a binary op, if it has one.
fn vector_zip<V: Vector>(op: Binary) -> Option<VectorZip> {
    macro_rules! zip {
        (|$x:ident, $y:ident| $result:expr) => {
            |x, y, to| {
                let len = to.len();
                let x = x[..len].as_ptr();
                let y = y[..len].as_ptr();
                let to = to.as_mut_ptr();
                // SAFETY: all three slices have this length, and a mutable one overlaps no other.
                unsafe { for_all!(len, to, |$x in x, $y in y| $result) }
            }
        };
    }

    Some(match op {
        Binary::Add => zip!(|x, y| x + y),
        Binary::Div => zip!(|x, y| x / y),
        Binary::DivNoNan => zip!(|x, y| y.if_equal(zero(), zero(), x / y)),
        Binary::Equal => zip!(|x, y| x.if_equal(y, one(), zero())),
        Binary::Greater => zip!(|x, y| y.if_less(x, one(), zero())),
        Binary::GreaterEqual => zip!(|x, y| y.if_less(x, one(), x.if_equal(y, one(), zero()))),
        Binary::Less => zip!(|x, y| x.if_less(y, one(), zero())),
        Binary::LessEqual => zip!(|x, y| x.if_less(y, one(), x.if_equal(y, one(), zero()))),
        Binary::NotEqual => zip!(|x, y| x.if_equal(y, zero(), one())),
        Binary::Maximum => zip!(|x, y| x.maximum(y)),
        Binary::Minimum => zip!(|x, y| x.minimum(y)),
        Binary::Mul => zip!(|x, y| x * y),
        Binary::MulNoNan => zip!(|x, y| y.if_equal(zero(), zero(), x * y)),
        Binary::SquaredDifference => zip!(|x, y| (x - y) * (x - y)),
        Binary::Sub => zip!(|x, y| x - y),
        _ => return None,
    })
}
