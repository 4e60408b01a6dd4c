//! Handles of the resources that only host kernels use, such as tokenizers and decision forests.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use tenon_core::{Result, error};

use super::lowered::missing_input;
use super::{Context, Lowered};

/// What a node has declared: a description from which kernels find or make the resource.
#[derive(Clone)]
pub struct Resource {
    /// The name under which a session keeps it.
    pub name: String,
    declaration: Arc<dyn Any + Send + Sync>,
}

impl Resource {
    pub fn new(name: String, declaration: impl Any + Send + Sync) -> Self {
        Self { name, declaration: Arc::new(declaration) }
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Context<'_> {
    /// The declaration of the resource that an input is a handle of. `kind` names `T` in an error.
    pub fn resource<T: Any + Send + Sync>(&self, position: usize, kind: &str) -> Result<Arc<T>> {
        let declaration = match self.lowered(position) {
            Lowered::Resource(resource) => resource.declaration.clone().downcast().ok(),
            Lowered::Missing => return Err(missing_input()),
            // Shape inference has a tensor stand in for the output of a node that failed.
            Lowered::Value(_) if !self.is_for_run() => return Err(missing_input()),
            _ => None,
        };
        declaration.ok_or_else(|| error!(InvalidArgument, "input {position} is not {kind}"))
    }
}
