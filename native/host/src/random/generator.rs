//! The stream of random numbers that a session keeps for a stateful random op, and how runs share
//! it. A stream is a sequence of *blocks* of four random words, and a `Philox` is a position in it.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tenon_core::{Resource, Staged, Transaction};

use super::philox::{Philox, Words};

/// These seeds ask for others that differ in each session.
const UNSEEDED: [u64; 2] = [0, 0];

/// A stream, and how much of it has been handed out.
#[derive(Default)]
pub struct Generator {
    start: OnceLock<Philox>,
    used_blocks: AtomicU64,
}

impl Resource for Generator {
    /// The start is worked out anew. So a fork repeats a seeded stream, but not an unseeded one.
    fn fork(&self) -> Self {
        Self { start: OnceLock::new(), used_blocks: self.used_blocks.load(Relaxed).into() }
    }
}

impl Generator {
    /// Reserves so many blocks for a run, and returns the position of the first.
    pub fn reserve(self: &Arc<Self>, run: &Transaction, seeds: [u64; 2], blocks: u64) -> Philox {
        let first = self.used_blocks.fetch_add(blocks, Relaxed);

        // With seeds, a failed run must not change what later runs draw, so its transaction records
        // the blocks in order to give them back. Without seeds nobody could tell the difference.
        if seeds != UNSEEDED {
            let begin = || Reservation { generator: self.clone(), blocks: first..first };
            run.change(self, begin, |reservation| {
                reservation.blocks.end = reservation.blocks.end.wrapping_add(blocks);
            });
        }

        let seed = || Philox::seeded(if seeds == UNSEEDED { random_seeds() } else { seeds });
        self.start.get_or_init(seed).skip(first)
    }
}

/// A stream that differs in every call, for an op that takes no seed.
pub fn unseeded_words() -> Words {
    Philox::seeded(random_seeds()).words()
}

/// Each `RandomState` has keys of its own, which stem from the system's random source.
fn random_seeds() -> [u64; 2] {
    [0, 1].map(|half| RandomState::new().hash_one(half))
}

/// The blocks that a run has taken from a generator.
///
/// They are taken at once, not at the commit, so that no two runs get the same numbers. A run that
/// fails gives them back, unless another run has drawn since its first block.
struct Reservation {
    generator: Arc<Generator>,
    blocks: Range<u64>,
}

impl Staged for Reservation {
    fn commit(mut self: Box<Self>) {
        // An empty range leaves `drop` nothing to give back.
        self.blocks.start = self.blocks.end;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let Range { start, end } = self.blocks;
        self.generator.used_blocks.compare_exchange(end, start, Relaxed, Relaxed).ok();
    }
}
