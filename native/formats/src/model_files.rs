//! Loading a model's files as one consistent set: its graph, its checkpoint and its assets.
//!
//! Another process may be writing them. In a folder of numbered versions the newest may still be
//! incomplete, and any model may be replaced while it is read. So [`load`] drives the whole load,
//! restoring included, and repeats it when that happens.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tenon_core::{Result, Tensor, error};

use crate::checkpoint::index_path;
use crate::file::foreign::Format;
use crate::file::message::{self, Model};
use crate::file::versions::{self, Versions};
use crate::file::{self, locate, replace};
use crate::meta_graph::{self, Asset};
use crate::proto::MetaGraphDef;
use crate::saved_model::Export;

/// A model's graph, and where its other files are.
pub struct ModelFiles {
    /// The file that the graph was read from.
    pub path: PathBuf,
    /// The format of that file, unless it is one of TensorFlow's.
    pub translated_from: Option<Format>,
    /// The graph that has the wanted tags.
    pub meta_graph: MetaGraphDef,
    /// Where the values of its variables are.
    pub variables: Variables,
    /// The files that its graph reads.
    pub assets: Vec<Asset>,
    /// The version that was chosen from a folder of numbered ones.
    pub version: Option<u64>,
}

/// Where the values of a model's variables are.
pub enum Variables {
    /// It has no checkpoint.
    Absent,
    /// In the checkpoint with this prefix.
    Checkpoint(PathBuf),
    /// They came with a file in another format. Each is to be fed to the output of this name, in
    /// place of what the saver would read from a checkpoint.
    Translated(Vec<(String, Tensor)>),
}

/// A model's file that is not in one of TensorFlow's formats.
pub struct ForeignFile<'a> {
    /// Where it is.
    pub path: &'a Path,
    /// What it seems to be.
    pub format: Format,
    /// All of its contents.
    pub bytes: Vec<u8>,
}

/// Translates such a file to TensorFlow's nodes, or refuses it.
pub type Translator<'a> = &'a (dyn Fn(ForeignFile) -> Result<Export<'static>> + Sync);

/// The [`Translator`] that only says what the file is, and what to do with it.
pub fn refuse(file: ForeignFile) -> Result<Export<'static>> {
    Err(file.format.refusal())
}

/// Loads a `SavedModel`, a checkpoint with a `.meta` file, or a file that `translate` takes. The
/// path is that of the model's file, of its checkpoint, or of a folder that leads to them.
///
/// `build` makes a model of the graph that has these tags, and `restore` then reads its checkpoint.
/// The results of both are returned. They may be called several times: with an older version if
/// they find a file missing or cut short, and again if the files were replaced meanwhile.
pub fn load<M, T>(
    path: &Path,
    tags: &[impl AsRef<str>],
    translate: Translator,
    mut build: impl FnMut(ModelFiles) -> Result<M>,
    mut restore: impl FnMut(&M) -> Result<T>,
) -> Result<(M, T)> {
    let tags = tags.iter().map(AsRef::as_ref).collect();
    versions::newest_complete(path, |versions| {
        let located = locate::model(path, versions)?;
        replace::read_set(&located.file, |graph_file| {
            let in_file = |error: tenon_core::Error| error.context(graph_file.display());
            let bytes = file::read(graph_file)?;
            let files = match Format::detect(&bytes) {
                Some(format) => {
                    let file = ForeignFile { path: graph_file, format, bytes };
                    translate(file)
                        .and_then(|model| adopt(graph_file, format, model, &tags, versions))
                }
                None => decode(graph_file, bytes, located.checkpoint.clone(), &tags, versions),
            };
            let files = files.map_err(in_file)?;
            let checkpoint_index = match &files.variables {
                Variables::Checkpoint(prefix) => Some(index_path(prefix)),
                _ => None,
            };
            let model = build(files).map_err(in_file)?;

            // A checkpoint can be replaced by itself, without its graph, so it too is read again if
            // that happens meanwhile.
            let restored = match checkpoint_index {
                Some(index) => replace::read_set(&index, |_| restore(&model))?,
                None => restore(&model)?,
            };
            Ok((model, restored))
        })
    })
}

/// Decodes the bytes of a graph's file, and finds the files that go with it. A checkpoint that the
/// user's path has named takes precedence.
fn decode(
    path: &Path,
    bytes: Vec<u8>,
    named_checkpoint: Option<PathBuf>,
    tags: &BTreeSet<&str>,
    versions: &mut Versions,
) -> Result<ModelFiles> {
    let version = versions.number();
    match versions.decode(bytes, message::model)? {
        Model::Saved(graphs) => {
            let meta_graph = choose(graphs, tags, versions)?;
            let folder = file::folder_of(path);
            let assets = meta_graph::assets(&meta_graph, folder)?;
            if version.is_some() {
                check_present(&assets)?;
            }
            let checkpoint = named_checkpoint.or_else(|| checkpoint_in(folder));
            let variables = checkpoint.map_or(Variables::Absent, Variables::Checkpoint);
            Ok(ModelFiles {
                path: path.into(),
                translated_from: None,
                meta_graph,
                variables,
                assets,
                version,
            })
        }
        // A `.meta` file has only one graph, usually without tags, so the wanted tags are ignored.
        Model::Meta(meta_graph) => {
            let prefix = match named_checkpoint {
                Some(prefix) => prefix,
                None => locate::checkpoint_of_meta_graph(path)?,
            };
            Ok(ModelFiles {
                path: path.into(),
                translated_from: None,
                meta_graph: *meta_graph,
                variables: Variables::Checkpoint(prefix),
                assets: Vec::new(),
                version,
            })
        }
    }
}

/// Describes a translated model as if it had been read from TensorFlow's files.
fn adopt(
    path: &Path,
    format: Format,
    model: Export,
    tags: &BTreeSet<&str>,
    versions: &mut Versions,
) -> Result<ModelFiles> {
    let version = versions.number();
    let (meta_graph, values) = model.into_meta_graph()?;
    Ok(ModelFiles {
        path: path.into(),
        translated_from: Some(format),
        meta_graph: choose(vec![meta_graph], tags, versions)?,
        variables: Variables::Translated(values),
        assets: Vec::new(),
        version,
    })
}

/// The graph with these tags. Wrong tags are no reason to load an older version, so `leave` keeps
/// the error from being taken for a sign of an incomplete one.
fn choose(
    graphs: Vec<MetaGraphDef>,
    tags: &BTreeSet<&str>,
    versions: &mut Versions,
) -> Result<MetaGraphDef> {
    meta_graph::choose(graphs, tags).inspect_err(|_| versions.leave())
}

/// The prefix of a `SavedModel`'s checkpoint. A model without variables has none of its files.
fn checkpoint_in(folder: &Path) -> Option<PathBuf> {
    let prefix = locate::variables(folder);
    let has_files = !file::starting_with(&prefix).is_empty();
    has_files.then_some(prefix)
}

/// Fails if an asset is missing. Otherwise an asset that only later calls read would be missed
/// until it is too late to load an older version.
fn check_present(assets: &[Asset]) -> Result<()> {
    match assets.iter().find(|asset| !asset.path.exists()) {
        Some(asset) => Err(error!(NotFound, "its asset {} is missing", asset.path.display())),
        None => Ok(()),
    }
}
