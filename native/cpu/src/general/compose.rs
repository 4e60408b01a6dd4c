//! Kernels that are sequences of other kernels: the fused ops, and arithmetic through a wider type.
//!
//! They follow each op's definition step by step, which makes them a reference for the tuned
//! kernels. A `KernelSequence` collects the steps, and its last step writes the output. It refers
//! to values by number (`ValueId`): the op's inputs are 0, 1, 2…, and each step's result gets the
//! next number.

use tenon_core::op::{
    Attention, Binary, Chain, Conv, Epilogue, LayerNorm, MatMul, Reduce, Reduction, Unary, View,
};
use tenon_core::{Launch, Op, Result, Tensor};

use super::number::computed_as;
use super::sequence::{KernelSequence, ValueId};
use super::{KernelContext, narrow, specialize};
use crate::fused::{Bands, NanCheck, WinogradConv};

/// Casts the inputs to a type that arithmetic is compiled for, applies the op, and casts back.
pub(super) fn widened(op: &Op, context: KernelContext) -> Result<Launch> {
    let mut sequence = KernelSequence::new(&context);
    let wide = computed_as(context.dtype());
    let input_count = context.inputs.len();

    let mut operands = Vec::new();
    for input in 0..input_count {
        // A parameter, such as a list of axes, is not data and keeps its type.
        let is_parameter = op.is_parameter(input, input_count);
        operands.push(if is_parameter {
            input
        } else {
            sequence.apply(Op::Cast(wide), &[input])?
        });
    }
    let result = sequence.apply(op.clone(), &operands)?;

    let output_dtype = context.outputs[0].dtype;
    if sequence.fact(result).dtype != output_dtype {
        sequence.apply(Op::Cast(output_dtype), &[result])?;
    }
    sequence.finish()
}

/// Runs a fused chain of ops one by one. A chain numbers its values just as a sequence does, so the
/// operands of its links need no translation.
pub(super) fn chain(chain: &Chain, context: KernelContext) -> Result<Launch> {
    let mut sequence = KernelSequence::new(&context);
    for link in &chain.links {
        sequence.apply(link.op.clone(), &link.operands)?;
    }
    sequence.finish()
}

/// Runs one of the CPU's fused ops as the plain ops that it stands for.
pub(super) fn fused(op: &Op, context: KernelContext) -> Result<Launch> {
    if let Some(Bands(links)) = op.as_fused() {
        chain(links, context)
    } else if let Some(WinogradConv { conv, .. }) = op.as_fused() {
        specialize(&conv.clone().into(), context)
    } else if let Some(op) = op.as_fused() {
        narrow::specialize(op, context)
    } else if let Some(op) = op.as_fused() {
        narrow::lookup(op)
    } else if let Some(NanCheck) = op.as_fused() {
        narrow::check_for_nan()
    } else {
        Err(context.unsupported())
    }
}

/// Runs a product that has an epilogue as the plain product, and then the epilogue's ops.
pub(super) fn matmul(matmul: &MatMul, context: KernelContext) -> Result<Launch> {
    let plain = MatMul { epilogue: Epilogue::default(), ..*matmul };
    with_epilogue(plain.into(), matmul.epilogue, context)
}

/// Runs a convolution that has an epilogue as the plain one, and then the epilogue's ops.
pub(super) fn conv(conv: &Conv, context: KernelContext) -> Result<Launch> {
    let plain = Conv { epilogue: Epilogue::default(), ..conv.clone() };
    with_epilogue(plain.into(), conv.epilogue, context)
}

/// Computes `activation(op × scale + bias + residual)`, with those parts that the epilogue has.
fn with_epilogue(op: Op, epilogue: Epilogue, context: KernelContext) -> Result<Launch> {
    let mut sequence = KernelSequence::new(&context);
    let inputs: Vec<ValueId> = (0..context.inputs.len()).collect();
    // The epilogue's operands are the last of the inputs.
    let operands = epilogue.operands(&inputs);

    let mut result = sequence.apply(op, &inputs[..inputs.len() - epilogue.operand_count()])?;
    if let Some(scale) = operands.scale {
        result = sequence.binary(Binary::Mul, result, scale)?;
    }
    for addend in operands.bias.into_iter().chain(operands.residual) {
        result = sequence.binary(Binary::Add, result, addend)?;
    }
    if let Some(activation) = epilogue.activation {
        sequence.apply(Op::Unary(activation), &[result])?;
    }
    sequence.finish()
}

/// Computes `(x − mean) / √(variance + epsilon) × scale + offset` over the last axis.
pub(super) fn layer_norm(norm: &LayerNorm, context: KernelContext) -> Result<Launch> {
    const X: ValueId = 0;
    const SCALE: ValueId = 1;
    const OFFSET: ValueId = 2;

    let mut sequence = KernelSequence::new(&context);
    let average = Op::Reduce(Reduce { reduction: Reduction::Mean, keep_dims: true });
    let last_axis = sequence.constant(Tensor::scalar(-1));
    let epsilon = sequence.scalar(norm.epsilon)?;

    let mean = sequence.apply(average.clone(), &[X, last_axis])?;
    let centred = sequence.binary(Binary::Sub, X, mean)?;
    let squares = sequence.apply(Op::Unary(Unary::Square), &[centred])?;
    let variance = sequence.apply(average, &[squares, last_axis])?;
    let nonzero_variance = sequence.binary(Binary::Add, variance, epsilon)?;
    let inverse_deviation = sequence.apply(Op::Unary(Unary::Rsqrt), &[nonzero_variance])?;

    let normalised = sequence.binary(Binary::Mul, centred, inverse_deviation)?;
    let scaled = sequence.binary(Binary::Mul, normalised, SCALE)?;
    sequence.binary(Binary::Add, scaled, OFFSET)?;
    sequence.finish()
}

/// Computes `softmax(q × kᵀ × scale + mask) × v`.
pub(super) fn attention(attention: &Attention, context: KernelContext) -> Result<Launch> {
    const MASK: ValueId = 3;

    let mut sequence = KernelSequence::new(&context);
    let q = swap_interleaved_heads(&mut sequence, attention, 0)?;
    let k = swap_interleaved_heads(&mut sequence, attention, 1)?;
    let v = swap_interleaved_heads(&mut sequence, attention, 2)?;
    let scale = sequence.scalar(attention.scale)?;

    let times_transposed = MatMul { transpose_b: true, ..MatMul::default() };
    let products = sequence.apply(times_transposed.into(), &[q, k])?;
    let mut scores = sequence.binary(Binary::Mul, products, scale)?;
    if MASK < context.inputs.len() {
        scores = sequence.binary(Binary::Add, scores, MASK)?;
    }

    let weights = sequence.apply(Op::Softmax { log: false }, &[scores])?;
    let result = sequence.apply(MatMul::default().into(), &[weights, v])?;
    swap_interleaved_heads(&mut sequence, attention, result)?;
    sequence.finish()
}

/// Goes between `[…, positions, heads, depth]` and `[…, heads, positions, depth]`, if the op's
/// tensors have the former layout.
fn swap_interleaved_heads(
    sequence: &mut KernelSequence,
    attention: &Attention,
    x: ValueId,
) -> Result<ValueId> {
    if !attention.interleaved {
        return Ok(x);
    }
    let rank = sequence.fact(x).sizes().len();
    let mut order: Vec<i32> = (0..rank as i32).collect();
    order.swap(rank - 3, rank - 2);
    let order = sequence.constant(Tensor::new(&[rank], &order)?);
    sequence.apply(View::Transpose.into(), &[x, order])
}
