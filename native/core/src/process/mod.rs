//! What all sessions share with the process that hosts them: memory, stack, limits and threads.
//!
//! Tenon runs inside a JVM, which no model or input may bring down. So memory is counted and its
//! allocation can fail, sizes from a model are bounded, and recursion checks its stack first.

pub mod account;
pub mod heap;
pub mod limit;
pub mod stack;
pub mod stop;
mod subnormals;
mod sync;
mod workers;

pub use subnormals::{with_subnormals, without_subnormals};
pub use sync::{lock, sweep};
pub use workers::{CallerAlone, Workers};
