//! The kernel that gives a queue's handle, and the one that reads or changes a queue.

use std::sync::Arc;

use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, Transaction};
use tenon_core::{error, refuse, stop};

use super::store::{Changes, Element, Store};
use crate::components::Components;
use crate::elements::{common_row_count, room, row_width, splice};
use crate::integers::count;
use crate::kernel::HostKernel;

/// A queue as a model declares it.
pub struct Queue {
    /// Queues with the same name and components share their elements within a session.
    pub name: String,
    /// What each element holds.
    pub components: Components,
    /// The most elements that it takes.
    pub capacity: usize,
}

/// The object inside the variant that is a queue's handle.
struct Handle {
    queue: Arc<Queue>,
    store: Arc<Store>,
}

/// Gives the handle of a queue, whose elements the session keeps.
pub struct NewQueue(pub Arc<Queue>);

impl HostKernel for NewQueue {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, _: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let queue = self.0.clone();
        let store = environment.resources.get(&format!("{} {}", queue.name, queue.components));
        Ok(vec![Tensor::from_object(Handle { queue, store })])
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Does one thing to the queue whose handle is its first input.
pub struct QueueKernel {
    /// What is done, which also decides the other inputs and the outputs.
    pub action: QueueAction,
    /// The type of each output.
    pub dtypes: Vec<DType>,
}

/// What a kernel does to its queue.
#[derive(Clone, Copy)]
pub enum QueueAction {
    /// Takes the components of one element.
    Enqueue,
    /// Takes tensors, whose slices along the first axis are the elements.
    EnqueueMany,
    /// Gives the components of one element.
    Dequeue,
    /// Takes a count, and gives so many elements, stacked.
    DequeueMany,
    /// As `DequeueMany`, but gives fewer if the queue is closed and has fewer.
    DequeueUpTo,
    /// Gives the number of elements, as an int32.
    Size,
    /// Lets no more elements in.
    Close,
    /// Tells whether the queue is closed.
    IsClosed,
}

impl HostKernel for QueueKernel {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(match self.action {
            QueueAction::Size | QueueAction::IsClosed => vec![Shape::SCALAR],
            // Only the handle tells the shapes of the elements.
            _ => vec![Shape::UNKNOWN; self.dtypes.len()],
        })
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let Some(handle) = inputs[0].object::<Handle>() else {
            refuse!("the handle is not that of a queue");
        };
        self.act(handle, &inputs[1..], environment.transaction)
            .map_err(|error| error.context(format_args!("queue '{}'", handle.queue.name)))
    }

    fn has_effects(&self) -> bool {
        true
    }
}

impl QueueKernel {
    fn act(&self, handle: &Handle, inputs: &[Tensor], run: &Transaction) -> Result<Vec<Tensor>> {
        match self.action {
            QueueAction::Enqueue => handle.enqueue(run, vec![inputs.to_vec()])?,
            QueueAction::EnqueueMany => handle.enqueue(run, unstack(inputs)?)?,
            QueueAction::Close => handle.change(run, Changes::close),
            QueueAction::Dequeue => {
                self.check_output_types(handle)?;
                return Ok(handle.change(run, |changes| changes.dequeue(1, false))?.remove(0));
            }
            QueueAction::DequeueMany => return self.dequeue_many(handle, &inputs[0], run, false),
            QueueAction::DequeueUpTo => return self.dequeue_many(handle, &inputs[0], run, true),
            QueueAction::Size => {
                let size = handle.change(run, |changes| changes.len());
                return Ok(vec![Tensor::from_ints(DType::I32, &[], &[size as i64])?]);
            }
            QueueAction::IsClosed => {
                let is_closed = handle.change(run, |changes| changes.is_closed());
                return Ok(vec![Tensor::scalar(Bool::from(is_closed))]);
            }
        }
        Ok(Vec::new())
    }

    fn dequeue_many(
        &self,
        handle: &Handle,
        wanted: &Tensor,
        run: &Transaction,
        accepts_fewer: bool,
    ) -> Result<Vec<Tensor>> {
        self.check_output_types(handle)?;
        let wanted = count(wanted, "the number of elements")?;
        let shapes = handle.queue.components.shapes.iter().map(Shape::sizes);
        let shapes = shapes.collect::<Option<Vec<_>>>().ok_or_else(|| {
            error!(InvalidArgument, "it must declare its shapes, for elements to be stacked")
        })?;

        let elements = handle.change(run, |changes| changes.dequeue(wanted, accepts_fewer))?;
        let stack = |component: usize| {
            let shape = [&[elements.len()], &shapes[component][..]].concat();
            let tensors = elements.iter().map(|element| &element[component]);
            splice(self.dtypes[component], &shape, tensors.map(|tensor| (tensor, 0..tensor.len())))
        };
        (0..shapes.len()).map(stack).collect()
    }

    fn check_output_types(&self, handle: &Handle) -> Result<()> {
        handle.queue.components.check_types(&self.dtypes, "the op's result")
    }
}

impl Handle {
    /// Calls a function with this run's changes, which start out empty.
    fn change<T>(&self, run: &Transaction, change: impl FnOnce(&mut Changes) -> T) -> T {
        run.change(&self.store, || Changes::new(self.store.clone()), change)
    }

    fn enqueue(&self, run: &Transaction, elements: Vec<Element>) -> Result<()> {
        for element in &elements {
            self.queue.components.check(element, "the new element")?;
        }
        self.change(run, |changes| changes.enqueue(elements, self.queue.capacity))
    }
}

/// An element for each position on the tensors' first axis.
fn unstack(tensors: &[Tensor]) -> Result<Vec<Element>> {
    let count = common_row_count(tensors)?;
    let mut elements = room(count)?;
    for row in 0..count {
        stop::check()?;
        let slice = |tensor: &Tensor| {
            let width = row_width(tensor);
            splice(tensor.dtype(), &tensor.shape()[1..], [(tensor, row * width..(row + 1) * width)])
        };
        elements.push(tensors.iter().map(slice).collect::<Result<_>>()?);
    }
    Ok(elements)
}
