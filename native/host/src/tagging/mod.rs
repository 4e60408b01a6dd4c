//! What follows a language model: turning its scores into tags, spans and trees, and rating a text.

mod boise;
mod rouge;
mod sequence;
mod spanning_tree;

pub use boise::{SpansToTags, TagsToSpans};
pub use rouge::RougeL;
pub use sequence::ConstrainedSequence;
pub use spanning_tree::MaxSpanningTree;
