//! Kernels for sparse tensors.
//!
//! A sparse tensor is three dense ones, in the coordinate (COO) format: `indices` of shape
//! `[count, rank]`, `values` of shape `[count]`, and a `dense_shape` of shape `[rank]`. One index
//! with its value is an *entry*. Where a kernel's inputs are listed, *sparse* stands for all three.

pub(crate) mod accumulate;
mod arithmetic;
mod arrange;
pub(crate) mod coordinates;
mod count;
mod edit_distance;
mod join;
mod matmul;
pub(crate) mod patterns;
mod reduce;
mod serialized;
mod sets;
pub mod splits;
mod to_dense;

pub use accumulate::accumulator_dtype;
pub use arithmetic::{Add, AddToDense, Align, PickFromDense, ReduceSum};
pub use arrange::{FillEmptyRows, Reorder, Reshape};
pub use count::{Count, Counted};
pub use edit_distance::EditDistance;
pub use join::{Concat, Slice, Split};
pub use matmul::MatMul;
pub use reduce::{Reduce, ReduceToDense, Softmax};
pub use serialized::{Deserialize, Serialize};
pub use sets::{CombineSets, SetOperation, SetSize};
pub use to_dense::ToDense;
