//! Fake quantisation: floats are rounded to the values that a few bits could hold, and stay floats.

use tenon_core::op::{Binary, Reduce, Reduction, Unary};
use tenon_core::pattern::Part::{AnyAxes, Axis};
use tenon_core::pattern::{ANY_SHAPE, Pattern, SAME_SHAPE, SCALAR};
use tenon_core::{Result, Tensor, Value, ensure};

use super::Rule::{Many, One};
use super::Table;
use super::formula::{Term, compute};
use crate::lower::Context;

pub const OPS: Table = &[
    (
        "FakeQuantWithMinMaxArgs",
        One(|cx| quantise(cx, by_attrs(cx, 0)?, Scaling::MultiplyByInverse)),
    ),
    ("FakeQuantWithMinMaxArgsGradient", One(|cx| Ok(gradients(cx, by_attrs(cx, 1)?)?[0]))),
    ("FakeQuantWithMinMaxVars", One(|cx| quantise(cx, by_scalars(cx, 0)?, Scaling::DivideByStep))),
    ("FakeQuantWithMinMaxVarsGradient", Many(|cx| gradients(cx, by_scalars(cx, 1)?))),
    (
        "FakeQuantWithMinMaxVarsPerChannel",
        One(|cx| quantise(cx, by_channel(cx, 0)?, Scaling::MultiplyByInverse)),
    ),
    ("FakeQuantWithMinMaxVarsPerChannelGradient", Many(|cx| gradients(cx, by_channel(cx, 1)?))),
];

/// How TensorFlow's kernel for an op converts a value to a number of steps. The two ways round
/// differently, which decides which way a tie falls.
#[derive(Clone, Copy)]
enum Scaling {
    DivideByStep,
    MultiplyByInverse,
}

/// x, which is the input at this position, and the `min` and `max` in the attributes.
fn by_attrs(cx: &Context, position: usize) -> Result<[Value; 3]> {
    let min: f32 = cx.attr("min")?;
    let max: f32 = cx.attr("max")?;
    ensure!(min < max, "min must be less than max, but they are {min} and {max}");
    Ok([cx.input(position)?, cx.constant(Tensor::scalar(min)), cx.constant(Tensor::scalar(max))])
}

/// x, `min` and `max`, which are the inputs from this position on.
fn by_scalars(cx: &Context, position: usize) -> Result<[Value; 3]> {
    by_inputs(cx, position, [ANY_SHAPE, SCALAR], "min and max must be scalars")
}

/// The same, with a `min` and a `max` for each position along the last axis.
fn by_channel(cx: &Context, position: usize) -> Result<[Value; 3]> {
    let patterns: [&Pattern; 2] = [&[AnyAxes, Axis('c')], &[Axis('c')]];
    by_inputs(cx, position, patterns, "min and max must have a value for each channel")
}

fn by_inputs(
    cx: &Context,
    position: usize,
    [of_x, of_bound]: [&Pattern; 2],
    complaint: &'static str,
) -> Result<[Value; 3]> {
    let (x, min, max) = (cx.input(position)?, cx.input(position + 1)?, cx.input(position + 2)?);
    Ok([cx.expect(&[(x, of_x), (min, of_bound), (max, of_bound)], complaint)?, min, max])
}

/// The first and the last of the integer levels that the node's bits can hold.
fn levels(cx: &Context) -> Result<[f64; 2]> {
    let bits: i64 = cx.attr("num_bits")?;
    let narrow_range: bool = cx.attr("narrow_range")?;
    ensure!((2..=16).contains(&bits), "num_bits must be from 2 to 16, not {bits}");
    Ok([if narrow_range { 1.0 } else { 0.0 }, f64::from((1 << bits) - 1)])
}

/// The values `(level - zero_point) * step`. The zero point is an integer too, which nudges the
/// range from `min` to `max` so that 0 is exact.
struct Grid<'a> {
    step: Term<'a>,
    steps_below_zero: Term<'a>,
    nudged_min: Term<'a>,
    nudged_max: Term<'a>,
}

impl<'a> Grid<'a> {
    fn new(min: Term<'a>, max: Term<'a>, levels: [f64; 2]) -> Self {
        let [first_level, last_level] = levels.map(|level| min.number(level));
        let step = (max - min) / (last_level - first_level);
        let exact_zero_point = first_level - min.with(Binary::DivNoNan, step);
        let zero_point = round_half_up(exact_zero_point.clamp(first_level, last_level));
        Self {
            step,
            steps_below_zero: zero_point - first_level,
            nudged_min: (first_level - zero_point) * step,
            nudged_max: (last_level - zero_point) * step,
        }
    }
}

/// Rounds x to the nearest value of the [`Grid`]. An empty range gives zeros.
fn quantise(cx: &Context, inputs: [Value; 3], scaling: Scaling) -> Result<Value> {
    let levels = levels(cx)?;
    let [quantised] = compute(cx, inputs, |[x, min, max]| {
        let Grid { step, steps_below_zero, nudged_min, nudged_max } = Grid::new(min, max, levels);
        let step_count = x.number(levels[1] - levels[0]);
        let above_min = x.clamp(nudged_min, nudged_max) - nudged_min;
        let steps_above_min = match scaling {
            Scaling::DivideByStep => above_min.with(Binary::DivNoNan, step),
            Scaling::MultiplyByInverse => above_min * step_count.with(Binary::DivNoNan, max - min),
        };
        [round_half_up(steps_above_min - steps_below_zero) * step]
    })?;
    Ok(quantised)
}

/// The gradients of x, `min` and `max`, from that of the result, which is the node's first input.
///
/// Each element's gradient goes to x inside the nudged range, and to the nearer bound outside it.
/// Bounds that are both 0 have not been set yet, and pass everything to x.
fn gradients(cx: &Context, [x, min, max]: [Value; 3]) -> Result<Vec<Value>> {
    let complaint = "the gradient must have the shape of the input";
    let dy = cx.expect(&[(cx.input(0)?, SAME_SHAPE), (x, SAME_SHAPE)], complaint)?;
    let levels = levels(cx)?;
    let [dx, of_min, of_max] = compute(cx, [dy, x, min, max], |[dy, x, min, max]| {
        let Grid { nudged_min, nudged_max, .. } = Grid::new(min, max, levels);
        let is_unset = (min.abs() + max.abs()).compare(Binary::Equal, 0.0);
        let (zero, one) = (dy.number(0.0), dy.number(1.0));
        let mask = |comparison, bound| x.with(comparison, bound).select(one, zero);
        let inside = mask(Binary::GreaterEqual, nudged_min) * mask(Binary::LessEqual, nudged_max);
        [
            is_unset.select(dy, dy * inside),
            is_unset.select(zero, dy * mask(Binary::Less, nudged_min)),
            is_unset.select(zero, dy * mask(Binary::Greater, nudged_max)),
        ]
    })?;

    // A bound's gradient is summed over the axes that the bound lacks, which are the first ones.
    let lacking = cx.binary(cx.rank_vector(x)?, Binary::Sub, cx.rank_vector(min)?)?;
    let axes = cx.count_to(cx.squeeze(lacking, 0)?)?;
    let sum =
        |terms| cx.add(Reduce { reduction: Reduction::Sum, keep_dims: false }, &[terms, axes]);
    Ok(vec![dx, sum(of_min)?, sum(of_max)?])
}

fn round_half_up(x: Term) -> Term {
    (x + x.number(0.5)).map(Unary::Floor)
}
