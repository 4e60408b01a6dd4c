//! Ops that rank elements, look for them in sorted rows, or find the distinct ones.

use tenon_core::op::{Binary, Gather, Unary};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis};
use tenon_core::pattern::{Pattern, SCALAR};
use tenon_core::{DType, Result, Tensor, Value, ensure, resolve_axis};
use tenon_host::HostKernel;
use tenon_host::search::{
    CandidateCount, Difference, InTopK, IsotonicRegression, SearchSorted, Side, TopK, Unique,
    ordered_dtype,
};

use super::Rule::{Many, One};
use super::Table;
use super::compose::require;
use crate::lower::Context;

pub const OPS: Table = &[
    ("ApproxTopK", Many(approximate_top_k)),
    ("Bucketize", One(bucketize)),
    ("InTopK", One(|cx| in_top_k(cx, cx.int(cx.attr("k")?)))),
    ("InTopKV2", One(|cx| in_top_k(cx, cx.input(2)?))),
    ("IsotonicRegression", Many(isotonic_regression)),
    ("ListDiff", Many(|cx| select_elements(cx, Difference))),
    ("LowerBound", One(|cx| search_rows(cx, Side::Left))),
    ("NthElement", One(nth_element)),
    ("TopK", Many(|cx| top_k(cx, cx.int(cx.attr("k")?)))),
    ("TopKV2", Many(|cx| top_k(cx, cx.input(1)?))),
    ("Unique", Many(|cx| select_elements(cx, Unique { with_counts: false }))),
    ("UniqueV2", Many(|cx| select_elements(cx, Unique { with_counts: false }))),
    ("UniqueWithCounts", Many(|cx| select_elements(cx, Unique { with_counts: true }))),
    ("UniqueWithCountsV2", Many(|cx| select_elements(cx, Unique { with_counts: true }))),
    ("UpperBound", One(|cx| search_rows(cx, Side::Right))),
];

/// A matrix with `n` rows.
const ROWS: &Pattern = &[Axis('n'), AnyAxis];

/// Casts numbers to the type in which the kernels order them.
fn to_ordered(cx: &Context, x: Value) -> Result<Value> {
    cx.cast(x, ordered_dtype(cx.dtype(x))?)
}

/// The result is sorted even where the node does not ask for that.
fn top_k(cx: &Context, k: Value) -> Result<Vec<Value>> {
    let x = cx.expect(&[(cx.input(0)?, &[AnyAxes, AnyAxis])], "the input must have an axis")?;
    let (values, positions) = greatest(cx, x, k)?;
    Ok(vec![values, cx.cast(positions, cx.output_dtypes()?[1])?])
}

/// The k greatest elements of each row from the greatest down, and their int64 positions.
fn greatest(cx: &Context, x: Value, k: Value) -> Result<(Value, Value)> {
    let positions = cx.fill_on_host_with(TopK, &[to_ordered(cx, x)?, k], DType::I64)?;
    // All axes but the last are the batch, so each row is gathered at its own positions.
    let values = cx.add(Gather { batch_dims: -1 }, &[x, positions, cx.int(-1)])?;
    Ok((values, positions))
}

/// The greatest or the least elements along an axis, found exactly.
///
/// TensorFlow's CPU kernel takes only the greatest along axis -1, and always gives k of them. All
/// else needs XLA, which gives more candidates unless it is asked to aggregate them.
fn approximate_top_k(cx: &Context) -> Result<Vec<Value>> {
    let k: usize = cx.attr("k")?;
    let axis: i64 = cx.attr("reduction_dimension")?;
    let wants_greatest: bool = cx.attr("is_max_k")?;
    let recall: f32 = cx.attr("recall_target")?;
    ensure!(recall > 0.0 && recall <= 1.0, "recall_target must be in (0, 1], not {recall}");

    let mut x = cx.expect(&[(cx.input(0)?, &[AnyAxes, AnyAxis])], "the input must have an axis")?;
    // Swapping the axis with the last one is its own inverse.
    let mut order = Vec::new();
    if axis != -1 {
        let rank = cx.rank(x)?;
        order.extend(0..rank);
        order.swap(resolve_axis(axis, rank)?, rank - 1);
        x = cx.transpose(x, &order)?;
    }

    let mut count = cx.int(k as i64);
    let uses_xla = cx.is_for_xla || axis != -1 || !wants_greatest;
    if uses_xla && !cx.attr::<bool>("aggregate_to_topk")? {
        let whole_length = usize::try_from(cx.attr::<i64>("reduction_input_size_override")?).ok();
        let kernel = CandidateCount { k, recall, whole_length };
        let (rank, length) = rank_and_last_size(cx, x)?;
        count = cx.fill_on_host_with(kernel, &[length, rank], DType::I64)?;
    }

    let signed = |x| if wants_greatest { Ok(x) } else { cx.add(Unary::Neg, &[x]) };
    let (values, positions) = greatest(cx, signed(x)?, count)?;
    let results = [signed(values)?, cx.cast(positions, DType::I32)?];
    results.into_iter().map(|result| cx.transpose(result, &order)).collect()
}

/// Both as int64 scalars. The rank need not be known before the run.
fn rank_and_last_size(cx: &Context, x: Value) -> Result<(Value, Value)> {
    let rank = cx.squeeze(cx.rank_vector(x)?, 0)?;
    let last_axis = cx.binary(rank, Binary::Sub, cx.int(1))?;
    Ok((rank, cx.add(Gather::default(), &[cx.shape(x)?, last_axis, cx.int(0)])?))
}

/// The element at position n of each sorted row, which is the last of that row's top k.
fn nth_element(cx: &Context) -> Result<Value> {
    let [x, n] = cx.inputs()?;
    let complaint = "the input must have an axis, and n must be a scalar";
    let x = cx.expect(&[(x, &[AnyAxes, AnyAxis]), (n, SCALAR)], complaint)?;
    let n = cx.cast(n, DType::I64)?;
    let (_, length) = rank_and_last_size(cx, x)?;

    let is_from_start = cx.binary(n, Binary::GreaterEqual, cx.int(0))?;
    let is_inside =
        cx.binary(is_from_start, Binary::LogicalAnd, cx.binary(n, Binary::Less, length)?)?;
    let n = require(cx, n, is_inside, "n must be a position along the last axis")?;
    let k = if cx.attr("reverse")? {
        cx.binary(n, Binary::Add, cx.int(1))?
    } else {
        cx.binary(length, Binary::Sub, n)?
    };
    let last = cx.binary(k, Binary::Sub, cx.int(1))?;
    let (values, _) = greatest(cx, x, k)?;
    cx.add(Gather::default(), &[values, last, cx.int(-1)])
}

fn in_top_k(cx: &Context, k: Value) -> Result<Value> {
    let [predictions, targets] = cx.inputs()?;
    let targets = cx.expect(
        &[(targets, &[Axis('n')]), (predictions, ROWS), (k, SCALAR)],
        "it takes a matrix of predictions, a target for each row, and a scalar k",
    )?;
    cx.fill_on_host_with(InTopK, &[predictions, targets, k], DType::Bool)
}

/// A value's bucket is its upper bound in a single row of boundaries.
fn bucketize(cx: &Context) -> Result<Value> {
    let x = cx.input(0)?;
    let boundaries: Vec<f32> = cx.attr("boundaries")?;
    ensure!(boundaries.is_sorted(), "the boundaries must be sorted");
    let boundaries = cx.constant(Tensor::new(&[1, boundaries.len()], &boundaries)?);

    // TensorFlow compares integers with the boundaries as float32.
    let dtype = if cx.dtype(x) == DType::F64 { DType::F64 } else { DType::F32 };
    search(cx, cx.cast(boundaries, dtype)?, cx.cast(x, dtype)?, Side::Right)
}

fn search_rows(cx: &Context, side: Side) -> Result<Value> {
    let sorted = to_ordered(cx, cx.input(0)?)?;
    let values = to_ordered(cx, cx.input(1)?)?;
    let complaint = "it takes two matrices with as many rows";
    let sorted = cx.expect(&[(sorted, ROWS), (values, ROWS)], complaint)?;
    search(cx, sorted, values, side)
}

fn search(cx: &Context, sorted: Value, values: Value, side: Side) -> Result<Value> {
    let positions = cx.fill_on_host_with(SearchSorted { side }, &[sorted, values], DType::I64)?;
    cx.cast(positions, cx.output_dtype()?)
}

/// Runs a kernel whose first output is some elements of its first input. Its other outputs are
/// int64, and are cast to the node's types.
fn select_elements(cx: &Context, kernel: impl HostKernel) -> Result<Vec<Value>> {
    let declared = cx.output_dtypes()?;
    ensure!(declared[0] != DType::Variant, "variants cannot be compared");
    let mut dtypes = vec![DType::I64; declared.len()];
    dtypes[0] = declared[0];

    let outputs = cx.on_host_with(kernel, &cx.all_inputs()?, dtypes)?;
    outputs.into_iter().zip(declared).map(|(output, dtype)| cx.cast(output, dtype)).collect()
}

fn isotonic_regression(cx: &Context) -> Result<Vec<Value>> {
    let x = cx.cast(cx.input(0)?, DType::F64)?;
    let outputs = cx.on_host_with(IsotonicRegression, &[x], vec![DType::F64, DType::I32])?;
    Ok(vec![cx.cast(outputs[0], cx.output_dtype()?)?, outputs[1]])
}
