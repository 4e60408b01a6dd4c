//! The fused op that the CPU's `bands` pass makes of consecutive ops on large images, such as a
//! convolution and the pooling after it. This file describes the op; `tuned/bands.rs` runs it.

use tenon_core::op::{Chain, FusedOp};
use tenon_core::{Fact, Result};

use super::{link_facts, total_flops};

/// Ops on images, each of which reads the result of the one before.
///
/// They are computed a band of lines (rows of pixels) at a time, so that what passes between them
/// stays in the cache. The `Chain` lists the ops in order, and calls each a *link*.
#[derive(Clone, Debug, PartialEq)]
pub struct Bands(pub Chain);

impl FusedOp for Bands {
    fn name(&self) -> String {
        Vec::from_iter(self.0.links.iter().map(|link| link.op.name())).join("+")
    }

    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        Ok(vec![self.0.infer(inputs)?])
    }

    fn is_parameter(&self, input: usize, _: usize) -> bool {
        self.0.has_parameter(input)
    }

    fn flops(&self, inputs: &[&Fact], _: &[Fact]) -> f64 {
        // The chain's values are its inputs and then each link's result, with their shapes.
        let Ok(values) = self.0.values(inputs) else { return 0.0 };
        total_flops(link_facts(&self.0, inputs.len(), &values))
    }
}
