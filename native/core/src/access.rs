//! Which files a graph may use: those that the program has named, and no others.

use std::path::{Component, Path, PathBuf};

use crate::{DType, Environment, Graph, Result, Tensor, Text, error};

/// Files and folders that a graph may use in every run.
#[derive(Clone, Debug, Default)]
pub struct FileAccess {
    /// For reading.
    pub readable: Vec<PathBuf>,
    /// For writing and reading.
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
    /// A saver's, if it reaches no other file op: the program may mean a checkpoint's prefix.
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
}

impl<'a> FedPaths<'a> {
    /// Each path of this kind, after the position of its feed.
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
    /// A path from a graph, if the graph may read it.
    pub fn readable(&self, path: &[u8]) -> Result<PathBuf> {
        let roots = self.files.readable.iter().chain(&self.files.writable);
        self.permit(path, roots, "read", "tenon.readablePaths or SessionOptions.withReadablePaths")
    }

    /// A path from a graph, if the graph may write to it.
    pub fn writable(&self, path: &[u8]) -> Result<PathBuf> {
        let roots = self.files.writable.iter();
        self.permit(path, roots, "write", "tenon.writablePaths or SessionOptions.withWritablePaths")
    }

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
        if is_declared || resolve(text.as_ref()).is_some_and(is_inside) {
            return Ok(text.into());
        }
        Err(error!(
            PermissionDenied,
            "the graph may not {verb} '{text}': feed it as a path and not as text, with \
             Tensor.scalar(Path), or allow its folder with -D{settings}"
        ))
    }
}

/// The real place of a path whose last parts need not exist; `None` if those lead upwards.
fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let (existing, real) =
        path.ancestors().find_map(|part| Some((part, part.canonicalize().ok()?)))?;
    let rest = path.strip_prefix(existing).ok()?;
    // A link to nothing would be followed when the file is made.
    let is_link = rest.iter().next().is_some_and(|first| real.join(first).is_symlink());
    (!is_link && rest.components().all(|part| matches!(part, Component::Normal(_))))
        .then(|| real.join(rest))
}
