//! Measures a back end's speed, with work that grows to suit it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_core::op::{MatMul, Unary};
use tenon_core::{Backend, DType, ErrorKind, Op, Result, Speed, Tensor};

use super::inputs::Draw;
use super::runner::{Compiled, Runner};

/// Work grows until it takes this long, and so many round trips. On a card that is shared, the
/// latency alone may be milliseconds.
const LONG_ENOUGH: Duration = Duration::from_millis(4);
const ENOUGH_ROUND_TRIPS: f64 = 4.0;

/// The fastest of at least so many runs counts, since other programs only ever add time. Runs go on
/// for [`TIMED_FOR`], in which an idle card raises its clock.
const FEWEST_RUNS: usize = 3;
const TIMED_FOR: Duration = Duration::from_millis(10);

const PRODUCT_SIDES: [usize; 5] = [128, 256, 512, 1024, 2048];
const VECTOR_LENGTHS: [usize; 4] = [1 << 16, 1 << 19, 1 << 21, 1 << 23];

/// The kernels in the run from which the cost of one launch is taken.
const LAUNCHES: usize = 32;

/// Measures the CPU or a card.
pub fn measure(backend: &Arc<dyn Backend>) -> Result<Speed> {
    let (mut tiny, _) = negation(backend, 1)?;
    let round_trip_seconds = fastest(|| tiny.launch().and_then(|()| tiny.download().map(drop)))?;
    let many = fastest(|| {
        (0..LAUNCHES).try_for_each(|_| tiny.launch())?;
        tiny.synchronize()
    })?;
    let latency = Latency(round_trip_seconds);
    Ok(Speed {
        launch_seconds: latency.taken_from(many) / LAUNCHES as f64,
        round_trip_seconds,
        transfer_bytes_per_second: latency.rate(&VECTOR_LENGTHS, |n| transfer(backend, n))?,
        memory_bytes_per_second: latency.rate(&VECTOR_LENGTHS, |n| traffic(backend, n))?,
        flops_per_second: latency.rate(&PRODUCT_SIDES, |side| product(backend, side))?,
    })
}

/// So many bytes or operations, and the seconds that they took.
struct Sample {
    amount: f64,
    seconds: f64,
}

/// The seconds of the one round trip that each sample includes.
struct Latency(f64);

impl Latency {
    /// The work's own time. Where that is lost in the latency's noise, it errs on the long side.
    fn taken_from(&self, seconds: f64) -> f64 {
        (seconds - self.0).max(seconds / ENOUGH_ROUND_TRIPS)
    }

    /// The rate at the first size that takes long enough, or else at the last that fits in memory.
    fn rate(&self, sizes: &[usize], sample: impl Fn(usize) -> Result<Sample>) -> Result<f64> {
        let enough = LONG_ENOUGH.as_secs_f64().max(ENOUGH_ROUND_TRIPS * self.0);
        let mut latest = sample(sizes[0])?;
        for &size in &sizes[1..] {
            if latest.seconds >= enough {
                break;
            }
            latest = match sample(size) {
                Err(error) if error.kind() == ErrorKind::ResourceExhausted => break,
                larger => larger?,
            };
        }
        Ok(latest.amount / self.taken_from(latest.seconds))
    }
}

/// A feed's way there, and a result's way back into new memory.
fn transfer(backend: &Arc<dyn Backend>, length: usize) -> Result<Sample> {
    let (mut runner, inputs) = negation(backend, length)?;
    let seconds = fastest(|| runner.upload(&inputs).and_then(|()| runner.download().map(drop)))?;
    Ok(Sample { amount: 2.0 * inputs[0].byte_len() as f64, seconds })
}

fn traffic(backend: &Arc<dyn Backend>, length: usize) -> Result<Sample> {
    let (mut runner, inputs) = negation(backend, length)?;
    let seconds = fastest(|| runner.launch().and_then(|()| runner.synchronize()))?;
    Ok(Sample { amount: 2.0 * inputs[0].byte_len() as f64, seconds })
}

fn product(backend: &Arc<dyn Backend>, side: usize) -> Result<Sample> {
    let matrix = Draw::new(0).fractions(&[side, side]);
    let mut runner = ready(backend, MatMul::default().into(), &[matrix.clone(), matrix], Some(1))?;
    let seconds = fastest(|| runner.launch().and_then(|()| runner.synchronize()))?;
    Ok(Sample { amount: 2.0 * (side as f64).powi(3), seconds })
}

fn negation(backend: &Arc<dyn Backend>, length: usize) -> Result<(Runner, [Tensor; 1])> {
    let mut vector = Tensor::zeros(DType::F32, &[length])?;
    // Pages that were never written are all one page, which stays in the cache.
    vector.data_mut().fill(1f32);
    let inputs = [vector];
    Ok((ready(backend, Unary::Neg.into(), &inputs, None)?, inputs))
}

/// A runner that has run once, and so has loaded its kernel and touched its memory.
fn ready(
    backend: &Arc<dyn Backend>,
    op: Op,
    inputs: &[Tensor],
    weights: Option<usize>,
) -> Result<Runner> {
    let mut runner = Runner::new(Compiled::new(backend.clone(), &op, inputs, weights)?, inputs)?;
    runner.upload(inputs)?;
    runner.launch()?;
    runner.synchronize().map(|()| runner)
}

/// The seconds that some work takes at best.
fn fastest(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let first_start = Instant::now();
    let mut best = Duration::MAX;
    let mut runs = 0;
    while runs < FEWEST_RUNS || first_start.elapsed() < TIMED_FOR {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed());
        runs += 1;
    }
    // A coarse clock may show no time at all.
    Ok(best.max(Duration::from_nanos(1)).as_secs_f64())
}

/// A speed as one line, for the cache.
pub fn speed_to_text(speed: &Speed) -> String {
    let Speed {
        launch_seconds: launch,
        round_trip_seconds: round_trip,
        transfer_bytes_per_second: transfer,
        memory_bytes_per_second: memory,
        flops_per_second: flops,
    } = speed;
    format!("{launch} {round_trip} {transfer} {memory} {flops}")
}

/// Reads what [`speed_to_text`] wrote.
pub fn speed_from_text(line: &str) -> Option<Speed> {
    let mut numbers = line.split(' ');
    let mut next = || numbers.next()?.parse().ok();
    Some(Speed {
        launch_seconds: next()?,
        round_trip_seconds: next()?,
        transfer_bytes_per_second: next()?,
        memory_bytes_per_second: next()?,
        flops_per_second: next()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_latency_does_not_hide_a_rate() {
        let (latency, rate) = (0.01, 1e11);
        let sample = |side: usize| {
            let amount = 2.0 * (side as f64).powi(3);
            Ok(Sample { amount, seconds: latency + amount / rate })
        };
        let measured = Latency(latency).rate(&PRODUCT_SIDES, sample).unwrap();
        assert!((measured / rate - 1.0).abs() < 1e-9, "{measured}");
    }
}
