//! Ops that combine elements along axes. Of booleans, "all" is the minimum and "any" the maximum.

use tenon_core::op::{ArgReduce, Binary, Reduce, Reduction, Scan, Unary};
use tenon_core::{DType, Op, Result, Shape, Value};

use super::Rule::One;
use super::Table;
use super::compose::conjugate;
use crate::lower::Context;

pub const OPS: Table = &[
    ("All", One(|cx| reduce(cx, Reduction::Min))),
    ("Any", One(|cx| reduce(cx, Reduction::Max))),
    ("ArgMax", One(|cx| cx.direct(ArgReduce { largest: true, dtype: cx.output_dtype()? }))),
    ("ArgMin", One(|cx| cx.direct(ArgReduce { largest: false, dtype: cx.output_dtype()? }))),
    ("Cumprod", One(|cx| scan(cx, Reduction::Prod))),
    ("Cumsum", One(|cx| scan(cx, Reduction::Sum))),
    ("EuclideanNorm", One(euclidean_norm)),
    ("L2Loss", One(l2_loss)),
    ("LogSoftmax", One(|cx| cx.direct(Op::Softmax { log: true }))),
    ("Max", One(|cx| reduce(cx, Reduction::Max))),
    ("Mean", One(|cx| reduce(cx, Reduction::Mean))),
    ("Min", One(|cx| reduce(cx, Reduction::Min))),
    ("Prod", One(|cx| reduce(cx, Reduction::Prod))),
    ("Softmax", One(|cx| cx.direct(Op::Softmax { log: false }))),
    ("Sum", One(|cx| reduce(cx, Reduction::Sum))),
];

fn reduce(cx: &Context, reduction: Reduction) -> Result<Value> {
    cx.direct(Reduce { reduction, keep_dims: cx.attr("keep_dims")? })
}

/// A cumulative `Sum` or `Prod`.
fn scan(cx: &Context, reduction: Reduction) -> Result<Value> {
    let [x, axis] = cx.inputs()?;
    let scan = Scan {
        product: reduction == Reduction::Prod,
        exclusive: cx.attr("exclusive")?,
        reverse: cx.attr("reverse")?,
    };
    cx.add(scan, &[x, cx.ensure(axis, Shape::SCALAR)?])
}

/// `sum(x²) / 2`, over all elements.
fn l2_loss(cx: &Context) -> Result<Value> {
    let x = cx.flatten(cx.input(0)?)?;
    let squares = cx.add(Unary::Square, &[cx.widen(x)?])?;
    let sum = cx.reduce(Reduction::Sum, squares, [0])?;
    let loss = cx.binary(sum, Binary::Mul, cx.scalar(cx.dtype(sum), 0.5)?)?;
    cx.cast(loss, cx.output_dtype()?)
}

/// `sqrt(sum(|x|²))`. That of integers is rounded down.
fn euclidean_norm(cx: &Context) -> Result<Value> {
    let [x, axes] = cx.inputs()?;
    let x = if cx.dtype(x).is_integer() { cx.cast(x, DType::F64)? } else { cx.widen(x)? };
    let squares = cx.binary(x, Binary::Mul, conjugate(cx, x)?)?;
    let sum = Reduce { reduction: Reduction::Sum, keep_dims: cx.attr("keep_dims")? };
    let norm = cx.add(Unary::Sqrt, &[cx.add(sum, &[squares, axes])?])?;
    cx.cast(norm, cx.output_dtype()?)
}
