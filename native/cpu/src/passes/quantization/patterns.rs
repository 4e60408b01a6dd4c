//! Recognises the formulas by which models quantise and dequantise.
//!
//! | Source | Formula |
//! |---|---|
//! | TFLite, dequantising | `(cast(q) − zero_point) × scale` |
//! | TFLite, quantising | `cast(clip(floor(round(x × 2ⁿ / scale) × 2⁻ⁿ + ½) + zero_point))` |
//! | TFLite, dynamic range | `round(x / step) × step`, with a step from the extremes of x |
//! | Keras, quantising | `cast(clip(round(x)))` |
//! | fake quantisation | `floor((clip(x) − low) / step − zero_point + ½) × step` |

use tenon_core::op::Binary::{self, Add, Div, DivNoNan, Maximum, Minimum, Mul, Sub};
use tenon_core::op::{Reduce, Reduction, Unary};
use tenon_core::{DType, Graph, Op, Tensor, Value};

use crate::fused::{DynamicRange, Grid};

/// The nudge that takes a tie up. It is two units in the last place of the highest level, as less
/// would be lost in the sum.
const TIE_BREAKER: f32 = 1.0 / 32_768.0;

/// A value of a graph, with the methods that take a formula apart from its last op backwards.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub graph: &'a Graph,
    pub value: Value,
}

impl<'a> Term<'a> {
    /// The inputs, if this op computes the term.
    fn of<const N: usize>(self, op: impl Into<Op>) -> Option<[Self; N]> {
        let node = self.graph.producer(self.value);
        let inputs: [Value; N] = node.inputs[..].try_into().ok()?;
        (node.op == op.into()).then(|| inputs.map(|value| Self { value, ..self }))
    }

    fn of_unary(self, op: Unary) -> Option<Self> {
        self.of(op).map(|[x]| x)
    }

    /// The two operands, if the term is `op(x, constant)` and the constant adds no axis to x.
    fn with_constant(self, op: Binary) -> Option<(Self, &'a Tensor)> {
        let [x, constant] = self.of(op)?;
        let constant = self.graph.fact(constant.value).constant()?;
        let keeps_shape = self.graph.fact(x.value).shape.same(&self.graph.fact(self.value).shape);
        let is_float = constant.dtype() == DType::F32 && !constant.is_empty();
        (is_float && (keeps_shape || constant.shape().is_empty())).then_some((x, constant))
    }

    /// The same for a constant that is one number, however often it is repeated.
    fn with_number(self, op: Binary) -> Option<(Self, f32)> {
        let (x, constant) = self.with_constant(op)?;
        Some((x, uniform(constant)?))
    }

    /// x, if the term is `op(x, number)`.
    fn with(self, op: Binary, number: f32) -> Option<Self> {
        self.with_number(op).filter(|&(_, own)| own == number).map(|(x, _)| x)
    }

    fn dtype(self) -> DType {
        self.graph.fact(self.value).dtype
    }

    /// The 8-bit integers that the term is a cast of, to this type.
    pub fn cast_of_bytes(self, to: DType) -> Option<Value> {
        let [bytes] = self.of(Op::Cast(to))?;
        bytes.dtype().is_byte().then_some(bytes.value)
    }

    pub fn as_dequantized(self) -> Option<Dequantized<'a>> {
        let (steps, scales) = self.with_constant(Mul)?;
        let (floats, zero_point) = steps.with_number(Sub)?;
        let levels = floats.cast_of_bytes(DType::F32)?;
        let zero_point = as_level(zero_point, self.graph.fact(levels).dtype)?;
        are_scales(scales).then_some(Dequantized { levels, zero_point, scales })
    }

    /// What the term, which has 8 bits, is the quantised form of.
    pub fn as_quantized(self) -> Option<Quantized> {
        let dtype = Some(self.dtype()).filter(|dtype| dtype.is_byte())?;
        let [clipped] = self.of(Op::Cast(dtype))?;
        let (capped, lowest) = clipped.with_number(Maximum)?;
        let (level, highest) = capped.with_number(Minimum)?;
        let lowest = as_level(lowest, dtype)?;
        let highest = as_level(highest, dtype).filter(|&highest| highest >= lowest)?;

        let mut quantized = match level.of_unary(Unary::Round) {
            Some(x) => Quantized { x: x.value, grid: Grid::new(dtype, 1.0, 0), nudges: Vec::new() },
            None => level.as_rounded_twice(dtype)?,
        };
        quantized.grid = Grid { lowest, highest, ..quantized.grid };
        Some(quantized.absorbing_clamps(self.graph))
    }

    /// Rounding to n more bits first lowers the threshold of the second rounding by `2⁻ⁿ⁻¹`. So one
    /// rounding does the same, after a nudge of that size.
    ///
    /// This mirrors `Grid::level` of the TFLite reader. A *guarded* number is in units of `2⁻ⁿ`
    /// steps, and the factor that takes it to steps is that *unit*, perhaps *stretched*.
    fn as_rounded_twice(self, dtype: DType) -> Option<Quantized> {
        /// TFLite's way to take ties away from zero: `2⁻ⁿ` is enlarged by this factor.
        const STRETCH: f32 = 1.0 + 2.0 * f32::EPSILON;

        let (steps, zero_point) = self.with_number(Add)?;
        let (guarded, to_steps) =
            steps.of_unary(Unary::Floor)?.with(Add, 0.5)?.with_constant(Mul)?;
        let (x, to_guarded) = guarded.of_unary(Unary::Round)?.with_constant(Mul)?;
        if to_steps.shape() != to_guarded.shape() || to_steps.shape().len() > 1 {
            return None;
        }

        let power_of_two = |factor: f32| factor.log2().round().exp2();
        let first_factor = to_steps.data::<f32>()[0];
        let stretch = first_factor / power_of_two(first_factor);
        let inverse_scale = to_guarded.data::<f32>()[0] * power_of_two(first_factor);
        let mut nudges = Vec::new();
        for (&factor, &guard) in to_steps.data::<f32>().iter().zip(to_guarded.data::<f32>()) {
            let unit = power_of_two(factor);
            if unit > 1.0 || factor != unit * stretch || guard * unit != inverse_scale {
                return None;
            }
            nudges.push(if unit == 1.0 { 0.0 } else { unit / 2.0 + TIE_BREAKER });
        }

        let scale = Some(inverse_scale.recip()).filter(|&scale| is_scale(scale))?;
        let mut grid = Grid::new(dtype, scale, as_level(zero_point, dtype)?);
        grid.nudges_away_from_zero = stretch == STRETCH;
        if nudges.iter().all(|&nudge| nudge == nudges[0]) {
            grid.nudge = nudges[0];
            nudges.clear();
        }
        let is_known_rounding = stretch == 1.0 || (stretch == STRETCH && nudges.is_empty());
        is_known_rounding.then_some(Quantized { x: x.value, grid, nudges })
    }

    pub fn as_fake_quantized(self) -> Option<FakeQuantized<'a>> {
        let (steps, scales) = self.with_constant(Mul)?;
        let unrounded = steps.of_unary(Unary::Floor)?.with(Add, 0.5)?;
        let (steps_above_low, zero_points) = unrounded.with_constant(Sub)?;
        let (above_low, is_divided, factors) = match steps_above_low.with_constant(DivNoNan) {
            Some((above_low, divisors)) => (above_low, true, divisors),
            None => steps_above_low.with_constant(Mul).map(|(x, factors)| (x, false, factors))?,
        };
        let (clipped, subtracted) = above_low.with_constant(Sub)?;
        let (capped, lows) = clipped.with_constant(Maximum)?;
        let (x, highs) = capped.with_constant(Minimum)?;

        let constants = [scales, zero_points, factors, lows, highs];
        let agree = constants.iter().all(|constant| constant.shape() == scales.shape());
        if !agree || subtracted != lows || !are_scales(scales) {
            return None;
        }
        let is_near = |a: f32, b: f32| (a - b).abs() <= 4.0 * f32::EPSILON * b.abs();
        let mut least = 0;
        let mut greatest = 0;
        for index in 0..scales.len() {
            let [scale, zero_point, factor, low, high] =
                constants.map(|it| it.data::<f32>()[index]);
            let last_step = (high / scale).round();
            let fits = is_near(if is_divided { factor } else { factor.recip() }, scale)
                && zero_point.fract() == 0.0
                && is_near(low, -zero_point * scale)
                && is_near(high, last_step * scale)
                && (low..=high).contains(&0.0);
            if !fits {
                return None;
            }
            least = least.min(-zero_point as i32);
            greatest = greatest.max(last_step as i32);
        }
        let fits_byte = greatest.saturating_sub(least) < Grid::LEVELS;
        fits_byte.then_some(FakeQuantized {
            x: x.value,
            steps: steps.value,
            scales,
            least,
            greatest,
        })
    }

    /// The unrounded value, if the term is rounded to 8 bits over its own range.
    pub fn as_snapped_to_range(self) -> Option<(Value, DynamicRange)> {
        let [steps, step] = self.of(Mul)?;
        let in_steps = |term: Self| {
            let [x, divisor] = term.of_unary(Unary::Round)?.of(DivNoNan)?;
            (divisor.value == step.value).then_some(x)
        };

        let (x, low, high, is_asymmetric) = if let Some([steps, last]) = steps.of(Minimum) {
            let [high, low] = step.with(Div, DynamicRange::ASYMMETRIC_STEPS)?.of(Sub)?;
            let first = in_steps(last.with(Add, DynamicRange::ASYMMETRIC_STEPS)?)?;
            (in_steps(steps).filter(|_| first.value == low.value)?, low, high, true)
        } else {
            let [high, depth] = step.with(Div, DynamicRange::SYMMETRIC_STEPS)?.of(Maximum)?;
            (in_steps(steps)?, depth.of_unary(Unary::Neg)?, high, false)
        };

        let rank = self.graph.fact(x.value).rank().filter(|&rank| rank > 0)?;
        let axes_of = |extreme: Self, reduction| {
            let [reduced, axes] = extreme.of(Reduce { reduction, keep_dims: true })?;
            let axes = self.graph.fact(axes.value).ints().filter(|_| reduced.value == x.value)?;
            Some(Vec::from_iter(axes.iter().map(|axis| axis.rem_euclid(rank as i64) as usize)))
        };
        let axes = axes_of(low.with(Minimum, 0.0)?, Reduction::Min)?;
        let same_axes = axes_of(high.with(Maximum, 0.0)?, Reduction::Max)? == axes;
        let range = DynamicRange { is_per_image: axes.len() > 1, is_asymmetric };
        (same_axes && range.axes(rank).eq(axes)).then_some((x.value, range))
    }
}

/// `(levels − zero_point) × scales`.
pub(super) struct Dequantized<'a> {
    pub levels: Value,
    pub zero_point: i32,
    /// They broadcast against the levels.
    pub scales: &'a Tensor,
}

/// The levels of x on a grid.
pub(super) struct Quantized {
    pub x: Value,
    pub grid: Grid,
    /// A nudge for each position of the last axis, if the grid's one cannot serve all.
    pub nudges: Vec<f32>,
}

impl Quantized {
    /// Makes the grid's bounds do the work of the rectifiers and clamps that compute x.
    fn absorbing_clamps(mut self, graph: &Graph) -> Self {
        loop {
            let term = Term { graph, value: self.x };
            let rectified = |op, high| Some((term.of_unary(op)?, 0.0, high));
            let clamp = rectified(Unary::Relu, f32::INFINITY)
                .or_else(|| rectified(Unary::Relu6, 6.0))
                .or_else(|| term.with_number(Maximum).map(|(x, low)| (x, low, f32::INFINITY)))
                .or_else(|| {
                    term.with_number(Minimum).map(|(x, high)| (x, f32::NEG_INFINITY, high))
                });
            let Some((x, low, high)) = clamp.filter(|it| !it.1.is_nan() && !it.2.is_nan()) else {
                return self;
            };

            // LiteRT rounds such a bound once, so only a nudge that breaks ties applies.
            let grid = self.grid;
            let level = |bound: f32| {
                let steps = (bound / grid.scale + grid.nudge.min(TIE_BREAKER)).round_ties_even();
                (steps as i32).saturating_add(grid.zero_point).clamp(grid.lowest, grid.highest)
            };
            self.grid = Grid { lowest: level(low), highest: level(high), ..grid };
            self.x = x.value;
        }
    }
}

/// `steps × scales`, where the steps are those nearest to x, as floats.
pub(super) struct FakeQuantized<'a> {
    pub x: Value,
    pub steps: Value,
    /// One number, or one for each position of the last axis.
    pub scales: &'a Tensor,
    /// The bounds of the steps of all positions. They enclose zero, and span at most 8 bits.
    pub least: i32,
    pub greatest: i32,
}

impl FakeQuantized<'_> {
    /// The same rounding as that of a tensor of levels, if there is just one scale.
    pub fn as_quantized(&self, graph: &Graph) -> Option<Quantized> {
        let &[scale] = self.scales.data::<f32>() else { return None };
        let zero_point = Grid::first_level(Grid::NATIVE) - self.least;
        let grid = Grid {
            highest: zero_point + self.greatest,
            nudge: TIE_BREAKER,
            ..Grid::new(Grid::NATIVE, scale, zero_point)
        };
        Some(Quantized { x: self.x, grid, nudges: Vec::new() }.absorbing_clamps(graph))
    }
}

/// The number that all elements of a float32 constant have.
pub(super) fn uniform(constant: &Tensor) -> Option<f32> {
    let (&first, rest) = constant.data::<f32>().split_first()?;
    rest.iter().all(|&number| number == first).then_some(first)
}

/// A float as an integer, if this type of 8 bits holds it.
fn as_level(number: f32, dtype: DType) -> Option<i32> {
    let first = Grid::first_level(dtype);
    let level = number as i32;
    (level as f32 == number && (first..first + Grid::LEVELS).contains(&level)).then_some(level)
}

/// Whether a number is positive, and far enough from float32's limits to be multiplied by others.
fn is_scale(number: f32) -> bool {
    (1e-15..1e15).contains(&number)
}

fn are_scales(constant: &Tensor) -> bool {
    constant.data::<f32>().iter().all(|&number| is_scale(number))
}
