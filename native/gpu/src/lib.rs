//! What the GPU back ends share.

#![forbid(unsafe_code)]

mod pool;
mod tiling;

pub use pool::{Allocator, Block, Pool};
pub use tiling::{Products, Tile, Tiling};
