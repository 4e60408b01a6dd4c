//! The `QuantizeAndDequantize` ops. As in fake quantisation, floats are rounded to the values that
//! a few bits could hold. Here the levels have no zero point: a value is its level times a step.

use tenon_core::op::{Binary, Reduce, Reduction, Unary};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis};
use tenon_core::pattern::{SAME_SHAPE, SCALAR};
use tenon_core::{DType, Result, Value, ensure, refuse};

use super::Rule::{Many, One};
use super::Table;
use super::compose::{append_unit_axes, require};
use super::formula::{Term, compute};
use crate::lower::Context;

pub const OPS: Table = &[
    ("QuantizeAndDequantize", One(by_attrs)),
    ("QuantizeAndDequantizeV2", One(|cx| round_trip(cx, cx.inputs()?, bits_attr(cx)?))),
    ("QuantizeAndDequantizeV3", One(|cx| round_trip(cx, cx.inputs()?, cx.input(3)?))),
    ("QuantizeAndDequantizeV4", One(|cx| round_trip(cx, cx.inputs()?, bits_attr(cx)?))),
    ("QuantizeAndDequantizeV4Grad", Many(gradient)),
];

/// The `axis` that asks for one range for the whole tensor.
const WHOLE_TENSOR: i64 = -1;

/// TensorFlow's limit on the bits of unsigned levels. Signed ones have one fewer.
const MOST_BITS: i64 = 62;

fn bits_attr(cx: &Context) -> Result<Value> {
    Ok(cx.int(cx.attr("num_bits")?))
}

fn by_attrs(cx: &Context) -> Result<Value> {
    let x = cx.input(0)?;
    let bound = |name| cx.scalar(cx.dtype(x), cx.attr::<f32>(name)?.into());
    round_trip(cx, [x, bound("input_min")?, bound("input_max")?], bits_attr(cx)?)
}

/// Takes the smallest step at which the levels cover the range, and rounds x to its multiples.
fn round_trip(cx: &Context, [x, min, max]: [Value; 3], bits: Value) -> Result<Value> {
    let is_range_given = cx.attr("range_given")?;
    let rounds_half_up = match cx.attr_or("round_mode", "HALF_TO_EVEN")? {
        "HALF_TO_EVEN" => false,
        "HALF_UP" => true,
        other => refuse!("the round mode must be HALF_TO_EVEN or HALF_UP, not {other}"),
    };
    let [min, max] = if is_range_given {
        let [min, max] = given_range(cx, x, [min, max])?;
        let is_ordered = cx.binary(min, Binary::LessEqual, max)?;
        [require(cx, min, is_ordered, "input_min must not exceed input_max")?, max]
    } else {
        measured_range(cx, x)?
    };
    let dtype = cx.dtype(x).widened();
    let [lowest, highest] = level_range(cx, bits)?;
    let no_limit = if dtype == DType::F64 { f64::MAX } else { f32::MAX.into() };

    let inputs = [x, min, max, cx.cast(lowest, dtype)?, cx.cast(highest, dtype)?];
    let [rounded] = compute(cx, inputs, |[x, min, max, lowest, highest]| {
        // A bound limits the scale only if it lies on the same side of zero as its level.
        let [scale_of_min, scale_of_max] = [(lowest, min), (highest, max)].map(|(level, bound)| {
            (level * bound).compare(Binary::Greater, 0.0).select(level / bound, x.number(no_limit))
        });
        let min_decides = scale_of_min.with(Binary::Less, scale_of_max);
        let scale = min_decides.select(scale_of_min, scale_of_max);
        let step = min_decides.select(min / lowest, max / highest);

        // The other bound moves out to its own level.
        let min = min_decides.select(min, lowest * step);
        let max = min_decides.select(highest * step, max);
        let scaled = if is_range_given { x.clamp(min, max) * scale } else { x * scale };
        [if rounds_half_up { round_half_up(scaled) } else { scaled.map(Unary::Round) } * step]
    })?;
    Ok(rounded)
}

/// Unlike `floor(x + 0.5)`, this is exact for the float just below a half.
fn round_half_up(x: Term) -> Term {
    let floor = x.map(Unary::Floor);
    (x - floor).compare(Binary::GreaterEqual, 0.5).select(1.0 + floor, floor)
}

/// The lowest and the highest level, as int64.
fn level_range(cx: &Context, bits: Value) -> Result<[Value; 2]> {
    let is_signed: bool = cx.attr("signed_input")?;
    let is_narrow: bool = cx.attr_or("narrow_range", false)?;
    let bits = cx.cast(cx.expect(&[(bits, SCALAR)], "num_bits must be a scalar")?, DType::I64)?;
    let is_enough = cx.binary(bits, Binary::Greater, cx.int(0))?;
    let fits = cx.binary(bits, Binary::LessEqual, cx.int(MOST_BITS - i64::from(is_signed)))?;
    let is_valid = cx.binary(is_enough, Binary::LogicalAnd, fits)?;
    let bits = require(cx, bits, is_valid, "num_bits must be from 1 to 61, or to 62 if unsigned")?;

    let magnitude_bits = cx.binary(bits, Binary::Sub, cx.int(is_signed.into()))?;
    let limit = cx.binary(cx.int(1), Binary::LeftShift, magnitude_bits)?;
    let highest = cx.binary(limit, Binary::Sub, cx.int(1))?;
    if !is_signed {
        return Ok([cx.int(0), highest]);
    }
    Ok([cx.add(Unary::Neg, &[if is_narrow { highest } else { limit }])?, highest])
}

/// The axis along which each slice of x has a range of its own, if there is one.
fn channel_axis(cx: &Context, x: Value) -> Result<Option<usize>> {
    let axis = cx.attr_or("axis", WHOLE_TENSOR)?;
    if axis == WHOLE_TENSOR {
        return Ok(None);
    }
    let rank = cx.rank(x)?;
    ensure!((0..rank as i64).contains(&axis), "the axis must be -1 or below {rank}, not {axis}");
    Ok(Some(axis as usize))
}

/// Checks the two bounds' shapes, and lines them up with x.
fn given_range(cx: &Context, x: Value, [min, max]: [Value; 2]) -> Result<[Value; 2]> {
    let axis = channel_axis(cx, x)?;
    let line_up = |bound| {
        let Some(axis) = axis else {
            return cx.expect(&[(bound, SCALAR)], "without an axis the bounds must be scalars");
        };
        let mut channels = vec![AnyAxis; axis];
        channels.extend([Axis('c'), AnyAxes]);
        let complaint = "the bounds must have a value for each slice along the axis";
        let bound = cx.expect(&[(bound, &[Axis('c')]), (x, &channels)], complaint)?;
        append_unit_axes(cx, bound, cx.rank(x)? - 1 - axis)
    };
    Ok([line_up(min)?, line_up(max)?])
}

/// The least and the greatest element, lined up with x.
fn measured_range(cx: &Context, x: Value) -> Result<[Value; 2]> {
    let axis = channel_axis(cx, x)?;
    let extreme = |reduction| {
        let Some(axis) = axis else { return cx.reduce(reduction, cx.flatten(x)?, [0]) };
        let others = cx.ints((0..cx.rank(x)?).filter(|&other| other != axis))?;
        cx.add(Reduce { reduction, keep_dims: true }, &[x, others])
    };
    Ok([extreme(Reduction::Min)?, extreme(Reduction::Max)?])
}

/// The gradient passes where x is within the range. The bounds get zeros.
fn gradient(cx: &Context) -> Result<Vec<Value>> {
    let [dy, x, min, max] = cx.inputs()?;
    let complaint = "the gradient must have the input's shape";
    let dy = cx.expect(&[(dy, SAME_SHAPE), (x, SAME_SHAPE)], complaint)?;
    let [low, high] = given_range(cx, x, [min, max])?;
    let [dx] = compute(cx, [dy, x, low, high], |[dy, x, low, high]| {
        let is_above_low = x.with(Binary::GreaterEqual, low);
        let is_inside = is_above_low.with(Binary::LogicalAnd, x.with(Binary::LessEqual, high));
        [is_inside.select(dy, dy.number(0.0))]
    })?;
    let zeros = cx.broadcast(cx.zero(cx.dtype(min))?, cx.shape(min)?)?;
    Ok(vec![dx, zeros, zeros])
}
