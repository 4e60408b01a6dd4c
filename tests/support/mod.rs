//! Case files: graphs, inputs and TensorFlow's results. `docs/testing.md` describes the format.

mod case;
mod compare;
mod eager;
mod replay;
mod setup;

pub use case::{Case, Model, Step, case_files, read_cases};
pub use compare::compare;
pub use eager::replay_eagerly;
pub use replay::{Setup, open, replay, request, run};
pub use setup::{setting, setups};
