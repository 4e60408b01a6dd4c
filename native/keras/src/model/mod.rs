//! Models: the layers whose configs list other layers, and say how those are connected.
//!
//! | File | Its job |
//! |---|---|
//! | `network` | a model as a list of layers' calls, and the walk over it |
//! | `functional`, `sequential` | reading each kind of config into that |
//! | `inbound` | the forms in which versions of Keras write a call's arguments |
//! | `input` | a model's inputs |
//! | `lost_masks` | the masks that one layer takes away from others |

mod functional;
mod inbound;
mod input;
mod lost_masks;
mod network;
mod sequential;

use std::collections::{HashMap, HashSet};

use tenon_core::{Dim, Result, Shape, ensure, error};
use tenon_formats::saved_model::Export;
use tenon_tensorflow::ModelBuilder;

pub use self::input::read_shape;
use crate::config::Origin;
use crate::layer::{Context, Layer, Rules, Value};

pub const RULES: Rules = &[
    ("Functional", functional::read),
    ("Model", functional::read),
    ("Sequential", sequential::read),
];

const SIGNATURE: &str = "serving_default";

/// Calls a model on placeholders, and makes that call the signature.
pub fn export(model: &Layer, origin: Origin) -> Result<Export<'static>> {
    let interface = model.parts.interface.as_ref().ok_or_else(|| {
        error!(InvalidArgument, "it holds a {}, which is not a model of layers", model.class)
    })?;
    let builder = ModelBuilder::default();

    let mut inputs = Vec::new();
    let keeps_batch_size = model.keeps_batch_size();
    for input in &interface.inputs {
        let shape =
            if keeps_batch_size { input.shape.clone() } else { with_open_batch(&input.shape) };
        let placeholder = builder.input(&input.name, input.dtype, shape, &[]);
        inputs.push((input.key.clone(), placeholder));
    }
    let values = Vec::from_iter(inputs.iter().map(|&(_, placeholder)| Value::from(placeholder)));
    let outputs =
        builder.scoped("", || Context::new(&builder, origin).call_model(model, &values))?;
    ensure!(!interface.output_keys.is_empty(), "the model has no outputs");

    // The last layer of a `Sequential` has one key, but may have several outputs.
    let keys = unique(interface.output_keys.iter().cycle().take(outputs.len()));
    let outputs = Vec::from_iter(keys.into_iter().zip(outputs.iter().map(|output| output.tensor)));
    builder.signature(SIGNATURE, &inputs, &outputs)?;
    builder.finish()
}

/// Keras takes a batch of any size, whatever the config states. That of a `Sequential` which was
/// built by training states the size of its first batch.
fn with_open_batch(shape: &Shape) -> Shape {
    let Some([_, others @ ..]) = shape.dims() else { return shape.clone() };
    [Dim::UNKNOWN].iter().chain(others).cloned().collect()
}

/// The names, with `_1`, `_2` and so on after those that occur again. A name's first occurrence is
/// never changed, even if a number would give an earlier one the same name.
fn unique<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let given: HashSet<&String> = names.clone().collect();
    let mut next_numbers = HashMap::new();
    let mut make_unique = |name: &'a String| {
        let number = next_numbers.entry(name).or_insert(0);
        loop {
            let candidate = if *number == 0 { name.clone() } else { format!("{name}_{number}") };
            *number += 1;
            if candidate == *name || !given.contains(&candidate) {
                return candidate;
            }
        }
    };
    names.map(&mut make_unique).collect()
}
