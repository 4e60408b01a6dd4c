//! The requests with which TensorFlow Serving warms a model up. Their file is a `TFRecord` file of
//! `PredictionLog` messages, which a model keeps as `assets.extra/tf_serving_warmup_requests`.

use prost::Message;
use tenon_core::{DType, Result, Tensor, Text, account, ensure, error};

use crate::Literal;
use crate::proto::{Input, ModelSpec, PredictRequest, PredictionLog};
use crate::records::take_tf_record;

/// TensorFlow Serving refuses a file with more.
const MAX_RECORDS: usize = 1000;

/// The signature of a request that names none.
const DEFAULT_SIGNATURE: &str = "serving_default";

/// The key under which a signature for classification or regression takes `Example` records.
const EXAMPLES_KEY: &str = "inputs";

/// One call of a signature.
#[derive(Debug)]
pub struct Call {
    /// The signature's name.
    pub signature: String,
    /// Its inputs, by key.
    pub inputs: Vec<(String, Tensor)>,
}

/// Splits a file into its records, and checks their checksums.
pub fn records(mut file: &[u8]) -> Result<Vec<&[u8]>> {
    let mut records = Vec::new();
    while !file.is_empty() {
        ensure!(records.len() < MAX_RECORDS, "it has more than {MAX_RECORDS} records");
        records.push(take_tf_record(&mut file)?);
    }
    Ok(records)
}

/// The calls that a record asks for. One that is no request to predict, classify or regress asks
/// for none.
pub fn calls(record: &[u8]) -> Result<Vec<Call>> {
    let log = PredictionLog::decode(record)
        .map_err(|cause| error!(InvalidArgument, "it is no PredictionLog: {cause}"))?;

    let mut calls = Vec::new();
    if let Some(request) = log.predict_log.and_then(|log| log.request) {
        calls.push(prediction(request)?);
    }
    if let Some(request) = log.classify_log.and_then(|log| log.request) {
        calls.push(call_on_examples(request.model_spec, &examples(request.input)?));
    }
    if let Some(request) = log.regress_log.and_then(|log| log.request) {
        calls.push(call_on_examples(request.model_spec, &examples(request.input)?));
    }
    if let Some(request) = log.multi_inference_log.and_then(|log| log.request) {
        let examples = examples(request.input)?;
        let tasks = request.tasks.into_iter();
        calls.extend(tasks.map(|task| call_on_examples(task.model_spec, &examples)));
    }
    Ok(calls)
}

fn prediction(request: PredictRequest) -> Result<Call> {
    let mut inputs = Vec::new();
    for input in request.inputs {
        let tensor = Literal::from(input.value.unwrap_or_default()).tensor();
        let tensor = tensor.map_err(|error| error.context(format!("input '{}'", input.key)))?;
        inputs.push((input.key, tensor));
    }
    Ok(Call { signature: signature_name(request.model_spec), inputs })
}

fn call_on_examples(model: Option<ModelSpec>, examples: &Tensor) -> Call {
    let inputs = vec![(EXAMPLES_KEY.to_owned(), examples.clone())];
    Call { signature: signature_name(model), inputs }
}

/// A vector of serialized `Example` records, each merged with the context that they share.
fn examples(input: Option<Input>) -> Result<Tensor> {
    let input = input.unwrap_or_default();
    let (context, examples) = match input.example_list_with_context {
        Some(list) => (list.context.unwrap_or_default(), list.examples),
        None => (Vec::new(), input.example_list.unwrap_or_default().examples),
    };
    account::admit(context.len().saturating_mul(examples.len()))?;

    let mut tensor = Tensor::zeros(DType::String, &[examples.len()])?;
    for (merged, example) in tensor.data_mut::<Text>().iter_mut().zip(examples) {
        // Two serialized messages in a row read as their merge.
        *merged = [context.as_slice(), &example].concat();
    }
    Ok(tensor)
}

fn signature_name(model: Option<ModelSpec>) -> String {
    let name = model.unwrap_or_default().signature_name;
    if name.is_empty() { DEFAULT_SIGNATURE.to_owned() } else { name }
}
