//! Binomially distributed counts. The words are those that TensorFlow uses.

use tenon_core::{Result, Shape, Tensor, ensure, error};

use super::by_parameter::{Supply, fill_by_batch};
use super::distributions::BLOCKS_PER_NUMBER;
use super::philox::Philox;
use crate::elements::broadcast;

/// Below this mean, counting is faster than rejection, whose constants hold only from here on.
const LEAST_MEAN_FOR_REJECTION: f64 = 10.0;

/// The blocks that TensorFlow sets aside for a number that is drawn by counting.
const BLOCKS_PER_COUNT: u64 = 42;

/// Fills a tensor of floats whose shape ends with the one that the parameters broadcast to.
pub fn binomial(
    stream: Philox,
    tensor: &mut Tensor,
    trials: &Tensor,
    chances: &Tensor,
) -> Result<()> {
    let common = Shape::of_sizes(trials.shape()).broadcast(&Shape::of_sizes(chances.shape()))?;
    let batch_shape = common.sizes().expect("the sizes are those of tensors");
    let shape = tensor.shape();
    ensure!(
        shape.ends_with(&batch_shape),
        "shape {shape:?} must end with the parameters' {common}"
    );

    let floats = |parameter| {
        let floats = broadcast(parameter, &batch_shape)?.floats();
        floats.ok_or_else(|| error!(InvalidArgument, "the parameters must be floats"))
    };
    let trials = floats(trials)?;
    let chances = floats(chances)?;
    ensure!(trials.iter().all(|count| !count.is_infinite()), "the counts must be finite");
    fill_by_batch(tensor, trials.len(), &|batch, part| {
        sample(trials[batch], chances[batch], stream, part)
    })
}

fn sample(trials: f64, chance: f64, stream: Philox, part: u64) -> f64 {
    if trials <= 0.0 || chance <= 0.0 {
        0.0
    } else if chance >= 1.0 {
        trials
    } else if trials.is_nan() || chance.is_nan() {
        f64::NAN
    } else if chance > 0.5 {
        // Both methods need the rarer outcome, so the failures are counted.
        trials - sample(trials, 1.0 - chance, stream, part)
    } else if trials * chance < LEAST_MEAN_FOR_REJECTION {
        by_counting(trials, chance, Supply::at(stream.skip(part * BLOCKS_PER_COUNT)))
    } else {
        by_rejection(trials, chance, Supply::at(stream.skip(part * BLOCKS_PER_NUMBER)))
    }
}

/// How many successes fit into the trials, when the waits between them are geometric.
fn by_counting(trials: f64, chance: f64, mut supply: Supply) -> f64 {
    let mut wait = || (supply.uniform().ln() / (-chance).ln_1p()).ceil();
    let mut used_trials = wait();
    let mut successes = 0.0;
    while used_trials <= trials {
        used_trials += wait();
        successes += 1.0;
    }
    successes
}

/// Algorithm BTRS of Hörmann, "The generation of binomial random variates" (1993). The letters and
/// the fitted constants are the paper's.
fn by_rejection(n: f64, p: f64, mut supply: Supply) -> f64 {
    let deviation = (n * p * (1.0 - p)).sqrt();
    let b = 1.15 + 2.53 * deviation;
    let a = -0.0873 + 0.0248 * b + 0.01 * p;
    let alpha = (2.83 + 5.1 / b) * deviation;
    let sure_below = 0.92 - 4.2 / b;
    let mode = ((n + 1.0) * p).floor();
    let log_weight =
        |k: f64| k * (p / (1.0 - p)).ln() - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
    loop {
        let u = supply.uniform() - 0.5;
        let v = supply.uniform();
        let from_edge = 0.5 - u.abs();
        let k = ((2.0 * a / from_edge + b) * u + n * p + 0.5).floor();

        // A quick test accepts most candidates without a logarithm.
        if from_edge >= 0.07 && v <= sure_below {
            return k;
        }
        let height = v * alpha / (a / (from_edge * from_edge) + b);
        if (0.0..=n).contains(&k) && height.ln() <= log_weight(k) - log_weight(mode) {
            return k;
        }
    }
}
