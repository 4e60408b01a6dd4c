//! Normalisation, attention and cross-entropy as functions, whose weights are operands.

use std::f64::consts::LN_10;

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    abs, exp, greater_equal, log, log_softmax, log1p, maximum, range, relu, rsqrt, select, softmax,
    square, tanh,
};

use super::operands::Operands;
use super::reductions::vector_norm;
use super::shapes::axes_of;
use super::table::Formula::One;
use super::table::{Table, row};
use crate::formulas::{
    EPSILON, add_bias, axis_of, clip, einsum, fixed_size, float_max, l2_normalize, moments,
    move_axis, one_hot, rank_of, reduce, repeat, reshape, size_of, squeeze,
};

const ATTENTION: &str =
    "query key value bias mask scale ~flash_attention attn_logits_soft_cap is_causal";
const BATCH_NORM: &str = "x mean variance offset scale axis epsilon|variance_epsilon";
const ENTROPY: &str = "target output from_logits axis";

pub const TABLE: Table = &[
    row("BatchNorm tf.batch_normalization", BATCH_NORM, One(batch_norm)),
    row(
        "BinaryCrossentropy tf.keras.backend.binary_crossentropy",
        ENTROPY,
        One(binary_cross_entropy),
    ),
    row(
        "CategoricalCrossentropy tf.keras.backend.categorical_crossentropy",
        ENTROPY,
        One(categorical_cross_entropy),
    ),
    row("DotProductAttention", ATTENTION, One(attention)),
    row("LayerNorm", "x scale|gamma offset|beta axis epsilon rms_scaling", One(layer_norm)),
    row("Normalize", "x axis order epsilon", One(normalize)),
    row("PSNR", "x1 x2 max_val", One(peak_signal_to_noise)),
    row("RMSNorm", "x scale axis epsilon", One(rms_norm)),
    row("SparseCategoricalCrossentropy", ENTROPY, One(sparse_cross_entropy)),
    row("tf.bias_add", "value bias data_format", One(bias_add)),
    row("tf.l2_normalize", "x axis|dim epsilon", One(unit_length)),
    row(
        "tf.local_response_normalization",
        "input depth_radius bias alpha beta",
        One(local_response),
    ),
    row(
        "tf.sigmoid_cross_entropy_with_logits",
        "labels logits",
        One(|it| it.pair().map(sigmoid_cross_entropy)),
    ),
];

/// What Keras replaces a hidden attention score by, as a part of the type's greatest number.
const HIDDEN_SCORE: f64 = -0.7;

/// An argument with an element for each position along some axes of x, shaped to lie along them.
fn along<'a>(
    operands: &Operands<'a>,
    name: &str,
    x: Expr<'a>,
    axes: &[i64],
) -> Result<Option<Expr<'a>>> {
    let values = operands.like(name, x)?;
    let Some(values) = values.filter(|it| it.known_rank() == Some(axes.len())) else {
        return Ok(values);
    };
    let mut axes = axes_of(x, axes)?;
    axes.sort_unstable();
    let mut shape = vec![1; rank_of(x)?];
    for (&axis, own_axis) in axes.iter().zip(0..) {
        shape[axis as usize] = fixed_size(values, own_axis)?;
    }
    Ok(Some(reshape(values, &shape)))
}

/// x times the argument `scale`, plus the argument `offset`.
fn scaled<'a>(operands: &Operands<'a>, x: Expr<'a>, axes: &[i64]) -> Result<Expr<'a>> {
    let x = along(operands, "scale", x, axes)?.map_or(x, |scale| x * scale);
    Ok(along(operands, "offset", x, axes)?.map_or(x, |offset| x + offset))
}

fn batch_norm<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let axes = [operands.int_or("axis", -1)?];
    let statistic =
        |name| along(operands, name, x, &axes)?.ok_or_else(|| operands.unsupported(name));
    let epsilon = operands.like_or("epsilon", x, 1e-3)?;
    scaled(operands, (x - statistic("mean")?) * rsqrt(statistic("variance")? + epsilon), &axes)
}

fn layer_norm<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let axes = operands.ints("axis")?.unwrap_or(vec![-1]);
    let (mean, variance) = moments(x, &axes);
    let factor = rsqrt(variance + operands.or("epsilon", EPSILON)?);
    if operands.flag("rms_scaling")? {
        return Ok(along(operands, "scale", x, &axes)?.map_or(x * factor, |it| x * factor * it));
    }
    scaled(operands, (x - mean) * factor, &axes)
}

fn rms_norm<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let axes = operands.axes(x)?;
    let mean_square = reduce("Mean", square(x), &axes, true);
    scaled(operands, x * rsqrt(mean_square + operands.or("epsilon", EPSILON)?), &axes)
}

fn normalize<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let axes = operands.axes(x)?;
    let epsilon = operands.or("epsilon", EPSILON)?;
    Ok(match operands.or("order", 2.0)? {
        2.0 => l2_normalize(x, &axes, epsilon * epsilon),
        order => x / maximum(vector_norm(x, order, &axes, true), epsilon),
    })
}

fn unit_length<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    Ok(l2_normalize(x, &operands.axes(x)?, operands.or("epsilon", 1e-12)?))
}

fn local_response<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let mut attrs = vec![("depth_radius", operands.int_or("depth_radius", 5)?.into())];
    for (name, default) in [("bias", 1.0), ("alpha", 1.0), ("beta", 0.5)] {
        attrs.push((name, (operands.or::<f64>(name, default)? as f32).into()));
    }
    Ok(operands.builder.op("LRN", &[operands.first()?], &attrs))
}

fn bias_add<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, bias) = operands.pair()?;
    if !operands.is_channels_first()? {
        return Ok(add_bias(x, Some(bias)));
    }
    Ok(x + (2..rank_of(x)?).fold(bias, |bias, _| bias.expand_dims(-1)))
}

/// The operands have the axes batch, time, head and feature.
fn attention<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let query = operands.float()?;
    // Several heads of queries may share one of keys and values.
    let shared = |name| {
        let tensor = operands.typed(name, query.dtype())?;
        let (wanted, given) = (fixed_size(query, 2)?, fixed_size(tensor, 2)?);
        ensure!(given > 0 && wanted % given == 0, "{wanted} heads cannot share {given}");
        repeat(tensor, wanted / given, 2)
    };
    let (key, value) = (shared("key")?, shared("value")?);

    let scale = operands.like("scale", query)?;
    let scale = scale.unwrap_or_else(|| rsqrt(size_of(query, -1).cast_like(query)));
    let mut scores = einsum("btnh,bsnh->bnts", query, key) * scale;
    scores = operands.like("bias", scores)?.map_or(scores, |bias| scores + bias);
    if operands.has("attn_logits_soft_cap") {
        let cap = operands.typed("attn_logits_soft_cap", scores.dtype())?;
        scores = tanh(scores / cap) * cap;
    }

    let hidden = HIDDEN_SCORE * float_max(scores.dtype());
    if operands.has("mask") {
        scores = select(operands.typed("mask", DType::Bool)?, scores, hidden);
    }
    if operands.flag("is_causal")? {
        let [now, then] = [query, key].map(|tensor| range(size_of(tensor, 1)));
        scores = select(greater_equal(now.expand_dims(-1), then), scores, hidden);
    }
    Ok(einsum("bnts,bsnh->btnh", softmax(scores), value))
}

/// In decibels.
fn peak_signal_to_noise<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (x, y) = operands.pair()?;
    let noise = reduce("Mean", square(x - y).flatten(), &[0], false);
    Ok(log(square(operands.typed("max_val", x.dtype())?) / noise) * (10.0 / LN_10))
}

fn sigmoid_cross_entropy<'a>((target, logits): (Expr<'a>, Expr<'a>)) -> Expr<'a> {
    relu(logits) - logits * target + log1p(exp(-abs(logits)))
}

fn binary_cross_entropy<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let output = operands.tensor("output")?;
    let target = operands.typed("target", output.dtype())?;
    if operands.flag("from_logits")? {
        return Ok(sigmoid_cross_entropy((target, output)));
    }
    let probability = clip(output, EPSILON, 1.0 - EPSILON);
    Ok(-(target * log(probability) + (1.0 - target) * log(1.0 - probability)))
}

/// The logarithms of the probabilities in the argument `output`, with the classes last.
fn log_probabilities<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let output = move_axis(operands.tensor("output")?, operands.int_or("axis", -1)?, -1)?;
    if operands.flag("from_logits")? {
        return Ok(log_softmax(output));
    }
    Ok(log(clip(output / output.sum_rows(), EPSILON, 1.0 - EPSILON)))
}

fn categorical_cross_entropy<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let logs = log_probabilities(operands)?;
    let target = operands.typed("target", logs.dtype())?;
    let target = move_axis(target, operands.int_or("axis", -1)?, -1)?;
    Ok(-reduce("Sum", target * logs, &[-1], false))
}

fn sparse_cross_entropy<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let logs = log_probabilities(operands)?;
    let mut classes = operands.indices("target")?;
    if rank_of(classes)? == rank_of(logs)? {
        classes = squeeze(classes, axis_of(logs, operands.int_or("axis", -1)?)? as i64);
    }
    let target = one_hot(classes, size_of(logs, -1)).cast_like(logs);
    Ok(-reduce("Sum", target * logs, &[-1], false))
}
