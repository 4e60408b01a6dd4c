//! The parts of complex numbers. In memory each is a pair of floats.

use tenon_core::op::{Binary, Gather, Reshape, Unary};
use tenon_core::{DType, Result, Value, ensure};
use tenon_host::math::ComplexAbs;

use super::Rule::One;
use super::Table;
use super::compose::broadcast_shapes;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Angle", One(angle)),
    ("Complex", One(complex)),
    ("ComplexAbs", One(magnitude)),
    ("Conj", One(|cx| cx.direct(Unary::Conj))),
    ("Imag", One(|cx| component(cx, Component::Imaginary))),
    ("Real", One(|cx| component(cx, Component::Real))),
];

/// A part of a complex number, with its position in the pair.
#[derive(Clone, Copy)]
enum Component {
    Real = 0,
    Imaginary = 1,
}

/// The type that a node declares for the parts of complex numbers, unless it is the wrong one.
pub fn part_dtype(complex: DType, part: DType) -> Result<DType> {
    ensure!(complex.is_complex() && complex.real_part() == part, "{complex} has no {part} parts");
    Ok(part)
}

/// One part of each element of the node's input.
fn component(cx: &Context, component: Component) -> Result<Value> {
    let z = cx.input(0)?;
    // The bitcast adds a last axis of size 2.
    let pairs = cx.add(Reshape::Bitcast(part_dtype(cx.dtype(z), cx.output_dtype()?)?), &[z])?;
    cx.add(Gather::default(), &[pairs, cx.int(component as i64), cx.int(-1)])
}

fn angle(cx: &Context) -> Result<Value> {
    let imaginary = component(cx, Component::Imaginary)?;
    let real = component(cx, Component::Real)?;
    cx.binary(imaginary, Binary::Atan2, real)
}

fn magnitude(cx: &Context) -> Result<Value> {
    let z = cx.input(0)?;
    cx.fill_on_host_with(ComplexAbs, &[z], part_dtype(cx.dtype(z), cx.output_dtype()?)?)
}

fn complex(cx: &Context) -> Result<Value> {
    let [real, imaginary] = cx.inputs()?;
    let dtype = cx.output_dtype()?;
    part_dtype(dtype, cx.dtype(real))?;
    let shape = broadcast_shapes(cx, cx.shape(real)?, cx.shape(imaginary)?)?;
    let real = cx.broadcast(real, shape)?;
    let imaginary = cx.broadcast(imaginary, shape)?;
    let pairs = cx.stack(&[real, imaginary], -1)?;
    cx.add(Reshape::Bitcast(dtype), &[pairs])
}
