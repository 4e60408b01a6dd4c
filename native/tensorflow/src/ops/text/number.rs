//! Reading numbers from text.

use std::str::FromStr;

use tenon_core::{DType, Element, Fact, Result, Tensor, Text, Value, dispatch, error, refuse};

use super::edit::strip;
use super::quoted;
use crate::lower::Context;

pub fn from_string(cx: &Context) -> Result<Vec<Value>> {
    let dtype = cx.output_dtype()?;
    cx.host(
        |inputs: &[&Fact]| Ok(vec![inputs[0].shape.clone()]),
        move |inputs| {
            let mut numbers = Tensor::zeros(dtype, inputs[0].shape())?;
            for (at, text) in inputs[0].data::<Text>().iter().enumerate() {
                parse_into(&mut numbers, at, text)?;
            }
            Ok(vec![numbers])
        },
    )
}

/// Sets an element to what a text spells in the tensor's type.
pub fn parse_into(tensor: &mut Tensor, at: usize, text: &[u8]) -> Result<()> {
    match tensor.dtype() {
        DType::String => tensor.data_mut()[at] = text.to_vec(),
        DType::F32 => tensor.data_mut()[at] = parse(text, |text| Some(hex(text)? as f32))?,
        DType::F64 => tensor.data_mut()[at] = parse(text, hex)?,
        dtype => dispatch!(dtype, [i32, i64, u32, u64], T => {
            tensor.data_mut()[at] = parse::<T>(text, |_| None)?;
        }, _ => refuse!("text cannot be read as {dtype}")),
    }
    Ok(())
}

fn parse<T: Element + FromStr>(text: &[u8], otherwise: fn(&str) -> Option<T>) -> Result<T> {
    let number = str::from_utf8(strip(text)).ok();
    let number = number.and_then(|text| text.parse().ok().or_else(|| otherwise(text)));
    number.ok_or_else(|| error!(InvalidArgument, "{} is not a valid {}", quoted(text), T::DTYPE))
}

/// A float as C writes it in base 16, such as `-0x1.8p3`.
fn hex(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let (sign, digits) = text.split_once("0x").filter(|(sign, _)| ["", "+", "-"].contains(sign))?;
    let (digits, exponent) = digits.split_once('p').unwrap_or((digits, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut digits = whole.chars().chain(fraction.chars()).map(|digit| digit.to_digit(16));
    let first = f64::from(digits.next()??);
    let mantissa = digits.try_fold(first, |sum, digit| Some(sum * 16.0 + f64::from(digit?)))?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(mantissa * exponent.exp2() * if sign == "-" { -1.0 } else { 1.0 })
}
