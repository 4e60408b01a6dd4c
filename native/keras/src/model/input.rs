//! A model's inputs.

use tenon_core::{DType, Dim, Result, Shape, limit};

use crate::config::{Config, Json, Policy, Size};
use crate::layer::{Input, Setup};

/// Whether a serialized layer is an `InputLayer`.
pub fn is_input_layer(json: &Json) -> bool {
    json["class_name"] == "InputLayer"
}

/// Reads an `InputLayer`.
pub fn read_input_layer(setup: &Setup, json: &Json) -> Result<Input> {
    setup.within("", json, |layer| {
        // A sparse or ragged input is fed as a dense one, and an optional one is always fed.
        layer.ignore(&["sparse", "ragged", "optional"]);
        let name = json["name"].as_str().map_or_else(|| layer.get("name"), |name| Ok(name.into()));
        read(layer, name?)
    })
}

/// Reads the input that a config describes, which may be that of a `Sequential`'s first layer.
pub fn read(config: &Config, name: String) -> Result<Input> {
    let dtype = config.optional("input_dtype")?;
    let dtype = dtype.or(config.get_or("dtype", Policy::default())?.compute).unwrap_or(DType::F32);
    let key = if config.has("batch_shape") { "batch_shape" } else { "batch_input_shape" };
    Ok(Input { key: name.clone(), name, dtype, shape: read_shape(config.optional(key)?)? })
}

/// The shape of a list of sizes, of which any may be `null`.
pub fn read_shape(sizes: Option<Vec<Option<Size>>>) -> Result<Shape> {
    let Some(sizes) = sizes else { return Ok(Shape::UNKNOWN) };
    limit::RANK.check(sizes.len(), "an input has too many axes")?;
    Ok(sizes.iter().map(|size| size.map_or(Dim::UNKNOWN, |it| Dim::constant(it.0))).collect())
}
