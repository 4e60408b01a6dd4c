//! Kernels that compare elements: the greatest ones, places in sorted rows, distinct values, and
//! the nearest descending row.

mod candidates;
mod isotonic;
mod ordered;
mod sets;
mod sorted;
mod top_k;

pub use candidates::CandidateCount;
pub use isotonic::IsotonicRegression;
pub use ordered::ordered_dtype;
pub(crate) use sets::equality_key;
pub use sets::{Difference, Unique};
pub use sorted::{SearchSorted, Side};
pub use top_k::{InTopK, TopK};
