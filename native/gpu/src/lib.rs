//! What the GPU back ends share.

#![forbid(unsafe_code)]

mod pool;

pub use pool::{Allocator, Block, Pool};
