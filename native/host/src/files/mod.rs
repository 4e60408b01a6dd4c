//! Kernels that read and write files and checkpoints.
//!
//! A model is data, so it must not reach files that the program did not name. Each kernel therefore
//! has its environment check a path when it runs. The caller marks each fed string tensor as text,
//! as a path, or as text that may be the path prefix of a checkpoint. The third kind counts as a
//! path only if it reaches no file op but those that save or restore. Finding that out takes a walk
//! over the graph, which other runs do not pay for.

mod checkpoint;
mod prefix;
mod records;
mod whole;

pub use checkpoint::{MergeCheckpoints, Restore, Save};
pub use prefix::PrefixPolicy;
pub use records::ReadRecords;
pub use whole::{ReadFile, ShardedFilename, WriteFile};
