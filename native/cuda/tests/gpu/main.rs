//! The back end through its traits, on a GPU or under `scripts/with-simulated-cuda`.
//!
//! With no GPU the tests say that they are skipped, or fail if `TENON_REQUIRE_GPU` is set. Those
//! that read the simulation's counts or inject failures are skipped on hardware too.

mod copies;
mod dense;
mod discovery;
mod elementwise;
mod failures;
mod limits;
mod memory;
mod products;
mod streams;
mod support;
mod trial;
