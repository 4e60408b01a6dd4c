//! Slices at positions that a run computes, and tensors with a slice replaced.

use tenon_core::op::{Binary, View};
use tenon_core::{DType, Fact, Op, Result, Shape, Strided, Tensor, Value, ensure};

use crate::lower::Context;
use crate::ops::Rule::One;
use crate::ops::Table;
use crate::ops::elements::{Copier, copy_all};
use crate::ops::shape::strided_slice_view;

pub const OPS: Table = &[
    ("TensorStridedSliceUpdate", One(|cx| replace(cx, strided_slice_view(cx)?, &cx.all_inputs()?))),
    ("XlaDynamicSlice", One(dynamic_slice)),
    ("XlaDynamicUpdateSlice", One(dynamic_update)),
];

/// XLA moves a box that sticks out of x back inside.
fn start_inside(cx: &Context, x: Value, start: Value, size: Value) -> Result<Value> {
    let (shape, complaint) = (cx.shape(x)?, "the slice needs a start and a size for each axis");
    let start = cx.expect(&[cx.cast(start, DType::I64)?, size, shape], "n,n,n", complaint)?;
    let latest = cx.binary(shape, Binary::Sub, cx.cast(size, DType::I64)?)?;
    cx.binary(cx.binary(start, Binary::Minimum, latest)?, Binary::Maximum, cx.int(0))
}

fn dynamic_slice(cx: &Context) -> Result<Value> {
    let [x, start, size] = cx.inputs()?;
    cx.add(View::Slice, &[x, start_inside(cx, x, start, size)?, size])
}

fn dynamic_update(cx: &Context) -> Result<Value> {
    let [x, update, start] = cx.inputs()?;
    let size = cx.shape(update)?;
    replace(cx, View::Slice, &[x, start_inside(cx, x, start, size)?, size, update])
}

/// (x, the view's parameters…, update): x with the update broadcast over what the view picks.
pub fn replace(cx: &Context, view: View, inputs: &[Value]) -> Result<Value> {
    let op = Op::View(view.clone());
    let slice_of = move |inputs: &[&Fact]| op.infer(&inputs[..inputs.len() - 1]);
    let check_slice = slice_of.clone();
    let rule = move |inputs: &[&Fact]| check_slice(inputs).map(|_| inputs[0].shape.clone());
    cx.filled(inputs, cx.dtype(inputs[0]), rule, move |inputs, output| {
        let facts: Vec<_> = inputs.iter().cloned().map(Fact::of).collect();
        let (facts, update) = (Vec::from_iter(&facts), &inputs[inputs.len() - 1]);
        let slice = slice_of(&facts)?;
        let from = spread(update, &slice[0].sizes())?;
        copy_all(&inputs[0], output);
        Copier::new(update, output).copy_along(from, view.walks(&facts, &slice).remove(0));
        Ok(())
    })
}

/// The walk that broadcasts an update, which may have spare leading axes of size 1.
fn spread(update: &Tensor, slice: &[usize]) -> Result<Strided> {
    let spare = update.shape().iter().take_while(|&&size| size == 1).count();
    let (sizes, shape) = (&update.shape()[spare..], Shape::of_sizes(slice));
    let fits = Shape::of_sizes(sizes).broadcast(&shape).is_ok_and(|both| both == shape);
    ensure!(fits, "cannot broadcast the update {update} to a slice of shape {shape}");
    Ok(Strided::broadcast(sizes, slice))
}
