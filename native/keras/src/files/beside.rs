//! Finding the weights that lie beside a JSON config.

use std::path::{Path, PathBuf};

use tenon_core::{Result, error, refuse};
use tenon_formats::file::{self, keras};

/// What people put after the config's name, when they name its weights.
const SUFFIXES: [&str; 8] = [
    ".weights.h5",
    ".weights.json",
    "_weights.h5",
    "_weights.hdf5",
    ".h5",
    ".hdf5",
    ".index",
    ".ckpt.index",
];

const ADVICE: &str = "name the file with `ImportOptions.withWeights`";

/// The file that is named as the config is, or else the folder's only HDF5 file or checkpoint.
pub fn weights_of(config: &Path) -> Result<PathBuf> {
    let stem = config.with_extension("");
    let mut namesakes = SUFFIXES.iter().map(|suffix| file::with_suffix(&stem, suffix));
    if let Some(namesake) = namesakes.find(|path| path.is_file() && path != config) {
        return Ok(namesake);
    }

    let folder = file::folder_of(config);
    let entries = folder.read_dir().map_err(|cause| file::read_error(folder, &cause))?;
    let mut found = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    found.retain(|path| keras::is_hdf5(&file::head(path)) || is_index(path));
    found.sort();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => Err(error!(
            NotFound,
            "it is a Keras model's config, and no weights lie beside it; {ADVICE}"
        )),
        [first, second, ..] => refuse!(
            "it is a Keras model's config, and several files beside it may hold its weights, such \
            as {} and {}; {ADVICE}",
            first.display(),
            second.display()
        ),
    }
}

/// Whether a path is that of a checkpoint's index, or the checkpoint's prefix.
pub fn is_checkpoint(path: &Path) -> bool {
    is_index(path) || file::with_suffix(path, ".index").is_file()
}

fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "index")
}
