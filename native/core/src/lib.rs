//! Tensors, the lowered graph, and the traits that join Tenon's parts.
//!
//! A [`Frontend`] lowers a request to a [`Graph`] of [`Op`]s. Each op has one shape rule, which
//! works on [`Fact`]s. Passes [rewrite] the graph, and a [`Backend`] then prepares a [`Kernel`] for
//! each op or declines it.
//!
//! Each module uses only those above it in this table:
//!
//! | Module | What it holds |
//! |---|---|
//! | `dtype`, `error`, `device` | [`DType`], [`Error`] and [`Device`] |
//! | `process` | what all sessions share: memory [accounts](account), [limits](limit), the [stack], the [heap], [cancellation](stop), [`Workers`], [subnormals](without_subnormals) |
//! | `resources`, `transaction` | a session's resources, and a run's pending changes to them |
//! | `tensor` | [`Tensor`], its [`Storage`], and [`Strided`] iteration |
//! | `shape` | what is known of a value before a run: [`Dim`], [`Shape`], [`Fact`] and shape [patterns](pattern) |
//! | `ops` | each op's attributes, shape rule and index arithmetic |
//! | `graph` | the [`Op`] enum, [`Graph`], [`Frontend`], and the traits for host ops and fused ops |
//! | [`rewrite`] | [`Pass`](rewrite::Pass), and the tools that passes are written with |
//! | `backend` | [`Backend`], [`Kernel`], [`Stream`], and the discovery of GPUs |
//!
//! # Adding an op
//!
//! Most of TensorFlow's ops need nothing here, since they lower to ops that exist. For the others:
//!
//! | The op | What to add |
//! |---|---|
//! | is rare, or works on strings or on data of any size | a [`HostOp`](op::HostOp), outside this crate |
//! | is one back end's way to run other ops faster | a [`FusedOp`](op::FusedOp) and a pass, in that back end |
//! | is a function of one or two elements | a variant of [`Unary`](op::Unary) or [`Binary`](op::Binary), and its formula in each back end |
//! | is a new kind of heavy work | a file in `ops`, a variant in `graph/op.rs`, its cost in `graph/cost.rs`, and a general CPU kernel; a GPU declines it until it has a kernel too |

// Only `heap` and `stack` call the operating system, and `subnormals` sets a register.
#![deny(unsafe_code)]

mod backend;
mod device;
mod dtype;
mod error;
mod graph;
mod ops;
mod process;
mod resources;
pub mod rewrite;
mod shape;
mod tensor;
mod transaction;

pub use backend::{
    Backend, GpuInfo, GpuOptions, Kernel, Launch, MemoryUse, Platform, Speed, Stream, Survey,
    Unavailable, launch,
};
pub use device::Device;
pub use dtype::DType;
pub use error::{Error, ErrorKind, Port, Result};
pub use graph::{
    Cost, Endpoint, Environment, FedPaths, FileAccess, Frontend, Graph, Node, Op, Origin, PathFeed,
    PathKind, Request, Value,
};
pub use process::{
    CallerAlone, Workers, account, heap, limit, lock, stack, stop, sweep, with_subnormals,
    without_subnormals,
};
pub use resources::{Resource, Resources};
pub use shape::{Dim, Fact, Shape, Symbol, pattern, resolve_axis};
pub use tensor::{
    Bool, Complex32, Complex64, DeviceBuffer, Element, HostBuffer, Object, Sizes, Storage, Strided,
    Tensor, Text, WritableMemory, bf16, element_count, f16,
};
pub use transaction::{Staged, Transaction, Version};

pub mod op {
    //! The attributes and the geometry of each kind of [`Op`](crate::Op).
    //!
    //! An op's documentation starts with its inputs, in parentheses. *Parameters*, in italics, are
    //! inputs whose elements the shape rule reads, such as axes and paddings. They are usually
    //! constants, but a graph may compute or feed them.

    pub use crate::graph::{Chain, Fused, FusedOp, Host, HostOp, Link};
    pub use crate::ops::*;
}
