//! Random choices, for tokenizers that sample. Their ops take no seed.

use crate::random::{Words, unseeded_words};

/// A source of random choices, which is seeded when it is first used.
#[derive(Default)]
pub struct Chance(Option<Words>);

impl Chance {
    /// A number in [0, 1).
    fn fraction(&mut self) -> f64 {
        self.0.get_or_insert_with(unseeded_words).next_fraction(u32::BITS)
    }

    /// Whether an event of this probability happens.
    #[inline]
    pub fn happens(&mut self, probability: f32) -> bool {
        probability > 0.0 && self.fraction() < probability.into()
    }

    /// The position of one of these logarithms of weights, drawn in proportion to its weight.
    pub fn choose(&mut self, log_weights: &[f64]) -> usize {
        let log_total = log_sum(log_weights);
        let mut left = self.fraction();
        let is_chosen = |log_weight: &f64| {
            left -= (log_weight - log_total).exp();
            left < 0.0
        };
        log_weights.iter().position(is_chosen).unwrap_or(0)
    }
}

/// `ln(Σ exp(x))`, without underflow.
pub fn log_sum(logarithms: &[f64]) -> f64 {
    let greatest = logarithms.iter().copied().fold(f64::MIN, f64::max);
    greatest + logarithms.iter().map(|x| (x - greatest).exp()).sum::<f64>().ln()
}
