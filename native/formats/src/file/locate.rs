//! From the path that a user has to the file that is meant.
//!
//! A user may name the file itself, a file that goes with it, a checkpoint's prefix, or a folder. A
//! folder is searched, and then its newest numbered version or its only subfolder, and so on down.
//! Where several files would fit, the error lists them and none is guessed at.
//!
//! `Versions` records which numbered folders a search has entered, so that a load that fails there
//! can start again with an older one. `replace::exists` and `replace::current` also find a file
//! that an unfinished save has so far put only in its staged folder.

use std::ffi::OsStr;
use std::path::{self, Component, Path, PathBuf};

use tenon_core::{Error, Result, error, refuse};

use super::versions::Versions;
use super::{folder_of, keras, message, replace, with_suffix};
use crate::proto::CheckpointState;

/// The folder that macOS adds to a zip, with metadata for each file.
pub(super) const MACOS_METADATA: &str = "__MACOSX";
/// The file of a `SavedModel` in the binary format.
pub const SAVED_MODEL: &str = "saved_model.pb";
/// The file of a `SavedModel` in the text format.
pub const SAVED_MODEL_TEXT: &str = "saved_model.pbtxt";
/// Files that describe a `SavedModel`, and are no model themselves.
pub const DESCRIPTIONS: [&str; 2] = ["fingerprint.pb", "keras_metadata.pb"];

const SAVED_MODELS: [&str; 2] = [SAVED_MODEL, SAVED_MODEL_TEXT];
/// The suffixes of files that may hold a model, in order of preference. The last one is found so
/// that reading it can say what it is, and what to do.
const MODEL_SUFFIXES: [&str; 9] =
    [".pb", ".pbtxt", ".meta", ".keras", JSON, ".h5", ".hdf5", ".tflite", ".onnx"];
/// A file with this suffix counts only if it is a Keras model's config. It comes before HDF5, since
/// the HDF5 file beside it may hold only weights.
const JSON: &str = ".json";
/// The file in which a saver notes its latest checkpoint.
const CHECKPOINT_STATE: &str = "checkpoint";

/// Where a model is.
#[derive(Debug, PartialEq, Eq)]
pub struct ModelLocation {
    /// The file with its `SavedModel` or its `MetaGraphDef`.
    pub file: PathBuf,
    /// The prefix of its checkpoint, if the path names one or leads to a saver's latest.
    pub checkpoint: Option<PathBuf>,
}

impl ModelLocation {
    fn of_file(file: PathBuf) -> Self {
        Self { file, checkpoint: None }
    }

    /// A checkpoint with the `.meta` file of the same name, or else with the folder's only one. A
    /// saver may write its graph with the first checkpoint only.
    fn of_checkpoint(prefix: PathBuf) -> Result<Self> {
        let mut file = with_suffix(&prefix, ".meta");
        if !file.is_file()
            && let Some(only) = only_file(folder_of(&prefix), ".meta")?
        {
            file = only;
        }
        Ok(Self { file, checkpoint: Some(prefix) })
    }
}

/// Finds a model. In a folder it prefers a `SavedModel`, then the latest checkpoint if that has a
/// graph, and then the only file of a model.
pub fn model(path: &Path, versions: &mut Versions) -> Result<ModelLocation> {
    if !path.is_dir() {
        return match prefix_named_by(path)? {
            Some(prefix) => ModelLocation::of_checkpoint(prefix),
            None => Ok(ModelLocation::of_file(path.into())),
        };
    }
    if let Some(file) = search(path, versions, saved_model_in)? {
        return Ok(ModelLocation::of_file(file));
    }
    if let Some(prefix) = search(path, versions, latest_checkpoint_in)?
        && !files_with_suffix(folder_of(&prefix), ".meta")?.is_empty()
    {
        return ModelLocation::of_checkpoint(prefix);
    }
    let file = only_model_in(path, versions, "saved_model.pb or .pbtxt, and no .meta")?;
    Ok(ModelLocation::of_file(file))
}

/// The file with a `GraphDef`.
pub fn graph(path: &Path, versions: &mut Versions) -> Result<PathBuf> {
    if path.is_dir() {
        only_model_in(path, versions, ".pb or .pbtxt file")
    } else {
        Ok(path.into())
    }
}

/// The prefix of the checkpoint that a path names, that goes with its model, or that it holds.
pub fn checkpoint(path: &Path, versions: &mut Versions) -> Result<PathBuf> {
    // While a `SavedModel` is being replaced, its variables are read from the staged folder too.
    let variables_of = |saved_model: &Path| variables(folder_of(&replace::current(saved_model)));
    if path.is_dir() {
        let found = match search(path, versions, saved_model_in)? {
            Some(file) => Some(variables_of(&file)),
            None => search(path, versions, latest_checkpoint_in)?,
        };
        return found
            .ok_or_else(|| not_found_in(versions.folder_or(path), "checkpoint (.index file)"));
    }
    if let Some(prefix) = prefix_named_by(path)? {
        return Ok(prefix);
    }
    match name_of(path) {
        name if SAVED_MODELS.contains(&name) => Ok(variables_of(path)),
        name if name.ends_with(".meta") => checkpoint_of_meta_graph(path),
        _ => Ok(path.into()),
    }
}

/// The prefix of the checkpoint in a `SavedModel`'s folder.
pub fn variables(folder: &Path) -> PathBuf {
    folder.join("variables").join("variables")
}

/// The checkpoint that goes with a `.meta` file: that of the same name, or else the folder's
/// latest.
pub fn checkpoint_of_meta_graph(file: &Path) -> Result<PathBuf> {
    let own = file.with_extension("");
    if replace::exists(&with_suffix(&own, ".index")) {
        return Ok(own);
    }
    Ok(latest_checkpoint_in(folder_of(file))?.unwrap_or(own))
}

/// A path that a file states, if it is relative and cannot lead out of its folder.
pub fn inside(relative: &str) -> Option<PathBuf> {
    let is_plain = |part| match part {
        Component::Normal(name) => !cfg!(windows) || names_a_file_on_windows(name),
        other => other == Component::CurDir,
    };
    Path::new(relative).components().all(is_plain).then(|| relative.into())
}

/// In any folder of Windows, a name such as `NUL` or `COM1` is a device, and `file:stream` is a
/// hidden part of a file. Which names are devices differs between versions, so Windows is asked.
fn names_a_file_on_windows(name: &OsStr) -> bool {
    let is_kept = path::absolute(name).is_ok_and(|full| full.file_name() == Some(name));
    is_kept && !name.as_encoded_bytes().contains(&b':')
}

/// Has `look` search a folder. Until it finds something, this goes on down into the newest of the
/// folder's numbered versions, or else into its only subfolder.
fn search(
    folder: &Path,
    versions: &mut Versions,
    look: impl Fn(&Path) -> Result<Option<PathBuf>>,
) -> Result<Option<PathBuf>> {
    let mut folder = folder.to_owned();
    versions.leave();
    loop {
        if let Some(found) = look(&folder)? {
            return Ok(Some(found));
        }
        let mut subfolders = list(&folder)?;
        subfolders.retain(|path| path.is_dir());
        if let Some(newest) = versions.enter_newest(&subfolders) {
            folder = newest;
        } else if let [only] = &subfolders[..] {
            folder = only.clone();
        } else {
            return Ok(None);
        }
    }
}

fn saved_model_in(folder: &Path) -> Result<Option<PathBuf>> {
    Ok(SAVED_MODELS.iter().map(|name| folder.join(name)).find(|file| replace::exists(file)))
}

/// The only file with the first of the [`MODEL_SUFFIXES`] that any file has. If there is none, the
/// error says what was `wanted`.
fn only_model_in(folder: &Path, versions: &mut Versions, wanted: &str) -> Result<PathBuf> {
    let look = |folder: &Path| {
        for suffix in MODEL_SUFFIXES {
            if let Some(file) = only_file(folder, suffix)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    };
    search(folder, versions, look)?.ok_or_else(|| not_found_in(versions.folder_or(folder), wanted))
}

/// The prefix that a saver has noted as its latest, or else that of the folder's only checkpoint.
fn latest_checkpoint_in(folder: &Path) -> Result<Option<PathBuf>> {
    let state_file = folder.join(CHECKPOINT_STATE);
    if !state_file.is_file() {
        return Ok(only_file(folder, ".index")?.map(|index| index.with_extension("")));
    }
    let state: CheckpointState =
        message::decode_text(&super::read(&state_file)?, "CheckpointState")
            .map_err(|error| error.context(state_file.display()))?;
    // Only the last name counts: the folder may have been moved since, even from another system.
    let name = state.model_checkpoint_path.rsplit(['/', '\\']).next().and_then(inside);
    Ok(name.map(|name| folder.join(name)))
}

/// The prefix, if the path is that of a checkpoint or of one of its files.
fn prefix_named_by(path: &Path) -> Result<Option<PathBuf>> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    if [".index", ".meta"].iter().any(|suffix| replace::exists(&with_suffix(path, suffix))) {
        Ok(Some(path.into()))
    } else if extension == "index" || extension.starts_with("data-") {
        Ok(Some(path.with_extension("")))
    } else if name_of(path) == CHECKPOINT_STATE {
        latest_checkpoint_in(folder_of(path))
    } else {
        Ok(None)
    }
}

/// The folder's file with this suffix. It fails if there are several.
fn only_file(folder: &Path, suffix: &str) -> Result<Option<PathBuf>> {
    let mut files = files_with_suffix(folder, suffix)?;
    if files.len() > 1 {
        refuse!("{} has several {suffix} files; name one: {}", folder.display(), listing(&files));
    }
    Ok(files.pop())
}

fn files_with_suffix(folder: &Path, suffix: &str) -> Result<Vec<PathBuf>> {
    let is_wanted = |path: &PathBuf| {
        let name = name_of(path);
        name.ends_with(suffix)
            && !DESCRIPTIONS.contains(&name)
            && replace::current(path).is_file()
            && (suffix != JSON || keras::is_config(&super::head(path)))
    };
    Ok(list(folder)?.into_iter().filter(is_wanted).collect())
}

/// What a folder holds, sorted and without what is hidden. While a save replaces a file such as
/// `saved_model.pb`, that file may be absent and its new copy in the folder
/// `saved_model.pb.tenon-staged`. Such a staged folder is listed under the name of the file.
fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |cause| super::read_error(folder, &cause);
    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let name = name_of(&path);
        if name.starts_with('.') || name == MACOS_METADATA {
            continue;
        }
        let key = path.with_extension("");
        let is_staged = name.ends_with(replace::STAGED) && replace::exists(&key);
        paths.push(if is_staged { key } else { path });
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

fn not_found_in(folder: &Path, wanted: &str) -> Error {
    let held = list(folder).map_or(String::new(), |paths| listing(&paths));
    error!(NotFound, "{} has no {wanted}; it holds {held}", folder.display())
}

/// The first few names, for an error.
fn listing(paths: &[PathBuf]) -> String {
    const MAX_LISTED: usize = 20;
    let names = Vec::from_iter(paths.iter().take(MAX_LISTED).map(|path| name_of(path)));
    let more = if paths.len() > MAX_LISTED { ", ..." } else { "" };
    format!("[{}{more}]", names.join(", "))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
