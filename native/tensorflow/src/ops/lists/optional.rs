//! Optional values, in which a branch keeps what its gradient would need.

use tenon_core::{Bool, Fact, Result, Shape, Tensor, Value, ensure, error};

use super::steps::variant;
use crate::lower::Context;
use crate::ops::Rule::{Many, One};
use crate::ops::Table;

pub const OPS: Table = &[
    ("OptionalFromValue", One(from_value)),
    ("OptionalGetValue", Many(get_value)),
    ("OptionalHasValue", Many(has_value)),
    ("OptionalNone", One(|cx| Ok(cx.constant(Tensor::from_object(Optional::None))))),
];

type Optional = Option<Vec<Tensor>>;

fn optional(tensor: &Tensor) -> Result<&Optional> {
    tensor.object().ok_or_else(|| error!(InvalidArgument, "the variant is not an optional"))
}

fn from_value(cx: &Context) -> Result<Value> {
    // No run has a handle to keep, and no rule can take one out again.
    let inputs = cx.arguments(0)?.into_iter().enumerate();
    let tensors = inputs.filter(|(_, input)| !input.is_handle());
    let tensors = tensors.map(|(position, _)| cx.input(position)).collect::<Result<Vec<_>>>()?;
    variant(cx, &tensors, |inputs| Ok(Tensor::from_object(Some(inputs))))
}

fn has_value(cx: &Context) -> Result<Vec<Value>> {
    cx.host(
        |_: &[&Fact]| Ok(vec![Shape::SCALAR]),
        |inputs| Ok(vec![Tensor::scalar(Bool::from(optional(&inputs[0])?.is_some()))]),
    )
}

fn get_value(cx: &Context) -> Result<Vec<Value>> {
    let (dtypes, shapes): (_, Vec<Shape>) = (cx.output_dtypes()?, cx.attr("output_shapes")?);
    ensure!(shapes.len() == dtypes.len(), "there must be a shape for each type");
    let promised = shapes.clone();
    cx.host(
        move |_: &[&Fact]| Ok(promised.clone()),
        move |inputs| {
            let values = optional(&inputs[0])?.clone();
            let values =
                values.ok_or_else(|| error!(InvalidArgument, "the optional has no value"))?;
            let (held, wanted) = (values.len(), dtypes.len());
            ensure!(held == wanted, "the optional holds {held} tensors, not {wanted}");
            for ((value, dtype), shape) in values.iter().zip(&dtypes).zip(&shapes) {
                let fits = value.dtype() == *dtype && shape.admits(value.shape());
                ensure!(fits, "the optional holds {value}, not {dtype}{shape}");
            }
            Ok(values)
        },
    )
}
