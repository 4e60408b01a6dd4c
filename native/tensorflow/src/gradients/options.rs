//! What a program can ask of a backward pass, such as to supply the gradients of some ops itself.

use std::collections::HashSet;

use tenon_core::{Endpoint, Result};

/// How gradients are added. By default they are Tenon's own, for feeds of the declared shapes.
pub struct GradientOptions<'a> {
    /// Whether they must also hold for feeds of other sizes than the placeholders declare.
    pub ignores_declared_sizes: bool,
    /// The ops whose gradients the program supplies, in place of Tenon's own.
    pub custom_ops: HashSet<String>,
    /// Adds the nodes for one request, and returns the gradient of each input that gets one. It is
    /// called on the thread that has asked for the gradients, with the graph unlocked.
    pub add_custom: &'a dyn Fn(&GradientRequest) -> Result<Vec<Option<Endpoint>>>,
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

impl Default for GradientOptions<'_> {
    fn default() -> Self {
        Self {
            ignores_declared_sizes: false,
            custom_ops: HashSet::new(),
            add_custom: &|_| Ok(Vec::new()),
        }
    }
}
