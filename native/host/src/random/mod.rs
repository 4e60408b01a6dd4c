//! Random numbers. With a seed they are the very numbers that TensorFlow draws on a CPU.
//!
//! All come from Philox, a counter-based generator: a *stream* is a key and a counter, and each
//! value of the counter gives a *block* of four random words. A [`Source`] says where a kernel's
//! stream starts, and a [`Distribution`] how its words become a tensor.

mod binomial;
mod bounded_normal;
mod by_parameter;
mod counter;
mod distributions;
mod draw;
mod gamma;
mod generator;
mod philox;
mod poisson;
mod regions;

pub use counter::{KeyAndCounter, PHILOX, SkipAhead};
pub use draw::{Distribution, Draw, ParameterAxes, Source};
pub(crate) use generator::unseeded_words;
pub(crate) use philox::Words;
pub use regions::PoolingRegions;
