//! The custom gradients of the process, by op.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenon_engine::{Result, differentiable_ops, lock};

use super::scope::Scope;
use crate::graph::{Operation, Output};
use crate::javacpp::{Port, Ptr};

/// The ops for which TensorFlow 2.18's C++ has a gradient, one on each line.
const TENSORFLOW_GRADIENTS: &str = include_str!("tensorflow_gradients.txt");

/// Takes a node and the gradients of its outputs, and gives those of its inputs.
pub type Gradient =
    dyn Fn(Scope, Ptr<Operation>, Vec<Port<Output>>) -> Result<Vec<Port<Output>>> + Send + Sync;

static GRADIENTS: Mutex<BTreeMap<String, Arc<Gradient>>> = Mutex::new(BTreeMap::new());

/// Whether an op has a gradient that a program cannot replace.
///
/// Tenon has more gradients than TensorFlow's C++. A program that supplies one of those must get
/// its own, as it does there. So only the gradients that both have count.
pub fn has_gradient(op: &str) -> bool {
    let is_built_in = TENSORFLOW_GRADIENTS.lines().any(|line| line == op)
        && differentiable_ops().any(|own| own == op);
    is_built_in || lock(&GRADIENTS).contains_key(op)
}

/// Returns whether the op has got the gradient, as it does not if it has one.
pub fn register(op: String, gradient: Arc<Gradient>) -> bool {
    !has_gradient(&op) && lock(&GRADIENTS).insert(op, gradient).is_none()
}

pub fn registered() -> BTreeMap<String, Arc<Gradient>> {
    lock(&GRADIENTS).clone()
}
