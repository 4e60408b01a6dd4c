//! The kernels of iterators. An iterator has at most one cursor, which is a pass over a dataset.
//! Starting it anew or deleting it waits in the run's transaction, where only that run sees it.

use std::sync::{Arc, Mutex};

use tenon_core::{
    Environment, Fact, Resource, Result, Shape, Staged, Tensor, Transaction, error, lock,
};

use super::cursor::Cursor;
use super::recipe::Dataset;
use crate::components::Components;
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::list::optional_of;

/// An iterator's cursor as successful runs have left it. There is none until it is started.
#[derive(Default)]
struct Committed(Mutex<Option<Arc<Cursor>>>);

impl Resource for Committed {
    fn fork(&self) -> Self {
        let cursor = lock(&self.0).as_ref().map(|cursor| Arc::new(cursor.fork()));
        Self(Mutex::new(cursor))
    }
}

/// The object inside the variant that is an iterator's handle.
struct Handle {
    components: Arc<Components>,
    committed: Arc<Committed>,
}

impl Handle {
    fn of(variant: &Tensor) -> Result<&Self> {
        let wrong = || error!(InvalidArgument, "the handle is not that of an iterator");
        variant.object().ok_or_else(wrong)
    }

    fn set_cursor(&self, run: &Transaction, cursor: Option<Arc<Cursor>>) {
        let begin = || PendingCursor { committed: self.committed.clone(), cursor: None };
        run.change(&self.committed, begin, |pending| pending.cursor = cursor);
    }

    /// Takes the next element if there is one. It must have the `expected` components.
    fn next(&self, run: &Transaction, expected: &Components) -> Result<Option<Vec<Tensor>>> {
        let cursor = run.view(&self.committed, |pending: Option<&PendingCursor>| match pending {
            Some(pending) => pending.cursor.clone(),
            None => lock(&self.committed.0).clone(),
        });
        let cursor = cursor.ok_or_else(|| {
            error!(FailedPrecondition, "the iterator is not initialized: run its initializer first")
        })?;
        let element = cursor.next(run)?;
        if let Some(element) = &element {
            expected.check(element, "the iterator's element")?;
        }
        Ok(element)
    }
}

/// The cursor that a run has given an iterator.
struct PendingCursor {
    committed: Arc<Committed>,
    cursor: Option<Arc<Cursor>>,
}

impl Staged for PendingCursor {
    fn commit(self: Box<Self>) {
        *lock(&self.committed.0) = self.cursor;
    }
}

/// Gives the handle of an iterator.
pub struct NewIterator {
    /// The name under which the session keeps it. One without a name is new each time, and is freed
    /// with its last handle.
    pub name: Option<String>,
    /// What its elements hold.
    pub components: Arc<Components>,
}

impl HostKernel for NewIterator {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, _: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let committed = match &self.name {
            Some(name) => environment.resources.get(name),
            None => Arc::default(),
        };
        Ok(vec![Tensor::from_object(Handle { components: self.components.clone(), committed })])
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Takes a dataset and an iterator, and sets the iterator to the dataset's start.
pub struct StartIterator;

impl HostKernel for StartIterator {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(Vec::new())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [dataset, handle] = unpack(&inputs);
        let iterator = Handle::of(handle)?;
        iterator.components.check_types(&Dataset::of(dataset)?.dtypes, "the dataset's element")?;
        iterator.set_cursor(environment.transaction, Some(Arc::new(Cursor::new(dataset)?)));
        Ok(Vec::new())
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Takes an iterator, which lets go of its dataset.
pub struct DeleteIterator;

impl HostKernel for DeleteIterator {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(Vec::new())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        Handle::of(&inputs[0])?.set_cursor(environment.transaction, None);
        Ok(Vec::new())
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Takes an iterator, and gives these components of its next element. At the end it fails with
/// `OutOfRange`.
pub struct GetNext(pub Components);

impl HostKernel for GetNext {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(self.0.shapes.clone())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let element = Handle::of(&inputs[0])?.next(environment.transaction, &self.0)?;
        element.ok_or_else(|| error!(OutOfRange, "the iterator is at the end of its sequence"))
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Takes an iterator, and gives an optional with these components of its next element. At the end
/// the optional holds nothing.
pub struct GetNextAsOptional(pub Components);

impl HostKernel for GetNextAsOptional {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let element = Handle::of(&inputs[0])?.next(environment.transaction, &self.0)?;
        Ok(vec![optional_of(element)])
    }

    fn has_effects(&self) -> bool {
        true
    }
}
