//! First-in, first-out queues of tuples of tensors. A queue's handle is a variant.
//!
//! A run cannot wait for another, since nothing that the other does is visible before it ends. So
//! an op that would block in TensorFlow fails here.

mod kernel;
mod store;
#[cfg(test)]
mod tests;

pub use kernel::{NewQueue, Queue, QueueAction, QueueKernel};
