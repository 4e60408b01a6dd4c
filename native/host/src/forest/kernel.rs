//! The kernels of forests, and the forest that a session keeps under a name.
//!
//! A forest that a run loads waits in its transaction, where only that run sees it. It replaces the
//! session's if the run succeeds.

use std::sync::{Arc, Mutex};

use tenon_core::{
    Dim, Environment, Fact, Resource, Result, Shape, Staged, Tensor, Text, Version, ensure, error,
    lock,
};

use super::batch;
use super::files::Files;
use super::model::Forest;
use crate::kernel::HostKernel;

/// A session's forest, if a run has loaded one, and the version of that run's commit.
#[derive(Default)]
struct Store(Mutex<(Option<Arc<Forest>>, Version)>);

impl Resource for Store {
    fn fork(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

/// A forest that a run has loaded.
struct Loaded {
    store: Arc<Store>,
    forest: Arc<Forest>,
}

impl Staged for Loaded {
    fn commit(self: Box<Self>) {
        *lock(&self.store.0) = (Some(self.forest), Version::next());
    }
}

/// The forest of this name, as a run sees it.
fn find(name: &str, environment: Environment) -> Result<Arc<Forest>> {
    let Environment { resources, transaction, .. } = environment;
    let store = resources.get::<Store>(name);
    let own = transaction.view(&store, |own: Option<&Loaded>| own.map(|own| own.forest.clone()));
    let committed = || {
        let (forest, version) = lock(&store.0).clone();
        transaction.note_read(version);
        forest
    };
    own.or_else(committed).ok_or_else(|| {
        error!(FailedPrecondition, "forest '{name}' is not loaded; run its model's init op first")
    })
}

/// Reads a forest into the session. Its input is the path of the folder, and it has no outputs.
pub struct LoadForest {
    /// The name under which the session keeps the forest.
    pub name: String,
    /// What the name of each of its files starts with.
    pub file_prefix: String,
    /// Whether it replaces a forest that is loaded already. If not, it then does nothing.
    pub replaces: bool,
    /// Whether the graph has announced that it needs leaves. [`FindLeaves`] works without, but
    /// YDF then picks another engine, which treats some odd values differently.
    pub is_for_leaves: bool,
}

impl HostKernel for LoadForest {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(Vec::new())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        if !self.replaces && find(&self.name, environment).is_ok() {
            return Ok(Vec::new());
        }
        let path = &inputs[0];
        ensure!(path.len() == 1, "the path must be one string, not {path}");
        let files = Files::new(&path.data::<Text>()[0], &self.file_prefix, environment)?;
        let forest = Arc::new(Forest::load(&files, self.is_for_leaves)?);

        let store = environment.resources.get::<Store>(&self.name);
        let start = || Loaded { store: store.clone(), forest: forest.clone() };
        environment.transaction.change(&store, start, |loaded| loaded.forest = forest.clone());
        Ok(Vec::new())
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// The predictions of a forest.
///
/// | Input | Contents | A missing value |
/// |---|---|---|
/// | float32 `[examples, features]` | the numerical features | NaN |
/// | float32 `[examples, features]` | the boolean features | NaN |
/// | int32 `[examples, features]` | the categorical features | −1 |
/// | int32 `[items]` | the items of all sets | a set that starts with −1 |
/// | int64 `[sets + 1]` | where each set starts among the items | |
/// | int64 `[examples + 1]` | where each example starts among the sets | |
///
/// The outputs are the predictions, as float32 `[examples, width]`, and a string for each of their
/// columns.
pub struct Predict {
    /// The name under which the session keeps the forest.
    pub name: String,
    /// The number of classes, or 1 for a single value.
    pub width: usize,
}

impl HostKernel for Predict {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let predictions = vec![batch::size(inputs)?, self.width.into()];
        Ok(vec![predictions.into(), Shape::of_sizes(&[self.width])])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let forest = find(&self.name, environment)?;
        let width = forest.column_names.len();
        ensure!(width == self.width, "the forest has {width} outputs, not {}", self.width);
        Ok(vec![forest.predict(&inputs, environment.workers)?, forest.column_names.clone()])
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// The leaf that each example reaches in each tree of a forest.
///
/// It has the inputs of [`Predict`]. Its output is int32 `[examples, trees]`. A tree's leaves are
/// numbered from 0, with those on the side for "no" first.
pub struct FindLeaves {
    /// The name under which the session keeps the forest.
    pub name: String,
}

impl HostKernel for FindLeaves {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![vec![batch::size(inputs)?, Dim::UNKNOWN].into()])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![find(&self.name, environment)?.find_leaves(&inputs, environment.workers)?])
    }

    fn has_effects(&self) -> bool {
        true
    }
}
