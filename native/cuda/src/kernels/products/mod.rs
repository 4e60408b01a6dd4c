//! Matrix products, and attention.

mod attention;
mod float;
mod integer;
mod rounding;

pub(super) use attention::attention;
pub(super) use float::float_matmul;
pub(super) use integer::integer_matmul;
pub(super) use rounding::Rounding;
