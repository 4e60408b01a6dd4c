//! The op for a convolution that may use Winograd's method.

use tenon_core::op::{Conv, FusedOp};
use tenon_core::{Fact, Op, Result};

use super::on_floats;

/// The positions (*taps*) in the window of a 3×3 filter, the only size that the kernel takes.
const TAPS: usize = 9;

/// A 3×3 convolution with a constant filter, one group, and strides and dilations of 1, which may
/// be computed by Winograd's method. That takes fewer multiplications, but a larger filter.
///
/// Profiles and estimates show it as the plain convolution.
#[derive(Clone, Debug, PartialEq)]
pub struct WinogradConv {
    /// The convolution that it computes.
    pub conv: Conv,
    /// The side of the square of results that one transform gives: 2 or 4.
    pub tile_side: usize,
}

impl WinogradConv {
    /// The size of a filter after Winograd's transform, in the same unit as `plain_size`.
    pub(crate) fn transformed_size(plain_size: usize, tile_side: usize) -> usize {
        // A transformed filter has a tap for each pixel that a tile's windows cover.
        plain_size / TAPS * (tile_side + 2).pow(2)
    }

    fn plain(&self) -> Op {
        self.conv.clone().into()
    }
}

impl FusedOp for WinogradConv {
    fn name(&self) -> String {
        self.plain().name()
    }

    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        self.plain().infer(inputs)
    }

    fn is_parameter(&self, _: usize, _: usize) -> bool {
        false
    }

    fn flops(&self, inputs: &[&Fact], outputs: &[Fact]) -> f64 {
        self.plain().flops(inputs, outputs)
    }
}

/// The convolution that an op computes, whatever its method and its encodings.
pub(crate) fn as_conv(op: &Op) -> Option<&Conv> {
    match on_floats(op) {
        Op::Conv(conv) => Some(conv),
        op => op.as_fused::<WinogradConv>().map(|winograd| &winograd.conv),
    }
}
