//! TensorFlow's checkpoints, which it calls tensor bundles.
//!
//! The tensors' bytes lie one after the other in one or more *shards*. The *index* is a sorted
//! table from each tensor's name to its *entry*: its type, shape, shard, offset, size and checksum.
//! The empty name leads to a header, which has the number of shards.
//!
//! Numbers are stored as they are in memory. Strings are stored as their lengths in varints, a
//! checksum of those lengths, and their bytes.
//!
//! A partitioned variable is stored in *pieces*. Its own entry only lists their slices, and each
//! piece has an entry under a key that is made of the name and the slice.

pub(crate) mod checksum;
mod layout;
mod read;
mod region;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub use layout::{all_files, index_path, is_of_part};
pub use read::{Checkpoint, WeightInfo};
pub use write::{SavedTensor, merge, save, write_draft};

/// The name under which TensorFlow 2 stores which Python objects the other tensors belong to.
pub const OBJECT_GRAPH: &[u8] = b"_CHECKPOINTABLE_OBJECT_GRAPH";

/// The key of the header in the index.
const HEADER_KEY: &[u8] = b"";
/// A value of the header's `endianness`.
const LITTLE_ENDIAN: i32 = 0;
