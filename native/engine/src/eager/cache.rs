//! The plans of the ops that have run eagerly: a cache that keeps the recently used.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tenon_core::Device;
use tenon_runtime::Call;
use tenon_tensorflow::{Declaration, Node, OpSpec, Operand};

/// How many plans are kept. A step of training needs a few for each variable.
const MOST_PLANS: usize = 4096;

/// How many random streams are kept whose plans have gone. A stream that is dropped starts again
/// from its seeds, so these are kept much longer than plans.
const MOST_IDLE_STREAMS: usize = 4 * MOST_PLANS;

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

/// What has made room for a plan.
#[derive(Default)]
pub(super) struct Evicted {
    _plans: Vec<Arc<CompiledOp>>,
    /// The names of the streams that are to be freed.
    pub streams: Vec<String>,
}

/// Plans by the hash of their key. Of two keys with one hash, the later replaces the other.
///
/// What is removed is returned, for the caller to free once it has unlocked the cache.
#[derive(Default)]
pub(super) struct OpCache {
    entries: HashMap<u64, Entry>,
    /// The name of each variable or table that a plan uses, with the hash of that plan.
    users: BTreeSet<(String, u64)>,
    /// The names of the streams whose plans have gone, each with the time of its last use.
    idle_streams: HashMap<String, u64>,
    uses: u64,
}

impl OpCache {
    pub fn get(&mut self, hash: u64, key: &OpSpec<Operand>) -> Option<Arc<CompiledOp>> {
        let entry = self.entries.get_mut(&hash).filter(|entry| entry.key == *key)?;
        self.uses += 1;
        entry.last_use = self.uses;
        Some(entry.compiled.clone())
    }

    pub fn insert(
        &mut self,
        hash: u64,
        key: OpSpec<Operand>,
        compiled: Arc<CompiledOp>,
    ) -> Evicted {
        self.uses += 1;
        self.users.extend(state_names(&key).map(|name| (name.to_owned(), hash)));
        self.idle_streams.remove(compiled.node.name());
        self.entries.insert(hash, Entry { key, compiled, last_use: self.uses });
        if self.entries.len() <= MOST_PLANS {
            return Evicted::default();
        }

        let old = older_half(self.entries.iter().map(|(&hash, entry)| (entry.last_use, hash)));
        for Entry { key, compiled, last_use } in old.iter().map(|hash| &self.entries[hash]) {
            // The state of a variable or in a function is the program's, and is never dropped.
            if key.is_stateful() && !compiled.calls_functions && state_names(key).next().is_none() {
                self.idle_streams.insert(compiled.node.name().to_owned(), *last_use);
            }
        }
        Evicted { _plans: self.remove(old), streams: self.evict_streams() }
    }

    fn evict_streams(&mut self) -> Vec<String> {
        if self.idle_streams.len() <= MOST_IDLE_STREAMS {
            return Vec::new();
        }
        let old = older_half(self.idle_streams.iter().map(|(name, &time)| (time, name.clone())));
        for name in &old {
            self.idle_streams.remove(name);
        }
        old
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

/// Of items with the time of their last use, the older half. Evicting so many at once makes an
/// insertion cheap on average.
fn older_half<T: Ord>(items: impl Iterator<Item = (u64, T)>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.truncate(items.len() / 2);
    items.into_iter().map(|(_, item)| item).collect()
}

/// The variables and tables among an op's inputs.
fn state_names(key: &OpSpec<Operand>) -> impl Iterator<Item = &str> {
    key.flat_inputs().filter_map(|operand| match operand {
        Operand::Handle(declaration) => Some(declaration.state_name()),
        _ => None,
    })
}
