//! Which files a graph may use: those that the program has named, and no others.
//!
//! A model is data, so a path inside it proves nothing. An op may use a path only if it lies in a
//! folder that the session allows, or if the program has fed it as a path and not as text.

use std::path::{Component, Path, PathBuf};

use crate::{DType, Environment, Graph, Result, Tensor, Text, error};

/// Files and folders that a graph may use in every run.
#[derive(Clone, Debug, Default)]
pub struct FileAccess {
    /// Those that it may read.
    pub readable: Vec<PathBuf>,
    /// Those that it may write and read.
    pub writable: Vec<PathBuf>,
}

/// A feed whose strings name files. Those of any other feed are only text.
#[derive(Clone, Copy, Debug)]
pub struct PathFeed {
    /// Its position among the run's feeds.
    pub position: usize,
    /// Which ops may use those files.
    pub kind: PathKind,
}

/// Which ops may use a path that is fed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    /// All of them: the program has said that it is a path.
    Declared,
    /// Only a saver's ops, and only if the feed reaches no other file op. This is for plain
    /// strings, since TensorFlow's API feeds a checkpoint's prefix as one.
    SaverPrefix,
}

impl PathFeed {
    /// Declares each of these feeds a path.
    pub fn all(feeds: &[Tensor]) -> Vec<Self> {
        let declared = |position| Self { position, kind: PathKind::Declared };
        (0..feeds.len()).map(declared).collect()
    }
}

/// The paths among a run's feeds.
#[derive(Clone, Copy, Default)]
pub struct FedPaths<'a> {
    /// All of the run's feeds.
    pub feeds: &'a [Tensor],
    /// Those that name files.
    pub paths: &'a [PathFeed],
    /// The run's graph before any pass, which shows the ops that a feed reaches.
    pub graph: Option<&'a Graph>,
    /// Whether any path counts as fed, since the program has built the whole graph itself.
    pub allows_any: bool,
}

impl<'a> FedPaths<'a> {
    /// Each path of this kind, as the position of its feed and its bytes.
    pub fn of_kind(self, kind: PathKind) -> impl Iterator<Item = (usize, &'a [u8])> {
        let strings = move |&PathFeed { position, .. }: &PathFeed| {
            let feed = &self.feeds[position];
            let strings = if feed.dtype() == DType::String { feed.data::<Text>() } else { &[] };
            strings.iter().map(move |path| (position, &path[..]))
        };
        let feeds = self.paths.iter().filter(move |feed| feed.kind == kind);
        feeds.flat_map(strings).filter(|(_, path)| !path.is_empty())
    }
}

impl Environment<'_> {
    /// Converts a path from a graph, or fails if the graph may not read it.
    pub fn readable(&self, path: &[u8]) -> Result<PathBuf> {
        let roots = self.files.readable.iter().chain(&self.files.writable);
        self.permit(path, roots, "read", "tenon.readablePaths or SessionOptions.withReadablePaths")
    }

    /// Converts a path from a graph, or fails if the graph may not write to it.
    pub fn writable(&self, path: &[u8]) -> Result<PathBuf> {
        let roots = self.files.writable.iter();
        self.permit(path, roots, "write", "tenon.writablePaths or SessionOptions.withWritablePaths")
    }

    /// Accepts a path that was fed as one, or that lies under one of the `roots`. `verb` and
    /// `settings` go into the error's message.
    fn permit<'a>(
        &self,
        path: &[u8],
        mut roots: impl Iterator<Item = &'a PathBuf>,
        verb: &str,
        settings: &str,
    ) -> Result<PathBuf> {
        let text =
            str::from_utf8(path).map_err(|_| error!(InvalidArgument, "a path is not UTF-8"))?;
        let is_inside = |real: PathBuf| {
            roots.any(|root| resolve(root).is_some_and(|root| real.starts_with(root)))
        };
        let is_declared = self.fed.of_kind(PathKind::Declared).any(|(_, fed)| fed == path);
        if self.fed.allows_any || is_declared || resolve(text.as_ref()).is_some_and(is_inside) {
            return Ok(text.into());
        }
        Err(error!(
            PermissionDenied,
            "the graph may not {verb} '{text}': feed it as a path and not as text, with \
             Tensor.scalar(Path), or allow its folder with -D{settings}"
        ))
    }
}

/// The absolute form of a path, with symbolic links resolved. Its last components need not exist.
///
/// The result is `None` if those components could lead anywhere else than downwards.
fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let canonical = |ancestor| Some((ancestor, Path::canonicalize(ancestor).ok()?));
    let (existing, real) = path.ancestors().find_map(canonical)?;
    let missing = path.strip_prefix(existing).ok()?;

    // A dangling link looks missing, but would be followed when the file is created.
    let is_link = missing.iter().next().is_some_and(|first| real.join(first).is_symlink());
    let leads_down = missing.components().all(|part| matches!(part, Component::Normal(_)));
    (leads_down && !is_link).then(|| real.join(missing))
}
