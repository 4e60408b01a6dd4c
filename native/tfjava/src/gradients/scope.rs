//! The scope that names the nodes of a custom gradient.

use std::collections::HashSet;
use std::iter;
use std::sync::{Arc, Mutex};

use tenon_engine::{Result, lock};

use crate::graph::GraphHandle;
use crate::javacpp::Ptr;

/// A prefix for names in a graph.
///
/// Java also derives scopes with a device or with control dependencies, but never applies those to
/// a node. So they are the same scope here.
#[derive(Clone)]
pub struct Scope {
    pub graph: Ptr<GraphHandle>,
    prefix: String,
    /// The names that it and its relatives have given out, which the graph may not have yet.
    given_names: Arc<Mutex<HashSet<String>>>,
}

impl Scope {
    pub fn new(graph: Ptr<GraphHandle>, prefix: &str) -> Self {
        Self { graph, prefix: prefix.to_owned(), given_names: Arc::default() }
    }

    pub fn child(&self, name: &str) -> Self {
        Self { prefix: format!("{}/{name}", self.prefix), ..self.clone() }
    }

    /// The first free one of `prefix/name`, `prefix/name_1` and so on.
    pub fn unique_name(&self, name: &str) -> Result<String> {
        let graph = self.graph.get()?.graph();
        let mut given_names = lock(&self.given_names);

        let plain = format!("{}/{name}", self.prefix);
        let numbered = (1..).map(|number| format!("{plain}_{number}"));
        let mut candidates = iter::once(plain.clone()).chain(numbered);
        let free =
            candidates.find(|name| graph.id(name).is_none() && given_names.insert(name.clone()));
        Ok(free.expect("the numbers do not end"))
    }
}
