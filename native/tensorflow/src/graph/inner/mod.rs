//! Feeding and fetching *inner* nodes: those of the functions that a graph calls.
//!
//! An inner node's name is that of its call, a slash and its own, as in errors and profiles. Looking
//! it up gives it an id, which a request can use like any other. The graph itself never changes:
//! such a request is lowered from a private list of nodes, in which the calls are opened. A node
//! still counts as an inner one after gradients have inlined its call.
//!
//! | File | Its job |
//! |---|---|
//! | `listing` | the names of all inner nodes, and the search for one |
//! | `opening` | replacing calls by their nodes, for one request |
//! | `pruning` | leaving out the nodes that only control edges lead to, unless they have effects |
//! | `effects` | which nodes have effects |

mod effects;
mod listing;
mod opening;
mod pruning;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use tenon_core::{Endpoint, Request, Result, Shape, error, lock};
use tenon_formats::DataType;

use self::listing::{InnerNode, Listing, Scope, out_of_scope};
use self::opening::Opener;
use super::{Contents, Graph, new_inference};
use crate::Node;
use crate::function::NodeList;
use crate::node::{needed_ids, split_output_name};

/// The id of the first inner node that is looked up. No graph has so many nodes of its own.
const FIRST_ID: u32 = 1 << 30;

/// The inner nodes that have been looked up, in the order of their ids.
#[derive(Default)]
pub(super) struct InnerNodes {
    nodes: Vec<Arc<InnerNode>>,
    ids: HashMap<String, u32>,
}

impl InnerNodes {
    fn id_of(&mut self, node: InnerNode) -> u32 {
        *self.ids.entry(node.name.clone()).or_insert_with(|| {
            let id = FIRST_ID + self.nodes.len() as u32;
            self.nodes.push(Arc::new(node));
            id
        })
    }

    fn get(&self, id: u32) -> Option<Arc<InnerNode>> {
        self.nodes.get(id.checked_sub(FIRST_ID)? as usize).cloned()
    }
}

/// A request that names no inner node, with the nodes that its ids refer to.
pub(super) struct FlatRequest<'a> {
    pub nodes: Cow<'a, [Arc<Node>]>,
    pub request: Cow<'a, Request>,
}

/// What is known of an output before a run.
#[derive(Clone, Debug)]
pub struct OutputInfo {
    /// Its full name, with its index.
    pub name: String,
    /// Its type.
    pub data_type: DataType,
    /// As much of its shape as follows from the graph.
    pub shape: Shape,
}

impl Graph {
    /// The id by which a request names a node of the graph, or one inside a call.
    ///
    /// The name of the latter may lack its first parts, if no other name ends in the same way.
    /// Unless `within` is empty, only the nodes that those outputs need count, with their calls'.
    pub fn resolve(&self, name: &str, within: &[Endpoint]) -> Result<u32> {
        let contents = self.read();
        let own = contents.ids.get(name);
        if let Some(&id) = own
            && !Scope::new(&contents, within)?.contains(id)
        {
            return Err(out_of_scope(name));
        }
        let found = match own {
            Some(&id) if !contents.nodes[id as usize].is_inlined => return Ok(id),
            Some(_) => InnerNode { name: name.to_owned(), calls: Vec::new() },
            None => Listing::new(&contents, within)?.find(name)?,
        };
        Ok(lock(&self.inner_nodes).id_of(found))
    }

    /// As [`Self::resolve`], for the output named `node:index`, or `node` for its first.
    pub fn resolve_output(&self, name: &str, within: &[Endpoint]) -> Result<Endpoint> {
        let (name, index) = split_output_name(name);
        let output = Endpoint { node: self.resolve(name, within)?, index };
        // This checks the index.
        self.flatten(&self.read(), &fetching(output))?;
        Ok(output)
    }

    /// The full names of the nodes that a request can name. A call's nodes follow it. Unless
    /// `within` is empty, they are only the graph's nodes that those outputs need, with their calls'.
    pub fn resolvable_names(&self, within: &[Endpoint]) -> Result<Vec<String>> {
        Ok(Listing::new(&self.read(), within)?.into_names())
    }

    /// The full name of the node with an id, which may be that of an inner node.
    pub fn full_name(&self, id: u32) -> Result<String> {
        let inner = lock(&self.inner_nodes).get(id);
        match inner {
            Some(inner) => Ok(inner.name.clone()),
            None => Ok(self.node(id)?.name.clone()),
        }
    }

    /// Describes an output, which may be that of an inner node.
    pub fn describe_output(&self, output: Endpoint) -> Result<OutputInfo> {
        let name = format!("{}:{}", self.full_name(output.node)?, output.index);
        if output.node < FIRST_ID {
            let data_type = self.read().output_type(output)?;
            return Ok(OutputInfo { name, data_type, shape: self.output_shape(output)? });
        }

        let contents = self.read();
        let request = fetching(output);
        let FlatRequest { nodes, request } = self.flatten(&contents, &request)?;
        let output = request.fetches[0];
        let source = NodeList { nodes: &nodes, library: &contents.library };
        let data_type = source.node(output.node).output_type(output.index)?;
        Ok(OutputInfo { name, data_type, shape: new_inference().shape(source, output) })
    }

    /// The ids of the graph's placeholders that a request needs and does not feed.
    pub(crate) fn unfed_placeholders(&self, request: &Request) -> Result<Vec<u32>> {
        let contents = self.read();
        let FlatRequest { nodes, request } = self.flatten(&contents, request)?;
        let is_unfed_placeholder = |&node: &u32| {
            nodes[node as usize].is_placeholder()
                && !request.feeds.contains(&Endpoint { node, index: 0 })
        };
        let needed = needed_ids(&nodes, &request.feeds, &request.fetches, &request.targets);
        Ok(needed.into_iter().filter(is_unfed_placeholder).collect())
    }

    /// Checks a request, and opens the calls whose nodes it names. The graph's own nodes keep their
    /// ids.
    pub(super) fn flatten<'a>(
        &self,
        contents: &'a Contents,
        request: &'a Request,
    ) -> Result<FlatRequest<'a>> {
        let outputs = request.feeds.iter().chain(&request.fetches);
        let ids = outputs.map(|output| output.node).chain(request.targets.iter().copied());
        let inner_ids = Vec::from_iter(ids.filter(|&id| id >= FIRST_ID));
        if inner_ids.is_empty() {
            contents.check_request(request)?;
            return Ok(FlatRequest {
                nodes: (&contents.nodes).into(),
                request: Cow::Borrowed(request),
            });
        }

        let mut opener = Opener::new(contents)?;
        for id in inner_ids {
            let inner = lock(&self.inner_nodes).get(id);
            let inner = inner.ok_or_else(|| error!(OutOfRange, "the graph has no node {id}"))?;
            opener.expose(id, &inner)?;
        }
        let mut opened = opener.finish(request)?;
        pruning::prune(&mut opened, &contents.library)?;
        Ok(FlatRequest { nodes: opened.nodes.into(), request: Cow::Owned(opened.request) })
    }
}

fn fetching(output: Endpoint) -> Request {
    Request { fetches: vec![output], ..Request::default() }
}
