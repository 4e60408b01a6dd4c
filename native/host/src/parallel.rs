//! Sharing the items of a batch among a session's threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tenon_core::{Result, Workers, account, lock, stop};

/// With several ranges for each thread, one that gets cheap items takes over others.
const RANGES_PER_THREAD: usize = 4;

/// A range that is done sooner than this is not worth its own buffers.
const MIN_RANGE_NANOS: usize = 10_000;

/// Cuts `0..count` into ranges, calls `work` on each, and gives the results in order.
///
/// `nanos` is a rough estimate of the time that one thread would take for all items. There is
/// always a range, though it may be empty. If several fail, the error is that of the first, so it
/// does not depend on the number of threads.
pub fn map_ranges<T: Send>(
    workers: &dyn Workers,
    count: usize,
    nanos: usize,
    work: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let range_count = (workers.count() * RANGES_PER_THREAD).min(count).min(nanos / MIN_RANGE_NANOS);
    if workers.count() == 1 || range_count < 2 {
        return Ok(vec![work(0..count)?]);
    }

    let range_length = count.div_ceil(range_count);
    let slots = Vec::from_iter((0..count.div_ceil(range_length)).map(|_| Mutex::new(None)));
    // The session pays for what the workers allocate, as it does for the caller.
    let payer = account::payer();
    workers.for_each(slots.len(), nanos, &|task| {
        let start = task * range_length;
        let run = || stop::check().and_then(|()| work(start..count.min(start + range_length)));
        let result = payer.as_ref().map_or_else(run, |payer| payer.pay_for(run));
        *lock(&slots[task]) = Some(result);
    });

    let take = |slot: Mutex<Option<Result<T>>>| {
        slot.into_inner().unwrap_or_else(PoisonError::into_inner).expect("every task has run")
    };
    slots.into_iter().map(take).collect()
}

#[cfg(test)]
mod tests {
    use tenon_core::refuse;

    use super::*;

    /// Three threads, of which the last task finishes first.
    struct Backwards;

    impl Workers for Backwards {
        fn count(&self) -> usize {
            3
        }

        fn for_each(&self, tasks: usize, _: usize, work: &(dyn Fn(usize) + Sync)) {
            (0..tasks).rev().for_each(work);
        }
    }

    #[test]
    fn the_ranges_cover_every_item_once_and_in_order() {
        for count in 0..100 {
            let ranges = map_ranges(&Backwards, count, usize::MAX, Ok).unwrap();
            assert_eq!(ranges.len() > 1, count > 1);
            assert!(ranges.into_iter().flatten().eq(0..count));
        }
    }

    #[test]
    fn the_error_is_that_of_the_first_range_that_fails() {
        let fail = |range: Range<usize>| -> Result<()> { refuse!("from item {}", range.start) };
        let error = map_ranges(&Backwards, 50, usize::MAX, fail).unwrap_err();
        assert!(error.to_string().ends_with("from item 0"), "{error}");
    }
}
