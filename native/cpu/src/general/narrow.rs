//! The general kernels of the ops on narrow tensors. They spell each encoding out in plain ops.

use tenon_core::op::{Binary, Reduce, Reduction, Unary};
use tenon_core::{DType, Error, Launch, Op, Result, Tensor, launch};

use super::KernelContext;
use super::sequence::{KernelSequence, ValueId};
use crate::fused::{DynamicRange, Encoding, Grid, Lookup, Narrow, Requantization};

/// Decodes the inputs, applies the op, and encodes its result.
pub(super) fn specialize(narrow: &Narrow, context: KernelContext) -> Result<Launch> {
    let mut sequence = KernelSequence::new(&context);
    let mut operands = Vec::new();
    for (input, &encoding) in narrow.inputs.iter().enumerate() {
        operands.push(decode(&mut sequence, input, encoding)?);
    }
    let result = match narrow.requantization {
        Some(step) => requantized_sum(&mut sequence, narrow.op.clone(), &operands, step)?,
        None => sequence.apply(narrow.op.clone(), &operands)?,
    };
    match narrow.output {
        Encoding::Plain | Encoding::DynamicRange(_) => result,
        Encoding::BFloat16 => sequence.apply(Op::Cast(DType::BF16), &[result])?,
        Encoding::Levels(grid) => quantize(&mut sequence, result, grid)?,
    };
    sequence.finish()
}

/// Applies a product without its residual, which is its last operand, and adds that after the step.
fn requantized_sum(
    sequence: &mut KernelSequence,
    mut product: Op,
    operands: &[ValueId],
    Requantization { lowest, highest, scale, shift }: Requantization,
) -> Result<ValueId> {
    let (&residual, operands) = operands.split_last().expect("the product has a residual");
    product.epilogue_mut().expect("the op is a product").residual = false;
    let y = sequence.apply(product, operands)?;
    let mut y = sequence.apply(Unary::Round.into(), &[y])?;
    for (op, number) in [
        (Binary::Maximum, lowest),
        (Binary::Minimum, highest),
        (Binary::Mul, scale),
        (Binary::Add, shift),
    ] {
        y = with_number(sequence, op, y, number)?;
    }
    sequence.binary(Binary::Add, y, residual)
}

pub(super) fn lookup(Lookup { table, .. }: &Lookup) -> Result<Launch> {
    let table = table.clone();
    launch(move |_, inputs, outputs| {
        for (slot, &byte) in outputs[0].bytes_mut().iter_mut().zip(inputs[0].bytes()) {
            *slot = table[usize::from(byte)];
        }
        Ok(())
    })
}

pub(super) fn check_for_nan() -> Result<Launch> {
    launch(|_, inputs, outputs| {
        let x = inputs[0].data::<f32>();
        // A loop that cannot end early is vectorised.
        if x.iter().fold(false, |has_nan, number| has_nan | number.is_nan()) {
            return Err(Error::needing_floats("a quantised layer cannot take NaN"));
        }
        outputs[0].data_mut().copy_from_slice(x);
        Ok(())
    })
}

fn decode(sequence: &mut KernelSequence, x: ValueId, encoding: Encoding) -> Result<ValueId> {
    match encoding {
        Encoding::Plain => Ok(x),
        Encoding::BFloat16 => sequence.apply(Op::Cast(DType::F32), &[x]),
        Encoding::Levels(grid) => {
            let levels = sequence.apply(Op::Cast(DType::F32), &[x])?;
            let steps = with_number(sequence, Binary::Sub, levels, grid.zero_point as f32)?;
            with_number(sequence, Binary::Mul, steps, grid.scale)
        }
        Encoding::DynamicRange(range) => snap_to_range(sequence, x, range),
    }
}

fn quantize(sequence: &mut KernelSequence, x: ValueId, grid: Grid) -> Result<ValueId> {
    let steps = with_number(sequence, Binary::Mul, x, grid.scale.recip())?;
    let mut nudge = sequence.constant(Tensor::scalar(grid.nudge));
    if grid.nudges_away_from_zero {
        let sign = sequence.apply(Unary::Sign.into(), &[steps])?;
        nudge = sequence.binary(Binary::Mul, sign, nudge)?;
    }
    let nudged = sequence.binary(Binary::Add, steps, nudge)?;
    let rounded = sequence.apply(Unary::Round.into(), &[nudged])?;

    let level = with_number(sequence, Binary::Add, rounded, grid.zero_point as f32)?;
    let level = with_number(sequence, Binary::Maximum, level, grid.lowest as f32)?;
    let level = with_number(sequence, Binary::Minimum, level, grid.highest as f32)?;
    sequence.apply(Op::Cast(grid.dtype), &[level])
}

/// Rounds x to the nearest multiples of a step that fits its range.
fn snap_to_range(
    sequence: &mut KernelSequence,
    x: ValueId,
    range: DynamicRange,
) -> Result<ValueId> {
    let axes = Vec::from_iter(range.axes(sequence.fact(x).sizes().len()).map(|axis| axis as i64));
    let axes = sequence.constant(Tensor::new(&[axes.len()], &axes)?);
    let extreme = |reduction| Op::Reduce(Reduce { reduction, keep_dims: true });
    let least = sequence.apply(extreme(Reduction::Min), &[x, axes])?;
    let greatest = sequence.apply(extreme(Reduction::Max), &[x, axes])?;
    let low = with_number(sequence, Binary::Minimum, least, 0.0)?;
    let high = with_number(sequence, Binary::Maximum, greatest, 0.0)?;

    let step = if range.is_asymmetric {
        let span = sequence.binary(Binary::Sub, high, low)?;
        with_number(sequence, Binary::Div, span, DynamicRange::ASYMMETRIC_STEPS)?
    } else {
        let depth = sequence.apply(Unary::Neg.into(), &[low])?;
        let magnitude = sequence.binary(Binary::Maximum, high, depth)?;
        with_number(sequence, Binary::Div, magnitude, DynamicRange::SYMMETRIC_STEPS)?
    };

    let mut in_steps = |value| {
        let quotient = sequence.binary(Binary::DivNoNan, value, step)?;
        sequence.apply(Unary::Round.into(), &[quotient])
    };
    let mut steps = in_steps(x)?;
    if range.is_asymmetric {
        // Zero must be a level, which moves the range by up to half a step.
        let first = in_steps(low)?;
        let last = with_number(sequence, Binary::Add, first, DynamicRange::ASYMMETRIC_STEPS)?;
        steps = sequence.binary(Binary::Minimum, steps, last)?;
    }
    sequence.binary(Binary::Mul, steps, step)
}

fn with_number(
    sequence: &mut KernelSequence,
    op: Binary,
    x: ValueId,
    number: f32,
) -> Result<ValueId> {
    let number = sequence.constant(Tensor::scalar(number));
    sequence.binary(op, x, number)
}
