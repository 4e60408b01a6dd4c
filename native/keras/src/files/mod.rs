//! Opening a model's files, in whichever form Keras has saved them.
//!
//! | Form | Config | Weights |
//! |---|---|---|
//! | `.keras`, zipped or as a folder | `config.json` | `model.weights.h5`, by each layer's path |
//! | `.h5` | the attribute `model_config` | the group `model_weights`, as a list for each layer |
//! | JSON | the file | another file, in either layout, or a checkpoint |

mod beside;
mod bundle;
mod hdf5;

use std::collections::BTreeSet;
use std::path::Path;

pub use bundle::Bundle;
pub use hdf5::Group;
use tenon_core::{Result, error, refuse};
use tenon_formats::Checkpoint;
use tenon_formats::file::foreign::Format;
use tenon_formats::file::{self, keras};
use tenon_formats::model_files::ForeignFile;

use crate::config::{self, Json, Origin, Version};

/// The attribute that lists the layers of a file in the legacy layout.
pub const LAYER_NAMES: &str = "layer_names";

/// A model's config, and the way to its weights and assets.
pub struct SavedFiles {
    pub config: Json,
    pub origin: Origin,
    pub weights: Weights,
    /// What holds its assets, such as vocabularies.
    pub bundle: Option<Bundle>,
}

/// Weights, by their layout.
pub enum Weights {
    /// As in an `.h5` file: a group with a list for each layer.
    Lists(Group),
    /// As in a `.keras` file: a tree of Python's attributes. It has a root in each of its shards.
    Tree(Vec<Group>),
    /// TensorFlow's checkpoint, which Keras 2 writes unless the path ends in `.h5`.
    Checkpoint(Checkpoint),
}

impl SavedFiles {
    /// Opens a model. A file of weights that the program has named replaces the model's own.
    pub fn open(file: ForeignFile, named_weights: Option<&Path>) -> Result<Self> {
        let ForeignFile { path, format, bytes } = file;
        let named_weights = named_weights.map(open_weights).transpose()?;
        match format {
            Format::Keras => Self::of_bundle(Bundle::zip(bytes)?, named_weights),
            Format::Hdf5 => Self::of_hdf5(Group::open(bytes)?, named_weights),
            _ if Bundle::is_config_of_folder(path) => {
                Self::of_bundle(Bundle::folder(file::folder_of(path)), named_weights)
            }
            _ => {
                let config = config::parse(&bytes)?;
                let weights = match named_weights {
                    Some(weights) => weights,
                    None => open_weights(&beside::weights_of(path)?)?,
                };
                Self::new(config, None, weights, None)
            }
        }
    }

    fn of_bundle(bundle: Bundle, named_weights: Option<Weights>) -> Result<Self> {
        let config = config::parse(&bundle.read(keras::CONFIG)?)?;
        let mut version = None;
        if bundle.has(keras::METADATA) {
            let metadata = config::parse(&bundle.read(keras::METADATA)?)?;
            version = metadata["keras_version"].as_str().and_then(Version::parse);
        }
        let weights = named_weights.map_or_else(|| weights_in(&bundle), Ok)?;
        Self::new(config, version, weights, Some(bundle))
    }

    fn of_hdf5(root: Group, named_weights: Option<Weights>) -> Result<Self> {
        let Some(text) = root.text("model_config")? else {
            let has_weights = root.texts(LAYER_NAMES)?.is_some() || root.child("vars")?.is_some();
            if has_weights || root.child("layers")?.is_some() {
                refuse!(
                    "it holds only a model's weights, and not its layers; load the model's JSON \
                    config, with this file beside it, or save the whole model with `model.save`"
                );
            }
            refuse!("it is an HDF5 file, but holds no Keras model");
        };
        let config = config::parse(text.as_bytes())?;
        let version = root.text("keras_version")?.as_deref().and_then(Version::parse);
        let weights = named_weights.map_or_else(|| weights_of_hdf5(root), Ok)?;
        Self::new(config, version, weights, None)
    }

    fn new(
        config: Json,
        version: Option<Version>,
        weights: Weights,
        bundle: Option<Bundle>,
    ) -> Result<Self> {
        let backend = match &weights {
            Weights::Lists(group) => group.inherited_text("backend")?,
            _ => None,
        };
        let ordering = config::find_key(&config, "dim_ordering");
        let origin = Origin {
            version: version.unwrap_or_else(|| Version::of_config(&config)),
            is_theano: backend.is_some_and(|name| name == "theano"),
            prefers_channels_first: ordering.is_some_and(|ordering| ordering == "th"),
            has_weight_tree: matches!(weights, Weights::Tree(_)),
        };
        Ok(Self { config, origin, weights, bundle })
    }
}

/// Opens what `save_weights` or `save` has written, or the index of sharded weights.
fn open_weights(path: &Path) -> Result<Weights> {
    if beside::is_checkpoint(path) {
        return Checkpoint::find(path).map(Weights::Checkpoint);
    }
    let bytes = file::read(path)?;
    let opened = match Format::detect(&bytes) {
        Some(Format::Keras) => Bundle::zip(bytes).and_then(|bundle| weights_in(&bundle)),
        Some(Format::Hdf5) => Group::open(bytes).and_then(weights_of_hdf5),
        Some(other) => Err(other.refusal()),
        None if bytes.starts_with(b"{") => shards(&bytes, &Bundle::folder(file::folder_of(path))),
        None => Err(error!(DataLoss, "it is not a file of weights in HDF5")),
    };
    opened.map_err(|error| error.context(path.display()))
}

/// The weights in a file that may hold a whole model.
fn weights_of_hdf5(root: Group) -> Result<Weights> {
    let group = root.child("model_weights")?.unwrap_or(root);
    let has_lists = group.texts(LAYER_NAMES)?.is_some();
    Ok(if has_lists { Weights::Lists(group) } else { Weights::Tree(vec![group]) })
}

fn weights_in(bundle: &Bundle) -> Result<Weights> {
    if bundle.has(keras::WEIGHTS_INDEX) && !bundle.has(keras::WEIGHTS) {
        return shards(&bundle.read(keras::WEIGHTS_INDEX)?, bundle);
    }
    weights_of_hdf5(Group::open(bundle.read(keras::WEIGHTS)?)?)
}

/// Opens the files that an index of sharded weights names.
fn shards(index: &[u8], bundle: &Bundle) -> Result<Weights> {
    let index = config::parse(index)?;
    let mut names = BTreeSet::new();
    for files in index["weight_map"].as_object().into_iter().flat_map(|map| map.values()) {
        let files = files.as_array().map_or(std::slice::from_ref(files), Vec::as_slice);
        names.extend(files.iter().filter_map(Json::as_str));
    }
    if names.is_empty() {
        refuse!("its index of weights names no file");
    }
    let roots = names.into_iter().map(|name| Group::open(bundle.read(name)?));
    roots.collect::<Result<_>>().map(Weights::Tree)
}
