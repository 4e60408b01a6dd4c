//! A convolution in groups of a few channels, as a sum of depthwise ones.
//!
//! As matrix products, such groups would leave most lanes of a vector empty. But if a group has 2ⁿ
//! channels, those of channel `c`'s group are `c ^ m` for each `m` below 2ⁿ. So the convolution is
//! the sum over `m` of a depthwise one, whose input has its lanes exchanged by `m`.

use tenon_core::op::{Conv, ConvKind, Precision};
use tenon_core::{DType, Fact, Op, Result, Tensor};

/// If an op is such a convolution, whose groups fit a vector of so many lanes, turns its constant
/// filter of `[taps…, group, channels]` into a depthwise one for each exchange of lanes. The result
/// is `[group, taps, channels]`.
pub(in crate::tuned) fn split_filter(
    op: &Op,
    inputs: &[&Fact],
    lanes: usize,
) -> Result<Option<Tensor>> {
    let Op::Conv(Conv { kind: ConvKind::Forward, precision: Precision::Float32, .. }) = op else {
        return Ok(None);
    };
    let Some(filter) = inputs[1].constant() else { return Ok(None) };
    let &[group_len, channels] = filter.shape().last_chunk().expect("a filter has channels");
    let input_channels = inputs[0].last_size();
    let has_square_groups = input_channels == Some(channels) && group_len < channels;
    if !has_square_groups || !group_len.is_power_of_two() || !(2..=lanes).contains(&group_len) {
        return Ok(None);
    }

    let source = filter.data::<f32>();
    let taps = source.len() / (group_len * channels);

    let mut split = Tensor::zeros(DType::F32, &[group_len, taps, channels])?;
    for (row, weights) in split.data_mut::<f32>().chunks_mut(channels).enumerate() {
        let exchange = row / taps;
        let tap = &source[row % taps * group_len * channels..];
        for (channel, weight) in weights.iter_mut().enumerate() {
            *weight = tap[(channel ^ exchange) % group_len * channels + channel];
        }
    }
    Ok(Some(split))
}
