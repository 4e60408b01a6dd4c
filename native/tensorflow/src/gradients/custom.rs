//! Gradients that a program supplies for some ops, by adding their nodes to the graph itself.

use std::collections::HashSet;

use tenon_core::{Endpoint, Result};

/// The ops whose gradients a program supplies. They take the place of Tenon's own.
pub struct CustomGradients<'a> {
    /// The ops' names.
    pub ops: HashSet<String>,
    /// Adds the nodes for one request, and returns the gradient of each input that gets one. It is
    /// called on the thread that has asked for the gradients, with the graph unlocked.
    pub add: &'a dyn Fn(&GradientRequest) -> Result<Vec<Option<Endpoint>>>,
}

/// A node whose gradient the program is to add.
#[derive(Clone, Debug)]
pub struct GradientRequest {
    /// The node.
    pub node: u32,
    /// The gradient of each of its outputs, which is zeros if none has arrived there.
    pub dys: Vec<Endpoint>,
    /// What the names of the new nodes should start with.
    pub prefix: String,
}

impl Default for CustomGradients<'_> {
    fn default() -> Self {
        Self { ops: HashSet::new(), add: &|_| Ok(Vec::new()) }
    }
}
