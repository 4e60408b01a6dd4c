//! The order of a shuffled dataset.
//!
//! TensorFlow draws each element from a buffer that slides over the input. Here the input is cut
//! into *windows* of the buffer's size, and each window is permuted. In both, an element comes less
//! than a buffer's size earlier than in the input, and a buffer that holds all elements can give
//! any order. But a window's permutation needs no memory, and gives any position directly. So seeds
//! give the same order each time, though not TensorFlow's.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tenon_core::{Bool, Environment, Fact, Result, Shape, Tensor, ensure, error};

use crate::inputs::unpack;
use crate::integers::int;
use crate::kernel::HostKernel;

/// These seeds ask for others that differ each time.
const UNSEEDED: [i64; 2] = [0, 0];

/// The rounds of a permutation. Each swaps a position with probability 1/2.
const ROUNDS: u64 = 32;

/// The object inside the variant that [`NewSeeds`] gives.
pub(super) struct Seeds {
    key: u64,
    reshuffles: bool,
    /// How many iterators have started on the datasets that these seeds shuffle.
    pub iterations: Arc<AtomicU64>,
}

impl Seeds {
    pub fn of(variant: &Tensor) -> Result<&Self> {
        let wrong = || error!(InvalidArgument, "the handle is not that of a seed generator");
        variant.object().ok_or_else(wrong)
    }
}

/// Takes two seeds and whether each pass over a dataset gets another order. It gives a variant for
/// a shuffle to take.
pub struct NewSeeds;

impl HostKernel for NewSeeds {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [seed, second_seed, reshuffles] = unpack(&inputs);
        ensure!(reshuffles.shape().is_empty(), "reshuffle must be a scalar, not {reshuffles}");
        let key = match [int(seed, "a seed")?, int(second_seed, "a seed")?] {
            // Each `RandomState` has keys of its own, which stem from the system's random source.
            UNSEEDED => RandomState::new().hash_one(()),
            [seed, second_seed] => mix(seed.cast_unsigned(), second_seed.cast_unsigned()),
        };
        let reshuffles = reshuffles.data::<Bool>()[0].get();
        Ok(vec![Tensor::from_object(Seeds { key, reshuffles, iterations: Arc::default() })])
    }

    /// As a constant, the result would carry its count of iterators from one run to the next.
    fn has_effects(&self) -> bool {
        true
    }
}

/// Maps the positions of a shuffled dataset to those of its input.
pub(super) struct Shuffle {
    key: u64,
    reshuffles: bool,
    window: u64,
}

impl Shuffle {
    pub fn new(seeds: &Seeds, window: u64) -> Self {
        Self { key: seeds.key, reshuffles: seeds.reshuffles, window }
    }

    /// Where the element at a position lies in an input of this length. The `epoch` tells one pass
    /// over the input from another.
    pub fn source_of(&self, position: u64, len: u64, epoch: u64) -> u64 {
        let key = if self.reshuffles { mix(self.key, epoch) } else { self.key };
        let offset = position % self.window;
        let window_start = position - offset;
        let window_len = self.window.min(len - window_start);
        window_start + permute(offset, window_len, mix(key, window_start))
    }
}

/// A permutation of `0..len` that the key chooses. It is the swap-or-not shuffle of Hoang, Morris
/// and Rogaway: each round pairs all positions up, and a coin says for each pair whether it swaps.
fn permute(mut position: u64, len: u64, key: u64) -> u64 {
    for round in 0..ROUNDS {
        let round_key = mix(key, round);
        // The two positions of a pair add up to the pivot, modulo the length.
        let pivot = round_key % len;
        let partner = if position <= pivot { pivot - position } else { len - (position - pivot) };
        if mix(round_key, position.max(partner)) & 1 == 1 {
            position = partner;
        }
    }
    position
}

/// A hash of two words.
pub(super) fn mix(first: u64, second: u64) -> u64 {
    split_mix(split_mix(first) ^ second)
}

/// What the generator `SplitMix64` gives in this state.
fn split_mix(state: u64) -> u64 {
    let word = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ (word >> 31)
}
