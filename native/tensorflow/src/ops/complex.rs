//! The parts of complex numbers. In memory a complex64 is two float32s.

use tenon_core::op::{Gather, Reshape, Unary};
use tenon_core::{DType, Result, Value};

use super::Rule::One;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Complex", One(complex)),
    ("Conj", One(|cx| cx.direct(Unary::Conj))),
    ("Imag", One(|cx| part(cx, 1))),
    ("Real", One(|cx| part(cx, 0))),
];

fn part(cx: &Context, which: i64) -> Result<Value> {
    let pairs = cx.direct(Reshape::Bitcast(DType::F32))?;
    cx.add(Gather::default(), &[pairs, cx.int(which), cx.int(-1)])
}

fn complex(cx: &Context) -> Result<Value> {
    let (parts @ [real, imaginary], dtype) = (cx.inputs()?, cx.output_dtype()?);
    let shape = super::shape::broadcast_shapes(cx, cx.shape(real)?, cx.shape(imaginary)?)?;
    let [real, imaginary] = parts.map(|part| cx.broadcast(part, shape));
    cx.add(Reshape::Bitcast(dtype), &[cx.stack(&[real?, imaginary?], -1)?])
}
