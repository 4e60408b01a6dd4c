//! The rule of `Functional`, whose config lists the calls of each layer.

use std::collections::HashMap;

use tenon_core::{Result, ensure, error, refuse};

use super::inbound::{Positions, Reference};
use super::input::{is_input_layer, read_input_layer};
use super::network::{Network, Output, Source, Step};
use crate::config::Json;
use crate::layer::{Arguments, Forward, Input, Setup};

/// The layers of Keras 2 whose first argument is written with no list around it.
const OP_LAYERS: [&str; 5] =
    ["ClassMethod", "InstanceMethod", "InstanceProperty", "SlicingOpLambda", "TFOpLambda"];

/// One of the config's layers.
struct Entry<'a> {
    name: &'a str,
    /// The arguments of each of its calls. An input has one call, with none.
    calls: Vec<Arguments<Reference>>,
    /// The position of its first call among the model's steps.
    first_step: usize,
    /// The highest number by which the config refers to one of its calls.
    last_number: usize,
}

pub fn read(setup: &Setup) -> Result<Forward> {
    let Some(layers) = setup.json("layers").as_array() else {
        refuse!("its layers are in Python code, not in its config; load its SavedModel instead");
    };
    let positions = Positions(layers.iter().map(name_of).zip(0..).collect());
    ensure!(positions.0.len() == layers.len(), "two of its layers have the same name");
    let mut entries = read_entries(layers, &positions)?;

    let inputs = positions.read_ends(setup.json("input_layers"))?;
    let mut outputs = positions.read_ends(setup.json("output_layers"))?;
    for (_, output) in &mut outputs {
        // Keras 3 counts a nested `Functional`'s calls from 1 here, and from 0 everywhere else.
        if setup.version().is_keras3() && layers[output.layer]["class_name"] == "Functional" {
            output.call = output.call.saturating_sub(1);
        }
    }
    let calls = entries.iter().flat_map(|entry| &entry.calls);
    let references = calls.flat_map(Arguments::tensors).chain(outputs.iter().map(|end| end.1));
    for Reference { layer, call, .. } in Vec::from_iter(references) {
        entries[layer].last_number = entries[layer].last_number.max(call);
    }
    let source_of = |reference: Reference| entries[reference.layer].source(reference);

    let mut network = Network::default();
    let mut input_layers = HashMap::new();
    for (position, (json, entry)) in layers.iter().zip(&entries).enumerate() {
        if is_input_layer(json) {
            input_layers.insert(position, read_input_layer(setup, json)?);
            network.steps.push(Step::Input);
            continue;
        }
        let layer = setup.child(None, json)?;
        for arguments in &entry.calls {
            network.steps.push(Step::Call(layer.clone(), arguments.try_map(&source_of)?));
        }
    }

    for (key, Reference { layer, .. }) in inputs {
        let Entry { name, first_step, .. } = entries[layer];
        let Some(input) = input_layers.remove(&layer) else {
            refuse!("its input '{name}' is not an InputLayer, or is listed twice");
        };
        network.inputs.push((first_step, Input { key: key.unwrap_or(input.key), ..input }));
    }
    for (key, reference) in outputs {
        let Source { step, output } = source_of(reference)?;
        let key = key.unwrap_or_else(|| entries[reference.layer].name.to_owned());
        network.outputs.push(Output { key, step, output: Some(output) });
    }
    network.finish(setup)
}

fn name_of(layer: &Json) -> &str {
    layer["name"].as_str().or(layer["config"]["name"].as_str()).unwrap_or_default()
}

fn read_entries<'a>(layers: &'a [Json], positions: &Positions) -> Result<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    let mut first_step = 0;
    for json in layers {
        let keeps_structure = OP_LAYERS.iter().any(|class| json["class_name"] == *class);
        let nodes = json["inbound_nodes"].as_array().into_iter().flatten();
        let calls = if is_input_layer(json) {
            vec![Arguments::of_tensors(&[])]
        } else {
            nodes.map(|node| positions.read_call(node, keeps_structure)).collect::<Result<_>>()?
        };
        let step_count = calls.len();
        entries.push(Entry { name: name_of(json), calls, first_step, last_number: 0 });
        first_step += step_count;
    }
    Ok(entries)
}

impl Entry<'_> {
    /// The step that a reference to this layer means.
    ///
    /// Some versions of Keras count calls that are not in the config, such as the one that built a
    /// nested model. Those come first, and the config lists only calls whose outputs are used. So
    /// the highest number is that of the last call.
    fn source(&self, reference: Reference) -> Result<Source> {
        let uncounted = self.last_number.saturating_sub(self.calls.len().saturating_sub(1));
        let call = reference.call.checked_sub(uncounted).filter(|&call| call < self.calls.len());
        let call = call.ok_or_else(|| {
            error!(InvalidArgument, "its layer '{}' has no call {}", self.name, reference.call)
        })?;
        Ok(Source { step: self.first_step + call, output: reference.output })
    }
}
