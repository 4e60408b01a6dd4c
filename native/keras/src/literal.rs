//! The constants among a call's arguments, as tensors.

use tenon_core::{DType, Result, Tensor, error};
use tenon_tensorflow::expr::{Builder, Expr};

use crate::config::{Array, Bytes, FromJson, Json, brief};
use crate::formulas::constant;

/// The type that a constant has if nothing converts it.
pub fn natural_type(json: &Json) -> DType {
    if let Some(stated) = DType::from_json(&json["config"]["dtype"]) {
        return stated;
    }
    match json {
        Json::Bool(_) => DType::Bool,
        Json::Number(number) if number.is_f64() => DType::F32,
        Json::Number(number) => match number.as_i64().map(i32::try_from) {
            Some(Ok(_)) => DType::I32,
            _ => DType::I64,
        },
        Json::Array(elements) => {
            let types = Vec::from_iter(elements.iter().map(natural_type));
            let widest_first = [DType::F32, DType::I64].into_iter().find(|it| types.contains(it));
            widest_first.or(types.first().copied()).unwrap_or(DType::F32)
        }
        Json::Object(_) if json["type"] == "ndarray" => natural_type(&json["value"]),
        _ if f64::from_json(json).is_some() => DType::F32,
        _ => DType::String,
    }
}

/// A number, a string, or an array of numbers, as a constant of a type.
pub fn literal<'a>(builder: &'a Builder, json: &Json, dtype: DType) -> Result<Expr<'a>> {
    let unsupported = || error!(InvalidArgument, "{} is not a constant of {dtype}", brief(json));
    if dtype == DType::String {
        let Bytes(text) = Bytes::from_json(json).ok_or_else(unsupported)?;
        return Ok(builder.constant(Tensor::scalar(text)));
    }
    // A large integer would lose digits on its way through a float.
    if let Some(int) = json.as_i64().filter(|_| dtype == DType::I64) {
        return Ok(builder.constant(Tensor::scalar(int)));
    }

    let array = Array::from_json(json).ok_or_else(unsupported)?;
    if dtype.is_integer() {
        // Shape inference reads sizes and axes from such a constant.
        let ints = Vec::from_iter(array.elements.iter().map(|&element| element as i64));
        return Ok(builder.constant(Tensor::from_ints(dtype, &array.shape, &ints)?));
    }
    constant(builder, &array, dtype)
}
