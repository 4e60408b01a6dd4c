//! The plans of the ops that have run eagerly: a cache that keeps the recently used.

use std::collections::{BTreeSet, HashMap};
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
    /// For each output, the input whose handle it passes on, if any. A run gives the others.
    pub passed_handles: Vec<Option<usize>>,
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
    /// The name of each variable or table that a plan uses, with the hash of that plan.
    users: BTreeSet<(String, u64)>,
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
        self.users.extend(state_names(&key).map(|name| (name.to_owned(), hash)));
        self.entries.insert(hash, Entry { key, compiled, last_use: self.uses });
        if self.entries.len() <= MOST_PLANS {
            return Vec::new();
        }

        let mut last_uses = Vec::from_iter(self.entries.values().map(|entry| entry.last_use));
        let evicted_count = last_uses.len() - PLANS_AFTER_EVICTION;
        let oldest_kept = *last_uses.select_nth_unstable(evicted_count).1;
        let old = self.entries.iter().filter(|(_, entry)| entry.last_use < oldest_kept);
        self.remove(old.map(|(&hash, _)| hash).collect())
    }

    pub fn remove_users_of(&mut self, declaration: &Declaration) -> Vec<Arc<CompiledOp>> {
        let name = declaration.state_name();
        let users = self.users.range((name.to_owned(), u64::MIN)..=(name.to_owned(), u64::MAX));
        self.remove(users.map(|&(_, hash)| hash).collect())
    }

    fn remove(&mut self, hashes: Vec<u64>) -> Vec<Arc<CompiledOp>> {
        let mut removed = Vec::new();
        for hash in hashes {
            let Some(entry) = self.entries.remove(&hash) else { continue };
            for name in state_names(&entry.key) {
                self.users.remove(&(name.to_owned(), hash));
            }
            removed.push(entry.compiled);
        }
        removed
    }
}

/// The variables and tables among an op's inputs.
fn state_names(key: &OpSpec<Operand>) -> impl Iterator<Item = &str> {
    key.flat_inputs().filter_map(|operand| match operand {
        Operand::Handle(declaration) => Some(declaration.state_name()),
        _ => None,
    })
}
