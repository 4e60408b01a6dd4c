//! Host ops: the many rare ops that have no variant in [`Op`](super::Op).
//!
//! Each is an object that brings its own shape rule and runs on host tensors. Unless it has side
//! effects, it is folded and dropped like any other op. What it keeps between runs lives in the
//! session's [`Resources`](crate::Resources).

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Environment, Error, Fact, Result, Tensor};

/// An op that checks its own inputs and runs on host tensors.
pub trait HostOp: Debug + Send + Sync {
    /// Checks what can be checked before a run, and tells what is known of the outputs.
    /// A size that depends on the data stays unknown.
    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>>;

    /// Computes the outputs. The inputs' types and concrete shapes have passed [`Self::infer`].
    /// A variant that no later op reads has no other owner, so it can be changed in place.
    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>>;

    /// Whether it reads or changes anything but its inputs and outputs, or exists to fail.
    /// Such an op is never folded, shared or dropped.
    fn has_effects(&self) -> bool {
        false
    }

    /// The batched form of an op that writes to a list, which lets a pass move it out of a loop.
    ///
    /// If this op takes (index, item, list) and gives the new list, its batched form takes
    /// (indices, items, list) and writes each row of the items at its index, in order. So one call
    /// does the writes of all the loop's iterations.
    fn batched_form(&self) -> Option<Host> {
        None
    }

    /// For an op on a list, the same op on a list that holds float32 in place of 16-bit floats.
    fn widened(&self) -> Option<Host> {
        None
    }
}

/// A shared [`HostOp`], equal only to itself.
#[derive(Clone, Debug)]
pub struct Host(Arc<dyn HostOp>);

impl Host {
    /// Wraps an op.
    pub fn new(op: impl HostOp + 'static) -> Self {
        Self(Arc::new(op))
    }

    /// An op that raises this error when it runs. It replaces a node that is sure to fail, in a
    /// branch that may never be taken.
    pub fn failing(error: Error, outputs: &[Fact]) -> Self {
        Self::new(Failure { error, outputs: outputs.iter().map(Fact::without_symbols).collect() })
    }
}

impl Deref for Host {
    type Target = dyn HostOp;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The op of [`Host::failing`].
#[derive(Debug)]
struct Failure {
    error: Error,
    outputs: Vec<Fact>,
}

impl HostOp for Failure {
    fn infer(&self, _: &[&Fact]) -> Result<Vec<Fact>> {
        Ok(self.outputs.clone())
    }

    fn run(&self, _: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Err(self.error.clone())
    }

    fn has_effects(&self) -> bool {
        true
    }
}
