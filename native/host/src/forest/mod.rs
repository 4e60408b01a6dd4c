//! Decision forests in the files of YDF (Yggdrasil Decision Forests), which TF-DF writes too.
//!
//! [`LoadForest`] reads a forest into its session. [`Predict`] and [`FindLeaves`] then run it.
//!
//! | Module | Its job |
//! |---|---|
//! | `files` | finding the files that may be read, and cutting them into messages |
//! | `features` | the columns that the trees test, and where each is among the inputs |
//! | `condition` | what a node asks of an example |
//! | `output` | what the leaves hold, and how their sums become predictions |
//! | `engine` | the cases in which YDF's own engines disagree |
//! | `read` | from the messages to trees of conditions |
//! | `model` | a whole forest: loading it, and running it on a batch |
//! | `batch` | the input tensors |
//! | `slots` | conditions and examples in a form that is tested without a branch |
//! | `planner` | choosing those slots, and a test for each condition |
//! | `trees` | cutting a batch into blocks, and choosing one of the next two ways for each |
//! | `walk` | taking one example at a time down trees of any size |
//! | `bitwise` | running small trees on 128 examples at once |
//! | `kernel` | the kernels, and the forest that a session keeps |

mod batch;
mod bitwise;
mod condition;
mod engine;
mod features;
mod files;
mod kernel;
#[path = "generated/messages.rs"]
mod messages;
mod model;
mod output;
mod planner;
mod read;
mod slots;
mod trees;
mod walk;

pub use kernel::{FindLeaves, LoadForest, Predict};
