//! `Pipeline`, which applies preprocessing layers one after another.

use tenon_core::Result;

use crate::config::Json;
use crate::layer::{Arguments, Forward, Rules, Setup};

pub const RULES: Rules = &[("Pipeline", pipeline)];

fn pipeline(setup: &Setup) -> Result<Forward> {
    let configs: Vec<Json> = setup.get("layers")?;
    let layers = configs.iter().map(|json| setup.child(None, json)).collect::<Result<Vec<_>>>()?;
    let forward = Forward::general(move |call| {
        layers.iter().try_fold(call.inputs(), |values, layer| {
            call.call(layer, &layer.name, Arguments::of_tensors(&values))
        })
    });
    Ok(forward.without_autocast())
}
