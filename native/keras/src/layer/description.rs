//! The envelope around a layer's config, which says what class it is of.

use tenon_core::{Result, refuse};

use crate::config::{Json, Object, Version, brief, keras1};

/// The packages that Keras has been published as.
const KERAS_PACKAGES: [&str; 4] = ["keras", "keras_core", "tf_keras", "tensorflow"];

/// Other names under which some versions have saved Keras's own classes.
const ALIASES: [(&str, &str); 4] = [
    ("BatchNormalizationV1", "BatchNormalization"),
    ("BatchNormalizationV2", "BatchNormalization"),
    ("Custom>CustomScaleLayer", "CustomScaleLayer"),
    ("GroupQueryAttention", "GroupedQueryAttention"),
];

/// A serialized layer, cell or op.
pub struct Description {
    pub name: String,
    pub class: String,
    /// The name that a custom class was registered under, such as `MyPackage>MyLayer`.
    pub registered_name: Option<String>,
    /// Whether the file says that the class is not Keras's own, whatever its name.
    pub is_custom: bool,
    /// Whether it is an op of Keras 3. Some of those are named as layers are, such as `Add`.
    pub is_operation: bool,
    pub arguments: Object,
}

impl Description {
    pub fn read(json: &Json, version: Version) -> Result<Self> {
        let (Some(class), Some(config)) = (json["class_name"].as_str(), json.get("config")) else {
            refuse!("{} describes no Keras layer or model", brief(json));
        };
        let alias = ALIASES.iter().find(|(alias, _)| *alias == class);
        let mut class = alias.map_or(class, |(_, own)| own).to_owned();
        let mut arguments = match config {
            Json::Object(arguments) => arguments.clone(),
            // Before Keras 2.2.3, a `Sequential`'s config was just the list of its layers.
            _ => Object::from_iter([("layers".to_owned(), config.clone())]),
        };
        if version.is_keras1() {
            keras1::upgrade(&mut class, &mut arguments);
        }

        let module = json["module"].as_str();
        let package = module.and_then(|module| module.split('.').next());
        let is_custom = package.is_some_and(|package| !KERAS_PACKAGES.contains(&package))
            || json.get("module").is_some_and(Json::is_null) && json["registered_name"].is_string();
        let is_operation = match module {
            Some(module) => {
                module.split('.').any(|part| part == "ops" || part == "activations")
                    && !module.contains(".layers")
            }
            // An `.h5` file names no modules, but only layers can be trainable.
            None => {
                let is_layer = ["trainable", "layers", "batch_shape"].map(|key| config.get(key));
                version.is_keras3() && json.get("inbound_nodes").is_some() && is_layer == [None; 3]
            }
        };

        let name = json["name"].as_str().or(config["name"].as_str());
        Ok(Self {
            name: name.map_or_else(|| snake_case(&class), str::to_owned),
            registered_name: json["registered_name"].as_str().map(str::to_owned),
            class,
            is_custom,
            is_operation: is_operation && !is_custom,
            arguments,
        })
    }
}

/// A class's name as Keras writes it in paths: `ConvLSTM2D` is `conv_lstm2d`, and `ReLU` is
/// `re_lu`.
pub fn snake_case(class: &str) -> String {
    let unregistered = class.rsplit('>').next().unwrap_or(class);
    let letters = Vec::from_iter(unregistered.chars());
    let mut name = String::new();
    for (position, letter) in letters.iter().enumerate() {
        let is_lowercase = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
        let may_start_word = position > 0 && letter.is_ascii_uppercase();
        if may_start_word && (is_lowercase(position - 1) || is_lowercase(position + 1)) {
            name.push('_');
        }
        name.extend(letter.to_lowercase());
    }
    name
}
