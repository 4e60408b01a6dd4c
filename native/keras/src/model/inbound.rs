//! A layer's `inbound_nodes`: the arguments of each of its calls, as the config writes them.
//!
//! Keras 3 writes `{"args": [...], "kwargs": {...}}`, with each tensor marked as one. Before that a
//! call was its first argument, with each tensor in it as `[layer, call, output, keywords]`. The
//! keywords are repeated for each, and a tensor among them is `[layer, call, output]`.

use std::collections::{BTreeMap, HashMap};

use tenon_core::{Result, error, refuse};

use crate::config::{Json, brief};
use crate::layer::{Argument, Arguments};

/// What Keras 2 writes in place of a layer's name, if the first argument holds a plain value.
const CONSTANT: &str = "_CONSTANT_VALUE";

/// An output of a layer's call, as the config numbers them.
#[derive(Clone, Copy)]
pub struct Reference {
    /// The layer's position in the config.
    pub layer: usize,
    pub call: usize,
    pub output: usize,
}

/// The position of each of a model's layers, by its name.
pub struct Positions<'a>(pub HashMap<&'a str, usize>);

impl Positions<'_> {
    /// Reads one call. `keeps_structure` is for the layers of Keras 2 that tell a list of one
    /// tensor from the tensor itself.
    pub fn read_call(&self, json: &Json, keeps_structure: bool) -> Result<Arguments<Reference>> {
        if let (Some(positional), Some(keywords)) = (json["args"].as_array(), json.get("kwargs")) {
            let read = |json: &Json| self.read_argument(json, &mut |json| self.marked_tensor(json));
            let positional = positional.iter().map(read).collect::<Result<_>>()?;
            return Ok(Arguments { positional, keywords: read_keywords(keywords, read)? });
        }

        let mut keywords = Json::Null;
        let first = self.read_argument(json, &mut |json| {
            let Some([Json::String(name), _, value, rest @ ..]) =
                json.as_array().map(Vec::as_slice)
            else {
                return Ok(None);
            };
            keywords = rest.first().cloned().unwrap_or_default();
            Ok(Some(match name.as_str() {
                CONSTANT => Argument::Plain(value.clone()),
                _ => Argument::Tensor(self.reference(json)?),
            }))
        })?;
        let first = match first {
            Argument::List(mut list) if list.len() == 1 && !keeps_structure => list.remove(0),
            other => other,
        };
        let find_tensor = &mut |json: &Json| Ok(self.reference(json).ok().map(Argument::Tensor));
        let keywords = read_keywords(&keywords, |json| self.read_argument(json, find_tensor))?;
        Ok(Arguments { positional: vec![first], keywords })
    }

    /// Reads `input_layers` or `output_layers`. Each tensor comes with its key, if it is in a dict.
    pub fn read_ends(&self, json: &Json) -> Result<Vec<(Option<String>, Reference)>> {
        let mut ends = Vec::new();
        match json {
            Json::Array(elements) if !json[0].is_string() => {
                for element in elements {
                    ends.extend(self.read_ends(element)?);
                }
            }
            Json::Object(fields) => {
                for (key, field) in fields {
                    let inner = self.read_ends(field)?.into_iter();
                    ends.extend(inner.map(|(own, end)| (own.or_else(|| Some(key.clone())), end)));
                }
            }
            _ => ends.push((None, self.reference(json)?)),
        }
        Ok(ends)
    }

    /// Reads a nested value, in which `read_leaf` finds the tensors.
    fn read_argument(
        &self,
        json: &Json,
        read_leaf: &mut dyn FnMut(&Json) -> Result<Option<Argument<Reference>>>,
    ) -> Result<Argument<Reference>> {
        if let Some(leaf) = read_leaf(json)? {
            return Ok(leaf);
        }
        let nested = match json {
            Json::Array(elements) => {
                let elements = elements.iter().map(|it| self.read_argument(it, read_leaf));
                Argument::List(elements.collect::<Result<_>>()?)
            }
            Json::Object(_) => {
                Argument::Dict(read_keywords(json, |it| self.read_argument(it, read_leaf))?)
            }
            _ => return Ok(Argument::Plain(json.clone())),
        };
        Ok(without_tensors(&nested).map_or(nested, Argument::Plain))
    }

    fn marked_tensor(&self, json: &Json) -> Result<Option<Argument<Reference>>> {
        if json["class_name"] != "__keras_tensor__" {
            return Ok(None);
        }
        Ok(Some(Argument::Tensor(self.reference(&json["config"]["keras_history"])?)))
    }

    /// Reads `[layer, call, output]`.
    fn reference(&self, json: &Json) -> Result<Reference> {
        let index = |at: usize| usize::try_from(json[at].as_u64()?).ok();
        let (Some(name), Some(call), Some(output)) = (json[0].as_str(), index(1), index(2)) else {
            refuse!("{} is not a layer's output", brief(json));
        };
        let missing = || error!(InvalidArgument, "it refers to a layer '{name}', which it lacks");
        Ok(Reference { layer: *self.0.get(name).ok_or_else(missing)?, call, output })
    }
}

fn read_keywords(
    json: &Json,
    mut read: impl FnMut(&Json) -> Result<Argument<Reference>>,
) -> Result<BTreeMap<String, Argument<Reference>>> {
    let fields = json.as_object().into_iter().flatten();
    fields.map(|(key, field)| Ok((key.clone(), read(field)?))).collect()
}

/// A list or a dict as JSON again, if all of its parts are plain.
fn without_tensors(nested: &Argument<Reference>) -> Option<Json> {
    let plain = |part: &Argument<Reference>| match part {
        Argument::Plain(json) => Some(json.clone()),
        _ => None,
    };
    match nested {
        Argument::List(elements) => elements.iter().map(plain).collect(),
        Argument::Dict(fields) => {
            fields.iter().map(|(key, field)| Some((key.clone(), plain(field)?))).collect()
        }
        _ => None,
    }
}
