//! Reading and writing TensorFlow's serialized messages, so that Java needs no protobuf code.

use std::time::Duration;

use tenon_engine::Result;
use tenon_engine::messages::{self, Feature, NodeExecution, RunConfig, SessionConfig, warm_up};

use crate::messages::{
    FeatureValues, LoggedCall, NamedFeature, NamedTensor, NodeTiming, ParsedConfig,
    ParsedRunOptions,
};

pub fn parse_config(config_proto: Vec<u8>) -> Result<ParsedConfig> {
    let config = SessionConfig::parse(&config_proto)?;
    Ok(ParsedConfig {
        threads: config.threads,
        gpu_count: config.gpu_count,
        visible_gpus: config.visible_gpus,
        gpu_memory_fraction: config.gpu_memory_fraction,
        soft_placement: config.allows_soft_placement,
        log_placement: config.logs_placement,
        timeout_millis: config.timeout.map(to_millis),
    })
}

pub fn parse_run_options(run_options: Vec<u8>) -> Result<ParsedRunOptions> {
    let config = RunConfig::parse(&run_options)?;
    Ok(ParsedRunOptions { timeout_millis: config.timeout.map(to_millis), traces: config.traces })
}

pub fn example(features: Vec<NamedFeature>) -> Result<Vec<u8>> {
    let mut by_name = Vec::new();
    for NamedFeature { name, values } in features {
        let feature = match values {
            FeatureValues::ByteStrings(values) => Feature::Bytes(values),
            FeatureValues::Floats(values) => Feature::Floats(values),
            FeatureValues::Longs(values) => Feature::Ints(values),
        };
        by_name.push((name, feature));
    }
    Ok(messages::example(by_name))
}

pub fn run_metadata(timings: Vec<NodeTiming>) -> Result<Vec<u8>> {
    let mut executions = Vec::new();
    for timing in timings {
        executions.push(NodeExecution {
            name: timing.name,
            op: timing.op,
            device: timing.device,
            start_nanos: timing.start_nanos,
            nanos: timing.duration_nanos,
            outputs: timing.outputs.into_iter().map(|info| (info.data_type, info.shape)).collect(),
        });
    }
    Ok(messages::run_metadata(&executions))
}

pub fn warm_up_records(file: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    Ok(warm_up::records(&file)?.into_iter().map(Vec::from).collect())
}

pub fn parse_prediction_log(prediction_log: Vec<u8>) -> Result<Vec<LoggedCall>> {
    let mut calls = Vec::new();
    for warm_up::Call { signature, inputs } in warm_up::calls(&prediction_log)? {
        let inputs = inputs.into_iter().map(|(name, tensor)| NamedTensor { name, tensor });
        calls.push(LoggedCall { signature, inputs: inputs.collect() });
    }
    Ok(calls)
}

/// The timeout came from 64 bits of milliseconds, so it fits them.
fn to_millis(timeout: Duration) -> u64 {
    timeout.as_millis() as u64
}
