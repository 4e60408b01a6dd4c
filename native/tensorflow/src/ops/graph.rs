//! The lowering rules of constants, placeholders, calls, and nodes that pass their inputs on. An
//! `Any` rule may give handles and lists as well as tensors.

use tenon_core::op::Reshape;
use tenon_core::{Result, Shape, Value, ensure};
use tenon_formats::Literal;

use super::Rule::{Any, Many, One};
use super::Table;
use crate::FunctionRef;
use crate::lower::{Context, Lowered};

pub const OPS: Table = &[
    // It would gather several runs into one batch, which changes no row's result.
    ("BatchFunction", Any(call)),
    ("Const", One(constant)),
    ("DeepCopy", Any(forward)),
    ("EnsureShape", One(ensure_shape)),
    ("FakeParam", One(fake_parameter)),
    ("GuaranteeConst", Any(forward)),
    ("Identity", Any(forward)),
    ("IdentityN", Any(forward)),
    ("NoOp", Many(|_| Ok(Vec::new()))),
    ("PartitionedCall", Any(call)),
    ("Placeholder", One(unfed_placeholder)),
    ("PlaceholderV2", One(unfed_placeholder)),
    ("PlaceholderWithDefault", One(placeholder_with_default)),
    ("PreventGradient", Any(forward)),
    ("Snapshot", Any(forward)),
    ("StatefulPartitionedCall", Any(call)),
    ("StopGradient", Any(forward)),
];

/// For ops that differ from `Identity` only in their gradients or in their use of memory.
fn forward(cx: &Context) -> Result<Vec<Lowered>> {
    cx.forward_inputs()
}

fn call(cx: &Context) -> Result<Vec<Lowered>> {
    let function: &FunctionRef = cx.attr("f")?;
    cx.call(&function.name, &function.attrs, &cx.arguments(0)?)
}

/// A literal that is huge, malformed or of an unsupported type was left undecoded at import, and
/// has a `deferred_shape`. Shape inference uses that shape, so only a run decodes it.
fn constant(cx: &Context) -> Result<Value> {
    let literal: &Literal = cx.attr("value")?;
    match literal.deferred_shape() {
        Some(shape) if !cx.is_for_run() => cx.stand_in(shape),
        _ => Ok(cx.constant(literal.tensor()?)),
    }
}

/// Stands in one branch for a result that only the other has. Nothing reads it.
fn fake_parameter(cx: &Context) -> Result<Value> {
    let shape: Shape = cx.attr("shape")?;
    let sizes = shape.dims().unwrap_or_default().iter().map(|dim| dim.size().unwrap_or(0));
    cx.broadcast(cx.zero(cx.output_dtype()?)?, cx.ints(sizes)?)
}

fn ensure_shape(cx: &Context) -> Result<Value> {
    cx.direct(Reshape::Ensure(cx.attr("shape")?))
}

/// Refuses a run, and gives shape inference the declared shape. A placeholder that is fed is
/// replaced by its feed, and never gets here.
fn unfed_placeholder(cx: &Context) -> Result<Value> {
    let dtype = cx.output_dtype()?;
    let shape: Shape = cx.attr("shape")?;
    ensure!(!cx.is_for_run(), "this placeholder must be fed a tensor of {dtype}{shape}");
    cx.stand_in_for_feed(shape)
}

fn placeholder_with_default(cx: &Context) -> Result<Value> {
    let default = ensure_shape(cx)?;
    // Shapes must hold for whatever may be fed, so they learn nothing from the default.
    if cx.is_for_run() { Ok(default) } else { cx.stand_in_for_feed(cx.attr("shape")?) }
}
