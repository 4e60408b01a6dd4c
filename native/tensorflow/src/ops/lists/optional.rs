//! Optionals: variants that hold either some tensors or nothing. In TensorFlow 2, a branch keeps in
//! them the values that its gradient would need.

use tenon_core::{Result, Value};
use tenon_host::components::Components;
use tenon_host::list::{OptionalFromValues, OptionalHasValues, OptionalValues, empty_optional};

use crate::lower::Context;
use crate::ops::Rule::{Many, One};
use crate::ops::Table;

pub const OPS: Table = &[
    ("OptionalFromValue", One(from_values)),
    ("OptionalGetValue", Many(get_values)),
    ("OptionalHasValue", Many(|cx| cx.on_host(OptionalHasValues))),
    ("OptionalNone", One(|cx| Ok(cx.constant(empty_optional())))),
];

fn from_values(cx: &Context) -> Result<Value> {
    let mut tensors = Vec::new();
    for (position, input) in cx.arguments(0)?.iter().enumerate() {
        // Handles are left out: they do not exist in a run, and no rule could take one out again.
        if !input.is_handle() {
            tensors.push(cx.input(position)?);
        }
    }
    cx.variant_on_host(OptionalFromValues, &tensors)
}

fn get_values(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(OptionalValues(Components::new(cx.output_dtypes()?, cx.attr("output_shapes")?)?))
}
