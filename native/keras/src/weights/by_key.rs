//! The layout of a TensorFlow checkpoint that Keras 2's `save_weights` has written.
//!
//! A weight's key is its path of Python's attributes, as in `layer_with_weights-0/cell/kernel`. A
//! model numbers those of its layers that have weights.

use std::rc::Rc;

use tenon_core::{Result, ensure};
use tenon_formats::Checkpoint;

use super::as_declared;
use crate::layer::{DeclaredWeight, Layer, Stored};

const KEY_SUFFIX: &str = ".ATTRIBUTES/VARIABLE_VALUE";

/// Fills a layer and those inside it. The keys of their weights start with `prefix`.
pub fn fill(layer: &Layer, checkpoint: &Checkpoint, prefix: &str) -> Result<()> {
    ensure!(
        !layer.parts.takes_any_weights,
        "a checkpoint does not say which weights layer '{}' has; save the weights as .h5",
        layer.name
    );
    let read = |DeclaredWeight { name, owner, .. }: &DeclaredWeight| {
        let attribute = name.rsplit('/').next().unwrap_or(name);
        let read_at =
            |owner: &str| checkpoint.weight(&format!("{prefix}{owner}{attribute}/{KEY_SUFFIX}"));
        match owner.as_str() {
            "" => read_at(""),
            // The attribute that holds an inner layer may be private.
            _ => read_at(&format!("{owner}/"))
                .or_else(|error| read_at(&format!("_{owner}/")).or(Err(error))),
        }
    };
    let weights = as_declared(layer, layer.parts.weights.iter().map(read).collect::<Result<_>>()?)?;
    layer.stored.get_or_init(|| Rc::new(Stored { weights, ..Stored::default() }));

    let children = layer.parts.children.iter().filter(|child| may_have_weights(&child.layer));
    for (number, child) in children.enumerate() {
        let attribute = child.attribute.clone().unwrap_or(format!("layer_with_weights-{number}"));
        fill(&child.layer, checkpoint, &format!("{prefix}{attribute}/"))?;
    }
    Ok(())
}

/// A `Lambda` that the program supplies takes any weights, but has none.
fn may_have_weights(layer: &Layer) -> bool {
    !layer.parts.weights.is_empty()
        || layer.parts.takes_any_weights && !layer.parts.has_only_data && layer.class != "Lambda"
        || layer.parts.children.iter().any(|child| may_have_weights(&child.layer))
}
