//! The Rust types that an argument can be read as.

use tenon_core::DType;

use super::Json;

/// A type that some JSON values stand for.
pub trait FromJson: Sized {
    /// The value, or `None` if the JSON is of another kind.
    fn from_json(json: &Json) -> Option<Self>;
}

/// A positive integer that fits in int32, so that a product of two cannot overflow.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub i64);

/// A list, which may be written as its only element.
#[derive(Clone, Debug)]
pub struct OneOrMore<T>(pub Vec<T>);

/// A number, nested lists of numbers, or a serialized tensor or NumPy array.
#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub elements: Vec<f64>,
}

/// A string, or Python's `bytes`.
#[derive(Clone, Debug)]
pub struct Bytes(pub Vec<u8>);

impl FromJson for Bytes {
    fn from_json(json: &Json) -> Option<Self> {
        // Keras 2's HDF5 files have no `config` around the value.
        let wrapped = json.get("config").unwrap_or(json)["value"].as_str();
        let text = json.as_str().or(wrapped.filter(|_| json["class_name"] == "__bytes__"))?;
        Some(Self(text.into()))
    }
}

impl FromJson for Json {
    fn from_json(json: &Json) -> Option<Self> {
        Some(json.clone())
    }
}

impl FromJson for bool {
    fn from_json(json: &Json) -> Option<Self> {
        json.as_bool().or_else(|| Some(json.as_i64()? != 0))
    }
}

impl FromJson for i64 {
    fn from_json(json: &Json) -> Option<Self> {
        // Python 3's division leaves sizes such as `64.0` in configs.
        let whole_float = || json.as_f64().filter(|float| float.fract() == 0.0);
        json.as_i64().or_else(|| Some(whole_float()? as i64))
    }
}

impl FromJson for f64 {
    fn from_json(json: &Json) -> Option<Self> {
        match json {
            Json::Number(number) => number.as_f64(),
            Json::Bool(truth) => Some(f64::from(*truth)),
            Json::String(text) => text.parse().ok().filter(|float: &f64| !float.is_finite()),
            _ => Self::from_json(array_contents(json)?),
        }
    }
}

impl FromJson for String {
    fn from_json(json: &Json) -> Option<Self> {
        json.as_str().map(str::to_owned)
    }
}

impl FromJson for DType {
    fn from_json(json: &Json) -> Option<Self> {
        Some(match json.as_str()? {
            "bfloat16" => Self::BF16,
            "bool" => Self::Bool,
            "complex64" => Self::Complex64,
            "complex128" => Self::Complex128,
            "float16" | "half" => Self::F16,
            "float32" | "float" => Self::F32,
            "float64" | "double" => Self::F64,
            "int8" => Self::I8,
            "int16" => Self::I16,
            "int32" => Self::I32,
            "int64" | "int" => Self::I64,
            "string" | "str" => Self::String,
            "uint8" => Self::U8,
            "uint16" => Self::U16,
            "uint32" => Self::U32,
            "uint64" => Self::U64,
            _ => return None,
        })
    }
}

impl FromJson for Size {
    fn from_json(json: &Json) -> Option<Self> {
        i64::from_json(json).filter(|size| (1..=i32::MAX.into()).contains(size)).map(Self)
    }
}

impl<T: FromJson> FromJson for Option<T> {
    fn from_json(json: &Json) -> Option<Self> {
        if json.is_null() { Some(None) } else { T::from_json(json).map(Some) }
    }
}

impl<T: FromJson> FromJson for Vec<T> {
    fn from_json(json: &Json) -> Option<Self> {
        array_contents(json).unwrap_or(json).as_array()?.iter().map(T::from_json).collect()
    }
}

impl<T: FromJson> FromJson for OneOrMore<T> {
    fn from_json(json: &Json) -> Option<Self> {
        Vec::from_json(json).or_else(|| Some(vec![T::from_json(json)?])).map(Self)
    }
}

impl FromJson for Array {
    fn from_json(json: &Json) -> Option<Self> {
        let Some(rows) = Vec::<Self>::from_json(json) else {
            return Some(Self { shape: Vec::new(), elements: vec![f64::from_json(json)?] });
        };
        let row_shape = rows.first().map_or(&[][..], |row| &row.shape);
        rows.iter().all(|row| row.shape == row_shape).then(|| Self {
            shape: [&[rows.len()], row_shape].concat(),
            elements: rows.iter().flat_map(|row| &row.elements).copied().collect(),
        })
    }
}

/// The number or the nested lists inside a serialized tensor or NumPy array.
fn array_contents(json: &Json) -> Option<&Json> {
    if json["class_name"] == "__numpy__" || json["class_name"] == "__tensor__" {
        json["config"].get("value")
    } else if json["type"] == "ndarray" {
        json.get("value")
    } else {
        None
    }
}
