//! Normal numbers between two bounds, with parameters that may differ across a tensor.
//!
//! They are drawn by rejection, as in Robert, "Simulation of truncated normal variables" (1995).
//! The elements that share their parameters are a *batch*. The words are those that TensorFlow uses
//! on one thread; on several, its numbers for a large tensor depend on how many there are.

use tenon_core::{DType, Result, Shape, Tensor, ensure, error, refuse};

use super::distributions::{floats_per_block, normals, store_floats, uniforms};
use super::philox::{Philox, Reserve, WORDS_PER_BLOCK};
use crate::elements::{broadcast, room};

/// How many blocks in a row may fail to give a number. With parameters that are finite, each
/// proposal is accepted with a chance of over a third.
const MOST_TRIES: usize = 1000;

/// Normal proposals are used if the mean and so many standard deviations to one side are in bounds.
const WIDE_INTERVAL: f64 = 1.3;

/// TensorFlow splits a tensor whose parameters are all scalars into batches of this size.
const SCALAR_BATCH_SIZE: usize = 100;

/// The means, the standard deviations, the lower bounds and the upper bounds.
pub type Parameters = [Tensor; 4];

/// Fills a tensor whose parameters are scalars, or have an element for each slice along its first
/// axis.
pub fn by_row(reserve: Reserve, tensor: &mut Tensor, parameters: &Parameters) -> Result<()> {
    let Some(&rows) = tensor.shape().first() else { refuse!("the shape must have an axis") };
    for parameter in parameters {
        let fits = matches!(parameter.shape(), [] | [1]) || parameter.shape() == [rows];
        ensure!(fits, "a parameter must be a scalar or have 1 or {rows} elements: {parameter}");
    }

    let [means, deviations, lows, highs] = parameters;
    let has_scalar_bounds = lows.shape().is_empty() && highs.shape().is_empty();
    let count = tensor.len();
    let (batches, batch_size) = if means.len() == 1 && deviations.len() == 1 && has_scalar_bounds {
        (count.div_ceil(SCALAR_BATCH_SIZE), SCALAR_BATCH_SIZE)
    } else {
        (rows, count / rows.max(1))
    };
    // TensorFlow reserves two words for each try.
    let words =
        (2 * MOST_TRIES).wrapping_mul(batches).wrapping_mul(batch_size + WORDS_PER_BLOCK - 1);
    let stream = reserve((words / WORDS_PER_BLOCK) as u64);
    if tensor.is_empty() {
        return Ok(());
    }
    let samples = draw(stream, parameters, &[batches], batch_size)?;
    store_floats(tensor, samples.into_iter())
}

/// Fills a tensor whose shape ends with the one that the parameters broadcast to.
pub fn by_element(stream: Philox, tensor: &mut Tensor, parameters: &Parameters) -> Result<()> {
    let mut common = Shape::SCALAR;
    for parameter in parameters {
        common = common.broadcast(&Shape::of_sizes(parameter.shape()))?;
    }
    let batch_shape = common.sizes().expect("the sizes are those of tensors");
    let shape = tensor.shape();
    ensure!(
        shape.ends_with(&batch_shape),
        "shape {shape:?} must end with the parameters' {common}"
    );
    if tensor.is_empty() {
        return Ok(());
    }

    let batches: usize = batch_shape.iter().product();
    let batch_size = tensor.len() / batches;
    let samples = draw(stream, parameters, &batch_shape, batch_size)?;
    let sample_at = |position| samples[position % batches * batch_size + position / batches];
    store_floats(tensor, (0..samples.len()).map(sample_at))
}

/// The numbers of each batch in turn. A batch starts at a new block.
fn draw(
    mut stream: Philox,
    parameters: &Parameters,
    batch_shape: &[usize],
    batch_size: usize,
) -> Result<Vec<f64>> {
    let dtype = parameters[0].dtype();
    let [means, deviations, lows, highs] = parameters.each_ref().map(|parameter| {
        let floats = broadcast(parameter, batch_shape)?.floats();
        floats.ok_or_else(|| error!(InvalidArgument, "the parameters must be floats"))
    });
    let [means, deviations, lows, highs] = [means?, deviations?, lows?, highs?];

    let mut samples = room(means.len() * batch_size + WORDS_PER_BLOCK)?;
    for batch in 0..means.len() {
        let sampler = Sampler::new(means[batch], deviations[batch], lows[batch], highs[batch])?;
        let end = (batch + 1) * batch_size;
        while samples.len() < end {
            let before = samples.len();
            let succeeds = (0..MOST_TRIES).any(|_| {
                stream = sampler.try_block(stream, dtype, &mut samples);
                samples.len() > before
            });
            ensure!(succeeds, "no number falls between {} and {}", sampler.low, sampler.high);
        }
        samples.truncate(end);
    }
    Ok(samples)
}

/// The distribution that candidates are drawn from.
#[derive(Clone, Copy)]
enum Proposal {
    /// For a wide interval around the mean.
    Normal,
    /// For a narrow interval.
    Uniform,
    /// For a tail. This rate accepts the most candidates.
    Exponential { rate: f64 },
}

/// Draws for one batch. In units of the standard deviation, the interval runs from `start` to
/// `end`. One that lies below the mean, or has no lower bound, is mirrored.
struct Sampler {
    mean: f64,
    /// The standard deviation, which is negated for a mirrored interval.
    scale: f64,
    low: f64,
    high: f64,
    start: f64,
    end: f64,
    width: f64,
    proposal: Proposal,
}

impl Sampler {
    fn new(mean: f64, deviation: f64, low: f64, high: f64) -> Result<Self> {
        ensure!(deviation > 0.0, "the standard deviation must be positive, not {deviation}");
        ensure!(low < high, "minval must be below maxval: {low} and {high}");
        ensure!(low.is_finite() || high.is_finite(), "one of the bounds must be finite");

        let is_mirrored = low.is_infinite() || high < mean;
        let scale = if is_mirrored { -deviation } else { deviation };
        let [first, last] = if is_mirrored { [high, low] } else { [low, high] };
        let start = (first - mean) / scale;
        let end = (last - mean) / scale;
        let width = (high - low) / deviation;

        let rate = start.midpoint(start.hypot(2.0));
        // Below this width, uniform candidates are accepted more often than exponential ones.
        let narrow_width = (0.5 - start / (2.0 * rate)).exp() / rate;
        let is_wide = start <= 0.0 && (start < -WIDE_INTERVAL || end > WIDE_INTERVAL);
        let proposal = if is_wide {
            Proposal::Normal
        } else if width < narrow_width {
            Proposal::Uniform
        } else {
            Proposal::Exponential { rate }
        };
        Ok(Self { mean, scale, low, high, start, end, width, proposal })
    }

    /// Appends the accepted ones among a block of candidates, and gives the rest of the stream.
    fn try_block(&self, stream: Philox, dtype: DType, samples: &mut Vec<f64>) -> Philox {
        let count = floats_per_block(dtype);
        let mut accept = |sample: f64| samples.push(sample.clamp(self.low, self.high));
        match self.proposal {
            Proposal::Normal => {
                let candidates = normals(stream, dtype).take(count);
                for z in candidates.filter(|z| (self.start..=self.end).contains(z)) {
                    accept(self.mean + z * self.scale);
                }
                stream.skip(1)
            }
            Proposal::Uniform => {
                let chances = uniforms(stream.skip(1), dtype);
                for (fraction, chance) in uniforms(stream, dtype).take(count).zip(chances) {
                    let offset = fraction * self.width;
                    if chance <= self.relative_density(offset) {
                        accept(self.past_start(offset));
                    }
                }
                stream.skip(2)
            }
            Proposal::Exponential { rate } => {
                let mut uniforms = uniforms(stream, dtype);
                let mut next = || uniforms.next().expect("a stream has no end");
                for _ in 0..count / 2 {
                    let offset = -next().ln() / rate;
                    // The proposal fits the density best at this offset.
                    let miss = offset - 1.0 / rate;
                    if next() <= (-miss * miss / 2.0).exp() && offset < self.width {
                        accept(self.past_start(offset));
                    }
                }
                stream.skip(1)
            }
        }
    }

    /// The density at an offset from the start, over the greatest in the interval.
    fn relative_density(&self, offset: f64) -> f64 {
        let peak = self.start.max(0.0);
        let past_peak = offset + self.start.min(0.0);
        (-past_peak * (past_peak / 2.0 + peak)).exp()
    }

    /// The number at an offset from the start. Counting from the bound, and not from the mean,
    /// keeps its digits far out in a tail.
    fn past_start(&self, offset: f64) -> f64 {
        let bound = if self.scale < 0.0 { self.high } else { self.low };
        bound + offset * self.scale
    }
}
