//! Matching a file's weights with the layers that have declared them.
//!
//! Only arrays that a layer takes are decoded, so an optimizer's state costs nothing.

mod by_key;
mod by_order;
mod by_path;

use tenon_core::{Result, Tensor, ensure};

use crate::files::{SavedFiles, Weights};
use crate::layer::Layer;

/// Gives each layer of a model its weights and assets.
pub fn fill(model: &Layer, files: &SavedFiles) -> Result<()> {
    match &files.weights {
        Weights::Lists(group) => by_order::fill(model, group, files.origin.version),
        Weights::Tree(roots) => by_path::fill(model, roots, files.bundle.as_ref()),
        Weights::Checkpoint(checkpoint) => by_key::fill(model, checkpoint, ""),
    }
}

/// Gives arrays the names of a layer's declared weights, if they fit those.
fn as_declared(layer: &Layer, arrays: Vec<Tensor>) -> Result<Vec<(String, Tensor)>> {
    let declared = &layer.parts.weights;
    let Layer { name, class, .. } = layer;
    ensure!(
        arrays.len() == declared.len(),
        "layer '{name}' ({class}) has {} weights, but the file holds {} for it",
        declared.len(),
        arrays.len()
    );
    for (weight, array) in declared.iter().zip(&arrays) {
        ensure!(
            weight.shape.admits(array.shape()),
            "the weight '{}' of layer '{name}' ({class}) has the shape {}, but {:?} in the file",
            weight.name,
            weight.shape,
            array.shape()
        );
    }
    Ok(declared.iter().map(|weight| weight.name.clone()).zip(arrays).collect())
}

/// A layer's name and class. Layers of different models that agree in these may be the same one.
type Identity = (String, String);

fn identity(layer: &Layer) -> Identity {
    (layer.name.clone(), layer.class.clone())
}
