//! Layers that the program supplies, for a model that computes `-(2 x * factors + bias)`.

use std::sync::Arc;

use tenon_engine::{
    Endpoint, Graph, InputSpec, LayerGraph, LayerRequest, LoadOptions, Model, NodeSpec, Result,
    SuppliedLayer, Tensor,
};

use crate::{ENGINE, assert_refused, fixture, load};

const FILES: [&str; 2] = ["refused/custom.h5", "refused/custom.keras"];

/// Applies an op to these of the layer's inputs and weights.
struct OneOp(&'static str, &'static [u32]);

impl SuppliedLayer for OneOp {
    fn build(&self, request: &LayerRequest) -> Result<LayerGraph> {
        assert!(request.class == "function" || request.config.contains(request.name));
        let graph = Graph::new();
        let node = |name: String, op: &str| NodeSpec { name, op: op.into(), ..NodeSpec::default() };
        let facts = request.inputs.iter().chain(request.weights.iter().map(|(_, fact)| fact));
        for (position, fact) in facts.enumerate() {
            let attrs = vec![("dtype".into(), fact.dtype.into())];
            graph.add(NodeSpec { attrs, ..node(format!("argument{position}"), "Placeholder") })?;
        }
        let inputs = self.1.iter().map(|&node| InputSpec::Single(Endpoint { node, index: 0 }));
        let node = graph.add(NodeSpec { inputs: inputs.collect(), ..node("y".into(), self.0) })?;
        Ok(graph.to_layer(vec![Endpoint { node, index: 0 }]))
    }
}

fn load_with(file: &str, layers: impl IntoIterator<Item = (&'static str, OneOp)>) -> Result<Model> {
    let mut options = LoadOptions::default();
    layers.into_iter().for_each(|(name, layer)| options.layers.insert(name, Arc::new(layer)));
    ENGINE.load(&fixture(file), &options)
}

#[test]
fn one_message_names_all_that_is_not_supplied() {
    for file in FILES {
        let words = ["'double': Lambda", "'scale': the class Scale", "'negate'", "withLayer"];
        assert_refused(load(&fixture(file)), &words);
    }
}

#[test]
fn layers_are_supplied_by_name_or_class_and_activations_by_name() {
    for file in FILES {
        let layers = [
            ("double", OneOp("AddV2", &[0, 0])),
            // The layer's own name takes precedence over this.
            ("Lambda", OneOp("Square", &[0])),
            ("Scale", OneOp("Mul", &[0, 1])),
            ("negate", OneOp("Neg", &[0])),
        ];
        let model = load_with(file, layers).unwrap();
        let x = Tensor::new(&[1, 2], &[5f32, 10.0]).unwrap();
        let outputs = model.call("serving_default", &[("x", x)]).unwrap();
        assert_eq!(outputs["sequential"].data::<f32>(), [-31.0, -80.0], "{file}");
    }
}
