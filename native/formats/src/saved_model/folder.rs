//! The files of a `SavedModel`: `saved_model.pb`, `variables/` and `assets/`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tenon_core::{Result, Tensor};

use crate::checkpoint::{self, SavedTensor};
use crate::file::{self, locate, replace};

/// Writes a serialized `SavedModel` and its variables, by their keys in the checkpoint, to a
/// folder. A model that is there is replaced whole or not at all.
pub fn write(folder: &Path, saved_model: &[u8], variables: &[(&str, Tensor)]) -> Result<()> {
    let whole = Vec::from_iter(variables.iter().map(|(key, value)| SavedTensor::whole(key, value)));
    write_with_assets(folder, saved_model, &whole, &BTreeMap::new())
}

/// As [`write`], and copies files into the model's assets, each under the name that is its key.
pub fn write_with_assets(
    folder: &Path,
    saved_model: &[u8],
    variables: &[SavedTensor],
    assets: &BTreeMap<&str, &Path>,
) -> Result<()> {
    let model_file = folder.join(locate::SAVED_MODEL);
    let write_draft = |draft: &Path| {
        if !variables.is_empty() {
            let whole = variables.iter().copied();
            let prefix = locate::variables(folder);
            // The files go into the draft folder, which `replace_set` then puts in place. They are
            // named after the final prefix.
            checkpoint::write_draft(&prefix, file::folder_of(&locate::variables(draft)), whole)?;
        }
        for (name, source) in assets {
            copy(source, &draft.join("assets").join(name))?;
        }
        replace::write_new(&draft.join(locate::SAVED_MODEL), |file| file.write_all(saved_model))
            .map_err(|cause| file::write_error(&model_file, &cause))
    };
    replace::replace_set(&model_file, || outdated_files(folder), write_draft)
}

/// The files of an earlier model that would be wrong beside a new one.
fn outdated_files(folder: &Path) -> Vec<PathBuf> {
    let names = locate::DESCRIPTIONS.into_iter().chain([locate::SAVED_MODEL_TEXT]);
    let descriptions = names.map(|name| folder.join(name));
    descriptions.chain(checkpoint::all_files(&locate::variables(folder))).collect()
}

fn copy(source: &Path, target: &Path) -> Result<()> {
    let mut contents = File::open(source).map_err(|cause| file::read_error(source, &cause))?;
    let written = replace::write_new(target, |file| {
        io::copy(&mut contents, file)?;
        Ok(())
    });
    written.map_err(|cause| file::write_error(target, &cause).context(source.display()))
}
