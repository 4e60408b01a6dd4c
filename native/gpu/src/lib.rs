//! What the GPU back ends share, and the [`check`] that a card passes before it is used.

#![forbid(unsafe_code)]

mod cache;
pub mod check;
mod faults;
mod indexing;
mod pool;
mod teams;
mod tiling;

use std::fmt::Debug;

pub use cache::CacheEntry;
pub use faults::{Describe, arithmetic_fault, fault_error, index_fault};
pub use indexing::{Access, check_reach, lines_along_axis, padded_axes, pads_in_any_unit};
pub use pool::{Allocator, Block, Pool};
pub use teams::Teams;
pub use tiling::{Products, Tile, Tiling};

/// What the kernels' sources call an element-wise op: `op_hard_swish` for `HardSwish`.
pub fn function_name(op: impl Debug) -> String {
    let mut name = String::from("op");
    for letter in format!("{op:?}").chars() {
        name.extend(letter.is_uppercase().then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}
