//! Lookup tables, which map keys to values and last as long as their session.
//!
//! A [`LookupTable`] only declares a table. The session keeps the entries, under the table's name.
//! A run's changes wait in its transaction, where only that run sees them, and are committed if it
//! succeeds. A run reads the committed entries as they are at the time; it notes their version, so
//! that the session can tell if they are newer than the variables that the run has seen.

mod buckets;
mod column;
mod entries;
mod kernel;
mod store;
mod table;
mod text_file;
mod vocabulary;

pub use buckets::Buckets;
pub use column::Column;
pub use kernel::{TableAction, TableKernel};
pub use table::{LookupTable, TableKind};
pub use text_file::{Field, TextFile};
pub(crate) use vocabulary::Vocabulary;
