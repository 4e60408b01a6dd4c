//! Compares a card's answers with the CPU's. A difference is an error that tells of it.

use std::sync::Arc;

use tenon_core::{Backend, DType, ErrorKind, Result, Tensor, error};

use super::cases::Case;
use super::inputs::ROUNDS;
use super::runner::{Compiled, Runner, allocate};

/// More than one block of CUDA's pinned memory, and no whole number of words.
const TRANSFER_BYTES: usize = (1 << 20) + 4099;

/// Sends fresh bytes to the card, across it and back, in each round.
pub(super) fn transfers(gpu: &dyn Backend) -> Result<()> {
    let shape = [TRANSFER_BYTES];
    let mut stream = gpu.stream()?;
    let mut first = allocate(&mut *stream, DType::U8, &shape)?;
    let mut second = allocate(&mut *stream, DType::U8, &shape)?;
    let mut sent = Tensor::zeros(DType::U8, &shape)?;
    let mut received = [Tensor::zeros(DType::U8, &shape)?];
    for round in 0..ROUNDS {
        fastrand::Rng::with_seed(round as u64).fill(sent.bytes_mut());
        stream.copy(&sent, &mut first)?;
        stream.copy(&first, &mut second)?;
        stream.download(&[&second], &mut received)?;
        if received[0] != sent {
            return Err(error!(Internal, "in run {}, other bytes came back", round + 1));
        }
    }
    Ok(())
}

/// Runs each round of a case on the card and on the CPU.
pub(super) fn case(case: &Case, on_gpu: Compiled, cpu: Arc<dyn Backend>) -> Result<()> {
    let first = case.inputs_of_round(0);
    let mut on_gpu = Runner::new(on_gpu, &first)?;
    let mut on_cpu = Runner::new(Compiled::new(cpu, &case.op, &first, None)?, &first)?;
    for round in 0..ROUNDS {
        let inputs = case.inputs_of_round(round);
        let difference = match (on_cpu.run(&inputs), on_gpu.run(&inputs)) {
            (_, Err(error)) if error.kind() != ErrorKind::InvalidArgument => return Err(error),
            (Err(error), _) if error.kind() != ErrorKind::InvalidArgument => return Err(error),
            (Ok(wanted), Ok(got)) => {
                wanted.iter().zip(&got).find_map(|(wanted, got)| difference(wanted, got))
            }
            (Err(wanted), Err(got)) if wanted.message() == got.message() => None,
            (_, Err(got)) => Some(format!("it refused its input with '{got}'")),
            (Err(wanted), _) => Some(format!("it missed that {wanted}")),
        };
        if let Some(difference) = difference {
            return Err(error!(Internal, "in run {}, {difference}", round + 1));
        }
    }
    Ok(())
}

/// Words for the first element that is wrong.
fn difference(wanted: &Tensor, got: &Tensor) -> Option<String> {
    let (Some(wanted_floats), Some(got_floats)) = (wanted.floats(), got.floats()) else {
        let byte = wanted.bytes().iter().zip(got.bytes()).position(|(a, b)| a != b)?;
        return Some(format!("element {} of {wanted} is wrong", byte / wanted.dtype().width()));
    };
    let tolerance = tolerance(wanted.dtype());
    let is_wrong = |(&wanted, &got): (&f64, &f64)| !is_close(wanted, got, tolerance);
    let at = wanted_floats.iter().zip(&got_floats).position(is_wrong)?;
    Some(format!("element {at} of {wanted} is {:e}, not {:e}", got_floats[at], wanted_floats[at]))
}

/// A relative error that no sound kernel makes. Float32's is below that of TF32.
fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e-12,
        DType::F32 => 1e-4,
        DType::F16 => 4e-3,
        _ => 3e-2,
    }
}

fn is_close(wanted: f64, got: f64, tolerance: f64) -> bool {
    /// The cases' numbers are near 1, so a result below this has lost digits by cancellation.
    const LEAST_SCALE: f64 = 0.1;
    if wanted.is_finite() {
        (got - wanted).abs() <= tolerance * (wanted.abs() + LEAST_SCALE)
    } else {
        got == wanted || (got.is_nan() && wanted.is_nan())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_finite_must_match_exactly() {
        let differs = |wanted: f32, got: f32| {
            difference(&Tensor::scalar(wanted), &Tensor::scalar(got)).is_some()
        };
        assert!(!differs(1.0, 1.00001) && !differs(f32::NAN, -f32::NAN));
        assert!(differs(1.0, 1.001) && differs(1.0, f32::NAN) && differs(f32::NAN, 0.0));
        assert!(differs(f32::INFINITY, f32::MAX) && differs(f32::INFINITY, f32::NEG_INFINITY));
    }
}
