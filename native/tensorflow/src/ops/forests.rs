//! The decision forests of YDF and TF-DF. Their kernels are in [`tenon_host::forest`].
//!
//! The older ops name their forest in an attribute, and the newer ones take a handle.

use tenon_core::{Result, Value, ensure};
use tenon_host::HostKernel;
use tenon_host::forest::{FindLeaves, LoadForest, Predict};

use super::Rule::{Any, Many};
use super::Table;
use crate::lower::{Context, Lowered, Resource};

pub const OPS: Table = &[
    ("SimpleMLCreateModelResource", Any(declare)),
    ("SimpleMLInferenceLeafIndexOpWithHandle", Many(find_leaves)),
    ("SimpleMLInferenceOp", Many(predict)),
    ("SimpleMLInferenceOpWithHandle", Many(predict)),
    ("SimpleMLLoadModelFromPath", Many(load)),
    ("SimpleMLLoadModelFromPathWithHandle", Many(load)),
];

/// The container in which YDF keeps the forests that an attribute names.
const IDENTIFIED_CONTAINER: &str = "simple_ml_model_serving";

/// What a handle stands for.
struct Forest {
    name: String,
}

fn declare(cx: &Context) -> Result<Vec<Lowered>> {
    let name = cx.resource_name()?;
    Ok(vec![Lowered::Resource(Resource::new(name.clone(), Forest { name }).into())])
}

fn takes_handle(cx: &Context) -> bool {
    cx.op_name().ends_with("WithHandle")
}

/// Adds the kernel that `make` gives for the name of the node's forest. It takes the node's inputs,
/// but for the handle, which is at this position if there is one.
fn on_forest<K: HostKernel>(
    cx: &Context,
    handle: usize,
    make: impl FnOnce(String) -> K,
) -> Result<Vec<Value>> {
    if !takes_handle(cx) {
        let identifier: &str = cx.attr("model_identifier")?;
        return cx.on_host(make(format!("{IDENTIFIED_CONTAINER}:{identifier}")));
    }
    let name = cx.resource::<Forest>(handle, "a decision forest")?.name.clone();
    let positions = (0..cx.input_count()).filter(|&position| position != handle);
    let inputs = positions.map(|position| cx.input(position)).collect::<Result<Vec<_>>>()?;
    cx.on_host_with(make(name), &inputs, cx.output_dtypes()?)
}

/// The attribute `allow_slow_inference` is ignored, since every forest runs on the same engine.
fn load(cx: &Context) -> Result<Vec<Value>> {
    let file_prefix = cx.attr_or("file_prefix", "")?.to_owned();
    let extra_outputs: Vec<&str> = cx.attr_or("output_types", Vec::new())?;
    for output in &extra_outputs {
        ensure!(*output == "LEAVES", "the output type must be 'LEAVES', not '{output}'");
    }
    let is_for_leaves = !extra_outputs.is_empty();
    let replaces = takes_handle(cx);
    on_forest(cx, 0, |name| LoadForest { name, file_prefix, replaces, is_for_leaves })
}

fn predict(cx: &Context) -> Result<Vec<Value>> {
    let width = cx.attr("dense_output_dim")?;
    on_forest(cx, cx.input_count() - 1, |name| Predict { name, width })
}

fn find_leaves(cx: &Context) -> Result<Vec<Value>> {
    on_forest(cx, cx.input_count() - 1, |name| FindLeaves { name })
}
