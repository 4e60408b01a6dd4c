//! Products of matrices, and of vectors.

use tenon_core::op::{Binary, Gather, MatMul};
use tenon_core::pattern::Part::{AnyAxis, SameAxes, Size};
use tenon_core::pattern::{MATRIX, Pattern};
use tenon_core::{Result, Value};

use super::Rule::One;
use super::Table;
use super::compose::conjugate;
use crate::lower::Context;

pub const OPS: Table = &[
    ("BatchMatMul", One(same_batch_matmul)),
    ("BatchMatMulV2", One(|cx| batch_matmul(cx, cx.inputs()?))),
    ("BatchMatMulV3", One(|cx| batch_matmul(cx, cx.inputs()?))),
    ("Cross", One(cross)),
    ("MatMul", One(matmul)),
    ("SparseMatMul", One(matmul)),
];

/// `SparseMatMul` takes dense matrices too, with hints that they are mostly zeros. Either of them
/// may be bfloat16 where the result is float32.
fn matmul(cx: &Context) -> Result<Value> {
    let a = cx.cast(cx.input(0)?, cx.output_dtype()?)?;
    let b = cx.cast(cx.input(1)?, cx.output_dtype()?)?;
    // `expect` passes on only its first value, which then has a known rank. So b gets a check of
    // its own.
    let complaint = "both inputs must be matrices";
    let a = cx.expect(&[(a, MATRIX), (b, MATRIX)], complaint)?;
    let b = cx.expect(&[(b, MATRIX)], complaint)?;

    let transpose_a = cx.attr("transpose_a")?;
    let transpose_b = cx.attr("transpose_b")?;
    cx.add(MatMul { transpose_a, transpose_b, ..MatMul::default() }, &[a, b])
}

/// The first version of `BatchMatMul` does not broadcast the batch.
fn same_batch_matmul(cx: &Context) -> Result<Value> {
    const MATRICES: &Pattern = &[SameAxes, AnyAxis, AnyAxis];
    let [a, b] = cx.inputs()?;
    let complaint = "the inputs must be matrices with the same leading axes";
    let a = cx.expect(&[(a, MATRICES), (b, MATRICES)], complaint)?;
    batch_matmul(cx, [a, b])
}

/// `adj_x` and `adj_y` ask for an operand's adjoint, which is its conjugated transpose. In
/// `BatchMatMulV3` the inputs' types may differ, so both are cast to the result's.
fn batch_matmul(cx: &Context, [a, b]: [Value; 2]) -> Result<Value> {
    let dtype = cx.output_dtype()?;
    let transpose_a = cx.attr("adj_x")?;
    let transpose_b = cx.attr("adj_y")?;

    let operand = |x: Value, is_adjoint: bool| {
        let x = cx.cast(x, dtype)?;
        if is_adjoint { conjugate(cx, x) } else { Ok(x) }
    };
    let a = operand(a, transpose_a)?;
    let b = operand(b, transpose_b)?;
    cx.add(MatMul { transpose_a, transpose_b, ..MatMul::default() }, &[a, b])
}

/// The cross product of vectors along the last axis: `aᵢ₊₁ bᵢ₊₂ - aᵢ₊₂ bᵢ₊₁`, modulo 3.
fn cross(cx: &Context) -> Result<Value> {
    const VECTORS: &Pattern = &[SameAxes, Size(3)];
    let [a, b] = cx.inputs()?;
    let a =
        cx.expect(&[(a, VECTORS), (b, VECTORS)], "it takes one shape, with a last size of 3")?;
    let rotate = |x: Value, shift: usize| {
        let order = cx.ints((0..3).map(|i| (i + shift) % 3))?;
        cx.add(Gather::default(), &[x, order, cx.int(-1)])
    };
    let forward = cx.binary(rotate(a, 1)?, Binary::Mul, rotate(b, 2)?)?;
    let backward = cx.binary(rotate(a, 2)?, Binary::Mul, rotate(b, 1)?)?;
    cx.binary(forward, Binary::Sub, backward)
}
