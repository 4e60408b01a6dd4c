//! Ops on sparse tensors, which a graph holds as indices, values and a dense shape.

use tenon_core::op::Binary;
use tenon_core::pattern::MATRIX;
use tenon_core::{DType, Result, Value, ensure};
use tenon_host::HostKernel;
use tenon_host::segment::Combiner::{self, Mean, SqrtN, Sum};
use tenon_host::segment::SparseReduce;
use tenon_host::sparse::{self, Counted, accumulator_dtype};

use super::Rule::{Many, One};
use super::Table;
use super::compose::conjugate;
use crate::lower::Context;

pub const OPS: Table = &[
    ("DenseCountSparseOutput", Many(|cx| count(cx, Counted::Dense))),
    ("RaggedCountSparseOutput", Many(|cx| count(cx, Counted::Ragged))),
    ("SparseAdd", Many(add)),
    ("SparseConcat", Many(concat)),
    ("SparseCountSparseOutput", Many(|cx| count(cx, Counted::Sparse))),
    ("SparseDenseCwiseAdd", One(|cx| with_dense(cx, Binary::Add))),
    ("SparseDenseCwiseDiv", One(|cx| with_dense(cx, Binary::Div))),
    ("SparseDenseCwiseMul", One(|cx| with_dense(cx, Binary::Mul))),
    ("SparseFillEmptyRows", Many(|cx| cx.on_host(sparse::FillEmptyRows))),
    ("SparseReduceMax", Many(reduce_max)),
    ("SparseReduceMaxSparse", Many(|cx| reduce_to_sparse(cx, Binary::Maximum))),
    ("SparseReduceSum", One(reduce_sum)),
    ("SparseReduceSumSparse", Many(|cx| reduce_to_sparse(cx, Binary::Add))),
    ("SparseReorder", Many(|cx| cx.on_host(sparse::Reorder))),
    ("SparseReshape", Many(|cx| cx.on_host(sparse::Reshape))),
    ("SparseSegmentMean", One(|cx| reduce_segments(cx, Mean))),
    ("SparseSegmentMeanWithNumSegments", One(|cx| reduce_segments(cx, Mean))),
    ("SparseSegmentSqrtN", One(|cx| reduce_segments(cx, SqrtN))),
    ("SparseSegmentSqrtNWithNumSegments", One(|cx| reduce_segments(cx, SqrtN))),
    ("SparseSegmentSum", One(|cx| reduce_segments(cx, Sum))),
    ("SparseSegmentSumWithNumSegments", One(|cx| reduce_segments(cx, Sum))),
    ("SparseSlice", Many(|cx| cx.on_host(sparse::Slice))),
    ("SparseSoftmax", One(softmax)),
    ("SparseSparseMaximum", Many(|cx| with_sparse(cx, Binary::Maximum))),
    ("SparseSparseMinimum", Many(|cx| with_sparse(cx, Binary::Minimum))),
    ("SparseSplit", Many(split)),
    ("SparseTensorDenseAdd", One(add_to_dense)),
    ("SparseTensorDenseMatMul", One(matmul)),
    ("SparseToDense", Many(to_dense)),
];

fn concat(cx: &Context) -> Result<Vec<Value>> {
    let kernel = sparse::Concat { axis: cx.attr("concat_dim")?, count: cx.attr("N")? };
    ensure!(kernel.count > 0, "there is nothing to join");
    cx.on_host(kernel)
}

fn split(cx: &Context) -> Result<Vec<Value>> {
    let count = cx.attr("num_split")?;
    ensure!(count > 0, "there must be at least one part");
    cx.on_host(sparse::Split { count })
}

fn to_dense(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(sparse::ToDense { validate_indices: cx.attr("validate_indices")? })
}

/// Combines each value with the element of a dense tensor that is broadcast to its index.
fn with_dense(cx: &Context, op: Binary) -> Result<Value> {
    let picked = cx.on_host(sparse::PickFromDense)?[0];
    let values = cx.input(1)?;
    cx.binary(values, op, picked)
}

/// Combines the values of two sparse tensors wherever either has one. It gives indices and values.
fn with_sparse(cx: &Context, op: Binary) -> Result<Vec<Value>> {
    let dtype = cx.dtype(cx.input(1)?);
    let aligned =
        cx.on_host_with(sparse::Align, &cx.all_inputs()?, vec![DType::I64, dtype, dtype])?;
    Ok(vec![aligned[0], cx.binary(aligned[1], op, aligned[2])?])
}

/// Casts numbers to the type in which the sparse kernels add them.
fn to_accumulator(cx: &Context, numbers: Value) -> Result<Value> {
    cx.cast(numbers, accumulator_dtype(cx.dtype(numbers)))
}

/// Runs a kernel whose one output is sums in the accumulator's type, and casts them to the node's.
fn sum_on_host(cx: &Context, kernel: impl HostKernel, inputs: &[Value]) -> Result<Value> {
    let dtype = cx.output_dtype()?;
    let sums = cx.on_host_with(kernel, inputs, vec![accumulator_dtype(dtype)])?[0];
    cx.cast(sums, dtype)
}

fn add(cx: &Context) -> Result<Vec<Value>> {
    let [a_indices, a_values, a_shape, b_indices, b_values, b_shape, threshold] = cx.inputs()?;
    let dtype = cx.dtype(a_values);
    let threshold = cx.cast(threshold, DType::F64)?;
    let a_values = to_accumulator(cx, a_values)?;
    let b_values = to_accumulator(cx, b_values)?;

    let inputs = [a_indices, a_values, a_shape, b_indices, b_values, b_shape, threshold];
    let dtypes = vec![DType::I64, accumulator_dtype(dtype), DType::I64];
    let mut outputs = cx.on_host_with(sparse::Add, &inputs, dtypes)?;
    // The outputs are the sum's indices, values and shape.
    outputs[1] = cx.cast(outputs[1], dtype)?;
    Ok(outputs)
}

fn add_to_dense(cx: &Context) -> Result<Value> {
    let [indices, values, shape, dense] = cx.inputs()?;
    let inputs = [indices, to_accumulator(cx, values)?, shape, to_accumulator(cx, dense)?];
    sum_on_host(cx, sparse::AddToDense, &inputs)
}

fn reduce_sum(cx: &Context) -> Result<Value> {
    let kernel = sparse::ReduceSum { keep_dims: cx.attr("keep_dims")? };
    let [indices, values, shape, axes] = cx.inputs()?;
    sum_on_host(cx, kernel, &[indices, to_accumulator(cx, values)?, shape, axes])
}

fn reduce_max(cx: &Context) -> Result<Vec<Value>> {
    let reduce = sparse::Reduce { op: Binary::Maximum, keep_dims: cx.attr("keep_dims")? };
    cx.on_host(sparse::ReduceToDense(reduce))
}

fn reduce_to_sparse(cx: &Context, op: Binary) -> Result<Vec<Value>> {
    let [indices, values, shape, axes] = cx.inputs()?;
    let wide = cx.widen(values)?;
    let kernel = sparse::Reduce { op, keep_dims: cx.attr("keep_dims")? };
    let dtypes = vec![DType::I64, cx.dtype(wide), DType::I64];
    let mut outputs = cx.on_host_with(kernel, &[indices, wide, shape, axes], dtypes)?;
    outputs[1] = cx.cast(outputs[1], cx.dtype(values))?;
    Ok(outputs)
}

fn softmax(cx: &Context) -> Result<Value> {
    let [indices, values, shape] = cx.inputs()?;
    let inputs = [indices, cx.cast(values, DType::F64)?, shape];
    cx.cast(cx.on_host_with(sparse::Softmax, &inputs, vec![DType::F64])?[0], cx.dtype(values))
}

fn count(cx: &Context, counted: Counted) -> Result<Vec<Value>> {
    let kernel = sparse::Count {
        counted,
        min_length: cx.attr("minlength")?,
        max_length: Some(cx.attr("maxlength")?).filter(|&length| length >= 0),
        is_binary: cx.attr("binary_output")?,
    };
    let dtypes = cx.output_dtypes()?;
    let mut inputs = cx.all_inputs()?;
    inputs.push(cx.scalar(dtypes[1], 1.0)?);
    cx.on_host_with(kernel, &inputs, dtypes)
}

fn reduce_segments(cx: &Context, combiner: Combiner) -> Result<Value> {
    let mut inputs = cx.all_inputs()?;
    inputs[0] = to_accumulator(cx, inputs[0])?;
    sum_on_host(cx, SparseReduce { combiner }, &inputs)
}

/// An adjoint is a conjugated transpose. The kernel transposes the sparse factor itself.
fn matmul(cx: &Context) -> Result<Value> {
    let [indices, mut values, shape, dense] = cx.inputs()?;
    let mut dense = cx.expect(&[(dense, MATRIX)], "the dense factor must be a matrix")?;
    let adjoint_a = cx.attr("adjoint_a")?;
    if adjoint_a {
        values = conjugate(cx, values)?;
    }
    if cx.attr("adjoint_b")? {
        dense = conjugate(cx, cx.transpose(dense, &[1, 0])?)?;
    }

    let inputs = [indices, to_accumulator(cx, values)?, shape, to_accumulator(cx, dense)?];
    sum_on_host(cx, sparse::MatMul { transpose_a: adjoint_a }, &inputs)
}
