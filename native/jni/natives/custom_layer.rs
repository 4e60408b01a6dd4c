//! Keras layers that are written in Java. The other end is the class `LayerCallback`.

use std::sync::Arc;

use jni::{jni_sig, jni_str};
use tenon_engine::{
    Endpoint, Fact, Graph, LayerGraph, LayerRequest, NodeSpec, Result, SuppliedLayer,
    SuppliedLayers, error,
};

use crate::jvm::{EdgeResult, WeakObject, with_java};
use crate::messages::{self, LayerOutputs, NamedAttr};
use crate::wire::{receive_message, send_message};

/// One of the layers of a `LayerCallback`.
struct JavaLayer {
    supplied_as: String,
    callback: Arc<WeakObject>,
}

pub(super) fn supplied_layers(message: messages::SuppliedLayers) -> SuppliedLayers {
    let mut layers = SuppliedLayers::default();
    for name in message.names {
        let layer = JavaLayer { supplied_as: name.clone(), callback: message.callback.clone() };
        layers.insert(name, Arc::new(layer));
    }
    layers
}

impl SuppliedLayer for JavaLayer {
    fn build(&self, request: &LayerRequest) -> Result<LayerGraph> {
        let graph = Graph::new();
        let inputs = add_placeholders(&graph, "input", &request.inputs)?;
        let weights =
            add_placeholders(&graph, "weight", request.weights.iter().map(|(_, fact)| fact))?;
        let mut arguments = Vec::new();
        for (name, value) in &request.arguments {
            arguments.push(NamedAttr { name: name.clone(), value: value.try_into()? });
        }

        let message = messages::LayerRequest {
            supplied_as: self.supplied_as.clone(),
            name: request.name.to_owned(),
            class_name: request.class.to_owned(),
            config: request.config.to_owned(),
            arguments,
            graph: Arc::new(graph.clone()),
            inputs,
            weights,
        };
        match self.ask(message)? {
            LayerOutputs::Outputs(outputs) => Ok(graph.to_layer(outputs)),
            LayerOutputs::Failure(reason) => Err(error!(Internal, "{reason}")),
        }
    }
}

impl JavaLayer {
    fn ask(&self, request: messages::LayerRequest) -> EdgeResult<LayerOutputs> {
        with_java(|env| {
            let callback = self.callback.upgrade_local(env)?;
            let callback = callback.expect("Java keeps its callback until the load has ended");
            let request = send_message(env, request)?;
            let arguments = [(&request).into()];
            let answer =
                env.call_method(&callback, jni_str!("answer"), jni_sig!("([B)[B"), &arguments)?;
            receive_message(env, answer.l()?)
        })
    }
}

/// Adds placeholders named `role_0`, `role_1` and so on.
fn add_placeholders<'a>(
    graph: &Graph,
    role: &str,
    facts: impl IntoIterator<Item = &'a Fact>,
) -> Result<Vec<Endpoint>> {
    let mut placeholders = Vec::new();
    for (position, fact) in facts.into_iter().enumerate() {
        let node = graph.add(NodeSpec {
            name: format!("{role}_{position}"),
            op: "Placeholder".into(),
            attrs: vec![
                ("dtype".into(), fact.dtype.into()),
                ("shape".into(), fact.shape.clone().into()),
            ],
            ..NodeSpec::default()
        })?;
        placeholders.push(Endpoint { node, index: 0 });
    }
    Ok(placeholders)
}
