//! Keeps a tokenizer to its run's memory limit and deadline.
//!
//! A model decides how much one character expands and how far a search looks ahead, so the size of
//! a text bounds neither.

use tenon_core::{Result, account, error, stop};

const STEPS_BETWEEN_CHECKS: usize = 1024;

/// Makes room for so many more items, or fails if the session cannot afford them.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if more <= items.capacity() - items.len() { Ok(()) } else { grow(items, more) }
}

#[cold]
fn grow<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let count = items.len().saturating_add(more);
    account::admit(count.saturating_mul(size_of::<T>()))?;
    items.try_reserve(more).map_err(|_| error!(ResourceExhausted, "cannot allocate {count} items"))
}

#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

#[inline]
pub fn append(text: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    reserve(text, bytes.len())?;
    text.extend_from_slice(bytes);
    Ok(())
}

/// Replaces the items with so many copies of one.
pub fn refill<T: Clone>(items: &mut Vec<T>, count: usize, item: T) -> Result<()> {
    items.clear();
    reserve(items, count)?;
    items.resize(count, item);
    Ok(())
}

/// Counts the steps of a loop, and now and then looks whether the run has been stopped.
#[derive(Default)]
pub struct Watch(usize);

impl Watch {
    #[inline]
    pub fn step(&mut self) -> Result<()> {
        self.0 += 1;
        if self.0.is_multiple_of(STEPS_BETWEEN_CHECKS) { stop::check() } else { Ok(()) }
    }
}
