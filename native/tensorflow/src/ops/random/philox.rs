//! Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
/// The key with which TensorFlow scrambles the seeds of stateless ops.
const SCRAMBLER: u64 = 0x0246_1E29_3EC8_F720;

/// A place in a stream of random blocks, each of four words.
#[derive(Clone, Copy)]
pub struct Philox {
    pub key: u64,
    pub counter: u128,
}

impl Philox {
    /// The stream of a stateful op.
    pub fn seeded([seed, seed2]: [u64; 2]) -> Self {
        Self { key: seed, counter: u128::from(seed2) << 64 }
    }

    /// The stream of a stateless op, whose seeds may differ in one bit from call to call.
    pub fn scrambled(seeds: [u64; 2]) -> Self {
        let [a, b, c, d] = Self::at(SCRAMBLER, seeds).block();
        Self::seeded([join(a, b), join(c, d)])
    }

    /// The counter has its low half first.
    pub fn at(key: u64, [low, high]: [u64; 2]) -> Self {
        Self { key, counter: u128::from(high) << 64 | u128::from(low) }
    }

    pub fn counter_halves(self) -> [u64; 2] {
        [self.counter as u64, (self.counter >> 64) as u64]
    }

    /// So many blocks further on.
    #[must_use]
    pub fn skip(self, blocks: u64) -> Self {
        Self { counter: self.counter.wrapping_add(blocks.into()), ..self }
    }

    pub fn words(self) -> Words {
        Words { next: self, block: [0; 4], used: 4 }
    }

    fn block(self) -> [u32; 4] {
        let mut key = [0, 32].map(|shift| (self.key >> shift) as u32);
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        for _ in 0..10 {
            let [p, q] = [0, 1].map(|i| MULTIPLIERS[i] * u64::from(words[2 * i]));
            let (high_p, high_q) = ((p >> 32) as u32, (q >> 32) as u32);
            words = [high_q ^ words[1] ^ key[0], q as u32, high_p ^ words[3] ^ key[1], p as u32];
            key = [0, 1].map(|i| key[i].wrapping_add(KEY_STEPS[i]));
        }
        words
    }
}

/// A stream, read word by word.
pub struct Words {
    next: Philox,
    block: [u32; 4],
    used: usize,
}

impl Words {
    pub fn word(&mut self) -> u32 {
        if self.used == self.block.len() {
            (self.block, self.next, self.used) = (self.next.block(), self.next.skip(1), 0);
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    /// Two words, the low one first.
    pub fn long(&mut self) -> u64 {
        join(self.word(), self.word())
    }

    /// A number in [0, 1), from the last bits of one word or, if that has too few, of two.
    pub fn fraction(&mut self, bits: u32) -> f64 {
        let source = if bits <= 32 { self.word().into() } else { self.long().rotate_left(32) };
        (source & ((1 << bits) - 1)) as f64 / (1u64 << bits) as f64
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
