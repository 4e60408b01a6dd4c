//! Lowering: from TensorFlow's nodes to a graph of core's ops.
//!
//! This module is the mechanism. What each op lowers to is said by a [`Rule`], and the caller
//! passes in the [`Rules`], so nothing here depends on `ops`.
//!
//! | File | Its job |
//! |---|---|
//! | `request`, `inference` | the two entry points: lowering for a run, and shape inference |
//! | `walk`, `frame` | visiting the needed nodes in order, in the graph or in one call |
//! | `state`, `apply` | the growing graph with its errors, and the lowering of one node |
//! | `rule`, `lowered`, `list` | what a rule is, and what it gives |
//! | `context`, `emit`, `control`, `host`, `custom` | the methods of [`Context`], which rules call |
//! | `scope`, `join`, `static_condition` | branches |
//! | `loops`, `loop_tree`, `v1_loop` | loops |
//!
//! One walk serves runs and shape inference alike. A node that fails does not stop it: values of
//! unknown shape stand in for the node's outputs. So a run learns of all the ops that it lacks at
//! once, and shapes are inferred past an op that Tenon does not have.
//!
//! Function calls are inlined. The result is a flat list of ops whose order is the order of their
//! effects, so it has no control edges.
//!
//! # Branches and loops
//!
//! An op may have a [`Scope`]: a token, from a `When` or a `Loop`, that must be active for the op
//! to run. Nothing is passed into a scope, so weights stay constants inside a loop, and passes,
//! placement and plans need no case for nesting.
//!
//! | TensorFlow | Lowered |
//! |---|---|
//! | `If`, `Case` | each function inlined under a token; only one, if the condition is known |
//! | `Switch`, `Merge` | a node's scope follows from its inputs', so no run sees a dead value; fetching one is an error |
//! | `While`; the nodes between `Enter` and `Exit` | one loop, whose iterations run one after the other |
//! | a node in a scope that refuses its inputs | an op that fails if a run gets there |
//!
//! Resource handles are resolved while lowering, so which variable or table a handle stands for
//! must be known before the run. `tenon_core::limit` bounds how deep calls, loops and branches
//! nest, and how many nodes calls expand to.

mod apply;
mod context;
mod control;
mod custom;
mod emit;
mod frame;
mod host;
mod inference;
mod join;
mod list;
mod loop_tree;
mod loops;
mod lowered;
mod request;
mod resource;
mod rule;
mod scope;
mod state;
mod static_condition;
mod v1_loop;
mod walk;

pub use context::Context;
pub use inference::{ShapeInference, refused_types};
pub use list::{Array, Contents, List};
pub use loops::Iteration;
pub use lowered::{Lowered, Outcome, Scoped};
pub use request::{Objects, request};
pub use resource::Resource;
pub use rule::{Rule, Rules, Table};
pub use scope::Scope;
pub use state::check_expansion;
