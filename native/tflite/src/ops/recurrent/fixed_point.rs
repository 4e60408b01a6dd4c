//! The sigmoid and the tanh of LiteRT's integer LSTM, which it computes in 16-bit fixed point.
//!
//! They are off by up to a dozen units in the last place. That is enough to change one in a hundred
//! of a layer's outputs, and the changes feed back. So they are tabulated with the same roundings.
//!
//! A number with `k` *integer bits* is an int16 that stands for itself times `2^(k - 15)`. Results
//! have none.

const FRACTION_BITS: i32 = 15;
/// The nearest to 1 that a result can be.
const ONE: i32 = i16::MAX as i32;
/// The integer bits of the estimates in [`two_over_one_plus`].
const ESTIMATE_BITS: i32 = 2;
const NEWTON_STEPS: usize = 3;

/// `1 / (1 + exp(-x))`.
pub fn sigmoid(x: i32, integer_bits: i32) -> i32 {
    let of_magnitude = shift(two_over_one_plus(exp_of_negative(-x.abs(), integer_bits)), 1);
    match x {
        0 => fixed(0.5, 0),
        1.. => of_magnitude,
        _ => ONE - of_magnitude,
    }
}

/// `2 / (1 + exp(-2x)) - 1`. With one more integer bit, the same int16 stands for 2x.
pub fn tanh(x: i32, integer_bits: i32) -> i32 {
    let quotient = two_over_one_plus(exp_of_negative(-x.abs(), integer_bits + 1));
    x.signum() * shift(quotient - fixed(1.0, ESTIMATE_BITS), ESTIMATE_BITS)
}

/// x is split into a part in `[-1/4, 0)` and a multiple of 1/4. Each bit of that is a factor.
fn exp_of_negative(x: i32, integer_bits: i32) -> i32 {
    if x == 0 {
        return ONE;
    }
    let quarter = fixed(0.25, integer_bits);
    let part = x.rem_euclid(quarter) - quarter;
    let quarters = (part - x) / quarter;
    let set_bits = (0..integer_bits + 2).filter(|bit| quarters >> bit & 1 == 1);
    let factors = set_bits.map(|bit| fixed((-0.25 * f64::from(1 << bit)).exp(), 0));
    factors.fold(exp_near_zero(shift(part, integer_bits)), multiply)
}

/// The Taylor series around -1/8, up to the fourth power.
fn exp_near_zero(x: i32) -> i32 {
    let offset = x + fixed(0.125, 0);
    let square = multiply(offset, offset);
    let cube = multiply(square, offset);
    let fourth = multiply(square, square);
    let higher_terms = shift(multiply(shift(fourth, -2) + cube, fixed(1.0 / 3.0, 0)) + square, -1);
    let at_centre = fixed((-0.125f64).exp(), 0);
    saturate(at_centre + multiply(at_centre, offset + higher_terms))
}

/// `2 / (1 + x)` for x in `[0, 1]`, by Newton's method from the best linear estimate.
fn two_over_one_plus(x: i32) -> i32 {
    let divisor = (x + ONE + 1) / 2;
    let number = |real| fixed(real, ESTIMATE_BITS);
    let mut estimate = number(48.0 / 17.0) + multiply(divisor, number(-32.0 / 17.0));
    for _ in 0..NEWTON_STEPS {
        let error = number(1.0) - multiply(divisor, estimate);
        estimate += shift(multiply(estimate, error), ESTIMATE_BITS);
    }
    estimate
}

fn fixed(real: f64, integer_bits: i32) -> i32 {
    (real * f64::from(1 << (FRACTION_BITS - integer_bits))).round() as i32
}

/// The product has the integer bits of both factors. A tie is rounded up.
fn multiply(a: i32, b: i32) -> i32 {
    saturate((a * b + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS)
}

/// `x × 2^exponent`. A tie is rounded away from zero.
fn shift(x: i32, exponent: i32) -> i32 {
    saturate((f64::from(x) * 2f64.powi(exponent)).round() as i32)
}

fn saturate(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), ONE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest error over all arguments, in units of the last place.
    fn worst_error(function: fn(i32, i32) -> i32, exact: fn(f64) -> f64, integer_bits: i32) -> i32 {
        let error = |x: i16| {
            let real = f64::from(x) / f64::from(fixed(1.0, integer_bits));
            (function(x.into(), integer_bits) - fixed(exact(real), 0)).abs()
        };
        (i16::MIN..=i16::MAX).map(error).max().unwrap()
    }

    #[test]
    fn both_functions_are_near_the_exact_ones() {
        assert!(worst_error(sigmoid, |x| 1.0 / (1.0 + (-x).exp()), 3) <= 8);
        for integer_bits in 0..=6 {
            assert!(worst_error(tanh, f64::tanh, integer_bits) <= 16, "{integer_bits}");
        }
    }
}
