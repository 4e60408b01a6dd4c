//! Keeps one copy of each large constant that passes derive, for all of a session's plans.
//!
//! Equal constants are found by their contents, so it does not matter which pass or op made them.
//! Back ends know a constant by its address, and thus pack or upload it once too.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, Weak};

use tenon_core::{DType, Graph, Node, Op, Result, Sizes, Storage, Tensor, lock, sweep};

/// Smaller constants take less memory than a plan's other parts.
const LEAST_BYTES: usize = 1024;

/// A hash reads so many pieces of a constant, spread evenly. A comparison settles the rest.
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 16;

/// The bytes of some large constants, by their addresses.
pub(crate) type Weights = HashMap<usize, usize>;

/// Those of the tensors that are large enough to be shared.
pub(crate) fn weigh<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Weights {
    let large = tensors.into_iter().filter(|tensor| tensor.byte_len() >= LEAST_BYTES);
    large.map(|tensor| (address(tensor), tensor.byte_len())).collect()
}

/// The tensors of a graph's `Const` nodes.
pub(crate) fn constants_of(graph: &Graph) -> impl Iterator<Item = &Tensor> {
    graph.nodes().iter().filter_map(constant)
}

fn constant(node: &Node) -> Option<&Tensor> {
    if let Op::Const(tensor) = &node.op { Some(tensor) } else { None }
}

fn address(tensor: &Tensor) -> usize {
    Arc::as_ptr(tensor.storage()).addr()
}

/// What equal constants agree in: their type, their shape, and a hash of some of their bytes.
type Key = (DType, Sizes, u64);

/// The derived constants that some plan still uses.
#[derive(Default)]
pub(crate) struct Constants {
    hasher: RandomState,
    known: Mutex<HashMap<Key, Vec<Weak<Storage>>>>,
}

impl Constants {
    /// The graph, with earlier copies in the place of its constants that are not `sources`.
    pub fn share(&self, graph: Arc<Graph>, sources: &Weights) -> Result<Arc<Graph>> {
        let earlier_copy = |node: &Node| {
            let tensor = constant(node).filter(|tensor| tensor.byte_len() >= LEAST_BYTES)?;
            (!sources.contains_key(&address(tensor))).then(|| self.find_or_add(tensor))?
        };
        let copies = Vec::from_iter(graph.nodes().iter().map(earlier_copy));
        if copies.iter().all(Option::is_none) {
            return Ok(graph);
        }
        // The rules are applied again, since facts hold on to the constants too.
        let mut shared = Graph::default();
        for (node, copy) in graph.nodes().iter().zip(copies) {
            shared.set_origins(node.origins.clone());
            shared.set_scope(node.scope);
            shared.add_node(copy.map_or_else(|| node.op.clone(), Op::Const), &node.inputs)?;
        }
        shared.outputs.clone_from(&graph.outputs);
        Ok(Arc::new(shared))
    }

    /// An equal tensor that is known; if there is none, this one becomes known.
    fn find_or_add(&self, tensor: &Tensor) -> Option<Tensor> {
        let pieces = tensor.bytes().chunks(SAMPLE_BYTES);
        let stride = pieces.len().div_ceil(SAMPLES);
        let hash = self.hasher.hash_one(Vec::from_iter(pieces.step_by(stride)));

        let mut known = lock(&self.known);
        sweep(&mut known, |similar| similar.iter().any(|weak| weak.strong_count() > 0));
        let similar = known.entry((tensor.dtype(), tensor.shape().into(), hash)).or_default();
        similar.retain(|weak| weak.strong_count() > 0);
        let revive = |weak: &Weak<Storage>| {
            Tensor::from_storage(tensor.dtype(), tensor.shape(), weak.upgrade()?).ok()
        };
        let equal = similar.iter().filter_map(revive).find(|other| other == tensor);
        if equal.is_none() {
            similar.push(Arc::downgrade(tensor.storage()));
        }
        equal
    }
}
