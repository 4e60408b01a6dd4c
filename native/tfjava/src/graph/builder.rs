//! `TF_OperationDescription`: a node that is being described, and is then added to its graph.

use std::mem;
use std::sync::{Arc, Mutex};

use tenon_engine::{Attr, Error, InputSpec, NodeSpec, Result, lock};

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
    fn change(&self, change: impl FnOnce(&mut NodeSpec) -> Result<(), Error>) {
        let mut state = lock(&self.spec);
        if let Ok(spec) = &mut *state
            && let Err(error) = change(spec)
        {
            *state = Err(error);
        }
    }
}

impl Builder for Description {
    fn set_attr(&self, name: String, value: Attr) {
        self.change(|spec| Ok(spec.attrs.push((name, value))));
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
    let spec = NodeSpec { name, op, ..NodeSpec::default() };
    Ok(Ptr::new(Description { graph, spec: Mutex::new(Ok(spec)) }))
}

fn finish(description: Ptr<Description>, status: Arc<Status>) -> Result<Option<Ptr<Operation>>> {
    let description = description.take()?;
    let graph = description.graph;
    let spec = mem::replace(&mut *lock(&description.spec), Ok(NodeSpec::default()));
    Ok(status.report(|| Ok(graph.operation(graph.get()?.graph().add(spec?)?))))
}

fn set_device(node: Arc<Description>, device: String) {
    node.change(|spec| Ok(spec.device = device));
}

fn add_input(node: Arc<Description>, input: Memory<Port<Output>>) {
    node.change(|spec| Ok(spec.inputs.push(InputSpec::Single(node.graph.endpoint(input.get()?)?))));
}

fn add_input_list(node: Arc<Description>, inputs: Memory<Port<Output>>, Count(count): Count) {
    node.change(|spec| {
        Ok(spec.inputs.push(InputSpec::List(node.graph.endpoints(&inputs, count)?)))
    });
}

fn add_control_input(node: Arc<Description>, input: Ptr<Operation>) {
    node.change(|spec| {
        let id = node.graph.node_id(input)?;
        if !spec.control_inputs.contains(&id) {
            spec.control_inputs.push(id);
        }
        Ok(())
    });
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
