//! The general kernel of `Binary` ops: element-wise arithmetic, comparisons and logic.
//!
//! Each kind of element type has a *table*, such as `on_floats`: a function that maps an op to its
//! loop over two slices (a `Zip`), or to `None` if those types do not have the op.

use tenon_core::op::Binary;
use tenon_core::{
    Bool, Complex32, Complex64, DType, Element, Launch, Result, Text, dispatch, launch, refuse,
};

use super::KernelContext;
use super::complex::{Complex, divide};
use super::elementwise::{Zip, launch_zip, zip};
use super::number::{Float, Integer, maximum, minimum, wrapping_add, wrapping_mul};

pub(super) fn specialize(op: Binary, context: KernelContext) -> Result<Launch> {
    let dtype = context.dtype();
    if op.is_predicate() {
        return dispatch!(
            dtype, [f32, f64, i8, i16, i32, i64, u8, u16, u32, u64],
            T => apply(comparison::<T>(op), context),
            _ => dispatch!(
                dtype, [Bool, Text, Complex32, Complex64], T => apply(equality::<T>(op), context),
                _ => Err(context.unsupported())
            )
        );
    }
    match dtype {
        DType::F32 => apply(on_floats::<f32>(op), context),
        DType::F64 => apply(on_floats::<f64>(op), context),
        DType::Complex64 => apply(on_complex::<Complex32>(op), context),
        DType::Complex128 => apply(on_complex::<Complex64>(op), context),
        DType::Bool => apply(on_booleans(op), context),
        DType::String => launch_zip(zip(|x: Text, y| [x, y].concat()), context),
        _ => {
            dispatch!(dtype, integers, T => integers::<T>(op, context), _ => Err(context.unsupported()))
        }
    }
}

/// The launch of a function from a table, or the error for an op that the table lacks.
fn apply<T: Element, U: Element>(
    function: Option<Zip<T, U>>,
    context: KernelContext,
) -> Result<Launch> {
    launch_zip(function.ok_or_else(|| context.unsupported())?, context)
}

fn equality<T: Element>(op: Binary) -> Option<Zip<T, Bool>> {
    let is_equal = op == Binary::Equal;
    matches!(op, Binary::Equal | Binary::NotEqual)
        .then(|| zip(move |x: T, y| ((x == y) == is_equal).into()))
}

/// All six comparisons, for types that have an order.
fn comparison<T: Element + PartialOrd>(op: Binary) -> Option<Zip<T, Bool>> {
    // `x > y` is `y < x`, which halves the number of loops to compile.
    let swapped = |less: Zip<T, Bool>| -> Zip<T, Bool> { Box::new(move |x, y, to| less(y, x, to)) };
    match op {
        Binary::Less => Some(zip(|x: T, y| (x < y).into())),
        Binary::LessEqual => Some(zip(|x: T, y| (x <= y).into())),
        Binary::Greater => comparison(Binary::Less).map(swapped),
        Binary::GreaterEqual => comparison(Binary::LessEqual).map(swapped),
        _ => equality(op),
    }
}

fn on_booleans(op: Binary) -> Option<Zip<Bool>> {
    match op {
        Binary::LogicalAnd => Some(zip(|x: Bool, y: Bool| (x.get() & y.get()).into())),
        Binary::LogicalOr => Some(zip(|x: Bool, y: Bool| (x.get() | y.get()).into())),
        _ => None,
    }
}

/// The function, if it is one from floats to floats.
pub(crate) fn on_floats<T: Float>(op: Binary) -> Option<Zip<T>> {
    Some(match op {
        Binary::Add => zip(T::add),
        Binary::Atan2 => zip(T::atan2),
        Binary::Div => zip(T::div),
        Binary::DivNoNan => zip(|x: T, y| if y == T::ZERO { T::ZERO } else { x / y }),
        Binary::FloorDiv => zip(|x: T, y| (x / y).floor()),
        Binary::FloorMod => zip(|x: T, y| floored_remainder(x % y, y)),
        Binary::Maximum => zip(maximum),
        Binary::Minimum => zip(minimum),
        Binary::Mod => zip(T::rem),
        Binary::Mul => zip(T::mul),
        Binary::MulNoNan => zip(|x: T, y| if y == T::ZERO { T::ZERO } else { x * y }),
        Binary::Pow => zip(T::powf),
        Binary::SquaredDifference => zip(|x: T, y| (x - y) * (x - y)),
        Binary::Sub => zip(T::sub),
        Binary::TruncateDiv => zip(|x: T, y| (x / y).trunc()),
        Binary::Xdivy => zip(|x: T, y| if x == T::ZERO { T::ZERO } else { x / y }),
        Binary::Xlogy => zip(|x: T, y: T| if x == T::ZERO { T::ZERO } else { x * y.ln() }),
        _ => return None,
    })
}

/// Turns the remainder of a truncating division into that of a flooring one, which has the sign of
/// the divisor.
fn floored_remainder<T: num_traits::Zero + PartialOrd>(remainder: T, divisor: T) -> T {
    let signs_differ = !remainder.is_zero() && (remainder < T::zero()) != (divisor < T::zero());
    if signs_differ { remainder + divisor } else { remainder }
}

/// The table for complex numbers. All but the first three ops are computed in double precision,
/// since their intermediate results could overflow.
fn on_complex<T: Complex>(op: Binary) -> Option<Zip<T>> {
    const ZERO: Complex64 = Complex64::ZERO;
    let function: fn(Complex64, Complex64) -> Complex64 = match op {
        Binary::Add => return Some(zip(T::add)),
        Binary::Sub => return Some(zip(T::sub)),
        Binary::Mul => return Some(zip(T::mul)),
        Binary::Div => divide,
        Binary::DivNoNan => |x, y| if y == ZERO { ZERO } else { divide(x, y) },
        Binary::MulNoNan => |x, y| if y == ZERO { ZERO } else { x * y },
        Binary::Pow => Complex64::powc,
        Binary::SquaredDifference => |x, y| (x - y).norm_sqr().into(),
        Binary::Xdivy => |x, y| if x == ZERO { ZERO } else { divide(x, y) },
        Binary::Xlogy => |x, y| if x == ZERO { ZERO } else { x * y.ln() },
        _ => return None,
    };
    Some(zip(move |x: T, y: T| T::narrow(function(x.widen(), y.widen()))))
}

/// The launch of an integer op. It first refuses a divisor of zero or a negative exponent.
fn integers<T: Integer>(op: Binary, context: KernelContext) -> Result<Launch> {
    use Binary::*;
    let mut compute = apply(on_integers::<T>(op), context)?;
    if !matches!(op, Div | FloorDiv | FloorMod | Mod | TruncateDiv | Pow) {
        return Ok(compute);
    }
    launch(move |stream, inputs, outputs| {
        let y = inputs[1].data::<T>();
        if op != Pow && y.contains(&T::zero()) {
            refuse!("an integer cannot be divided by 0");
        }
        if op == Pow
            && let Some(exponent) = y.iter().find(|&&y| y < T::zero())
        {
            refuse!("an integer cannot be raised to the negative power {exponent}");
        }
        compute(stream, inputs, outputs)
    })
}

fn on_integers<T: Integer>(op: Binary) -> Option<Zip<T>> {
    Some(match op {
        Binary::Add => zip(wrapping_add),
        Binary::BitwiseAnd => zip(T::bitand),
        Binary::BitwiseOr => zip(T::bitor),
        Binary::BitwiseXor => zip(T::bitxor),
        Binary::Div | Binary::TruncateDiv => zip(truncated_quotient),
        Binary::FloorDiv => zip(floored_quotient),
        Binary::FloorMod => zip(|x, y| floored_remainder(truncated_remainder(x, y), y)),
        Binary::LeftShift => zip(|x: T, y| x << shift_distance(y)),
        Binary::Maximum => zip(T::max),
        Binary::Minimum => zip(T::min),
        Binary::Mod => zip(truncated_remainder),
        Binary::Mul => zip(wrapping_mul),
        Binary::Pow => zip(power),
        Binary::RightShift => zip(|x: T, y| x >> shift_distance(y)),
        Binary::SquaredDifference => {
            zip(|x: T, y| wrapping_mul(x.wrapping_sub(&y), x.wrapping_sub(&y)))
        }
        Binary::Sub => zip(|x: T, y| x.wrapping_sub(&y)),
        _ => return None,
    })
}

/// Rounds towards zero. The lowest integer divided by −1 wraps around to itself.
fn truncated_quotient<T: Integer>(x: T, y: T) -> T {
    x.checked_div(&y).unwrap_or(x)
}

fn truncated_remainder<T: Integer>(x: T, y: T) -> T {
    x.wrapping_sub(&wrapping_mul(truncated_quotient(x, y), y))
}

/// Rounds down. That is one less than the truncated quotient exactly when the floored and the
/// truncated remainders differ.
fn floored_quotient<T: Integer>(x: T, y: T) -> T {
    let quotient = truncated_quotient(x, y);
    let remainder = x.wrapping_sub(&wrapping_mul(quotient, y));
    if floored_remainder(remainder, y) == remainder { quotient } else { quotient - T::one() }
}

/// Clamps a shift's distance to the bits of its type, as TensorFlow does.
fn shift_distance<T: Integer>(distance: T) -> usize {
    let max_distance = 8 * size_of::<T>() - 1;
    distance.max(T::zero()).to_usize().map_or(max_distance, |distance| distance.min(max_distance))
}

/// Raises to a power by repeated squaring. The result wraps around.
fn power<T: Integer>(mut base: T, mut exponent: T) -> T {
    let mut result = T::one();
    while exponent > T::zero() {
        if exponent & T::one() == T::one() {
            result = wrapping_mul(result, base);
        }
        base = wrapping_mul(base, base);
        exponent = exponent >> 1;
    }
    result
}
