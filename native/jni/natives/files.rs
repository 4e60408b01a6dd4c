//! The native methods that Java needs in order to bring a model's files into a local folder, as
//! when it unpacks a zip or copies a model to a temporary folder.

use std::path::Path;

use tenon_engine::{Error, Result, files, limit};

use crate::messages::ModelPath;

pub fn local_path(location: String) -> Result<String> {
    Ok(files::local_path(&location)?.to_string_lossy().into_owned())
}

pub fn is_archive(path: String) -> Result<bool> {
    Ok(files::is_archive(path.as_ref()))
}

pub fn unpack(zip: ModelPath, folder: String) -> Result<()> {
    read_model(&zip, |zip| files::unpack(zip, folder.as_ref()))
}

/// Fails if a temporary copy of a model would be larger than an unpacked zip may be.
pub fn check_copied_bytes(bytes: usize) -> Result<()> {
    limit::UNZIPPED_BYTES.check(bytes, "the model's files are too large to copy")
}

/// The suffix of the folder that holds a model's new files while a save replaces the old ones. A
/// copy of the model must include that folder.
pub fn staged_suffix() -> Result<String> {
    Ok(files::STAGED_SUFFIX.to_owned())
}

pub fn versions_newest_first(folder_names: Vec<String>) -> Result<Vec<String>> {
    Ok(files::versions_newest_first(folder_names))
}

/// Reads a model's files. An error names the user's own files, and not a temporary copy.
pub(super) fn read_model<T>(model: &ModelPath, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    read(model.path.as_ref()).map_err(|error| {
        let message = error.to_string().replace(&model.copy_prefix, &model.original_prefix);
        Error::new(error.kind(), message)
    })
}
