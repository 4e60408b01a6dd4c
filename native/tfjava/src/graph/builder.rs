//! `TF_OperationDescription`: a node that is being described, and is then added to its graph.

use std::collections::HashSet;
use std::mem;
use std::sync::{Arc, Mutex};

use tenon_engine::{Attr, InputSpec, NodeSpec, Result, lock};

use super::handle::{GraphHandle, Operation, Output};
use crate::attrs::{self, Builder};
use crate::javacpp::{CText, Count, Held, Memory, Method, Port, Ptr, held_types};
use crate::status::Status;
use crate::tensor::HostTensor;

struct Description {
    graph: Ptr<GraphHandle>,
    /// As in C, the first error waits until the node is finished.
    spec: Mutex<Result<NodeSpec>>,
}

held_types! { Description => "TF_OperationDescription", }

impl Description {
    /// Changes the node by a value, or else keeps the error that came in its place.
    fn apply<T>(&self, value: Result<T>, change: impl FnOnce(&mut NodeSpec, T)) {
        let mut state = lock(&self.spec);
        match (&mut *state, value) {
            (Ok(spec), Ok(value)) => change(spec, value),
            (Ok(_), Err(error)) => *state = Err(error),
            (Err(_), _) => {}
        }
    }
}

impl Builder for Description {
    fn set_attr(&self, name: String, value: Attr) {
        self.apply(Ok(value), |spec, value| spec.attrs.push((name, value)));
    }
}

pub fn methods() -> Vec<Method> {
    let mut methods = vec![
        Method::function("TF_NewOperation", start),
        Method::function("TF_FinishOperation", finish),
        // TensorFlow keeps the graph locked while a custom gradient is added. Tenon does not.
        Method::function("TF_NewOperationLocked", start),
        Method::function("TF_FinishOperationLocked", finish),
        Method::function("TF_SetDevice", set_device),
        Method::function("TF_AddInput", add_input),
        Method::function("TF_AddInputList", add_input_list),
        Method::function("TF_AddControlInput", add_control_input),
        Method::function("TF_SetAttrFuncName", attrs::set_function::<Description>),
        Method::function("TF_SetAttrShape", attrs::set_shape::<Description>),
        Method::function("TF_SetAttrShapeList", attrs::set_shapes::<Description>),
        Method::function("TF_SetAttrStringList", attrs::set_strings::<Description, CText>),
        Method::function("TF_SetAttrTensorList", set_tensors),
    ];
    methods.extend(attrs::common_methods::<Description>("TF_SetAttr"));
    methods
}

/// Java has no way to drop a description, so those that are left go with their graph.
pub fn delete_unfinished(graph: Ptr<GraphHandle>) {
    Description::table().delete_if(|description| description.graph.address == graph.address);
}

fn start(graph: Ptr<GraphHandle>, op: String, name: String) -> Result<Ptr<Description>> {
    graph.get()?;
    let spec = NodeSpec { name, op, needs_allowed_types: true, ..NodeSpec::default() };
    Ok(Ptr::new(Description { graph, spec: Mutex::new(Ok(spec)) }))
}

fn finish(description: Ptr<Description>, status: Arc<Status>) -> Result<Option<Ptr<Operation>>> {
    let description = description.take()?;
    let graph = description.graph;
    let spec = mem::replace(&mut *lock(&description.spec), Ok(NodeSpec::default()));
    Ok(status.report(|| {
        let mut spec = spec?;
        // Java may name a control input twice, and TensorFlow keeps it once.
        let mut seen = HashSet::new();
        spec.control_inputs.retain(|&id| seen.insert(id));
        Ok(graph.operation(graph.get()?.graph().add(spec)?))
    }))
}

fn set_device(node: Arc<Description>, device: String) {
    node.apply(Ok(device), |spec, device| spec.device = device);
}

fn add_input(node: Arc<Description>, input: Memory<Port<Output>>) {
    let input = input.get().and_then(|port| node.graph.endpoint(port));
    node.apply(input, |spec, input| spec.inputs.push(InputSpec::Single(input)));
}

fn add_input_list(node: Arc<Description>, inputs: Memory<Port<Output>>, Count(count): Count) {
    let inputs = node.graph.endpoints(&inputs, count);
    node.apply(inputs, |spec, inputs| spec.inputs.push(InputSpec::List(inputs)));
}

fn add_control_input(node: Arc<Description>, input: Ptr<Operation>) {
    node.apply(node.graph.node_id(input), |spec, id| spec.control_inputs.push(id));
}

fn set_tensors(
    node: Arc<Description>,
    CText(name): CText,
    tensors: Memory<Ptr<HostTensor>>,
    Count(count): Count,
    status: Arc<Status>,
) {
    status.report(|| {
        let constants =
            tensors.read(count)?.into_iter().map(|tensor| attrs::constant(&*tensor.get()?));
        node.set_attr(name, constants.collect::<Result<_>>()?);
        Ok(())
    });
}
