//! Keeps work short on a card whose kernels the system ends after about two seconds, as it does
//! where the card drives a display.

use tenon_core::{DType, Fact, Op, Result, Speed, error};

/// Work that should take longer is cut here, if it can be. That leaves room for a poor estimate.
pub(crate) const PIECE_SECONDS: f64 = 0.1;

/// A kernel that cannot be cut and should take longer is declined.
const LONGEST_KERNEL_SECONDS: f64 = 0.5;

/// On the cards that drive displays, float64 arithmetic is up to so many times slower.
const FLOAT64_SLOWDOWN: f64 = 64.0;

/// The time that an op should take.
pub(crate) fn seconds(speed: &Speed, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> f64 {
    let mut cost = op.cost(inputs, outputs);
    if inputs[0].dtype == DType::F64 {
        cost.flops *= FLOAT64_SLOWDOWN;
    }
    speed.kernel_seconds(cost)
}

/// Declines a kernel that the system might end.
pub(crate) fn check_uncut(seconds: f64) -> Result<()> {
    if seconds > LONGEST_KERNEL_SECONDS {
        return Err(error!(
            Unimplemented,
            "its kernel would take about {seconds:.1} s, and this card's are ended after about 2 s"
        ));
    }
    Ok(())
}
