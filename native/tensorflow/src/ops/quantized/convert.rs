//! The ops that convert between numbers and levels, or between two ranges.

use tenon_core::{DType, Result, Value, ensure, refuse};
use tenon_host::quantized::{Dequantize, Mode, Quantize, Requantize, Scheme, UsedRange};

use crate::lower::Context;

/// The attribute `axis` of a tensor that has one range.
const NO_AXIS: i64 = -1;

fn scheme(cx: &Context) -> Result<Scheme> {
    let mode = match cx.attr("mode")? {
        "MIN_COMBINED" => Mode::MinCombined,
        "MIN_FIRST" => Mode::MinFirst,
        "SCALED" => Mode::Scaled,
        other => refuse!("the mode must be MIN_COMBINED, MIN_FIRST or SCALED, not {other}"),
    };
    let axis: i64 = cx.attr("axis")?;
    ensure!(
        axis >= NO_AXIS,
        "the axis must be -1, for none, or count from the front; it is {axis}"
    );
    Ok(Scheme { mode, is_narrow: cx.attr("narrow_range")?, axis: usize::try_from(axis).ok() })
}

/// The kernel has no effects, so constant weights are dequantised once, by the pass `fold`.
pub fn dequantize(cx: &Context) -> Result<Value> {
    let numbers = cx.on_host_with(Dequantize(scheme(cx)?), &cx.all_inputs()?, vec![DType::F32])?;
    cx.cast(numbers[0], cx.output_dtype()?)
}

pub fn quantize(cx: &Context) -> Result<Vec<Value>> {
    let scheme = scheme(cx)?;
    let rounds_to_even = match cx.attr("round_mode")? {
        "HALF_AWAY_FROM_ZERO" => false,
        "HALF_TO_EVEN" if scheme.mode == Mode::Scaled => true,
        other => refuse!("the mode {} cannot round {other}", cx.attr::<&str>("mode")?),
    };
    let least_width = cx.attr("ensure_minimum_range")?;
    cx.on_host(Quantize { dtype: cx.output_dtype()?, scheme, rounds_to_even, least_width })
}

pub fn requantize(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(Requantize { dtype: cx.output_dtype()? })
}

/// Requantises to the range that the levels use.
pub fn shrink(cx: &Context) -> Result<Vec<Value>> {
    let mut inputs = cx.all_inputs()?;
    inputs.extend(cx.on_host_with(UsedRange, &inputs, vec![DType::F32; 2])?);
    cx.on_host_with(Requantize { dtype: cx.output_dtype()? }, &inputs, cx.output_dtypes()?)
}
