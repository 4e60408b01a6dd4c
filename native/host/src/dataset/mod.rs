//! Datasets in memory, and their iterators.
//!
//! A dataset is a variant that never changes. It stores no elements, only a recipe that gives the
//! element at any position. So skipping and repeating are arithmetic on positions, and all that an
//! iterator keeps is the next position. An iterator's handle is a variant too.
//!
//! | File | Its job |
//! |---|---|
//! | `recipe` | what a dataset is, and its length |
//! | `build` | the kernels that make datasets |
//! | `shuffle` | seeds, and the order that they give |
//! | `read` | the element at a position |
//! | `cursor` | how runs share an iterator's positions |
//! | `iterator` | the kernels of iterators |

mod build;
mod cursor;
mod iterator;
mod read;
mod recipe;
mod shuffle;
#[cfg(test)]
mod tests;

pub use build::{BuildDataset, Cardinality};
pub use iterator::{DeleteIterator, GetNext, GetNextAsOptional, NewIterator, StartIterator};
pub use shuffle::NewSeeds;
