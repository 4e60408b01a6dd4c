//! The native methods, with a file for each group in `bridge.schema`, which documents them.
//!
//! They are plain Rust. The generated exports decode their arguments, encode their results, and
//! turn their errors and panics into exceptions.

mod callable;
mod callback;
mod cancellation;
mod checkpoint;
mod custom_layer;
mod custom_op;
mod eager;
mod files;
#[rustfmt::skip]
mod generated;
mod graph;
mod library;
mod machine;
mod model;
mod protos;
mod run;
mod session;
mod tensor;
