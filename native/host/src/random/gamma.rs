//! Gamma-distributed numbers, by Marsaglia and Tsang, "A simple method for generating gamma
//! variables" (2000). The words are those that TensorFlow uses.

use tenon_core::{Result, Tensor, ensure, refuse};

use super::by_parameter::{Supply, fill_by_parameter};
use super::philox::Philox;

/// The paper's constant for the quick test, which accepts most candidates without a logarithm.
const SQUEEZE: f64 = 0.0331;

/// Fills a tensor whose shape ends with that of `alphas`, the distributions' shape parameters.
pub fn gamma(stream: Philox, tensor: &mut Tensor, alphas: &Tensor) -> Result<()> {
    let Some(alphas) = alphas.floats() else { refuse!("alpha must be a float") };
    for alpha in &alphas {
        ensure!(*alpha >= 0.0, "alpha must not be negative or NaN: {alpha}");
    }
    fill_by_parameter(stream, tensor, &alphas, sample)
}

fn sample(alpha: f64, supply: &mut Supply) -> f64 {
    if alpha == 1.0 {
        // This is the exponential distribution.
        return -(1.0 - supply.uniform()).ln();
    }
    if alpha < 1.0 {
        // The method needs an alpha of 1 or more. A power of a uniform number makes up for that.
        return by_rejection(alpha + 1.0, supply) * supply.uniform().powf(1.0 / alpha);
    }
    by_rejection(alpha, supply)
}

/// The letters are the paper's. Over 95% of the candidates are accepted.
fn by_rejection(alpha: f64, supply: &mut Supply) -> f64 {
    let d = alpha - 1.0 / 3.0;
    let c = 1.0 / (3.0 * d.sqrt());
    loop {
        let x = supply.normal();
        let v = (1.0 + c * x).powi(3);
        if v <= 0.0 {
            continue;
        }
        let u = supply.uniform();
        if u < 1.0 - SQUEEZE * x.powi(4) || u.ln() < x * x / 2.0 + d * (1.0 - v + v.ln()) {
            return d * v;
        }
    }
}
