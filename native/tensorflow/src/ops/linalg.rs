//! Decompositions of matrices, which [`tenon_host::linalg`] computes in float64.

use tenon_core::{DType, Error, Result, Value};
use tenon_host::linalg::Qr;

use super::Rule::Many;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[("Qr", Many(qr))];

fn qr(cx: &Context) -> Result<Vec<Value>> {
    let dtype = cx.output_dtype()?;
    if !dtype.is_float() {
        return Err(Error::undefined_for(dtype));
    }
    let kernel = Qr { full_matrices: cx.attr("full_matrices")? };
    let x = cx.cast(cx.input(0)?, DType::F64)?;
    let factors = cx.on_host_with(kernel, &[x], vec![DType::F64; 2])?;
    factors.into_iter().map(|factor| cx.cast(factor, dtype)).collect()
}
