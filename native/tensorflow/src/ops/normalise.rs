//! Batch normalisation and local response normalisation.
//!
//! `cx.expect` checks shapes against patterns and passes its first value on. In the patterns, every
//! `Axis('c')` must have the same size: the number of channels.

use tenon_core::op::Binary::{Add, Div, Maximum, Mul, Pow, SquaredDifference, Sub};
use tenon_core::op::{Conv, ConvKind, LayerNorm, Padding, Reduction, Unary};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis};
use tenon_core::pattern::Pattern;
use tenon_core::{DType, Dim, Result, Value, ensure};

use super::Rule::{Many, One};
use super::Table;
use super::layout::{Layout, RANK_2D, RANK_3D, image_rank};
use crate::lower::Context;

pub const OPS: Table = &[
    ("BatchNormWithGlobalNormalization", One(global_batch_norm)),
    ("FusedBatchNorm", Many(batch_norm)),
    ("FusedBatchNormV2", Many(batch_norm)),
    ("FusedBatchNormV3", Many(batch_norm)),
    ("LRN", One(local_response)),
];

const PER_CHANNEL: &Pattern = &[Axis('c')];
const NOT_PER_CHANNEL: &str = "the scale and the offset must have one value for each channel";

/// A mean and a variance for each channel.
#[derive(Clone, Copy)]
struct Moments {
    mean: Value,
    variance: Value,
}

/// `y = (x - mean) * (scale / sqrt(variance + epsilon)) + offset`. In training the moments are the
/// batch's own, and otherwise they are inputs.
///
/// The outputs are y, the running moments, and the moments that were used, which the gradient
/// needs. The third version has one more, which TensorFlow reserves for cuDNN.
fn batch_norm(cx: &Context) -> Result<Vec<Value>> {
    let layout = Layout::of(cx)?;
    let rank = image_rank(cx)?;
    ensure!(rank == RANK_2D || rank == RANK_3D, "the input must have rank 4 or 5");
    let x = cx.widen(layout.image_input(cx, 0, rank)?)?;
    let [_, scale, offset, mean, variance] = cx.inputs()?;
    let x = cx.expect(
        &[(x, &[AnyAxes, Axis('c')]), (scale, PER_CHANNEL), (offset, PER_CHANNEL)],
        NOT_PER_CHANNEL,
    )?;

    let is_training = cx.attr("is_training")?;
    let used;
    let running;
    if is_training {
        used = batch_moments(cx, x, rank)?;
        running = running_moments(cx, x, rank, Moments { mean, variance }, used)?;
    } else {
        let mean = expect_per_channel(cx, mean, scale)?;
        let variance = expect_per_channel(cx, variance, scale)?;
        used = Moments { mean, variance };
        running = used;
    }

    let normalised = normalise(cx, x, used, scale, offset, cx.attr("epsilon")?)?;
    let y = if is_training
        && layout == Layout::ChannelsFirst
        && let Some(y) = as_layer_norm(cx)?
    {
        cx.cast(y, cx.output_dtype()?)?
    } else {
        layout.restore(cx, cx.cast(normalised, cx.output_dtype()?)?)?
    };

    let reserved = cx.zero(cx.dtype(used.mean))?;
    let outputs = [y, running.mean, running.variance, used.mean, used.variance, reserved];
    Ok(outputs[..cx.output_count()].to_vec())
}

/// The batch normalisation of graphs before version 9, such as the Inception of 2015. Its moments
/// are always inputs, and its scale applies only if an attribute says so.
fn global_batch_norm(cx: &Context) -> Result<Value> {
    const IMAGES: &Pattern = &[AnyAxis, AnyAxis, AnyAxis, Axis('c')];
    let patterns = [IMAGES, PER_CHANNEL, PER_CHANNEL, PER_CHANNEL, PER_CHANNEL];
    let complaint = "it takes images, and four vectors with a value for each channel";
    let inputs = cx.inputs_matching(&patterns, complaint)?;
    let wide = |position: usize| cx.widen(inputs[position]);

    let x = wide(0)?;
    let moments = Moments { mean: wide(1)?, variance: wide(2)? };
    let is_scaled = cx.attr("scale_after_normalization")?;
    let scale = if is_scaled { wide(4)? } else { cx.scalar(cx.dtype(x), 1.0)? };
    let y = normalise(cx, x, moments, scale, wide(3)?, cx.attr("variance_epsilon")?)?;
    cx.cast(y, cx.output_dtype()?)
}

fn normalise(
    cx: &Context,
    x: Value,
    moments: Moments,
    scale: Value,
    offset: Value,
    epsilon: f32,
) -> Result<Value> {
    let epsilon = cx.scalar(cx.dtype(moments.variance), epsilon.into())?;
    let padded_variance = cx.binary(moments.variance, Add, epsilon)?;
    let inverse_deviation = cx.add(Unary::Rsqrt, &[padded_variance])?;
    let factor = cx.binary(inverse_deviation, Mul, scale)?;

    // The mean is subtracted before the scaling, as in TensorFlow. Scaling a large mean first would
    // round x's variation away.
    let centred = cx.binary(x, Sub, moments.mean)?;
    let scaled = cx.binary(centred, Mul, factor)?;
    cx.binary(scaled, Add, offset)
}

/// Keras 2 spells layer normalisation as a batch normalisation in training, with channels first and
/// a batch of one, so that each channel is a row to normalise. If the node is like that, this gives
/// its y in float32 from core's op, which needs no transposes.
fn as_layer_norm(cx: &Context) -> Result<Option<Value>> {
    let [x, scale, offset] = cx.inputs()?;
    let x = cx.widen(x)?;
    let fact = cx.fact(x);
    if fact.dtype != DType::F32 {
        return Ok(None);
    }
    let Some([Dim::ONE, _channels, spatial @ ..]) = fact.dims() else { return Ok(None) };
    let Some(width @ 1..) = Dim::product(spatial).size() else { return Ok(None) };

    let rows_shape = cx.concat(&[cx.sizes(x, [1])?, cx.ints([width])?], 0)?;
    let rows = cx.reshape(x, rows_shape)?;
    // Core's op scales and offsets each column, but the node does so for each row.
    let ones = cx.broadcast(cx.scalar(DType::F32, 1.0)?, cx.ints([width])?)?;
    let zeros = cx.broadcast(cx.scalar(DType::F32, 0.0)?, cx.ints([width])?)?;
    let normalised = cx.add(LayerNorm { epsilon: cx.attr("epsilon")? }, &[rows, ones, zeros])?;

    let scale = cx.expect(
        &[(scale, PER_CHANNEL), (offset, PER_CHANNEL), (rows, &[Axis('c'), AnyAxis])],
        NOT_PER_CHANNEL,
    )?;
    let scaled = cx.binary(normalised, Mul, cx.expand_dims(scale, 1)?)?;
    let y = cx.binary(scaled, Add, cx.expand_dims(offset, 1)?)?;
    Ok(Some(cx.reshape(y, cx.shape(x)?)?))
}

/// Passes a mean or a variance on, after a check that it is as long as `other`, which has a value
/// for each channel.
fn expect_per_channel(cx: &Context, moment: Value, other: Value) -> Result<Value> {
    let complaint = "the mean and the variance must have one value for each channel";
    cx.expect(&[(moment, PER_CHANNEL), (other, PER_CHANNEL)], complaint)
}

/// The moments of a channels-last x, over all its other axes.
fn batch_moments(cx: &Context, x: Value, rank: usize) -> Result<Moments> {
    let mean = cx.reduce(Reduction::Mean, x, 0..rank - 1)?;
    let squared_deviations = cx.binary(x, SquaredDifference, mean)?;
    let variance = cx.reduce(Reduction::Mean, squared_deviations, 0..rank - 1)?;
    Ok(Moments { mean, variance })
}

/// `old * (1 - factor) + batch * factor`, for each of the two moments.
fn running_moments(
    cx: &Context,
    x: Value,
    rank: usize,
    old: Moments,
    batch: Moments,
) -> Result<Moments> {
    let dtype = cx.dtype(x);
    // The batch's variance gets Bessel's correction, `count / max(count - 1, 1)`.
    let count = cx.cast(cx.product(cx.sizes(x, 0..rank - 1)?)?, dtype)?;
    let one = cx.scalar(dtype, 1.0)?;
    let degrees_of_freedom = cx.binary(cx.binary(count, Sub, one)?, Maximum, one)?;
    let correction = cx.binary(count, Div, degrees_of_freedom)?;
    let batch = Moments { variance: cx.binary(batch.variance, Mul, correction)?, ..batch };

    let factor = f64::from(cx.attr::<f32>("exponential_avg_factor")?);
    // With this factor the old moments may be empty.
    if factor == 1.0 {
        return Ok(batch);
    }
    let moving_average = |old, new| {
        let old = expect_per_channel(cx, old, new)?;
        let old_share = cx.binary(old, Mul, cx.scalar(dtype, 1.0 - factor)?)?;
        let new_share = cx.binary(new, Mul, cx.scalar(dtype, factor)?)?;
        cx.binary(old_share, Add, new_share)
    };
    Ok(Moments {
        mean: moving_average(old.mean, batch.mean)?,
        variance: moving_average(old.variance, batch.variance)?,
    })
}

/// `x / (sums * alpha + bias) ^ beta`, where the sums are of `x²` over neighbouring channels.
fn local_response(cx: &Context) -> Result<Value> {
    let x = cx.widen(Layout::ChannelsLast.image_input(cx, 0, RANK_2D)?)?;
    let sums = neighbouring_sums(cx, cx.add(Unary::Square, &[x])?, cx.attr("depth_radius")?)?;

    let scalar_attr = |name| cx.scalar(cx.dtype(x), cx.attr::<f32>(name)?.into());
    let scaled = cx.binary(sums, Mul, scalar_attr("alpha")?)?;
    let base = cx.binary(scaled, Add, scalar_attr("bias")?)?;
    let divisor = cx.binary(base, Pow, scalar_attr("beta")?)?;
    let y = cx.binary(x, Div, divisor)?;
    cx.cast(y, cx.output_dtype()?)
}

/// For each element, the sum of x over the channels within a radius of its own. That is a
/// one-dimensional convolution with a filter of ones, which takes each pixel as a sequence.
pub fn neighbouring_sums(cx: &Context, x: Value, radius: usize) -> Result<Value> {
    let channels = cx.fact(x).dims_of_rank(RANK_2D, "the input")?[3];
    let radius = radius.min(channels.size().unwrap_or(usize::MAX));
    // The filter is `[width, input channels, output channels]`, and each sequence has one channel.
    let filter = cx.broadcast(cx.scalar(cx.dtype(x), 1.0)?, cx.ints([2 * radius + 1, 1, 1])?)?;

    let pixel_count = cx.product(cx.sizes(x, 0..3)?)?;
    let sequences_shape = cx.concat(&[pixel_count, cx.sizes(x, [3])?, cx.ints([1])?], 0)?;
    let sequences = cx.reshape(x, sequences_shape)?;
    let conv = Conv::new(ConvKind::Forward, vec![1], vec![1], Padding::Same);
    let sums = cx.add(conv, &[sequences, filter])?;
    cx.reshape(sums, cx.shape(x)?)
}
