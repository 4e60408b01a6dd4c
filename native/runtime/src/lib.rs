//! Passes, plans, the executor and sessions.
//!
//! A [`Session`] asks its frontend for the graph of a request, optimises it, prepares a kernel for
//! each node, and keeps the resulting plan for the next run. It knows the frontend and the back
//! ends by their traits alone.

#![forbid(unsafe_code)]

mod buffers;
mod diagnose;
mod executor;
mod idle;
mod passes;
mod pattern;
mod placement;
mod plan;
mod profile;
mod session;
mod task;
mod variables;

pub use passes::Passes;
pub use placement::Placement;
pub use profile::Timing;
pub use session::{Call, Session};
