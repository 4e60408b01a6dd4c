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
    /// Whether its weights are stored as in an `.h5` file, and not as in a `.keras` file.
    pub has_legacy_weights: bool,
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
            let major = if has_key(config, "batch_shape") {
                3
            } else if has_key(config, "init") || has_key(config, "input_dtype") {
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

fn has_key(json: &Json, key: &str) -> bool {
    match json {
        Json::Array(elements) => elements.iter().any(|element| has_key(element, key)),
        Json::Object(fields) => {
            fields.iter().any(|(name, value)| name == key || has_key(value, key))
        }
        _ => false,
    }
}
