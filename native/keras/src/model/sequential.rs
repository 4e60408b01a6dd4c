//! The rule of `Sequential`, in which each layer is called on the outputs of the one before.

use tenon_core::{Result, ensure, refuse};

use super::input::{self, is_input_layer, read_input_layer};
use super::network::{Network, Output, Step};
use crate::config::{Config, FromJson, Json};
use crate::layer::{Forward, Input, Layer, Setup};

pub fn read(setup: &Setup) -> Result<Forward> {
    let mut network = Network::default();
    let (step, key) = add_chain(setup, &mut network, setup.json("layers"))?;
    network.outputs.push(Output { key, step, output: None });

    // A model that was built by its first call has its input's shape here, and not in a layer.
    let built_shape = input::read_shape(setup.optional("build_input_shape").unwrap_or_default())?;
    for (_, input) in network.inputs.iter_mut().filter(|(_, it)| it.shape.rank().is_none()) {
        input.shape = built_shape.clone();
    }
    network.finish(setup)
}

/// Adds a list of layers. Returns the last step, and the name of its layer.
fn add_chain(setup: &Setup, network: &mut Network, layers: &Json) -> Result<(usize, String)> {
    let Some([first, rest @ ..]) = layers.as_array().map(Vec::as_slice) else {
        refuse!("it has no layers");
    };
    let mut name;
    if is_input_layer(first) {
        let input = read_input_layer(setup, first)?;
        name = input.name.clone();
        add_input(network, input);
    } else {
        let branch_ends = add_branches(setup, network, first)?;
        let layer = setup.child(None, first)?;
        let sources = match branch_ends {
            Some(steps) => steps,
            None => implied_inputs(&layer, first)?.map(|it| add_input(network, it)).collect(),
        };
        name = layer.name.clone();
        network.steps.push(Step::Chain(layer, sources));
    }

    for json in rest {
        let layer = setup.child(None, json)?;
        name = layer.name.clone();
        network.steps.push(Step::Chain(layer, vec![network.steps.len() - 1]));
    }
    Ok((network.steps.len() - 1, name))
}

fn add_input(network: &mut Network, input: Input) -> usize {
    network.inputs.push((network.steps.len(), input));
    network.steps.push(Step::Input);
    network.steps.len() - 1
}

/// Until Keras 2.2, a `Sequential` could start with a `Merge` of other `Sequential`s. Their layers
/// count as its own. Returns the last step of each.
fn add_branches(setup: &Setup, network: &mut Network, first: &Json) -> Result<Option<Vec<usize>>> {
    let branches = first["config"]["layers"].as_array().filter(|_| first["class_name"] == "Merge");
    let add_branch = |branch: &Json| {
        ensure!(branch["class_name"] == "Sequential", "its Merge has a branch of another class");
        Ok(add_chain(setup, network, &branch["config"])?.0)
    };
    branches.map(|branches| branches.iter().map(add_branch).collect()).transpose()
}

/// The inputs of a model that has no `InputLayer`, named as Keras names them.
fn implied_inputs(first: &Layer, json: &Json) -> Result<impl Iterator<Item = Input> + use<>> {
    let name = format!("{}_input", first.name);
    let inputs = match first.parts.interface.as_ref().map(|it| &it.inputs[..]) {
        Some([only]) => vec![Input { key: name.clone(), name, ..only.clone() }],
        Some(several) => several.to_vec(),
        None => {
            let config = Config::new(json["config"].as_object().cloned().unwrap_or_default());
            let mut input = input::read(&config, name)?;
            if input.shape.rank().is_none() {
                let built_shape = &json["build_config"]["input_shape"];
                input.shape = input::read_shape(FromJson::from_json(built_shape))?;
            }
            vec![input]
        }
    };
    Ok(inputs.into_iter())
}
