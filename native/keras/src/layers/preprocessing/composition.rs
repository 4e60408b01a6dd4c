//! The layers that combine preprocessing layers: `Pipeline`, and those that a `FeatureSpace` adds.

use tenon_core::{Result, ensure};

use crate::config::Json;
use crate::formulas::concat;
use crate::layer::{Arguments, Forward, Rules, Setup};

pub const RULES: Rules =
    &[("Pipeline", pipeline), ("TFDConcat", join_features), ("TFDIdentity", plain_feature)];

fn plain_feature(_: &Setup) -> Result<Forward> {
    Ok(Forward::new(|call| call.input()))
}

/// Some of the features may be integers.
fn join_features(setup: &Setup) -> Result<Forward> {
    let axis = setup.get("axis")?;
    Ok(Forward::new(move |call| {
        let features = Vec::from_iter(call.inputs()?.iter().map(|it| it.tensor.cast(call.dtype)));
        ensure!(!features.is_empty(), "it has no inputs");
        Ok(concat(&features, axis))
    }))
}

fn pipeline(setup: &Setup) -> Result<Forward> {
    let configs: Vec<Json> = setup.get("layers")?;
    let layers = configs.iter().map(|json| setup.child(None, json)).collect::<Result<Vec<_>>>()?;
    let forward = Forward::general(move |call| {
        layers.iter().try_fold(call.inputs()?, |values, layer| {
            call.call(layer, &layer.name, Arguments::of_tensors(&values))
        })
    });
    Ok(forward.without_autocast())
}
