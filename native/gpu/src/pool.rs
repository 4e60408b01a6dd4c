//! Device memory that is kept for reuse, since drivers are slow to allocate and wait to free.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tenon_core::account::Charge;
use tenon_core::{Device, Error, MemoryUse, Result, error, lock};

/// Every block's size is a multiple of this.
const GRAIN: usize = 256;
/// How many sizes of block there are for each doubling, so that a block wastes at most an eighth.
const SIZES_PER_DOUBLING: usize = 8;
/// What a pool may reserve beyond twice the most that was ever in use.
const SLACK: usize = 64 << 20;

/// A driver's way to device memory.
pub trait Allocator {
    /// An allocation, which goes back to the driver when it is dropped.
    type Memory;

    /// New memory, or `None` if the device has too little left.
    fn allocate(&self, bytes: usize) -> Result<Option<Self::Memory>>;
}

/// Lends blocks of one device's memory to any number of threads.
///
/// Which block a request gets depends on which are free, not on the order that they came back in.
/// So a repeated run gets the same addresses. Dropping the pool frees all blocks that are not lent,
/// and the others are freed as they come back.
pub struct Pool<A: Allocator> {
    allocator: A,
    device: Device,
    limit: Option<usize>,
    state: Arc<Mutex<State<A::Memory>>>,
}

struct State<M> {
    free: BTreeMap<Key, Free<M>>,
    usage: MemoryUse,
    most_in_use: usize,
    /// Counts allocations and returns.
    clock: u64,
}

/// Orders blocks by size, and equal ones by age.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    bytes: usize,
    born: u64,
}

type Counted<M> = (M, Charge);

struct Free<M> {
    memory: Counted<M>,
    since: u64,
    returned_at: Instant,
}

/// Memory on loan from a [`Pool`].
pub struct Block<M> {
    /// Present until the block is dropped.
    memory: Option<Counted<M>>,
    key: Key,
    home: Weak<Mutex<State<M>>>,
}

impl<A: Allocator> Pool<A> {
    /// An empty pool that never reserves more than `limit` bytes.
    pub fn new(allocator: A, device: Device, limit: Option<usize>) -> Self {
        let state =
            State { free: BTreeMap::new(), usage: MemoryUse::default(), most_in_use: 0, clock: 0 };
        Self { allocator, device, limit, state: Arc::new(Mutex::new(state)) }
    }

    /// A block of at least this size, with any contents; or `ResourceExhausted`.
    pub fn allocate(&self, bytes: usize) -> Result<Block<A::Memory>> {
        let mut state = lock(&self.state);
        let (least, usual) = block_sizes(bytes).ok_or_else(|| self.exhausted(bytes, &state))?;
        let fitting = Key { bytes: least, born: 0 }..=Key { bytes: usual, born: u64::MAX };
        let reused = state.free.extract_if(fitting, |_, _| true).next();
        let (key, memory) = match reused {
            Some((key, free)) => (key, free.memory),
            None => {
                let grown = self.grow(&mut state, least, usual)?;
                grown.ok_or_else(|| self.exhausted(bytes, &state))?
            }
        };
        state.usage.in_use += key.bytes;
        state.most_in_use = state.most_in_use.max(state.usage.in_use);
        Ok(Block { memory: Some(memory), key, home: Arc::downgrade(&self.state) })
    }

    /// How much is lent and reserved.
    pub fn usage(&self) -> MemoryUse {
        lock(&self.state).usage
    }

    /// Frees the blocks that have been unused for this long.
    pub fn trim(&self, unused_for: Duration) {
        let mut state = lock(&self.state);
        let is_old = |_: &Key, free: &mut Free<_>| free.returned_at.elapsed() >= unused_for;
        let old = Vec::from_iter(state.free.extract_if(.., is_old));
        state.usage.reserved -= old.iter().map(|(key, _)| key.bytes).sum::<usize>();
        // A driver may wait for the device before it frees, and runs need the lock meanwhile.
        drop(state);
    }

    /// Takes a block of the usual size from the driver. If that fails, frees all unused blocks
    /// and settles for the least size.
    fn grow(
        &self,
        state: &mut State<A::Memory>,
        least: usize,
        usual: usize,
    ) -> Result<Option<(Key, Counted<A::Memory>)>> {
        let limit = self.limit.unwrap_or(usize::MAX);
        let needed = state.most_in_use.max(state.usage.in_use.saturating_add(usual));
        let ceiling = needed.saturating_mul(2).saturating_add(SLACK).min(limit);
        for (bytes, kept) in [(usual, ceiling.saturating_sub(usual)), (least, 0)] {
            state.shrink_to(kept);
            if bytes <= limit - state.usage.reserved
                && let Some(memory) = self.allocator.allocate(bytes)?
            {
                state.clock += 1;
                state.usage.reserved += bytes;
                state.usage.peak = state.usage.peak.max(state.usage.reserved);
                return Ok(Some((
                    Key { bytes, born: state.clock },
                    (memory, Charge::on_gpu(bytes)),
                )));
            }
        }
        Ok(None)
    }

    fn exhausted(&self, bytes: usize, state: &State<A::Memory>) -> Error {
        let (device, in_use) = (self.device, state.usage.in_use);
        let why = match self.limit {
            Some(limit) if bytes.saturating_add(GRAIN) > limit - in_use => {
                format!("the limit is {limit} bytes; raise it")
            }
            _ => "the device has too little left; stop other work on it".to_owned(),
        };
        error!(
            ResourceExhausted,
            "{device} is out of memory: {bytes} bytes were asked for, {in_use} are in use, \
             and {why}, close tensors, or use smaller batches"
        )
    }
}

impl<M> State<M> {
    /// Frees the blocks that have been unused for longest, until this much is reserved.
    fn shrink_to(&mut self, reserved: usize) {
        if self.usage.reserved <= reserved {
            return;
        }
        let mut unused = Vec::from_iter(self.free.iter().map(|(&key, free)| (free.since, key)));
        unused.sort_unstable();
        for (_, key) in unused {
            if self.usage.reserved > reserved {
                self.free.remove(&key);
                self.usage.reserved -= key.bytes;
            }
        }
    }
}

impl<M> Block<M> {
    /// Its size, which may be more than was asked for.
    pub fn bytes(&self) -> usize {
        self.key.bytes
    }
}

impl<M> Deref for Block<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.memory.as_ref().expect("a block has its memory until it is dropped").0
    }
}

impl<M> Drop for Block<M> {
    fn drop(&mut self) {
        if let (Some(memory), Some(home)) = (self.memory.take(), self.home.upgrade()) {
            let mut state = lock(&home);
            state.clock += 1;
            state.usage.in_use -= self.key.bytes;
            let since = state.clock;
            state.free.insert(self.key, Free { memory, since, returned_at: Instant::now() });
        }
    }
}

/// The least size of a block that holds these bytes, and the next of the sizes that blocks share.
fn block_sizes(bytes: usize) -> Option<(usize, usize)> {
    let least = bytes.max(1).checked_next_multiple_of(GRAIN)?;
    let step = ((1 << least.ilog2()) / SIZES_PER_DOUBLING).max(GRAIN);
    Some((least, least.checked_next_multiple_of(step)?))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use tenon_core::ErrorKind;

    use super::*;

    const MIB: usize = 1 << 20;

    /// A device that only keeps accounts.
    #[derive(Default)]
    struct Card {
        size: usize,
        taken: Cell<usize>,
        allocations: Cell<usize>,
    }

    struct Loan {
        card: Rc<Card>,
        bytes: usize,
        number: usize,
    }

    impl Allocator for Rc<Card> {
        type Memory = Loan;

        fn allocate(&self, bytes: usize) -> Result<Option<Loan>> {
            Ok((bytes <= self.size - self.taken.get()).then(|| {
                self.taken.update(|taken| taken + bytes);
                self.allocations.update(|count| count + 1);
                Loan { card: self.clone(), bytes, number: self.allocations.get() }
            }))
        }
    }

    impl Drop for Loan {
        fn drop(&mut self) {
            self.card.taken.update(|taken| taken - self.bytes);
        }
    }

    fn pool(size: usize, limit: Option<usize>) -> (Rc<Card>, Pool<Rc<Card>>) {
        let card = Rc::new(Card { size, ..Card::default() });
        (card.clone(), Pool::new(card, Device::Gpu(1), limit))
    }

    #[test]
    fn a_repeated_run_gets_the_same_blocks_whatever_order_they_came_back_in() {
        let (card, pool) = pool(usize::MAX, None);
        for turn in 0..5 {
            let mut blocks = [1000, 0, 1000, MIB, 1000].map(|bytes| pool.allocate(bytes).unwrap());
            assert_eq!(blocks.each_ref().map(|block| block.number), [1, 2, 3, 4, 5]);
            blocks.rotate_left(turn);
        }
        let reserved = card.taken.get();
        assert_eq!(pool.usage(), MemoryUse { in_use: 0, reserved, peak: reserved });
    }

    #[test]
    fn changing_sizes_neither_hoard_memory_nor_allocate_each_time() {
        let (card, pool) = pool(usize::MAX, None);
        for bytes in (1..=4096).map(|step| step * MIB / 4) {
            let size = pool.allocate(bytes).unwrap().bytes();
            assert!(bytes <= size && size <= bytes + bytes / 8);
        }
        assert!(pool.usage().peak <= 2 * 1024 * MIB + SLACK);
        assert!(card.allocations.get() < 100);
    }

    #[test]
    fn unused_blocks_make_room_and_the_last_byte_can_be_had() {
        let room = 9 * MIB + GRAIN;
        for (_, pool) in [pool(room, None), pool(usize::MAX, Some(room))] {
            drop([3 * MIB, 5 * MIB].map(|bytes| pool.allocate(bytes).unwrap()));
            let number = pool.allocate(room).unwrap().number;
            assert_eq!(pool.allocate(room).unwrap().number, number);
            assert_eq!(pool.usage().peak, room);
        }
    }

    #[test]
    fn running_out_gives_the_sizes_and_harms_nothing() {
        let limited = (pool(usize::MAX, Some(4096)), "the limit is 4096 bytes");
        for ((_, pool), why) in [limited, (pool(4096, None), "the device has too little left")] {
            let held = pool.allocate(2048).unwrap();
            for bytes in [3000, usize::MAX / 2, usize::MAX] {
                let error = pool.allocate(bytes).err().unwrap();
                assert_eq!(error.kind(), ErrorKind::ResourceExhausted);
                let sizes = format!("{bytes} bytes were asked for, 2048 are in use, and {why}");
                assert!(error.message().contains(&sizes), "{error}");
            }
            drop(held);
            assert!(pool.allocate(3000).is_ok());
        }
    }

    #[test]
    fn a_block_that_outlives_its_pool_holds_only_itself() {
        let (card, pool) = pool(usize::MAX, None);
        let survivor = pool.allocate(512).unwrap();
        drop(pool.allocate(MIB));
        drop(pool);
        assert_eq!(card.taken.get(), 512);
        drop(survivor);
        assert_eq!(card.taken.get(), 0);
    }
}
