//! Turns the formulas that quantise and dequantise into single ops, before other passes fuse parts
//! of them, and keeps the weights of quantised products in 8 bits.
//!
//! What it leaves is a graph of float32 ops between *encodes* and *decodes*, which are
//! [`Narrow`] ops. The general passes fuse the float32 ops as in any model. The pass `narrow` then
//! joins each to the decodes before it and the encode after it.
//!
//! An integer tensor may get a *twin*, which later ops read in its place. That of 8-bit levels has
//! the type that the CPU's kernels read fastest. That of int32 is float32, for Keras's products of
//! bytes that were cast to int32.
//!
//! | File | What it holds |
//! |---|---|
//! | `patterns` | the formulas of TFLite, Keras and fake quantisation |
//! | `traits` | which values are constant, free of NaN, or on a grid |
//! | `weights` | the search for the integers behind a product's weights |

mod patterns;
mod traits;
mod weights;

use std::collections::HashMap;

use patterns::{Quantized, Term, uniform};
use tenon_core::op::{Binary, ConvKind, MatMul, PadMode, Reshape, Unary};
use tenon_core::rewrite::{EarlyPass, Rewriter, rewrite};
use tenon_core::{DType, Graph, Node, Op, Result, Tensor, Value};
use traits::{OnGrid, Traits};
use weights::QuantizedWeights;

use super::moves::moved_inputs;
use crate::fused::{Encoding, Grid, NanCheck, Narrow};

pub(super) const PASS: EarlyPass = EarlyPass { name: "quantization", applies_to, run };

/// The greatest difference between a level and a zero point.
const MAX_STEPS: usize = Grid::LEVELS as usize - 1;

/// Whether a graph has a product, and stored matrices that are bytes or that it rounds down.
fn applies_to(graph: &Graph) -> bool {
    let mut traits = Traits::default();
    let may_be_weights = |(position, node): (usize, &Node)| {
        let Some(output) = node.outputs.first() else { return false };
        (output.dtype.is_byte() || node.op == Unary::Floor.into())
            && output.rank() > Some(1)
            && traits.of(graph, Value { node: position, index: 0 }).is_constant
    };
    graph.nodes().iter().any(|node| node.op.precision().is_some())
        && graph.nodes().iter().enumerate().any(may_be_weights)
}

fn run(old: &Graph) -> Result<Graph> {
    let has_effects = old.nodes().iter().any(|node| node.op.has_effects());
    let mut recogniser = Recogniser { has_effects, ..Recogniser::default() };
    rewrite(old, |graph, value| recogniser.visit(graph, value))
}

#[derive(Default)]
struct Recogniser {
    /// Whether a run changes something beyond its results, so that it cannot be made twice.
    has_effects: bool,
    traits: Traits,
    twins: HashMap<Value, Value>,
}

impl Recogniser {
    /// The replacement of a value that was just copied.
    fn visit(&mut self, graph: &mut Rewriter, value: Value) -> Result<Option<Value>> {
        // A check that cannot fail would hide a formula from the product that reads it.
        let node = graph.producer(value);
        let is_needless = match &node.op {
            Op::Reshape(Reshape::Ensure(_)) => graph.same_shape(node.inputs[0], value),
            Op::Expect(expect) => expect.is_proven(&graph.facts(&node.inputs)),
            _ => false,
        };
        if is_needless {
            return Ok(Some(node.inputs[0]));
        }
        // Constants are left to be folded, but for those that a product finds behind its weights.
        if self.traits.of(graph, value).is_constant {
            return Ok(None);
        }
        let term = Term { graph, value };

        if node.op.precision().is_some() {
            return self.product(graph, value);
        }
        if let Some(quantized) = term.as_quantized() {
            let replaced = graph.between(&[quantized.x], value);
            let levels = encode(graph, &quantized, quantized.grid.dtype, &replaced)?;
            if quantized.grid.dtype != Grid::NATIVE {
                self.twins.insert(levels, encode(graph, &quantized, Grid::NATIVE, &replaced)?);
            }
            return Ok(Some(levels));
        }
        if let Some(dequantized) = term.as_dequantized() {
            let Some(scale) = uniform(dequantized.scales) else { return Ok(None) };
            let levels = dequantized.levels;
            let grid = Grid::new(graph.fact(levels).dtype, scale, dequantized.zero_point);
            return self.decode(graph, levels, grid).map(Some);
        }
        if let Some(mut quantized) = term.as_fake_quantized().and_then(|it| it.as_quantized(graph))
        {
            let replaced = graph.between(&[quantized.x], value);
            // Unlike a cast to bytes, fake quantisation passes NaN on. A run that meets one is made
            // again in floats, and one that cannot be stays in floats.
            if self.traits.of(graph, quantized.x).may_have_nan {
                if self.has_effects {
                    return Ok(None);
                }
                quantized.x = graph.add(NanCheck, &[quantized.x])?;
            }
            let levels = encode(graph, &quantized, Grid::NATIVE, &replaced)?;
            return self.decode(graph, levels, quantized.grid.for_reading()).map(Some);
        }

        if let Some(levels) = term.cast_of_bytes(DType::I32) {
            let twin = self.decode(graph, levels, Grid::new(graph.fact(levels).dtype, 1.0, 0))?;
            self.twins.insert(value, twin);
        } else if node.op == Op::Cast(DType::F32) && graph.fact(node.inputs[0]).dtype == DType::I32
        {
            return Ok(self.twins.get(&node.inputs[0]).copied());
        } else if let Some(twin) = self.moved_twin(graph, value)? {
            self.twins.insert(value, twin);
        }
        Ok(None)
    }

    /// Adds the nodes that give the numbers of some levels.
    fn decode(&self, graph: &mut Rewriter, levels: Value, grid: Grid) -> Result<Value> {
        // Padding with the level of zero moves to the floats, where a convolution can take it in.
        let pad = graph.producer(levels).clone();
        if pad.op == Op::Pad(PadMode::Constant)
            && graph.fact(pad.inputs[2]).constant().and_then(Tensor::ints)
                == Some(vec![grid.zero_point.into()])
        {
            let numbers = self.decode_twin(graph, pad.inputs[0], grid)?;
            let zero = graph.constant(Tensor::scalar(0f32));
            return graph.fuse(pad.op, &[numbers, pad.inputs[1], zero], &[levels]);
        }
        self.decode_twin(graph, levels, grid)
    }

    fn decode_twin(&self, graph: &mut Rewriter, levels: Value, grid: Grid) -> Result<Value> {
        let levels = self.twins.get(&levels).copied().unwrap_or(levels);
        let grid = grid.stored_as(graph.fact(levels).dtype);
        graph.add(Narrow::decode(Encoding::Levels(grid)), &[levels])
    }

    /// If an op only moves elements that all have twins, adds the same op on those.
    fn moved_twin(&self, graph: &mut Rewriter, value: Value) -> Result<Option<Value>> {
        let node = graph.producer(value).clone();
        let Some(data) = moved_inputs(&node) else { return Ok(None) };
        let mut inputs = node.inputs.clone();
        for input in &mut inputs[..data] {
            let Some(&twin) = self.twins.get(input) else { return Ok(None) };
            *input = twin;
        }

        if node.op == Op::Pad(PadMode::Constant) {
            let fill = graph.fact(inputs[2]);
            let levels = fill.constant().filter(|_| fill.dtype.is_byte()).and_then(Tensor::ints);
            let Some(&[level]) = levels.as_deref() else { return Ok(None) };
            let shift = Grid::first_level(Grid::NATIVE) - Grid::first_level(fill.dtype);
            inputs[2] =
                graph.constant(Tensor::from_ints(Grid::NATIVE, &[], &[level + i64::from(shift)])?);
        }
        graph.add(node.op, &inputs).map(Some)
    }

    /// Gives a product whose operands are both of 8 bits the weights' levels, and moves the
    /// weights' scales after it.
    fn product(&mut self, graph: &mut Rewriter, value: Value) -> Result<Option<Value>> {
        let node = graph.producer(value).clone();
        let mut inputs = node.inputs.clone();
        let Some(channel_axis) = output_channel_axis(graph, &node) else { return Ok(None) };
        let weight_traits = self.traits.of(graph, inputs[1]);
        if !weight_traits.is_constant
            || weight_traits.may_have_nan
            || self.traits.of(graph, inputs[0]).is_constant
        {
            return Ok(None);
        }

        inputs[0] = self.twins.get(&inputs[0]).copied().unwrap_or(inputs[0]);
        let dynamic_range = Term { graph, value: inputs[0] }.as_snapped_to_range();
        let on_grid = self.traits.of(graph, inputs[0]).on_grid;
        if dynamic_range.is_none() && on_grid.is_none() {
            return Ok(None);
        }
        let Some(weights) = QuantizedWeights::of(graph, inputs[1])? else { return Ok(None) };
        if weights.axis.is_some_and(|axis| axis != channel_axis)
            || may_overflow(graph, &node, &weights, channel_axis)
        {
            return Ok(None);
        }

        if let Some((x, range)) = dynamic_range {
            let has_one_matrix = graph.fact(inputs[1]).rank() == Some(2);
            let suits = if matches!(node.op, Op::Conv(_)) {
                range.is_per_image
            } else {
                has_one_matrix && !range.is_per_image
            };
            if !suits || weights.zero_point != 0 {
                return Ok(None);
            }
            inputs[0] = graph.add(Narrow::decode(Encoding::DynamicRange(range)), &[x])?;
        } else if let Some(OnGrid { grid, is_stored_so: false }) = on_grid {
            let levels = graph.add(Narrow::encode(Encoding::Levels(grid)), &[inputs[0]])?;
            inputs[0] = self.decode_twin(graph, levels, grid)?;
        }
        let grid = Grid::new(DType::I8, 1.0, weights.zero_point);
        inputs[1] = graph.add(Narrow::decode(Encoding::Levels(grid)), &[weights.levels])?;

        let sums = graph.add(node.op, &inputs)?;
        // Keras multiplies int32, and casts the sums to float32 itself.
        if !graph.is_f32(value) {
            self.twins.insert(value, sums);
            return Ok(None);
        }
        let scales = graph.float_vector(&weights.scales)?;
        graph.add(Binary::Mul, &[sums, scales]).map(Some)
    }
}

/// Adds the op that stores a value as levels of this type, and that stands for the `replaced` ones.
fn encode(
    graph: &mut Rewriter,
    Quantized { x, grid, nudges }: &Quantized,
    dtype: DType,
    replaced: &[Value],
) -> Result<Value> {
    let output = Encoding::Levels(grid.stored_as(dtype));
    if nudges.is_empty() {
        return graph.fuse(Narrow::encode(output), &[*x], replaced);
    }
    let nudges = Vec::from_iter(nudges.iter().map(|nudge| nudge * grid.scale));
    let nudges = graph.float_vector(&nudges)?;
    let op = Narrow::new(Binary::Add, vec![Encoding::Plain; 2], output);
    graph.fuse(op, &[*x, nudges], replaced)
}

/// Whether a product's sums could exceed 32 bits.
fn may_overflow(
    graph: &Graph,
    node: &Node,
    weights: &QuantizedWeights,
    channel_axis: usize,
) -> bool {
    let sizes = graph.fact(node.inputs[1]).sizes();
    let depth = match node.op {
        Op::MatMul(_) => sizes[sizes.len() - 2..].iter().product::<usize>(),
        _ => sizes.iter().product(),
    } / sizes[channel_axis];
    let distances = [i8::MIN, i8::MAX].map(|level| weights.zero_point.abs_diff(level.into()));
    depth.saturating_mul(MAX_STEPS * distances[0].max(distances[1]) as usize) > i32::MAX as usize
}

/// The axis of a product's weights that has a position for each channel of the result. There is
/// none for a product that has no int8 kernel, such as a depthwise one.
fn output_channel_axis(graph: &Graph, node: &Node) -> Option<usize> {
    let weights = graph.fact(node.inputs[1]).shape.sizes()?;
    let last = weights.len() - 1;
    let in_channels = weights[last - 1];
    match &node.op {
        _ if weights.contains(&0) => None,
        Op::MatMul(MatMul { transpose_a: false, transpose_b, .. }) => {
            Some(last - usize::from(*transpose_b))
        }
        Op::Conv(conv) if conv.kind == ConvKind::Forward => {
            (in_channels > 1 || graph.fact(node.inputs[0]).last_size() == Some(1)).then_some(last)
        }
        Op::Conv(conv) if conv.kind == ConvKind::Transposed => {
            let has_one_group = node.outputs[0].last_size() == Some(in_channels);
            has_one_group.then_some(last - 1)
        }
        _ => None,
    }
}
