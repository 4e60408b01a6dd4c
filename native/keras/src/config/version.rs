//! What wrote a model, as far as that changes what its config and its weights mean.

use super::Json;

/// A release of Keras.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

/// What wrote a model's files.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The release that wrote its config.
    pub version: Version,
    /// Whether Theano trained its weights. Theano's convolutions mirror their kernels.
    pub is_theano: bool,
    /// Whether images have their channels first in layers that do not say. Keras 1 left that to a
    /// setting of the user's, which shows in the layers that do say.
    pub prefers_channels_first: bool,
    /// Whether its weights are stored as in a `.keras` file.
    pub has_weight_tree: bool,
}

impl Version {
    /// Reads a version such as `2.2.4-tf`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }

    /// The version that a config states, or else the major one that its keys point to.
    pub fn of_config(config: &Json) -> Self {
        let stated = config["keras_version"].as_str().and_then(Self::parse);
        stated.unwrap_or_else(|| {
            let has_key = |key| find_key(config, key).is_some();
            let major = if has_key("batch_shape") {
                3
            } else if has_key("init") || has_key("input_dtype") {
                1
            } else {
                2
            };
            Self { major, minor: 0 }
        })
    }

    /// Whether it is this release or a later one.
    pub fn is_at_least(self, major: u32, minor: u32) -> bool {
        self >= Self { major, minor }
    }

    /// Whether it is Keras 3, which changed what many layers compute.
    pub fn is_keras3(self) -> bool {
        self.major >= 3
    }

    /// Whether it is from before Keras 2, which renamed most arguments.
    pub fn is_keras1(self) -> bool {
        self.major <= 1
    }
}

/// The first value with a key, at any depth.
pub fn find_key<'a>(json: &'a Json, key: &str) -> Option<&'a Json> {
    json.get(key).or_else(|| match json {
        Json::Array(elements) => elements.iter().find_map(|element| find_key(element, key)),
        Json::Object(fields) => fields.values().find_map(|field| find_key(field, key)),
        _ => None,
    })
}
