//! A queue's elements in a session, and one run's changes to them.
//!
//! What a run enqueues waits in its transaction, where only that run sees it. What it dequeues
//! leaves the queue at once, so that no other run gets it too, and goes back to its place if the
//! run fails.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::{Arc, Mutex};

use tenon_core::{Resource, Result, Staged, Tensor, error, lock};

pub(super) type Element = Vec<Tensor>;

/// What a session keeps for one queue.
#[derive(Default)]
pub(super) struct Store(Mutex<Shared>);

impl Resource for Store {
    fn fork(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

#[derive(Clone, Default)]
struct Shared {
    /// Keyed by a ticket, which counts the elements that were committed before.
    elements: BTreeMap<u64, Element>,
    next_ticket: u64,
    /// How many elements wait in the transactions of all runs. They count towards the capacity.
    pending_count: usize,
    is_closed: bool,
}

/// One run's changes to a queue.
pub(super) struct Changes {
    store: Arc<Store>,
    enqueued: VecDeque<Element>,
    /// The committed elements that the run has taken, with their tickets.
    dequeued: Vec<(u64, Element)>,
    closes: bool,
}

impl Changes {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, enqueued: VecDeque::new(), dequeued: Vec::new(), closes: false }
    }

    /// How many elements this run can dequeue.
    pub fn len(&self) -> usize {
        lock(&self.store.0).elements.len() + self.enqueued.len()
    }

    pub fn is_closed(&self) -> bool {
        self.closes || lock(&self.store.0).is_closed
    }

    pub fn close(&mut self) {
        self.closes = true;
    }

    pub fn enqueue(&mut self, elements: Vec<Element>, capacity: usize) -> Result<()> {
        let mut shared = lock(&self.store.0);
        if self.closes || shared.is_closed {
            return Err(error!(Cancelled, "it is closed"));
        }
        let count = elements.len();
        let room = capacity.saturating_sub(shared.elements.len() + shared.pending_count);
        if count > room {
            return Err(error!(
                FailedPrecondition,
                "it has room for {room} more elements, not {count}, and a run cannot wait for \
                 another to dequeue"
            ));
        }
        shared.pending_count += count;
        self.enqueued.extend(elements);
        Ok(())
    }

    /// Takes so many elements. If it `accepts_fewer`, it takes what is left in a closed queue.
    pub fn dequeue(&mut self, wanted: usize, accepts_fewer: bool) -> Result<Vec<Element>> {
        let mut shared = lock(&self.store.0);
        let available = shared.elements.len() + self.enqueued.len();
        if available < wanted {
            // What another run has enqueued before the queue was closed still arrives.
            let others_are_enqueuing = shared.pending_count > self.enqueued.len();
            if !(self.closes || shared.is_closed) || others_are_enqueuing {
                return Err(error!(
                    FailedPrecondition,
                    "it holds {available} elements, not {wanted}, and a run cannot wait for \
                     another to enqueue"
                ));
            }
            if !accepts_fewer || available == 0 {
                return Err(error!(
                    OutOfRange,
                    "it is closed, and holds {available} elements, not {wanted}"
                ));
            }
        }

        let mut taken = Vec::new();
        while taken.len() < wanted {
            if let Some((ticket, element)) = shared.elements.pop_first() {
                self.dequeued.push((ticket, element.clone()));
                taken.push(element);
            } else if let Some(element) = self.enqueued.pop_front() {
                shared.pending_count -= 1;
                taken.push(element);
            } else {
                break;
            }
        }
        Ok(taken)
    }
}

impl Staged for Changes {
    fn commit(mut self: Box<Self>) {
        // This leaves `drop` nothing to undo.
        self.dequeued.clear();
        let enqueued = mem::take(&mut self.enqueued);

        let mut shared = lock(&self.store.0);
        let first_ticket = shared.next_ticket;
        shared.next_ticket += enqueued.len() as u64;
        shared.pending_count -= enqueued.len();
        shared.elements.extend((first_ticket..).zip(enqueued));
        shared.is_closed |= self.closes;
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        let mut shared = lock(&self.store.0);
        shared.pending_count -= self.enqueued.len();
        // They go back even if other runs have filled the queue meanwhile.
        shared.elements.extend(self.dequeued.drain(..));
    }
}
