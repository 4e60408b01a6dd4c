//! What Java asks of a node: its names, its edges, and the types and shapes of its outputs.

use std::sync::Arc;

use tenon_engine::{Endpoint, Result, Shape, ensure, error};

use super::handle::{GraphHandle, Input, Operation, Output};
use crate::javacpp::{Array, ByValue, Count, LentText, Memory, Method, Port, Ptr};
use crate::status::Status;

/// What the C API gives for a rank or a size that is not known.
pub const UNKNOWN: i64 = -1;

type Node = Ptr<Operation>;

pub fn methods() -> Vec<Method> {
    vec![
        // A graph keeps its nodes, and so these texts, until it is deleted.
        Method::function("TF_OperationName", |op: Node| Ok(LentText::of(op.node()?.name()))),
        Method::function("TF_OperationOpType", |op: Node| Ok(LentText::of(op.node()?.op()))),
        Method::function("TF_OperationDevice", |op: Node| Ok(LentText::of(op.node()?.device()))),
        Method::function("TF_OperationNumInputs", |op: Node| Ok(Count(op.node()?.inputs().len()))),
        Method::function("TF_OperationInput", input),
        Method::function("TF_OperationAllInputs", all_inputs),
        Method::function("TF_OperationInputListLength", input_list_length),
        Method::function("TF_OperationNumOutputs", |op: Node| {
            Ok(Count(op.node()?.output_types().len()))
        }),
        Method::function("TF_OperationOutputType", output_type),
        Method::function("TF_OperationOutputListLength", output_list_length),
        Method::function("TF_GraphGetTensorNumDims", rank),
        Method::function("TF_GraphGetTensorShape", sizes),
        Method::function("TF_OperationOutputNumConsumers", |output| {
            Ok(Count(consumers(&output)?.len()))
        }),
        Method::function("TF_OperationOutputConsumers", write_consumers),
        Method::function("TF_OperationNumControlInputs", |op: Node| {
            Ok(Count(op.node()?.control_inputs().len()))
        }),
        Method::function("TF_OperationGetControlInputs", |op: Node, into, room| {
            write_operations(op.graph(), op.node()?.control_inputs(), into, room)
        }),
        Method::function("TF_OperationNumControlOutputs", |op| {
            Ok(Count(control_outputs(op)?.len()))
        }),
        Method::function("TF_OperationGetControlOutputs", |op: Node, into, room| {
            write_operations(op.graph(), &control_outputs(op)?, into, room)
        }),
    ]
}

/// A shape's sizes as the C API gives them, if its rank is known.
pub fn sizes_of(shape: &Shape) -> Option<Vec<i64>> {
    Some(shape.dims()?.iter().map(|dim| dim.known().unwrap_or(UNKNOWN)).collect())
}

/// The graph of a port's operation, and what the port names in it.
fn locate<Kind>(port: Port<Kind>) -> Result<(Ptr<GraphHandle>, Endpoint)> {
    let graph = Node::at(port.operation).graph();
    Ok((graph, graph.endpoint(port)?))
}

fn input(port: Memory<Port<Input>>) -> Result<ByValue<Port<Output>>> {
    let (graph, Endpoint { node, index }) = locate(port.get()?)?;
    let node = graph.operation(node).node()?;
    let missing = || error!(OutOfRange, "'{}' has no input {index}", node.name());
    let input = node.inputs().get(index as usize).ok_or_else(missing)?;
    Ok(ByValue(vec![graph.port(*input)]))
}

fn all_inputs(op: Node, into: Memory<Port<Output>>, Count(room): Count) -> Result<()> {
    let mut ports = op.graph().ports(op.node()?.inputs());
    ports.truncate(room);
    into.write(&ports)
}

fn input_list_length(op: Node, argument: String, status: Arc<Status>) -> Option<Count> {
    status.report(|| op.node()?.input_list_length(&argument).map(Count))
}

fn output_list_length(op: Node, result: String, status: Arc<Status>) -> Option<Count> {
    status.report(|| op.node()?.output_list_length(&result).map(Count))
}

fn output_type(output: Memory<Port<Output>>) -> Result<i32> {
    let (graph, Endpoint { node, index }) = locate(output.get()?)?;
    Ok(graph.operation(node).node()?.output_type(index)?.0)
}

fn shape(graph: Ptr<GraphHandle>, output: &Memory<Port<Output>>) -> Result<Shape> {
    graph.get()?.graph().output_shape(graph.endpoint(output.get()?)?)
}

fn rank(graph: Ptr<GraphHandle>, output: Memory<Port<Output>>, status: Arc<Status>) -> Option<i32> {
    status.report(|| Ok(shape(graph, &output)?.rank().map_or(UNKNOWN as i32, |rank| rank as i32)))
}

fn sizes(
    graph: Ptr<GraphHandle>,
    output: Memory<Port<Output>>,
    into: Array<i64>,
    rank: i32,
    status: Arc<Status>,
) {
    status.report(|| {
        let shape = shape(graph, &output)?;
        let Some(sizes) = sizes_of(&shape) else { return Ok(()) };
        ensure!(sizes.len() as i32 == rank, "the shape {shape} is not of rank {rank}");
        into.write(&sizes)
    });
}

fn consumers(output: &Memory<Port<Output>>) -> Result<Vec<Port<Input>>> {
    let (graph, output) = locate(output.get()?)?;
    graph.get()?.with_readers(|readers| {
        readers.of_output(output).iter().map(|&input| graph.port(input)).collect()
    })
}

/// Writes as many as there is room for, and returns how many there are.
fn write_consumers(
    output: Memory<Port<Output>>,
    into: Memory<Port<Input>>,
    Count(room): Count,
) -> Result<Count> {
    let consumers = consumers(&output)?;
    into.write(&consumers[..room.min(consumers.len())])?;
    Ok(Count(consumers.len()))
}

fn control_outputs(op: Node) -> Result<Vec<u32>> {
    op.graph().get()?.with_readers(|readers| readers.of_control(op.node_id()).to_vec())
}

/// Writes as many as there is room for, and returns how many there are.
fn write_operations(
    graph: Ptr<GraphHandle>,
    ids: &[u32],
    into: Memory<Node>,
    Count(room): Count,
) -> Result<Count> {
    into.write(&Vec::from_iter(ids.iter().take(room).map(|&id| graph.operation(id))))?;
    Ok(Count(ids.len()))
}
