//! How exactly a product has to read its operands.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, refuse};

/// What a float32 product, convolution or attention may round its operands to. Sums stay float32.
///
/// It is a permission. A back end that would gain nothing by rounding computes in float32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Nothing is rounded.
    #[default]
    Float32,
    /// Float32's range, with 8 significant bits of its 24.
    BFloat16,
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "float32" => Self::Float32,
            "bfloat16" => Self::BFloat16,
            _ => refuse!("'{name}' is neither float32 nor bfloat16"),
        })
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Float32 => "float32",
            Self::BFloat16 => "bfloat16",
        })
    }
}
