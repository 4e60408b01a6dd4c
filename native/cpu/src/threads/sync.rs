//! The primitives that the pool synchronises with.
//!
//! They are the standard library's, except in tests that are built with `--cfg loom`. Those get the
//! model checker's, through which it controls the order of all operations.

pub(super) use primitives::*;

#[cfg(not(all(test, loom)))]
mod primitives {
    pub use std::hint::spin_loop;
    pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
    pub use std::thread::{Builder, JoinHandle, Thread, park, yield_now};

    /// Marks the place between a `SeqCst` write and a `SeqCst` read whose order matters. The
    /// language already keeps that order, so there is nothing to do.
    #[inline(always)]
    pub fn order_seq_cst_for_loom() {}

    /// Declares a thread-local `Cell<bool>` that starts as false.
    macro_rules! thread_flag {
        ($name:ident) => {
            thread_local!(static $name: Cell<bool> = const { Cell::new(false) });
        };
    }
    pub(crate) use thread_flag;
}

#[cfg(all(test, loom))]
mod primitives {
    pub use loom::hint::spin_loop;
    pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
    pub use loom::thread::{Builder, JoinHandle, Thread, park, yield_now};

    /// `loom` weakens `SeqCst` reads and writes to `Acquire` and `Release`, but models a `SeqCst`
    /// fence. So the fence tells it what those accesses guarantee.
    pub fn order_seq_cst_for_loom() {
        loom::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }

    macro_rules! thread_flag {
        ($name:ident) => {
            loom::thread_local!(static $name: Cell<bool> = Cell::new(false));
        };
    }
    pub(crate) use thread_flag;
}
