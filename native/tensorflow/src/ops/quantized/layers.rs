//! The quantised ops other than conversions and products. Each gives levels and their range.

use tenon_core::op::{Binary, PoolKind, Unary};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis};
use tenon_core::{DType, Op, Result, Value, ensure};
use tenon_host::image::Interpolation;
use tenon_host::quantized::{Addends, BatchNorm, CommonRange, InstanceNorm, LevelOf, ResizeLevels};

use crate::lower::Context;
use crate::ops::formula::compute;
use crate::ops::image::resize_op;
use crate::ops::layout::RANK_2D;
use crate::ops::pool::pool_by_attrs;

/// The mean of so many bytes in float32 is off by far less than half the gap between two means.
const LARGEST_FLOAT32_WINDOW: f64 = 1024.0;

/// The bits in the weights with which TensorFlow interpolates bytes, and wider levels.
const BYTE_FRACTION_BITS: u32 = 7;
const WIDE_FRACTION_BITS: u32 = 30;

/// The outputs of an op whose levels keep the range in its last two inputs.
fn with_same_range(cx: &Context, levels: Value) -> Result<Vec<Value>> {
    let scalar = |position| cx.reshape(cx.input(position)?, cx.ints([0; 0])?);
    let count = cx.input_count();
    Ok(vec![levels, scalar(count - 2)?, scalar(count - 1)?])
}

pub fn reshape(cx: &Context) -> Result<Vec<Value>> {
    with_same_range(cx, cx.reshape(cx.input(0)?, cx.input(1)?)?)
}

/// Keeps the levels from that of zero up to that of the `ceiling`, if there is one.
pub fn rectify(cx: &Context, ceiling: Option<f32>) -> Result<Vec<Value>> {
    let [levels, min, max] = cx.inputs()?;
    let dtype = cx.dtype(levels);
    let bound = |levels, op, number| {
        let level = cx.on_host_with(LevelOf { dtype, number }, &[min, max], vec![dtype])?[0];
        cx.binary(levels, op, level)
    };
    let mut levels = bound(levels, Binary::Maximum, 0.0)?;
    if let Some(ceiling) = ceiling {
        levels = bound(levels, Binary::Minimum, ceiling)?;
    }
    with_same_range(cx, levels)
}

pub fn max_pool(cx: &Context) -> Result<Vec<Value>> {
    with_same_range(cx, pool_by_attrs(cx, cx.input(0)?, PoolKind::Max, RANK_2D)?)
}

/// The mean of each window, rounded towards zero.
pub fn average_pool(cx: &Context) -> Result<Vec<Value>> {
    let levels = cx.input(0)?;
    let window_size: f64 =
        cx.attr::<Vec<usize>>("ksize")?.iter().map(|&side| side as f64).product();
    let fits_float32 = cx.dtype(levels).is_byte() && window_size <= LARGEST_FLOAT32_WINDOW;
    let floats = cx.cast(levels, if fits_float32 { DType::F32 } else { DType::F64 })?;
    let means = pool_by_attrs(cx, floats, PoolKind::Average, RANK_2D)?;

    // A mean that should be an integer may fall just short of it. Any other is at least
    // `1 / window_size` from one, so half of that can be added.
    let [nudged] =
        compute(cx, [means], |[means]| [means + 0.5 / window_size * means.map(Unary::Sign)])?;
    with_same_range(cx, cx.cast(nudged, cx.dtype(levels))?)
}

pub fn resize_bilinear(cx: &Context) -> Result<Vec<Value>> {
    let [images, size] = cx.inputs()?;
    let resize = resize_op(cx, Interpolation::Bilinear)?;
    let dtype = cx.dtype(images);
    if dtype == DType::F32 {
        return with_same_range(cx, cx.add(resize, &[images, size])?);
    }
    let fraction_bits = if dtype.is_byte() { BYTE_FRACTION_BITS } else { WIDE_FRACTION_BITS };
    let inputs = [cx.cast(images, DType::I32)?, size];
    let resized =
        cx.fill_on_host_with(ResizeLevels { resize, fraction_bits }, &inputs, DType::I32)?;
    with_same_range(cx, cx.cast(resized, dtype)?)
}

pub fn add(cx: &Context) -> Result<Vec<Value>> {
    sum(cx, Addends::Tensors, &cx.all_inputs()?)
}

pub fn bias_add(cx: &Context) -> Result<Vec<Value>> {
    let complaint = "the input must have two axes or more, and the bias a value for each channel";
    let inputs = cx.inputs_matching(&[&[AnyAxis, AnyAxes, Axis('c')], &[Axis('c')]], complaint)?;
    sum(cx, Addends::Bias, &inputs)
}

fn sum(cx: &Context, addends: Addends, inputs: &[Value]) -> Result<Vec<Value>> {
    let parts =
        cx.on_host_with(addends, inputs, vec![DType::I32, DType::I32, DType::F32, DType::F32])?;
    Ok(vec![cx.binary(parts[0], Binary::Add, parts[1])?, parts[2], parts[3]])
}

/// The inputs are the axis, the tensors, their minima and their maxima.
pub fn concat(cx: &Context) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    let count: usize = cx.attr("N")?;
    ensure!(count > 0, "there is nothing to join");
    let mut dtypes = vec![cx.output_dtype()?; count];
    dtypes.extend([DType::F32; 2]);
    let mut parts = cx.on_host_with(CommonRange, &inputs[1..], dtypes)?;
    let range = parts.split_off(count);
    parts.push(inputs[0]);
    Ok(vec![cx.add(Op::Concat, &parts)?, range[0], range[1]])
}

pub fn batch_norm(cx: &Context) -> Result<Vec<Value>> {
    ensure!(cx.output_dtype()? == DType::I32, "the result must be qint32");
    cx.on_host(BatchNorm {
        epsilon: cx.attr("variance_epsilon")?,
        uses_gamma: cx.attr("scale_after_normalization")?,
    })
}

pub fn instance_norm(cx: &Context) -> Result<Vec<Value>> {
    let min: f32 = cx.attr("given_y_min")?;
    let max: f32 = cx.attr("given_y_max")?;
    let is_given: bool = cx.attr("output_range_given")?;
    ensure!(!is_given || min < max, "given_y_min, {min}, must be below given_y_max, {max}");
    cx.on_host(InstanceNorm {
        epsilon: cx.attr("variance_epsilon")?,
        range: is_given.then_some([min, max]),
        least_width: cx.attr("min_separation")?,
    })
}
