//! From TensorFlow's nodes to a graph of core's ops.
//!
//! One walk serves runs and shape inference alike. A node that fails does not stop it: values of
//! unknown shape stand in for the node's outputs. So a run learns of all that it lacks at once, and
//! shapes are inferred past an op that Tenon does not have.

mod context;
mod emit;
mod host;
mod shadow;
mod walk;

use std::sync::Arc;

pub use context::Context;
pub use host::Shapes;
pub use shadow::Shadow;
use tenon_core::op::{Input, Variable};
use tenon_core::{Endpoint, Graph, Op, Request, Result, Shape, Value, ensure, refuse};
use walk::{Frame, Lowering, Purpose};

use crate::Node;
use crate::function::Library;
use crate::lookup::LookupTable;

/// What one of a node's outputs has become.
#[derive(Clone, Debug)]
pub enum Lowered {
    /// A tensor.
    Value(Value),
    /// A variable of TensorFlow 1. An op that wants a tensor reads it at that moment.
    Reference(Variable),
    /// A resource handle. Handles are followed while lowering, so no run sees one.
    Handle(Variable),
    /// The handle of a lookup table, which is followed likewise.
    Table(Arc<LookupTable>),
    /// An output, of a node that failed, for which no tensor can stand in.
    Missing,
}

impl Lowered {
    fn read(&self, graph: &mut Graph) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(*value),
            Self::Reference(variable) => graph.add(Op::Read(variable.clone()), &[]),
            Self::Handle(variable) => {
                refuse!("the handle of variable '{}' is not a tensor; read it", variable.name)
            }
            Self::Table(table) => refuse!("the handle of table {} is not a tensor", table.name),
            Self::Missing => Err(missing()),
        }
    }
}

fn missing() -> tenon_core::Error {
    tenon_core::error!(Unimplemented, "an input comes from an op that is not supported")
}

/// The graph of just what a request needs.
pub fn request(
    nodes: &[Arc<Node>],
    library: &Library,
    request: &Request,
    feed_ranks: &[usize],
) -> Result<Graph> {
    let (lowering, mut frame) = (Lowering::new(Purpose::Run), Frame::default());
    let node = |at: &Endpoint| &nodes[at.node as usize];
    for (position, (feed, &rank)) in request.feeds.iter().zip(feed_ranks).enumerate() {
        let mut graph = lowering.graph.borrow_mut();
        graph.set_origins(vec![node(feed).origin(None)]);
        let mut bind = || {
            let value = graph.add(input(node(feed), feed.index, position, rank)?, &[])?;
            let is_first = frame.feeds.insert(*feed, Lowered::Value(value)).is_none();
            ensure!(is_first, "its output {} is fed twice", feed.index);
            Ok(())
        };
        bind().map_err(|error| node(feed).blame(error))?;
    }
    lowering.evaluate(nodes, library, &mut frame, &request.fetches, &request.targets)?;

    let mut graph = lowering.finish()?;
    for fetch in &request.fetches {
        graph.set_origins(vec![node(fetch).origin(None)]);
        let value = frame.get(*fetch).read(&mut graph).map_err(|error| node(fetch).blame(error))?;
        graph.outputs.push(value);
    }
    Ok(graph)
}

fn input(node: &Node, index: u32, position: usize, rank: usize) -> Result<Input> {
    let declared = if node.is_placeholder() { node.attr("shape")? } else { Shape::UNKNOWN };
    // A feed of the wrong rank is refused by the run, which can tell its whole shape.
    let shape = declared.merge(&Shape::of_rank(rank)).unwrap_or(declared);
    Ok(Input { position, dtype: node.output_type(index)?.dtype()?, shape })
}
