//! Keras's model files, translated to TensorFlow's nodes.
//!
//! [`translate`] takes three steps, as Keras does when it loads a file:
//!
//! 1. **Set up.** Each layer's *rule* reads its config, declares its weights, and returns what a
//!    call of the layer computes. All that Tenon cannot run is found here, and is reported at once.
//! 2. **Fill.** The file's weights are matched with the declared ones.
//! 3. **Call.** The model is called on placeholders, which writes its nodes.
//!
//! Each module uses only those in the rows above its own:
//!
//! | Module | Its job |
//! |---|---|
//! | `config` | JSON, versions of Keras, and a reader that notices arguments which no rule has read |
//! | `files` | zips, HDF5, and finding the weights that go with a config |
//! | `formulas` | functions of symbolic tensors that many layers need |
//! | `resizing`, `spectra` | likewise, for images and for sound |
//! | `literal` | the constants that a config holds, as tensors |
//! | `layer` | what rules are written with: `Setup` for the first step, and `Call` for the third |
//! | `weights` | the second step |
//! | `model` | the rules of `Sequential` and `Functional`, and the signature |
//! | `layers` | the rules of layers |
//! | `operations` | the rules of the ops that a config may hold |
//! | `registry` | the rule for each class |
//!
//! # Adding a layer
//!
//! Write a rule, and add it to the table at the top of its file. `layers/dense.rs` shows how.

#![forbid(unsafe_code)]

mod config;
mod files;
mod formulas;
mod layer;
mod layers;
mod literal;
mod model;
mod operations;
mod registry;
mod resizing;
mod spectra;
mod weights;

use std::path::Path;

pub use layer::{LayerGraph, LayerRequest, SuppliedLayer, SuppliedLayers};
pub use registry::supported_layers;
use tenon_core::Result;
use tenon_formats::model_files::ForeignFile;
use tenon_formats::saved_model::Export;

use crate::files::SavedFiles;
use crate::layer::Loader;

/// What a program may add to a file.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// A file of weights. They take the place of any that the model's own file has.
    pub weights: Option<&'a Path>,
    /// The layers and activations that the program supplies.
    pub layers: &'a SuppliedLayers,
}

/// Translates a `.keras` file, an HDF5 file or a JSON config.
pub fn translate(file: ForeignFile, options: Options) -> Result<Export<'static>> {
    let saved = SavedFiles::open(file, options.weights)?;
    let loader = Loader::new(saved.origin, registry::find, options.layers);
    let model = loader.load_model(&saved.config)?;
    weights::fill(&model, &saved)?;
    model::export(&model, saved.origin)
}
