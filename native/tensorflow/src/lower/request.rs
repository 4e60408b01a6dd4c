//! Lowering for a run: a request's feeds become the graph's inputs, and its fetches the outputs.

use std::collections::HashSet;

use tenon_core::op::{Host, Input};
use tenon_core::{
    DType, Endpoint, Fact, Graph, Op, Port, Request, Result, Shape, Tensor, Value, ensure,
};
use tenon_formats::DataType;

use super::frame::Frame;
use super::lowered::branch_not_taken;
use super::state::{Lowering, Purpose};
use super::{Lowered, Rules, Scoped};
use crate::Node;
use crate::function::NodeList;

/// Whether a run may be fed, or may give, the variant tensors that hold lists and other objects.
#[derive(Clone, Copy)]
pub enum Objects<'a> {
    /// It may not, since its caller could do nothing with them.
    Refused,
    /// It may give any, and is fed one for each of these outputs.
    Passed { feeds: &'a [Endpoint] },
}

/// The core graph of just what a request needs, for feeds of these ranks.
pub fn request(
    source: NodeList,
    rules: Rules,
    request: &Request,
    feed_ranks: &[usize],
    objects: Objects,
) -> Result<Graph> {
    let mut lowering = Lowering::new(Purpose::Run, rules);
    lowering.reshaped_variables = reshaped_variables(source);

    let mut frame = Frame::default();
    for (position, (&feed, &rank)) in request.feeds.iter().zip(feed_ranks).enumerate() {
        let node = source.node(feed.node);
        let input = match objects {
            Objects::Passed { feeds } if feeds.contains(&feed) => {
                Ok(Input { position, dtype: DType::Variant, shape: Shape::of_rank(rank) })
            }
            _ if request.ignores_declared_shapes => transferable_dtype(node, feed.index, "fed")
                .map(|dtype| Input { position, dtype, shape: Shape::of_rank(rank) }),
            _ => input_op(node, feed.index, position, rank),
        };
        input
            .and_then(|input| add_feed(&lowering, &mut frame, node, feed, input))
            .map_err(|error| node.blame(error).at_port(Port::Feed(position)))?;
    }
    lowering.lower_needed(source, &mut frame, &request.fetches, &request.targets)?;

    let fetch = |(position, &at): (usize, &Endpoint)| {
        let node = source.node(at.node);
        fetched_value(&lowering, node, at.index, frame.output(at), objects)
            .map_err(|error| node.blame(error).at_port(Port::Fetch(position)))
    };
    let outputs: Result<_> = request.fetches.iter().enumerate().map(fetch).collect();
    // A fetch may fail only because a node before it did, so the nodes' errors come first.
    let mut graph = lowering.finish()?;
    graph.outputs = outputs?;
    Ok(graph)
}

/// The names of the variables that some `Assign` writes without validating the shape. The shapes
/// that they declare cannot be relied on.
fn reshaped_variables(source: NodeList) -> HashSet<String> {
    let mut names = HashSet::new();
    for node in source.nodes {
        if node.op() == "Assign"
            && matches!(node.attr("validate_shape"), Ok(false))
            && let Some(variable) = node.inputs.first()
        {
            names.insert(source.node(variable.node).name().to_owned());
        }
    }
    names
}

/// The op that takes the feed at this position of the request, in place of a node's output.
fn input_op(node: &Node, index: u32, position: usize, rank: usize) -> Result<Input> {
    let declared = if node.is_placeholder() { node.attr("shape")? } else { Shape::UNKNOWN };
    // If the rank contradicts the declared shape, that shape is kept. The run then refuses the
    // feed, with an error that can give the feed's whole shape.
    let shape = declared.merge(&Shape::of_rank(rank)).unwrap_or(declared);
    Ok(Input { position, dtype: transferable_dtype(node, index, "fed")?, shape })
}

fn add_feed(
    lowering: &Lowering,
    frame: &mut Frame,
    node: &Node,
    feed: Endpoint,
    input: Input,
) -> Result<()> {
    lowering.attribute_to(&node.origin(None));
    let value = lowering.add(input, &[])?;
    ensure!(!frame.feeds.contains(feed), "its output {} is fed twice", feed.index);
    frame.feeds.insert(feed, Lowered::Value(value));
    Ok(())
}

/// The tensor that a run returns for one of a node's outputs.
fn fetched_value(
    lowering: &Lowering,
    node: &Node,
    index: u32,
    output: Scoped,
    objects: Objects,
) -> Result<Value> {
    lowering.attribute_to(&node.origin(None));
    match lowering.require(output)? {
        // No run gives this output a value, so an op that fails stands in its place.
        Lowered::Void => {
            let fact = Fact::new(transferable_dtype(node, index, "fetched")?, Shape::UNKNOWN);
            lowering.add(Host::failing(branch_not_taken(), &[fact]), &[])
        }
        // In TensorFlow the flow of a `TensorArray` is a float whose value means nothing.
        Lowered::List(list) if list.is_flow => lowering.add(Op::Const(Tensor::scalar(0f32)), &[]),
        lowered if matches!(objects, Objects::Passed { .. }) => lowering.read(&lowered),
        // The graph need not know the type that a custom op gives.
        lowered if node.output_type(index)? == DataType::UNKNOWN => lowering.read(&lowered),
        lowered => {
            let value = lowering.read(&lowered)?;
            transferable_dtype(node, index, "fetched")?;
            // TensorFlow 1 declares a queue's handle as a string.
            let is_variant = lowering.graph.borrow().fact(value).dtype == DType::Variant;
            ensure!(!is_variant, "the handle of a queue cannot be fetched");
            Ok(value)
        }
    }
}

/// The type of an output, if a caller can pass or receive it. The `verb` is for the error.
pub fn transferable_dtype(node: &Node, index: u32, verb: &str) -> Result<DType> {
    let dtype = node.output_type(index)?.dtype()?;
    ensure!(dtype != DType::Variant, "a variant, such as a list of tensors, cannot be {verb}");
    Ok(dtype)
}
