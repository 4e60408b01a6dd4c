//! The calls that a session keeps, within bounds: those that were used longest ago go first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tenon_core::{Request, heap, lock};

use crate::call::Call;
use crate::constants::Weights;
use crate::janitor::Tidy;

/// How many calls are kept at most.
const MOST_CALLS: usize = 256;

/// How many are kept whatever they weigh, so that a program's few requests never recompile.
const LEAST_CALLS: usize = 4;

/// The other calls may take this many bytes, and twice those of the weights that they are made from.
const SPARE_BYTES: usize = 128 << 20;

/// About what a node takes in a program's graphs and its plan.
const NODE_BYTES: usize = 1024;

/// What a call's latest program holds.
#[derive(Default)]
pub(crate) struct Footprint {
    pub nodes: usize,
    /// The model's own constants and variables, which stay when the call goes.
    pub sources: Weights,
    /// The constants that passes have made, which other calls may share.
    pub derived: Weights,
}

/// A session's calls, by their requests.
#[derive(Default)]
pub(crate) struct Cache(Mutex<State>);

#[derive(Default)]
struct State {
    entries: HashMap<Request, Entry>,
    /// Counts the lookups.
    clock: u64,
}

struct Entry {
    call: Arc<Call>,
    used_at: u64,
}

impl Entry {
    /// Whether a caller runs it, or refers to it weakly in order to run it again.
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.call) > 1 || Arc::weak_count(&self.call) > 0
    }
}

impl Cache {
    /// The call for a request, which is made if there is none.
    #[inline]
    pub fn call(&self, request: Request) -> Arc<Call> {
        let mut state = lock(&self.0);
        state.clock += 1;
        let now = state.clock;
        let new = |request: &Request| Entry { call: Arc::new(Call::new(request)), used_at: now };
        let entry = state.entries.entry(request).or_insert_with_key(new);
        entry.used_at = now;
        entry.call.clone()
    }

    /// All calls, in no order.
    pub fn all(&self) -> Vec<Arc<Call>> {
        lock(&self.0).entries.values().map(|entry| entry.call.clone()).collect()
    }

    /// Drops the calls that are beyond the bounds, unless they are held.
    pub fn evict(&self) {
        let mut state = lock(&self.0);
        let mut candidates = Vec::from_iter(state.entries.values().filter(|it| !it.is_held()));
        candidates.sort_unstable_by_key(|entry| Reverse(entry.used_at));

        let mut seen = HashSet::new();
        let mut unseen_bytes = |weights: &Weights| -> usize {
            weights.iter().filter(|(address, _)| seen.insert(**address)).map(|it| it.1).sum()
        };
        let (mut taken, mut allowed) = (0, SPARE_BYTES);
        let first_beyond = candidates.iter().enumerate().find(|(position, entry)| {
            let footprint = lock(&entry.call.footprint);
            allowed += 2 * unseen_bytes(&footprint.sources);
            let own_bytes = unseen_bytes(&footprint.derived) + footprint.nodes * NODE_BYTES;
            // What the latest calls hold stays anyway, so sharing it costs the others nothing.
            if *position >= LEAST_CALLS {
                taken += own_bytes;
            }
            *position >= MOST_CALLS || taken > allowed
        });
        let Some(latest) = first_beyond.map(|(_, entry)| entry.used_at) else { return };
        let is_evicted =
            |_: &Request, entry: &mut Entry| entry.used_at <= latest && !entry.is_held();
        let evicted = Vec::from_iter(state.entries.extract_if(is_evicted));
        // Freeing their weights takes a while, and other callers need the lock.
        drop(state);
        let nodes: usize = evicted.iter().map(|(_, it)| lock(&it.call.footprint).nodes).sum();
        heap::note_freed(nodes * NODE_BYTES);
    }
}

impl Tidy for Cache {
    fn tidy(&self) {
        let calls = self.all();
        let is_overfull = calls.len() > MOST_CALLS;
        calls.into_iter().for_each(|call| call.tidy());
        // Compiling evicts, but calls may also be made and let go without ever running.
        if is_overfull {
            self.evict();
        }
    }
}
