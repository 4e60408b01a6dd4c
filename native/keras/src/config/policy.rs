//! A layer's *dtype policy*: the type that it computes in, and whether it is quantised.

use tenon_core::DType;

use super::{FromJson, Json};

/// The argument `dtype` of a layer.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The type that it computes in. Without one, that is the type of its input.
    pub compute: Option<DType>,
    /// How its weights are quantised, such as `int8`.
    pub quantization: Option<String>,
}

impl FromJson for Policy {
    /// A policy is a name such as `mixed_float16` or `int8_from_float32`, or an object with one.
    fn from_json(json: &Json) -> Option<Self> {
        let fields = &json["config"];
        if let Some(mode) = fields["mode"].as_str() {
            let source = Self::from_json(&fields["source_name"])?;
            return Some(Self { quantization: Some(mode.to_owned()), ..source });
        }

        let name = json.as_str().or(fields["name"].as_str())?;
        let (mode, source) = name.split_once("_from_").unzip();
        let source = source.unwrap_or(name);
        let compute = match source.strip_prefix("mixed_").unwrap_or(source) {
            "_infer" => None,
            dtype => Some(DType::from_json(&dtype.into())?),
        };
        Some(Self { compute, quantization: mode.map(str::to_owned) })
    }
}
