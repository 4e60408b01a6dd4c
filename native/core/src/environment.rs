//! What a host op may use beside its inputs.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::{DType, Result, Tensor, Text, error, lock};

/// The session and the run of a [`HostOp`](crate::op::HostOp).
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// What the session keeps for its ops.
    pub resources: &'a Resources,
    /// Where ops keep their changes to those, until the run has succeeded.
    pub transaction: &'a crate::Transaction,
    /// The files that the session's owner allows.
    pub files: &'a FileAccess,
    /// The run's feeds.
    pub feeds: &'a [Tensor],
}

/// State that lasts as long as a session, such as tables and random generators.
#[derive(Default)]
pub struct Resources(Mutex<HashMap<(TypeId, String), Resource>>);

type Resource = Arc<dyn Any + Send + Sync>;

impl Resources {
    /// The resource of this type and name, which starts out as the type's default.
    pub fn get<T: Any + Default + Send + Sync>(&self, name: &str) -> Arc<T> {
        let mut all = lock(&self.0);
        let resource = all.entry((TypeId::of::<T>(), name.to_owned()));
        let resource = resource.or_insert_with(|| Arc::new(T::default())).clone();
        resource.downcast().expect("the key holds the type")
    }
}

/// Files and folders that a graph may use, beside those whose paths are fed.
#[derive(Clone, Debug, Default)]
pub struct FileAccess {
    /// For reading.
    pub readable: Vec<PathBuf>,
    /// For writing and reading.
    pub writable: Vec<PathBuf>,
}

impl Environment<'_> {
    /// A path from a graph, if the graph may read it.
    pub fn readable(&self, path: &[u8]) -> Result<PathBuf> {
        self.permit(path, self.files.readable.iter().chain(&self.files.writable), "read")
    }

    /// A path from a graph, if the graph may write to it.
    pub fn writable(&self, path: &[u8]) -> Result<PathBuf> {
        self.permit(path, self.files.writable.iter(), "write")
    }

    fn permit<'a>(
        &self,
        path: &[u8],
        mut roots: impl Iterator<Item = &'a PathBuf>,
        verb: &str,
    ) -> Result<PathBuf> {
        let text =
            str::from_utf8(path).map_err(|_| error!(InvalidArgument, "a path is not UTF-8"))?;
        let is_inside = |real: PathBuf| {
            roots.any(|root| resolve(root).is_some_and(|root| real.starts_with(root)))
        };
        if self.is_fed(text) || resolve(text.as_ref()).is_some_and(is_inside) {
            return Ok(text.into());
        }
        Err(error!(
            PermissionDenied,
            "the graph may not {verb} '{text}': feed the path, or allow its folder in the session's options"
        ))
    }

    /// A saver writes its shards to a folder beside the prefix that it is fed, and then moves them.
    fn is_fed(&self, path: &str) -> bool {
        let texts = self.feeds.iter().filter(|feed| feed.dtype() == DType::String);
        let mut fed = texts.flat_map(Tensor::data::<Text>).filter(|text| !text.is_empty());
        fed.any(|text| match path.as_bytes().strip_prefix(&text[..]) {
            Some(rest) if rest.starts_with(b"_temp") => !Path::new(&path[text.len()..])
                .components()
                .any(|part| part == Component::ParentDir),
            rest => rest.is_some_and(<[u8]>::is_empty),
        })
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
