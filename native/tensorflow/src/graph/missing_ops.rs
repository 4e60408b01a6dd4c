//! Listing the ops that a request needs and Tenon lacks, without feeds and without a run.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tenon_core::{Request, Result};
use tenon_formats::DataType;

use super::{Graph, rules_with};
use crate::function::{Library, NodeList};
use crate::node::needed_ids;
use crate::{Node, lower, ops};

/// An op that Tenon lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MissingOp {
    /// The op's name.
    pub op: String,
    /// The name of a type, if Tenon lacks the op only for that type.
    pub data_type: Option<String>,
}

impl Graph {
    /// The ops that a request may need, in any branch or function, and that Tenon does not have.
    pub fn missing_ops(&self, request: &Request) -> Result<BTreeSet<MissingOp>> {
        let contents = self.read();
        let flat = self.flatten(&contents, request)?;
        let request = &*flat.request;
        let source = NodeList { nodes: &flat.nodes, library: &contents.library };

        let mut search = Search {
            library: &contents.library,
            pending: Vec::new(),
            visited_functions: HashSet::new(),
            missing: BTreeSet::new(),
        };
        let needed = needed_ids(source.nodes, &request.feeds, &request.fetches, &request.targets);
        search.schedule(source.nodes, needed);
        while let Some(node) = search.pending.pop() {
            search.visit(&node)?;
        }
        for &feed in &request.feeds {
            let node = source.node(feed.node);
            search.check_type(node, node.output_type(feed.index)?);
        }

        // The search finds only the types that Tenon lacks altogether. Whether an op takes one of
        // the other types shows only when its rule runs, so the request is also lowered for its
        // shapes.
        let mut missing = search.missing;
        let rules = rules_with(Arc::default());
        for (op, dtype) in lower::refused_types(source, rules, request) {
            missing.insert(MissingOp { op, data_type: Some(dtype.to_string()) });
        }
        Ok(missing)
    }
}

/// A search through the needed nodes and the functions that they call.
struct Search<'a> {
    library: &'a Library,
    pending: Vec<Arc<Node>>,
    visited_functions: HashSet<String>,
    missing: BTreeSet<MissingOp>,
}

impl Search<'_> {
    fn schedule(&mut self, nodes: &[Arc<Node>], ids: BTreeSet<u32>) {
        self.pending.extend(ids.into_iter().map(|id| nodes[id as usize].clone()));
    }

    fn visit(&mut self, node: &Node) -> Result<()> {
        let calls = if ops::rule(&node.op).is_some() {
            node.function_attrs()
                .map(|function| (function.name.as_str(), &function.attrs))
                .collect()
        } else if self.library.function(&node.op).is_some() {
            vec![(node.op(), &node.attrs)]
        } else {
            self.missing.insert(MissingOp { op: node.op.clone(), data_type: None });
            return Ok(());
        };

        // A call only passes on what the nodes of its function give, so a missing type is reported
        // for those nodes and not for the call.
        if calls.is_empty() {
            for &output_type in &node.output_types {
                self.check_type(node, output_type);
            }
        }
        for (name, attrs) in calls {
            if self.visited_functions.insert(name.to_owned())
                && let Some(function) = self.library.function(name)
            {
                let body = function.instantiate(attrs, self.library)?;
                let needed = needed_ids(&body.nodes, &body.arguments, &body.results, &body.effects);
                self.schedule(&body.nodes, needed);
            }
        }
        Ok(())
    }

    /// Lists a node's op if it gives a type of which Tenon has no tensors.
    fn check_type(&mut self, node: &Node, output_type: DataType) {
        let is_tensor = ![DataType::RESOURCE, DataType::UNKNOWN].contains(&output_type);
        if is_tensor && output_type.dtype().is_err() {
            let data_type = Some(output_type.to_string());
            self.missing.insert(MissingOp { op: node.op.clone(), data_type });
        }
    }
}
