//! Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
//!
//! It is TensorFlow's random generator. Each value of a 128-bit counter gives, under a key, a
//! *block* of four random 32-bit *words*. Counting up gives a *stream* of blocks.

pub const WORDS_PER_BLOCK: usize = 4;

/// The paper's constants. The key's steps are the fractions of the golden ratio and of √3.
const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The key with which TensorFlow scrambles the seeds of stateless ops.
const SCRAMBLING_KEY: u64 = 0x0246_1E29_3EC8_F720;

/// Takes the number of blocks that a draw needs, and gives the position of the first.
pub type Reserve<'a> = &'a dyn Fn(u64) -> Philox;

/// A position in a stream of random blocks.
#[derive(Clone, Copy)]
pub struct Philox {
    pub key: u64,
    counter: u128,
}

impl Philox {
    /// The counter has its low half first.
    pub fn new(key: u64, [low, high]: [u64; 2]) -> Self {
        Self { key, counter: u128::from(high) << 64 | u128::from(low) }
    }

    /// The stream of a stateful op.
    pub fn seeded([first_seed, second_seed]: [u64; 2]) -> Self {
        Self::new(first_seed, [0, second_seed])
    }

    /// The stream of a stateless op. Its seeds are scrambled, since those of two calls often differ
    /// in just one bit.
    pub fn scrambled(seeds: [u64; 2]) -> Self {
        let words = Self::new(SCRAMBLING_KEY, seeds).block();
        Self::seeded([join(words[0], words[1]), join(words[2], words[3])])
    }

    /// The counter, with its low half first.
    pub fn counter_halves(self) -> [u64; 2] {
        [self.counter as u64, (self.counter >> 64) as u64]
    }

    /// The position so many blocks further on.
    #[must_use]
    pub fn skip(self, blocks: u64) -> Self {
        Self { counter: self.counter.wrapping_add(blocks.into()), ..self }
    }

    /// Reads the stream from this position on.
    pub fn words(self) -> Words {
        Words { next: self, block: [0; WORDS_PER_BLOCK], used: WORDS_PER_BLOCK }
    }

    fn block(self) -> [u32; WORDS_PER_BLOCK] {
        let mut key = [0, 32].map(|shift| (self.key >> shift) as u32);
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        for _ in 0..ROUNDS {
            let (low_0, high_0) = split(MULTIPLIERS[0] * u64::from(words[0]));
            let (low_1, high_1) = split(MULTIPLIERS[1] * u64::from(words[2]));
            words = [high_1 ^ words[1] ^ key[0], low_1, high_0 ^ words[3] ^ key[1], low_0];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        words
    }
}

/// Reads a stream word by word.
pub struct Words {
    /// The position after `block`.
    next: Philox,
    block: [u32; WORDS_PER_BLOCK],
    /// How many words of `block` have been read.
    used: usize,
}

impl Words {
    pub fn next_u32(&mut self) -> u32 {
        if self.used == WORDS_PER_BLOCK {
            self.block = self.next.block();
            self.next = self.next.skip(1);
            self.used = 0;
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    /// Two words, of which the first is the low one.
    pub fn next_u64(&mut self) -> u64 {
        join(self.next_u32(), self.next_u32())
    }

    /// A number in [0, 1) with so many bits after the point.
    ///
    /// They are the low bits of one word or, if that has too few, of two. Unlike in an integer, the
    /// first of the two is the high one.
    pub fn next_fraction(&mut self, bits: u32) -> f64 {
        let random = if bits <= u32::BITS {
            self.next_u32().into()
        } else {
            self.next_u64().rotate_left(u32::BITS)
        };
        let denominator = 1u64 << bits;
        (random & (denominator - 1)) as f64 / denominator as f64
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << u32::BITS | u64::from(low)
}

/// The low and the high word.
fn split(long: u64) -> (u32, u32) {
    (long as u32, (long >> u32::BITS) as u32)
}
