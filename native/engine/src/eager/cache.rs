//! The plans of the ops that have run eagerly: a cache that keeps the recently used.

use std::collections::HashMap;
use std::sync::Arc;

use tenon_core::Device;
use tenon_runtime::Call;
use tenon_tensorflow::{Declaration, Node, OpSpec, Operand};

/// How many plans are kept. A step of training needs a few for each variable.
const MOST_PLANS: usize = 4096;

/// A full cache drops the older half of its plans, so that an insertion is cheap on average.
const PLANS_AFTER_EVICTION: usize = MOST_PLANS / 2;

/// What runs an op on any inputs of the same types.
pub(super) struct CompiledOp {
    pub call: Call,
    pub node: Arc<Node>,
    pub calls_functions: bool,
    /// The GPU that the op names, if it can be used.
    pub named_gpu: Option<Device>,
}

struct Entry {
    key: OpSpec<Operand>,
    compiled: Arc<CompiledOp>,
    last_use: u64,
}

/// Plans by the hash of their key. Of two keys with one hash, the later replaces the other.
///
/// What is removed is returned, for the caller to free once it has unlocked the cache.
#[derive(Default)]
pub(super) struct OpCache {
    entries: HashMap<u64, Entry>,
    uses: u64,
}

impl OpCache {
    pub fn get(&mut self, hash: u64, key: &OpSpec<Operand>) -> Option<Arc<CompiledOp>> {
        let entry = self.entries.get_mut(&hash).filter(|entry| entry.key == *key)?;
        self.uses += 1;
        entry.last_use = self.uses;
        Some(entry.compiled.clone())
    }

    /// Adds a plan, and returns those that have made room for it.
    pub fn insert(
        &mut self,
        hash: u64,
        key: OpSpec<Operand>,
        compiled: Arc<CompiledOp>,
    ) -> Vec<Arc<CompiledOp>> {
        self.uses += 1;
        self.entries.insert(hash, Entry { key, compiled, last_use: self.uses });
        if self.entries.len() <= MOST_PLANS {
            return Vec::new();
        }

        let mut last_uses = Vec::from_iter(self.entries.values().map(|entry| entry.last_use));
        let evicted_count = last_uses.len() - PLANS_AFTER_EVICTION;
        let oldest_kept = *last_uses.select_nth_unstable(evicted_count).1;
        self.remove(|entry| entry.last_use < oldest_kept)
    }

    pub fn remove_users_of(&mut self, declaration: &Declaration) -> Vec<Arc<CompiledOp>> {
        let is_it =
            |operand: &Operand| matches!(operand, Operand::Handle(used) if **used == *declaration);
        self.remove(|entry| entry.key.flat_inputs().any(is_it))
    }

    fn remove(&mut self, is_chosen: impl Fn(&Entry) -> bool) -> Vec<Arc<CompiledOp>> {
        let removed = self.entries.extract_if(|_, entry| is_chosen(entry));
        removed.map(|(_, entry)| entry.compiled).collect()
    }
}
