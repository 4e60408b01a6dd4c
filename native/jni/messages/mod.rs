//! The messages of `bridge.schema`, and their conversions to and from the engine's types.

mod eager;
#[rustfmt::skip]
mod generated;
mod machine;
mod models;
mod nodes;
mod runs;

pub use eager::EagerResult;
pub use generated::*;
