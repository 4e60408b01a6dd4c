//! Poisson-distributed counts. The words are those that TensorFlow uses.

use tenon_core::{Result, Tensor, ensure, refuse};

use super::by_parameter::{Supply, fill_by_parameter};
use super::philox::Philox;

/// Below this rate, counting is faster than rejection, whose constants hold only from here on.
const LEAST_RATE_FOR_REJECTION: f64 = 10.0;

/// Fills a tensor of floats whose shape ends with that of the `rates`.
pub fn poisson(stream: Philox, tensor: &mut Tensor, rates: &Tensor) -> Result<()> {
    let Some(rates) = rates.floats() else { refuse!("the rate must be a float") };
    for rate in &rates {
        ensure!(*rate >= 0.0, "the rate must not be negative or NaN: {rate}");
    }
    fill_by_parameter(stream, tensor, &rates, sample)
}

fn sample(rate: f64, supply: &mut Supply) -> f64 {
    match rate {
        ..LEAST_RATE_FOR_REJECTION => by_counting(rate, supply),
        f64::INFINITY => rate,
        _ => by_rejection(rate, supply),
    }
}

/// Knuth's method: how many uniform numbers can be multiplied before the product falls to e⁻ʳᵃᵗᵉ.
fn by_counting(rate: f64, supply: &mut Supply) -> f64 {
    let limit = (-rate).exp();
    let mut product = supply.uniform();
    let mut count = 0.0;
    while product > limit {
        product *= supply.uniform();
        count += 1.0;
    }
    count
}

/// Algorithm PTRS of Hörmann, "The transformed rejection method for generating Poisson random
/// variables" (1993). The letters and the fitted constants are the paper's.
fn by_rejection(rate: f64, supply: &mut Supply) -> f64 {
    let b = 0.931 + 2.53 * rate.sqrt();
    let a = -0.059 + 0.02483 * b;
    let inverse_alpha = 1.1239 + 1.1328 / (b - 3.4);
    let sure_below = 0.9277 - 3.6224 / (b - 2.0);
    loop {
        let u = supply.uniform() - 0.5;
        let v = supply.uniform();
        let from_edge = 0.5 - u.abs();
        let k = ((2.0 * a / from_edge + b) * u + rate + 0.43).floor();

        // Two quick tests settle most candidates without a logarithm.
        if from_edge >= 0.07 && v <= sure_below {
            return k;
        }
        if k < 0.0 || (from_edge < 0.013 && v > from_edge) {
            continue;
        }
        let height = v * inverse_alpha / (a / (from_edge * from_edge) + b);
        let log_probability = k * rate.ln() - rate - libm::lgamma(k + 1.0);
        if height.ln() <= log_probability {
            return k;
        }
    }
}
