//! The kernels that combine many elements, against the CPU's, at sizes that reach all their paths.

mod conv;
mod lines;
mod products;
