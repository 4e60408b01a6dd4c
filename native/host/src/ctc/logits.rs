//! The inputs that all CTC kernels share: logits, and the length of each sequence.

use num_traits::Float;
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{Dim, Element, Fact, Result, Tensor, ensure};

/// The type of logits: float32 or float64.
pub(super) trait Real: Element + Float + Send + Sync {}

impl Real for f32 {}
impl Real for f64 {}

/// Checks the shapes of the logits and the lengths, and gives the size of the batch.
pub(super) fn batch_size(logits: &Fact, lengths: &Fact) -> Result<Dim> {
    const BATCH: &Pattern = &[Axis('b')];
    let patterns: [&Pattern; 2] = [&[AnyAxis, Axis('b'), AnyAxis], BATCH];
    let complaint = "it takes logits of [time, batch, classes], and a length for each sequence";
    Ok(match_shapes(&[logits, lengths], &patterns, complaint)?.shape(BATCH).count())
}

/// Logits of `[time, batch, classes]`, with the length of each sequence.
pub(super) struct Logits<'a, T> {
    elements: &'a [T],
    lengths: &'a [i32],
    pub classes: usize,
}

impl<'a, T: Real> Logits<'a, T> {
    /// Fails if there is no time step or no class, or if a sequence is longer than the logits.
    pub fn new(logits: &'a Tensor, lengths: &'a Tensor) -> Result<Self> {
        let time = logits.shape()[0];
        let classes = logits.shape()[2];
        ensure!(time > 0 && classes > 0, "the logits must have a time step and a class");
        let lengths = lengths.data::<i32>();
        for (sequence, &length) in lengths.iter().enumerate() {
            let fits = length.max(0) as usize <= time;
            ensure!(fits, "sequence {sequence} has length {length}, but there are {time} steps");
        }
        Ok(Self { elements: logits.data(), lengths, classes })
    }

    pub fn batch_size(&self) -> usize {
        self.lengths.len()
    }

    /// The number of logits, padding included.
    pub fn count(&self) -> usize {
        self.elements.len()
    }

    /// The logits of each of a sequence's steps. A negative length counts as zero.
    pub fn steps(
        &self,
        sequence: usize,
    ) -> impl DoubleEndedIterator<Item = &'a [T]> + ExactSizeIterator {
        let Self { elements, lengths, classes } = *self;
        let step = move |time| &elements[(time * lengths.len() + sequence) * classes..][..classes];
        (0..lengths[sequence].max(0) as usize).map(step)
    }
}

/// `ln Σ exp(logit)`. A class's logit less this is the logarithm of its probability.
pub(super) fn log_normalizer<T: Real>(logits: &[T]) -> T {
    let greatest = logits.iter().copied().fold(T::neg_infinity(), T::max);
    let sum = logits.iter().fold(T::zero(), |sum, &logit| sum + (logit - greatest).exp());
    greatest + sum.ln()
}

/// `ln(exp(a) + exp(b))`: the sum of two probabilities that are given as logarithms.
pub(super) fn log_add<T: Real>(a: T, b: T) -> T {
    let (greater, lesser) = if a > b { (a, b) } else { (b, a) };
    if lesser == T::neg_infinity() { greater } else { greater + (lesser - greater).exp().ln_1p() }
}
