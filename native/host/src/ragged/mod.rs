//! Kernels for ragged tensors, whose rows have different lengths.
//!
//! A ragged tensor is a dense tensor of `values` and some *levels* of
//! [row splits](crate::sparse::splits), listed from the outermost. The innermost level cuts the
//! first axis of the values into rows. The number of levels is the *ragged rank*.

mod gather;
mod range;
mod to_dense;
mod to_sparse;
mod variant;

pub use gather::Gather;
pub use range::Range;
pub use to_dense::{RowPartition, ToDense};
pub use to_sparse::ToSparse;
pub use variant::{FromVariant, ToVariant};

/// The error's message for tensors that do not make a ragged one.
pub const MALFORMED: &str =
    "a ragged tensor has vectors of row splits, and values of rank 1 or more";
