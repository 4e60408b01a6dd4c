//! One pass over a dataset, and how runs share its positions.
//!
//! A run takes a position at once, so no two runs get the same element, and none waits for another.
//! Its transaction records the position. If the run fails, the position goes back to the cursor,
//! and is the next to be taken.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tenon_core::{ErrorKind, Result, Staged, Tensor, Transaction, lock};

use super::read;
use super::recipe::Dataset;

/// A pass over a dataset.
pub(super) struct Cursor {
    dataset: Tensor,
    /// Chooses the order of the dataset's shuffles.
    epoch: u64,
    /// The positions that no run has taken, as a map from the start of each range to its end.
    free: Mutex<BTreeMap<u64, u64>>,
}

impl Cursor {
    /// A cursor before the first element.
    pub fn new(variant: &Tensor) -> Result<Self> {
        let dataset = Dataset::of(variant)?;
        let epoch = dataset.iterations.as_ref().map_or(0, |count| count.fetch_add(1, Relaxed));
        let free = BTreeMap::from_iter((dataset.len > 0).then_some((0, dataset.len)));
        Ok(Self { dataset: variant.clone(), epoch, free: Mutex::new(free) })
    }

    /// A cursor at the same place, which moves on by itself.
    pub fn fork(&self) -> Self {
        let free = Mutex::new(lock(&self.free).clone());
        Self { dataset: self.dataset.clone(), epoch: self.epoch, free }
    }

    /// Takes the next element for a run, if there is one.
    pub fn next(self: &Arc<Self>, run: &Transaction) -> Result<Option<Vec<Tensor>>> {
        let Some(position) = self.take_position() else { return Ok(None) };
        let element = read::element(Dataset::of(&self.dataset)?, position, self.epoch);
        // An element that can never be read is not given back, or no run would get past it.
        if !element.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidArgument) {
            let begin = || Taken { cursor: self.clone(), ranges: Vec::new() };
            run.change(self, begin, |taken| taken.add(position));
        }
        element.map(Some)
    }

    fn take_position(&self) -> Option<u64> {
        let mut free = lock(&self.free);
        let (start, end) = free.pop_first()?;
        if start + 1 < end {
            free.insert(start + 1, end);
        }
        Some(start)
    }
}

/// The positions that a run has taken from a cursor.
struct Taken {
    cursor: Arc<Cursor>,
    /// Neighbours are joined, so a loop over a whole dataset records one range.
    ranges: Vec<Range<u64>>,
}

impl Taken {
    fn add(&mut self, position: u64) {
        match self.ranges.last_mut() {
            Some(last) if last.end == position => last.end += 1,
            _ => self.ranges.push(position..position + 1),
        }
    }
}

impl Staged for Taken {
    fn commit(mut self: Box<Self>) {
        // This leaves `drop` nothing to give back.
        self.ranges.clear();
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        lock(&self.cursor.free).extend(self.ranges.iter().map(|range| (range.start, range.end)));
    }
}
