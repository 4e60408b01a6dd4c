//! The vector type that tuned kernels are written over, and the choice of its implementation.
//!
//! A kernel is written once, generic over [`Vector`], and compiled for each *variant*: AVX-512,
//! AVX2, NEON and plain Rust. Each variant lists the CPU features that it needs, and
//! [`best_variant`] picks one at run time. The vector types are private to this module, and code
//! gets hold of one only through that choice, so their arithmetic is safe to call.
//!
//! | Trait | What it adds |
//! |---|---|
//! | [`Vector`] | arithmetic on floats |
//! | [`Register`], [`Source`], [`Sink`] | loads and stores of bfloat16 and of bytes |
//! | [`Dot`] | the multiply-add of a matrix product, in float32, bfloat16 or int8 |
//!
//! To add an instruction set, add its features in `features`, implement the traits in a file of its
//! own, and list it in `variants`.

#[macro_use]
mod macros;

#[cfg(target_arch = "aarch64")]
mod arm_dots;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod cache;
mod dot;
mod features;
mod group;
mod lookup;
pub(crate) mod math;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod register;
mod variants;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86_dots;

pub(crate) use cache::cache_bytes;
pub(crate) use dot::{Arithmetic, Dot, FloatDot, Level};
pub use features::Isa;
pub(crate) use features::{CpuFeatures, Variant};
pub(crate) use group::Group;
pub(crate) use lookup::Lookup;
pub(crate) use register::{ByteSink, FloatSink, Register, Sink, Source};
#[cfg(test)]
pub(crate) use variants::lookups;
pub(crate) use variants::{
    Compiled, CompiledForBFloat16, CompiledForInt8, best_lookup, best_variant,
};
pub(crate) use vector::{MAX_LANES, MAX_TILE_ROWS, MAX_TILE_VECTORS, Vector, prefetch};
