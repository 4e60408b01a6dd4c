//! Layers that apply another layer along time: in both directions, or to each step by itself.

use std::collections::BTreeMap;

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;

use super::recurrent::{output_mask, passes_masks_on, sequence_and_states};
use crate::config::{Config, Json};
use crate::formulas::{concat, rank_of, reduce, reshape_to, reverse, sizes_of};
use crate::layer::{Argument, Arguments, Forward, Layer, Rules, Setup, Value};

pub const RULES: Rules = &[("Bidirectional", bidirectional), ("TimeDistributed", time_distributed)];

type Merge = for<'a> fn(Expr<'a>, Expr<'a>) -> Expr<'a>;

const MERGE_MODES: [(&str, Merge); 4] = [
    ("concat", |forward, backward| concat(&[forward, backward], -1)),
    ("ave", |forward, backward| (forward + backward) / 2.0),
    ("mul", |forward, backward| forward * backward),
    ("sum", |forward, backward| forward + backward),
];

fn bidirectional(setup: &Setup) -> Result<Forward> {
    // Here `None` is a mode of its own, in which both outputs are returned.
    let returns_both = setup.has("merge_mode") && setup.json("merge_mode").is_null();
    let merge = setup.choice("merge_mode", &MERGE_MODES)?;

    let json = setup.json("layer");
    let inner = Config::new(json["config"].as_object().cloned().unwrap_or_default());
    let returns_sequences = inner.flag("return_sequences")?;
    let time_axis = if inner.flag("time_major")? { 0 } else { 1 };
    let forward = one_direction(json, "forward_", returns_sequences, None)?;
    let backward = match setup.json("backward_layer") {
        Json::Null => {
            one_direction(json, "backward_", returns_sequences, Some(!inner.flag("go_backwards")?))?
        }
        own => one_direction(own, "backward_", returns_sequences, None)?,
    };
    let forward = setup.child(Some("forward_layer"), &forward)?;
    let backward = setup.child(Some("backward_layer"), &backward)?;

    Ok(Forward::general(move |call| {
        let (sequence, states) = sequence_and_states(call)?;
        let (forward_states, backward_states) = states.split_at(states.len() / 2);
        let run = |layer: &Layer, states| {
            call.call(
                layer,
                &layer.name,
                Arguments::of_tensors(&[&[sequence][..], states].concat()),
            )
        };
        let forward = run(&forward, forward_states)?;
        let backward = run(&backward, backward_states)?;

        let mut both = [forward[0].tensor, backward[0].tensor];
        if returns_sequences {
            both[1] = reverse(both[1], &[time_axis]);
        }
        let tensors = if returns_both { both.to_vec() } else { vec![merge(both[0], both[1])] };
        let mask = output_mask(call)?.filter(|_| returns_sequences);
        let outputs = Vec::from_iter(tensors.into_iter().map(|tensor| Value { tensor, mask }));
        Ok([&outputs, &forward[1..], &backward[1..]].concat())
    }))
}

/// The config of one of a `Bidirectional`'s layers, with the changes that Keras makes to its copy.
fn one_direction(
    json: &Json,
    prefix: &str,
    returns_sequences: bool,
    goes_backwards: Option<bool>,
) -> Result<Json> {
    ensure!(json["config"].is_object(), "it lacks its inner layer");
    let mut copy = json.clone();
    let config = &mut copy["config"];
    let name = config["name"].as_str().unwrap_or("layer");
    config["name"] = format!("{prefix}{}", name.trim_start_matches(prefix)).into();
    config["zero_output_for_mask"] = returns_sequences.into();
    if let Some(goes_backwards) = goes_backwards {
        config["go_backwards"] = goes_backwards.into();
    }
    Ok(copy)
}

/// The inner layer is called once, on a batch of all steps of all examples.
fn time_distributed(setup: &Setup) -> Result<Forward> {
    let inner = setup.child(Some("layer"), setup.json("layer"))?;
    let forward = Forward::general(move |call| {
        let inputs = call.inputs()?;
        ensure!(!inputs.is_empty(), "it has no input");
        let merged = Argument::of_tensors(&inputs).try_map(&|Value { tensor, mask }| {
            Ok(Value { tensor: merge_time(tensor)?, mask: mask.map(merge_time).transpose()? })
        })?;
        let arguments = Arguments { positional: vec![merged], keywords: BTreeMap::new() };
        let outputs = call.call(&inner, &inner.name, arguments)?;

        let batch_and_time = &sizes_of(inputs[0].tensor)?[..2];
        let split_time = |y| -> Result<Expr> {
            Ok(reshape_to(y, &[batch_and_time, sizes_of(y)?.get(1..).unwrap_or_default()].concat()))
        };
        let version = call.version();
        let mut restored = Vec::new();
        for output in outputs {
            let mask = match (output.mask, inputs[0].mask) {
                (_, given) if version.is_keras3() => given.filter(|_| passes_masks_on(version)),
                (Some(own), _) => Some(split_time(own)?),
                (None, given) => given.map(mask_of_steps).transpose()?,
            };
            restored.push(Value { tensor: split_time(output.tensor)?, mask });
        }
        Ok(restored)
    });
    Ok(forward.without_autocast())
}

/// x with its first two axes as one.
fn merge_time(x: Expr) -> Result<Expr> {
    let sizes = sizes_of(x)?;
    ensure!(sizes.len() >= 2, "its input has no axis of time");
    Ok(reshape_to(x, &[&[sizes[0] * sizes[1]], &sizes[2..]].concat()))
}

/// The mask that keeps each step of which any part is kept.
fn mask_of_steps(mask: Expr) -> Result<Expr> {
    Ok(reduce("Any", mask.cast(DType::Bool), &Vec::from_iter(2..rank_of(mask)? as i64), false))
}
