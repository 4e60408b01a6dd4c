//! Case files: graphs, inputs and TensorFlow's results. `docs/testing.md` describes the format.

mod case;
mod compare;
mod replay;

pub use case::{case_files, read_cases};
pub use replay::{Setup, replay};
