//! The native methods that load and write models.

use std::sync::Arc;

use tenon_engine::{Graph, LoadOptions, Model, Quantization, Result, SignatureTensor, files};

use super::custom_layer::supplied_layers;
use super::files::read_model;
use super::machine::engine;
use super::session::session_options;
use crate::jvm::interruptibly;
use crate::messages::{
    KeyedOutput, LoadRequest, LoadedModel, NamedTensor, NewModel, QuantizationInfo, SignatureInfo,
    StopConditions, TensorInfo,
};

pub fn load(request: LoadRequest) -> Result<LoadedModel> {
    let session = session_options(request.session)?;
    let stop = request.stop.as_ref();
    // The timeout is passed separately, since it starts only once the files have been read.
    let cancellation = stop.map(StopConditions::cancellation).unwrap_or_default();
    let model = interruptibly(cancellation, |interrupts| {
        let options = LoadOptions {
            tags: request.tags,
            devices: request.devices.into(),
            session,
            interrupts,
            startup_timeout: stop.and_then(StopConditions::timeout),
            weights: request.weights.as_ref().map(|weights| weights.path.clone().into()),
            layers: request.layers.map(supplied_layers).unwrap_or_default(),
            forgoes_reset: !request.resettable,
        };
        let load = || read_model(&request.path, |path| engine().load(path, &options));
        // The weights may be a copy too, which an error should not name.
        request.weights.as_ref().map_or_else(load, |weights| read_model(weights, |_| load()))
    })?;
    describe_model(model)
}

/// Writes a `SavedModel` that is already serialized, with its variables by their checkpoint keys.
pub fn write(folder: String, saved_model: Vec<u8>, variables: Vec<NamedTensor>) -> Result<()> {
    let mut by_key = Vec::new();
    for variable in &variables {
        by_key.push((variable.name.as_str(), variable.tensor.clone()));
    }
    files::save_model(folder.as_ref(), &saved_model, &by_key)
}

pub fn write_graph(graph: Arc<Graph>, folder: String, model: NewModel) -> Result<()> {
    graph.save_model(folder.as_ref(), &model.into_spec(engine())?)
}

pub fn trainable_variables(graph: Arc<Graph>) -> Result<Vec<String>> {
    Ok(Vec::from_iter(graph.trainable_variables()?))
}

pub fn asset_outputs(graph: Arc<Graph>) -> Result<Vec<String>> {
    Ok(Vec::from_iter(graph.asset_outputs()?))
}

fn describe_model(model: Model) -> Result<LoadedModel> {
    let mut signatures = Vec::new();
    for signature in model.signatures {
        signatures.push(SignatureInfo {
            name: signature.name,
            inputs: describe_outputs(&model.graph, signature.inputs)?,
            outputs: describe_outputs(&model.graph, signature.outputs)?,
        });
    }
    let weights = describe_outputs(&model.graph, model.weights)?;
    let [saver_prefix, saver_result] = model.saver;
    Ok(LoadedModel {
        format: model.format.name().to_owned(),
        graph: Arc::new(model.graph),
        session: Arc::new(model.session),
        signatures,
        weights,
        saver_prefix,
        saver_result,
        has_assets: model.has_assets,
        version: model.version.and_then(|version| version.try_into().ok()),
    })
}

/// Java feeds and fetches outputs by name, so each gets one such as `dense/BiasAdd:0`.
fn describe_outputs(graph: &Graph, tensors: Vec<SignatureTensor>) -> Result<Vec<KeyedOutput>> {
    let mut outputs = Vec::new();
    for tensor in tensors {
        let node = graph.node(tensor.endpoint.node)?;
        let output = TensorInfo {
            name: format!("{}:{}", node.name(), tensor.endpoint.index),
            data_type: tensor.data_type,
            shape: tensor.shape,
        };
        let quantization = tensor.quantization.map(|Quantization { scales, zero_points, axis }| {
            QuantizationInfo { scales, zero_points, axis: axis as u32 }
        });
        let is_component = tensor.is_component;
        outputs.push(KeyedOutput { key: tensor.name, output, is_component, quantization });
    }
    Ok(outputs)
}
