//! Ops that group a tensor's slices by an id for each.

use tenon_core::op::Binary;
use tenon_core::pattern::Part::{AnyAxes, Axis};
use tenon_core::{DType, Error, Result, Tensor, Value, dispatch};
use tenon_host::segment::{Partition, SortedReduce, Stitch, UnsortedReduce};

use super::Rule::{Many, One};
use super::Table;
use super::compose::shape_with_unit_axes;
use crate::lower::Context;

pub const OPS: Table = &[
    ("DynamicPartition", Many(|cx| cx.on_host(Partition { count: cx.output_count() }))),
    ("DynamicStitch", One(|cx| cx.fill_on_host(Stitch))),
    ("ParallelDynamicStitch", One(|cx| cx.fill_on_host(Stitch))),
    ("SegmentMax", One(|cx| sorted(cx, Binary::Maximum))),
    ("SegmentMaxV2", One(|cx| unsorted(cx, Binary::Maximum))),
    ("SegmentMean", One(sorted_mean)),
    ("SegmentMin", One(|cx| sorted(cx, Binary::Minimum))),
    ("SegmentMinV2", One(|cx| unsorted(cx, Binary::Minimum))),
    ("SegmentProd", One(|cx| sorted(cx, Binary::Mul))),
    ("SegmentProdV2", One(|cx| unsorted(cx, Binary::Mul))),
    ("SegmentSum", One(|cx| sorted(cx, Binary::Add))),
    ("SegmentSumV2", One(|cx| unsorted(cx, Binary::Add))),
    ("UnsortedSegmentMax", One(|cx| unsorted(cx, Binary::Maximum))),
    ("UnsortedSegmentMin", One(|cx| unsorted(cx, Binary::Minimum))),
    ("UnsortedSegmentProd", One(|cx| unsorted(cx, Binary::Mul))),
    ("UnsortedSegmentSum", One(|cx| unsorted(cx, Binary::Add))),
];

fn sorted(cx: &Context, op: Binary) -> Result<Value> {
    let [data, ids] = cx.inputs()?;
    let reduced = reduce_sorted(cx, op, cx.widen(data)?, ids)?;
    cx.cast(reduced, cx.dtype(data))
}

/// `sums / max(counts, 1)`, so that the mean of an empty segment is 0.
fn sorted_mean(cx: &Context) -> Result<Value> {
    let [data, ids] = cx.inputs()?;
    let sums = reduce_sorted(cx, Binary::Add, cx.widen(data)?, ids)?;

    // The counts are the sums of a column of ones. It has the data's rank, so that they broadcast.
    let later_axes = cx.binary(cx.rank_vector(data)?, Binary::Sub, cx.int(1))?;
    let ones = cx.broadcast(cx.int(1), shape_with_unit_axes(cx, ids, later_axes)?)?;
    let counts = reduce_sorted(cx, Binary::Add, ones, ids)?;
    let counts = cx.binary(counts, Binary::Maximum, cx.int(1))?;

    let means = cx.binary(sums, Binary::Div, cx.cast(counts, cx.dtype(sums))?)?;
    cx.cast(means, cx.dtype(data))
}

fn reduce_sorted(cx: &Context, op: Binary, data: Value, ids: Value) -> Result<Value> {
    let complaint = "there must be a segment id for each row";
    let data = cx.expect(&[(data, &[Axis('n'), AnyAxes]), (ids, &[Axis('n')])], complaint)?;
    let dtype = cx.dtype(data);
    let empty_segment = cx.scalar(dtype, if op == Binary::Mul { 1.0 } else { 0.0 })?;
    cx.fill_on_host_with(SortedReduce { op }, &[data, ids, empty_segment], dtype)
}

fn unsorted(cx: &Context, op: Binary) -> Result<Value> {
    let [data, ids, count] = cx.inputs()?;
    let dtype = cx.dtype(data);
    let identity = identity(cx, op, dtype)?;

    let data = cx.widen(data)?;
    let inputs = [data, ids, count, cx.widen(identity)?];
    let reduced = cx.fill_on_host_with(UnsortedReduce { op }, &inputs, cx.dtype(data))?;
    cx.cast(reduced, dtype)
}

/// What an empty segment reduces to. For a minimum or a maximum of floats, TensorFlow gives the
/// largest or the lowest finite value, and no infinity.
fn identity(cx: &Context, op: Binary, dtype: DType) -> Result<Value> {
    match op {
        Binary::Add => cx.zero(dtype),
        Binary::Mul => cx.scalar(dtype, 1.0),
        _ => dispatch!(dtype, reals, T => {
            let extreme = if op == Binary::Minimum { T::MAX } else { T::MIN };
            Ok(cx.constant(Tensor::scalar(extreme)))
        }, _ => Err(Error::undefined_for(dtype))),
    }
}
