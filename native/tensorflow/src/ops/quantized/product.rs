//! Quantised products, whose int32 levels are exactly `Σ (a − za) × (b − zb)`. A *zero point*, `za`
//! or `zb`, is the level that stands for zero.
//!
//! Core's fast products are those of floats, which are exact as long as every partial sum is an
//! integer that the type holds. Float64 always does. Float32 does for most constant weights, and
//! then the product is written so that the CPU's pass `quantization` gives it the int8 kernels.
//! Those need a fixed zero point, where `za` usually depends on the data. So the input is centred
//! on the middle level `m`, and the sums are corrected:
//!
//! ```text
//! Σ (a − za)(b − zb) = Σ (a − m)(b − zb) + (m − za) Σ (b − zb)
//! ```

use std::ops::Range;

use tenon_core::op::{
    AxisGeometry, Binary, Conv, MatMul, Padding, Reduce, Reduction, Reshape, View,
};
use tenon_core::pattern::MATRIX;
use tenon_core::{DType, Op, Result, Shape, Tensor, Value, ensure};
use tenon_host::quantized::{ProductRange, ZeroPoint, zero_point};

use crate::lower::Context;
use crate::ops::fused_conv::centred_conv;

/// The middle level of uint8, and the farthest that another is from it.
const MIDDLE: i32 = 128;

/// Float32 holds every integer up to this one.
const FLOAT32_INTEGERS: u64 = 1 << f32::MANTISSA_DIGITS;

/// The axis of a filter's input channels.
const FILTER_DEPTH_AXIS: usize = 2;

/// An input's levels and its int32 zero point.
#[derive(Clone, Copy)]
struct Operand {
    levels: Value,
    zero_point: Value,
}

/// The node's two operands, with these levels, and the range of their products.
fn operands(
    cx: &Context,
    levels: [Value; 2],
    requires_width: bool,
) -> Result<([Operand; 2], [Value; 2])> {
    let dtypes = levels.map(|levels| cx.dtype(levels));
    ensure!(dtypes.iter().all(|dtype| dtype.is_byte()), "the operands must have 8 bits");
    let [_, _, ends @ ..] = cx.inputs::<6>()?;
    // Each zero point has an op of its own, so that the weights' can be folded.
    let operand = |side: usize| -> Result<Operand> {
        let kernel = ZeroPoint { dtype: dtypes[side], requires_width };
        let zero_point = cx.on_host_with(kernel, &ends[2 * side..][..2], vec![DType::I32])?[0];
        Ok(Operand { levels: levels[side], zero_point })
    };
    let range = cx.on_host_with(ProductRange { dtypes }, &ends, vec![DType::F32; 2])?;
    Ok(([operand(0)?, operand(1)?], [range[0], range[1]]))
}

impl Operand {
    /// The levels less the zero point, in this type.
    fn steps(self, cx: &Context, dtype: DType) -> Result<Value> {
        cx.binary(cx.cast(self.levels, dtype)?, Binary::Sub, cx.cast(self.zero_point, dtype)?)
    }
}

pub fn multiply(cx: &Context) -> Result<Vec<Value>> {
    let ([x, y], [min, max]) = operands(cx, cx.inputs()?, true)?;
    let levels = cx.binary(x.steps(cx, DType::I32)?, Binary::Mul, y.steps(cx, DType::I32)?)?;
    Ok(vec![levels, min, max])
}

pub fn matmul(cx: &Context) -> Result<Vec<Value>> {
    let matrix =
        |position| cx.expect(&[(cx.input(position)?, MATRIX)], "both inputs must be matrices");
    let mut a = matrix(0)?;
    if cx.attr("transpose_a")? {
        a = cx.transpose(a, &[1, 0])?;
    }
    let transpose_b = cx.attr("transpose_b")?;
    let op = MatMul { transpose_b, ..MatMul::default() };
    let layout = WeightLayout {
        depth_axis: usize::from(transpose_b),
        column_axis: usize::from(!transpose_b),
    };
    sums(cx, op.into(), [a, matrix(1)?], layout)
}

pub fn conv(cx: &Context) -> Result<Vec<Value>> {
    let dilations: Vec<usize> = cx.attr("dilations")?;
    ensure!(dilations == [1; 4], "the dilations must be 1, not {dilations:?}");
    let [x, filter] = cx.inputs()?;
    let (op, x) = centred_conv(cx, x, filter)?;
    let layout = WeightLayout { depth_axis: FILTER_DEPTH_AXIS, column_axis: FILTER_DEPTH_AXIS + 1 };
    sums(cx, op.into(), [x, filter], layout)
}

/// The axes of a product's weights that go with the last axis of its input, and of its result.
#[derive(Clone, Copy)]
struct WeightLayout {
    depth_axis: usize,
    column_axis: usize,
}

/// The outputs of a matrix product or a convolution.
fn sums(cx: &Context, op: Op, levels: [Value; 2], layout: WeightLayout) -> Result<Vec<Value>> {
    let requires_width = matches!(op, Op::MatMul(_));
    let ([input, weights], [min, max]) = operands(cx, levels, requires_width)?;
    let levels = match ConstantWeights::of_node(cx, layout)? {
        Some(weights) if cx.dtype(input.levels) == DType::U8 => weights.multiply(cx, &op, input)?,
        _ => {
            let sums =
                cx.add(op, &[input.steps(cx, DType::F64)?, weights.steps(cx, DType::F64)?])?;
            // By way of int64, a sum that is too large wraps around as TensorFlow's does.
            cx.cast(cx.cast(sums, DType::I64)?, DType::I32)?
        }
    };
    Ok(vec![levels, min, max])
}

/// Constant uint8 weights, whose products are exact in float32.
struct ConstantWeights {
    levels: Value,
    zero_point: u8,
    layout: WeightLayout,
    /// The parts of the depth whose products are each exact. Usually there is one.
    parts: Vec<Range<usize>>,
}

impl ConstantWeights {
    /// The node's weights, if they and their range are constants and suit float32.
    fn of_node(cx: &Context, layout: WeightLayout) -> Result<Option<Self>> {
        let [_, levels, _, _, min, max] = cx.inputs()?;
        let number = |value| constant_behind(cx, value)?.data::<f32>().first().copied();
        let range = number(min).zip(number(max)).filter(|(min, max)| min < max);
        let Some((min, max)) = range else { return Ok(None) };
        let Ok(zero_point) = u8::try_from(zero_point(DType::U8, min, max)?) else {
            return Ok(None);
        };
        let suits = |tensor: &Tensor| tensor.dtype() == DType::U8 && !tensor.is_empty();
        let Some(tensor) = constant_behind(cx, levels).filter(suits) else { return Ok(None) };
        // Shape inference has no use for the search.
        let parts = if cx.is_for_run() { exact_parts(&tensor, zero_point, layout) } else { None };
        Ok(parts.map(|parts| Self { levels, zero_point, layout, parts }))
    }

    fn multiply(&self, cx: &Context, op: &Op, input: Operand) -> Result<Value> {
        let depth_axis = self.layout.depth_axis;
        let split = |levels, axis: i64| {
            if self.parts.len() == 1 {
                return Ok(vec![levels]);
            }
            let sizes = cx.ints(self.parts.iter().map(Range::len))?;
            cx.add_node(View::Split(self.parts.len()), &[levels, cx.int(axis), sizes])
        };

        let off_centre =
            cx.binary(cx.constant(Tensor::scalar(MIDDLE)), Binary::Sub, input.zero_point)?;
        let mut sums =
            cx.binary(self.weight_sums(cx, op, input.levels)?, Binary::Mul, off_centre)?;
        for (x, weights) in
            split(input.levels, -1)?.into_iter().zip(split(self.levels, depth_axis as i64)?)
        {
            let factors = [
                as_dequantized(cx, x, MIDDLE)?,
                as_dequantized(cx, weights, self.zero_point.into())?,
            ];
            let part = cx.cast(cx.add(op.clone(), &factors)?, DType::I32)?;
            sums = cx.binary(part, Binary::Add, sums)?;
        }
        Ok(sums)
    }

    /// `Σ (b − zb)` in int32, over the weights that meet the input and not its padding. It
    /// broadcasts against the result.
    fn weight_sums(&self, cx: &Context, op: &Op, input: Value) -> Result<Value> {
        let zero_point = cx.constant(Tensor::scalar(i32::from(self.zero_point)));
        let steps = Operand { levels: self.levels, zero_point }.steps(cx, DType::I32)?;
        let Op::Conv(conv @ Conv { padding: Padding::Same, .. }) = op else {
            let axes = (0..cx.rank(steps)?).filter(|&axis| axis != self.layout.column_axis);
            return cx.reduce(Reduction::Sum, steps, axes);
        };

        // Padding hides some taps from the pixels near an edge. An image of ones finds out which.
        let over_depth = Reduce { reduction: Reduction::Sum, keep_dims: true };
        let taps = cx.add(over_depth, &[steps, cx.ints([FILTER_DEPTH_AXIS])?])?;
        let one = cx.ints([1])?;
        let image_shape = cx.concat(&[one, cx.sizes(input, [1, 2])?, one], 0)?;
        let ones = cx.broadcast(cx.scalar(DType::F32, 1.0)?, image_shape)?;
        cx.cast(cx.add(conv.clone(), &[ones, cx.cast(taps, DType::F32)?])?, DType::I32)
    }
}

/// `(levels − zero_point) × 1` in float32. The factor completes the formula that the pass
/// `quantization` looks for.
fn as_dequantized(cx: &Context, levels: Value, zero_point: i32) -> Result<Value> {
    let steps = cx.binary(
        cx.cast(levels, DType::F32)?,
        Binary::Sub,
        cx.scalar(DType::F32, zero_point.into())?,
    )?;
    cx.binary(steps, Binary::Mul, cx.scalar(DType::F32, 1.0)?)
}

/// The constant that a value is, perhaps after some `Identity` nodes.
fn constant_behind(cx: &Context, mut value: Value) -> Option<Tensor> {
    let graph = cx.graph();
    while graph.producer(value).op == Reshape::Ensure(Shape::UNKNOWN).into() {
        value = graph.producer(value).inputs[0];
    }
    graph.fact(value).constant().cloned()
}

/// Cuts the depth into as few parts as keep every partial sum exact in float32, whatever the input.
/// There are none if one position alone is too much, or if even the sums of the weights are.
fn exact_parts(
    weights: &Tensor,
    zero_point: u8,
    layout: WeightLayout,
) -> Option<Vec<Range<usize>>> {
    const MOST_STEPS: u64 = FLOAT32_INTEGERS / MIDDLE as u64;
    let AxisGeometry { outer, length: depth, inner } =
        AxisGeometry::new(weights.shape(), layout.depth_axis);
    let columns = weights.shape()[layout.column_axis];

    // For each column, the sum of its weights' magnitudes: at one position, and in the open part.
    let mut own = vec![0; columns];
    let mut open = vec![0; columns];
    let mut parts = Vec::new();
    let mut start = 0;
    for position in 0..depth {
        own.fill(0);
        for index in 0..outer {
            // Transposed weights have their columns before the depth, and others after it.
            let first_column = if layout.column_axis < layout.depth_axis { index } else { 0 };
            let row = &weights.bytes()[(index * depth + position) * inner..][..inner];
            for (sum, level) in own[first_column..].iter_mut().zip(row) {
                *sum += u64::from(level.abs_diff(zero_point));
            }
        }
        if own.iter().any(|&sum| sum > MOST_STEPS) {
            return None;
        }
        if own.iter().zip(&open).any(|(own, open)| own + open > MOST_STEPS) {
            parts.push(start..position);
            start = position;
            open.fill(0);
        }
        open.iter_mut().zip(&own).for_each(|(open, own)| *open += own);
    }
    parts.push(start..depth);
    (parts.len() as u64 * MOST_STEPS <= FLOAT32_INTEGERS).then_some(parts)
}
