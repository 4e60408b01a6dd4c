//! Operators that combine elements along axes: reductions, scans, normalisations and transforms.

use std::collections::BTreeSet;

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{maximum, softmax, sqrt, square};

use super::Table;
use super::shape::pad_to;
use crate::file::TensorInfo;
use crate::graph::Context;
use crate::graph::Rule::{Many, One, Real, Stored};

pub const OPERATORS: Table = &[
    ("ARG_MAX", One(|cx| Ok(cx.real(0)?.binary("ArgMax", cx.scalar(1)?)))),
    ("ARG_MIN", One(|cx| Ok(cx.real(0)?.binary("ArgMin", cx.scalar(1)?)))),
    ("CUMSUM", One(cumulative_sum)),
    ("L2_NORMALIZATION", One(l2_normalize)),
    ("LOCAL_RESPONSE_NORMALIZATION", One(normalize_locally)),
    ("LOG_SOFTMAX", Real("LogSoftmax")),
    ("MEAN", One(mean)),
    ("REDUCE_ALL", One(|cx| reduce(cx, "All"))),
    ("REDUCE_ANY", One(|cx| reduce(cx, "Any"))),
    ("REDUCE_MAX", One(|cx| reduce(cx, "Max"))),
    ("REDUCE_MIN", One(|cx| reduce(cx, "Min"))),
    ("REDUCE_PROD", One(|cx| reduce(cx, "Prod"))),
    ("RFFT2D", One(fourier_transform)),
    ("SEGMENT_SUM", Stored("SegmentSum")),
    ("SOFTMAX", One(scaled_softmax)),
    ("SUM", One(|cx| reduce(cx, "Sum"))),
    ("TOPK_V2", Many(|cx| Ok(cx.real_in_output(0)?.binary("TopKV2", cx.scalar(1)?).outputs()))),
    ("UNSORTED_SEGMENT_MAX", One(|cx| by_segment(cx, "UnsortedSegmentMax"))),
    ("UNSORTED_SEGMENT_MIN", One(|cx| by_segment(cx, "UnsortedSegmentMin"))),
    ("UNSORTED_SEGMENT_PROD", One(|cx| by_segment(cx, "UnsortedSegmentProd"))),
    ("UNSORTED_SEGMENT_SUM", One(|cx| by_segment(cx, "UnsortedSegmentSum"))),
];

/// The least norm that `L2_NORMALIZATION` divides by.
const MIN_NORM: f64 = 1e-6;

/// Unlike TensorFlow, LiteRT takes an axis twice, and any axis for a scalar.
fn reduce<'a>(cx: &Context<'a>, op: &str) -> Result<Expr<'a>> {
    let x = cx.real(0)?;
    if x.known_rank() == Some(0) {
        return Ok(x);
    }
    let mut axes = cx.stored(1)?;
    if let Some(known) = axes.known_axes_of(x) {
        let distinct = BTreeSet::from_iter(known.into_iter().map(|axis| axis as i64));
        axes = cx.builder.ints(&Vec::from_iter(distinct));
    }
    Ok(cx.builder.op(op, &[x, axes], &[cx.flag_attr("keep_dims")?]))
}

/// The integer kernel divides by the count as it rescales. The power of two in that adds to its shift.
fn mean<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let count = |tensor: &TensorInfo| tensor.sizes.iter().product::<usize>().max(1);
    let term_count = (count(cx.input(0)?) / count(cx.output(0)?)).max(1);
    let scale = cx.scale(0).map(|scale| scale / 2f32.powi(term_count.ilog2() as i32));
    Ok(cx.rescale(reduce(cx, "Mean")?, scale.as_slice()))
}

fn by_segment<'a>(cx: &Context<'a>, op: &str) -> Result<Expr<'a>> {
    Ok(cx.builder.op(op, &[cx.real(0)?, cx.stored(1)?, cx.scalar(2)?], &[]))
}

fn cumulative_sum<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let attrs = [cx.flag_attr("exclusive")?, cx.flag_attr("reverse")?];
    Ok(cx.builder.op("Cumsum", &[cx.real(0)?, cx.scalar(1)?], &attrs))
}

/// LiteRT pads an input that is shorter than the transform, where TensorFlow refuses it.
fn fourier_transform<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let lengths = cx.stored(1)?;
    let length = |position| lengths.gather(cx.builder.int(position));
    let padded = pad_to(pad_to(cx.real(0)?, -2, length(0)), -1, length(1));
    Ok(padded.binary("RFFT2D", lengths))
}

fn scaled_softmax<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = cx.real(0)?;
    let beta = cx.options.float("beta")?;
    Ok(softmax(if beta == 1.0 { x } else { x * f64::from(beta) }))
}

fn l2_normalize<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let x = cx.real(0)?;
    Ok(x / maximum(sqrt(square(x).sum_rows()), MIN_NORM))
}

fn normalize_locally<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let mut attrs = vec![("depth_radius", cx.options.int("radius")?.into())];
    for name in ["bias", "alpha", "beta"] {
        attrs.push((name, cx.options.float(name)?.into()));
    }
    Ok(cx.builder.op("LRN", &[cx.real(0)?], &attrs))
}
