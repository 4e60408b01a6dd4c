//! Ops that take the last axis of a dense or a sparse tensor as a set.
//!
//! The kernels know only sparse tensors of int64 or strings, so the rules convert to those.

use tenon_core::{DType, Result, Value, refuse};
use tenon_host::index::TruePositions;
use tenon_host::sparse::{CombineSets, SetOperation, SetSize};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("DenseToDenseSetOperation", Many(|cx| combine(cx, dense(cx, 0)?, dense(cx, 1)?))),
    ("DenseToSparseSetOperation", Many(|cx| combine(cx, dense(cx, 0)?, sparse(cx, 1)?))),
    ("SetSize", One(size)),
    ("SparseToSparseSetOperation", Many(|cx| combine(cx, sparse(cx, 0)?, sparse(cx, 3)?))),
];

/// The indices, the values and the shape of a sparse tensor.
type Sparse = [Value; 3];

/// The sparse tensor whose parts are the inputs from this position on.
fn sparse(cx: &Context, position: usize) -> Result<Sparse> {
    let values = to_members(cx, cx.input(position + 1)?)?;
    Ok([cx.input(position)?, values, cx.input(position + 2)?])
}

/// A dense input as a sparse tensor with an entry for each element.
fn dense(cx: &Context, position: usize) -> Result<Sparse> {
    let x = cx.input(position)?;
    let shape = cx.shape(x)?;
    let everywhere = cx.broadcast(cx.scalar(DType::Bool, 1.0)?, shape)?;
    let indices = cx.fill_on_host_with(TruePositions, &[everywhere], DType::I64)?;
    Ok([indices, to_members(cx, cx.flatten(x)?)?, shape])
}

fn to_members(cx: &Context, values: Value) -> Result<Value> {
    if cx.dtype(values) == DType::String { Ok(values) } else { cx.cast(values, DType::I64) }
}

fn combine(cx: &Context, a: Sparse, b: Sparse) -> Result<Vec<Value>> {
    let name: &str = cx.attr("set_operation")?;
    let operation = match name.to_ascii_lowercase().as_str() {
        "a-b" => SetOperation::AMinusB,
        "b-a" => SetOperation::BMinusA,
        "intersection" => SetOperation::Intersection,
        "union" => SetOperation::Union,
        _ => refuse!("the operation must be a-b, b-a, intersection or union, not {name}"),
    };
    let kernel = CombineSets { operation, validate_indices: cx.attr("validate_indices")? };
    let [_, members, _] = a;
    let dtypes = vec![DType::I64, cx.dtype(members), DType::I64];
    let parts = cx.on_host_with(kernel, &[a, b].concat(), dtypes)?;
    parts.into_iter().zip(cx.output_dtypes()?).map(|(part, dtype)| cx.cast(part, dtype)).collect()
}

fn size(cx: &Context) -> Result<Value> {
    let kernel = SetSize { validate_indices: cx.attr("validate_indices")? };
    cx.fill_on_host_with(kernel, &sparse(cx, 0)?, DType::I32)
}
