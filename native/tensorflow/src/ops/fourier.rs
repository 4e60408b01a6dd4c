//! Fourier transforms. A transform in several dimensions is done along each of its axes in turn.

use tenon_core::{DType, Result, Shape, Value};
use tenon_host::fourier::{
    ComplexFft, Direction, DoubleRealFft, FftAlongAxes, InverseRealFft, RealFft,
};

use self::Kind::{Forward, FromReal, Inverse, ToReal};
use super::Rule::One;
use super::Table;
use super::complex::part_dtype;
use crate::lower::Context;

pub const OPS: Table = &[
    ("FFT", One(|cx| along_last_axes(cx, Forward, 1))),
    ("FFT2D", One(|cx| along_last_axes(cx, Forward, 2))),
    ("FFT3D", One(|cx| along_last_axes(cx, Forward, 3))),
    ("FFTND", One(|cx| along_given_axes(cx, Forward))),
    ("IFFT", One(|cx| along_last_axes(cx, Inverse, 1))),
    ("IFFT2D", One(|cx| along_last_axes(cx, Inverse, 2))),
    ("IFFT3D", One(|cx| along_last_axes(cx, Inverse, 3))),
    ("IFFTND", One(|cx| along_given_axes(cx, Inverse))),
    ("IRFFT", One(|cx| along_last_axes(cx, ToReal, 1))),
    ("IRFFT2D", One(|cx| along_last_axes(cx, ToReal, 2))),
    ("IRFFT3D", One(|cx| along_last_axes(cx, ToReal, 3))),
    ("IRFFTND", One(|cx| along_given_axes(cx, ToReal))),
    ("RFFT", One(|cx| along_last_axes(cx, FromReal, 1))),
    ("RFFT2D", One(|cx| along_last_axes(cx, FromReal, 2))),
    ("RFFT3D", One(|cx| along_last_axes(cx, FromReal, 3))),
    ("RFFTND", One(|cx| along_given_axes(cx, FromReal))),
];

/// What a transform takes and gives.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Forward,
    Inverse,
    FromReal,
    ToReal,
}

impl Kind {
    fn direction(self) -> Direction {
        if matches!(self, Forward | FromReal) { Direction::Forward } else { Direction::Inverse }
    }

    fn is_real(self) -> bool {
        matches!(self, FromReal | ToReal)
    }

    /// The transforms of one axis that make up one of several, each with its axis counted from the
    /// end. Only that of the last axis takes or gives real numbers, so it is the first or the last.
    fn steps(self, dimensions: usize) -> Vec<(usize, Self)> {
        let of_earlier_axes =
            if self.direction() == Direction::Forward { Forward } else { Inverse };
        let step = |from_end| (from_end, if from_end == 1 { self } else { of_earlier_axes });
        let steps = (1..=dimensions).map(step);
        if self == ToReal { steps.rev().collect() } else { steps.collect() }
    }
}

/// The real transforms have a second input, `fft_length`, which they crop each axis to.
fn along_last_axes(cx: &Context, kind: Kind, dimensions: usize) -> Result<Value> {
    let mut inputs = cx.all_inputs()?;
    if let Some(lengths) = inputs.get_mut(1) {
        *lengths = cx.ensure(*lengths, Shape::of_sizes(&[dimensions]))?;
    }
    for (axis_from_end, step) in kind.steps(dimensions) {
        inputs[0] = transform(cx, step, axis_from_end, &inputs)?;
    }
    Ok(inputs[0])
}

/// These are rare, so they are computed in complex128 whatever their types.
fn along_given_axes(cx: &Context, kind: Kind) -> Result<Value> {
    let [x, lengths, axes] = cx.inputs()?;
    let kernel = FftAlongAxes { direction: kind.direction(), is_real: kind.is_real() };
    let inputs = [cx.cast(x, DType::Complex128)?, lengths, axes];
    cx.cast(cx.fill_on_host_with(kernel, &inputs, DType::Complex128)?, cx.output_dtype()?)
}

/// The transform along one axis, in the precision of its input.
fn transform(cx: &Context, kind: Kind, axis_from_end: usize, inputs: &[Value]) -> Result<Value> {
    let from = cx.dtype(inputs[0]);
    let to = if kind.is_real() { cx.output_dtype()? } else { from };
    let part = match kind {
        FromReal => part_dtype(to, from)?,
        ToReal => part_dtype(from, to)?,
        Forward | Inverse => part_dtype(from, from.real_part())?,
    };
    let direction = kind.direction();
    match (kind, part) {
        (FromReal, DType::F32) => cx.fill_on_host_with(RealFft::default(), inputs, to),
        (ToReal, DType::F32) => cx.fill_on_host_with(InverseRealFft::default(), inputs, to),
        (FromReal | ToReal, _) => cx.fill_on_host_with(DoubleRealFft::new(direction), inputs, to),
        (_, DType::F32) => {
            cx.fill_on_host_with(ComplexFft::<f32>::new(axis_from_end, direction), inputs, to)
        }
        _ => cx.fill_on_host_with(ComplexFft::<f64>::new(axis_from_end, direction), inputs, to),
    }
}
