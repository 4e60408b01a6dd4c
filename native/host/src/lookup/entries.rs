//! The map of a table's entries, whose memory is charged to its session. `account::admit` fails if
//! more bytes would exceed the session's memory limit, and a `Charge` counts bytes against that
//! limit for as long as it lives.

use std::collections::HashMap;
use std::ops::Deref;

use tenon_core::account::{self, Charge};
use tenon_core::{Result, error};

/// The bytes of a key or a value of any type, also called a row.
type Bytes = Box<[u8]>;

/// What the map's own array takes for each entry that it has room for. It has a control byte beside
/// each slot, and leaves an eighth of its slots empty.
const BYTES_PER_CAPACITY: usize = ((size_of::<(Bytes, Bytes)>() + 1) * 8).div_ceil(7);

/// A map gives slots back once it has so many for each entry.
const MOST_SLOTS_PER_ENTRY: usize = 8;

/// Keys with their values. Reads go straight to the map, and changes go through methods that
/// keep the charge right.
pub(super) struct Entries {
    map: HashMap<Bytes, Bytes>,
    /// The heap memory of all keys and values.
    row_bytes: usize,
    /// The bytes of the longest key that it has ever had.
    longest_key: usize,
    charge: Charge,
}

impl Entries {
    pub fn new() -> Self {
        Self { map: HashMap::new(), row_bytes: 0, longest_key: 0, charge: Charge::empty_on_host() }
    }

    /// The same entries in memory of their own, if the session can afford it.
    pub fn duplicate(&self) -> Result<Self> {
        let mut copy = Self::new();
        copy.reserve(self.len())?;
        for (key, value) in self.iter() {
            copy.insert(key, value)?;
        }
        Ok(copy)
    }

    /// No key has more bytes.
    pub fn longest_key(&self) -> usize {
        self.longest_key
    }

    /// Makes room for so many more keys, if the session can afford it.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        let count = self.map.len().saturating_add(more);
        if count > self.map.capacity() {
            // The old slots live until the new ones are filled, which are at least twice as many.
            let capacity = count.max(2 * self.map.capacity());
            account::admit(capacity.saturating_mul(BYTES_PER_CAPACITY))?;
            self.map.try_reserve(more).map_err(|_| {
                error!(ResourceExhausted, "cannot allocate a table of {count} entries")
            })?;
            self.update_charge();
        }
        Ok(())
    }

    /// Sets a key's value, if the session can afford it, and returns the earlier one.
    pub fn insert(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Bytes>> {
        self.reserve(1)?;
        account::admit(heap_bytes(key) + heap_bytes(value))?;
        let earlier = self.put(key.into(), value.into());
        self.update_charge();
        Ok(earlier)
    }

    /// Makes room for another's entries, if the session can afford it.
    pub fn reserve_for(&mut self, other: &Self) -> Result<()> {
        self.reserve(other.keys().filter(|&key| !self.contains_key(key)).count())
    }

    /// Takes over another's entries, after [`Self::reserve_for`].
    pub fn absorb(&mut self, other: Self) {
        for (key, value) in other.map {
            self.put(key, value);
        }
        self.update_charge();
    }

    /// Removes a key, if it is there. A map that is mostly empty gives slots back.
    pub fn remove(&mut self, key: &[u8]) {
        if let Some(value) = self.map.remove(key) {
            self.row_bytes -= heap_bytes(key) + heap_bytes(&value);
            if self.map.len() < self.map.capacity() / MOST_SLOTS_PER_ENTRY {
                self.map.shrink_to(2 * self.map.len());
            }
            self.update_charge();
        }
    }

    /// Inserts an entry and counts its bytes, but leaves the charge to the caller.
    fn put(&mut self, key: Bytes, value: Bytes) -> Option<Bytes> {
        self.longest_key = self.longest_key.max(key.len());
        let key_bytes = heap_bytes(&key);
        self.row_bytes += key_bytes + heap_bytes(&value);
        let earlier = self.map.insert(key, value)?;
        self.row_bytes -= key_bytes + heap_bytes(&earlier);
        Some(earlier)
    }

    fn update_charge(&mut self) {
        self.charge.set(self.map.capacity() * BYTES_PER_CAPACITY + self.row_bytes);
    }
}

impl Deref for Entries {
    type Target = HashMap<Bytes, Bytes>;

    fn deref(&self) -> &Self::Target {
        &self.map
    }
}

/// What a row takes from `malloc`, by glibc's rule. For short rows that is mostly overhead.
fn heap_bytes(row: &[u8]) -> usize {
    const HEADER: usize = 8;
    const ALIGNMENT: usize = 16;
    const SMALLEST_BLOCK: usize = 32;
    (row.len() + HEADER).next_multiple_of(ALIGNMENT).max(SMALLEST_BLOCK)
}
