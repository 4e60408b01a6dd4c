//! The time of day.

use std::time::{SystemTime, UNIX_EPOCH};

use tenon_core::{Environment, Fact, Result, Shape, Tensor};

use crate::HostKernel;

/// Gives the seconds since the start of 1970, as a float64 scalar. It has no inputs.
pub struct Timestamp;

impl HostKernel for Timestamp {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, _: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(vec![Tensor::scalar(since_epoch.as_secs_f64())])
    }

    fn has_effects(&self) -> bool {
        true
    }
}
