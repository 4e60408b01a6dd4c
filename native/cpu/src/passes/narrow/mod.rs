//! Keeps tensors in 8 or 16 bits between the kernels that can read and write them so.
//!
//! The pass `quantization` has left *encodes* and *decodes* around the float32 ops. This one adds
//! such pairs for bfloat16. It then has each op take in the decodes before it and the encode after
//! it, which makes it a [`Narrow`] op. A decode moves past the ops that only move elements. One
//! that finds no kernel to take it in runs by itself.
//!
//! | File | What it holds |
//! |---|---|
//! | `role` | which ops have kernels for narrow tensors |
//! | `bfloat16` | which values are stored as bfloat16 |
//! | `draft` | the node that is being built |
//! | `lookup` | functions of one tensor of 8 bits, as tables |
//! | `residual` | a sum of levels, in the epilogue of an int8 product |
//! | `channels` | the padding of an image of few channels |

mod bfloat16;
mod channels;
mod draft;
mod lookup;
mod residual;
mod role;

use std::collections::HashSet;
use std::num::NonZeroUsize;

use draft::Draft;
use role::{Role, allows_bfloat16};
use tenon_core::op::{Binary, PadMode, Precision};
use tenon_core::rewrite::{Pass, Rewriter, count_uses, rewrite};
use tenon_core::{DType, Fact, Graph, Op, Result, Tensor, Value};

use crate::fused::{Encoding, Grid, Lookup, Narrow, as_conv};
use crate::threads::Threads;
use crate::{Immediate, general};

pub(super) const PASS: Pass = Pass {
    name: "narrow",
    starts_from: |op| op.as_fused::<Narrow>().is_some() || allows_bfloat16(op),
    run,
};

fn run(old: &Graph) -> Result<Graph> {
    let is_bfloat16 = bfloat16::choose(old);
    let has_bfloat16 = old.nodes().iter().any(|node| allows_bfloat16(&node.op));
    // The levels whose decode has several readers. `has_one_use` would count only that decode.
    let mut shared = HashSet::new();
    let mut copies = bfloat16::Copies::new(old);
    let uses = count_uses(old);
    rewrite(old, |graph, value| {
        let writes_bfloat16 = has_bfloat16 && is_bfloat16[graph.old_position()];
        let node = graph.producer(value);
        let Some(role) = Role::of(graph, node) else { return without_role(graph, value) };

        let mut draft = Draft::of(graph, value);
        if let Role::Move(count) = role {
            return move_before_decode(graph, draft, count, writes_bfloat16);
        }
        if let Some(grid) = draft.narrow.output.grid()
            && let Some(levels) = encode_in_producer(graph, &draft, grid, &shared)?
        {
            return Ok(Some(levels));
        }
        // A decode stays for its readers to take in.
        if Narrow::decoded_by(&graph.producer(value).op).is_some() {
            if uses[graph.old_position()] > Some(1) {
                shared.insert(draft.inputs[0]);
            }
            return Ok(None);
        }

        take_in_decodes(graph, &mut draft, role)?;
        copies.read_if_needed(graph, &mut draft)?;
        if !writes_bfloat16 {
            return add(graph, draft, role, &shared).map(Some);
        }
        draft.narrow.output = Encoding::BFloat16;
        let halves = draft.add_to(graph)?;
        graph.add(Narrow::decode(Encoding::BFloat16), &[halves]).map(Some)
    })
}

/// Replaces a node that reads no narrow elements, if something else about it should change.
fn without_role(graph: &mut Rewriter, value: Value) -> Result<Option<Value>> {
    let mut draft = Draft::of(graph, value);
    match draft.narrow.op {
        // These read only shapes, for which nothing need be decoded.
        Op::Shape(_) | Op::Measure(_) => {
            for input in 0..draft.inputs.len() {
                if draft.source_encoding(graph, input).is_some() {
                    draft.read_encoded(graph, input, Encoding::Plain);
                }
            }
        }
        // A convolution has no role if its groups are too small for bfloat16 to pay, or if its
        // filter's shape is not known.
        Op::Conv(ref mut conv) => conv.precision = Precision::Float32,
        _ => return Ok(None),
    }
    draft.add_to(graph).map(Some)
}

/// Adds a node. An element-wise op on levels may become a lookup, or part of the product before it,
/// unless that product's levels are `shared`.
fn add(graph: &mut Rewriter, draft: Draft, role: Role, shared: &HashSet<Value>) -> Result<Value> {
    if role == Role::Elementwise && draft.narrow.output.grid().is_some() {
        if let Some(levels) = lookup::try_add(graph, &draft)? {
            return Ok(levels);
        }
        let has_one_use =
            |graph: &Rewriter, levels| graph.has_one_use(levels) && !shared.contains(&levels);
        if let Some(levels) = residual::try_add(graph, &draft, has_one_use)? {
            return Ok(levels);
        }
    }
    draft.add_to(graph)
}

/// Has an op read its inputs from before their decodes, as far as its kernel can.
fn take_in_decodes(graph: &mut Rewriter, draft: &mut Draft, role: Role) -> Result<()> {
    use Encoding::{BFloat16, DynamicRange, Levels};

    let result = draft.replaced[0];
    let sources =
        Vec::from_iter((0..draft.inputs.len()).map(|at| draft.source_encoding(graph, at)));
    match (role, &sources[..]) {
        (Role::Product, &[Some(x @ (Levels(_) | DynamicRange(_))), Some(weights), ..]) => {
            read_as_int8(graph, draft, x, weights)?;
        }
        (Role::Product, _) if allows_bfloat16(&draft.narrow.op) => {
            let has_residual = as_conv(&draft.narrow.op).is_some_and(|conv| conv.epilogue.residual);
            let residual = has_residual.then(|| sources.len() - 1);
            for input in [0].into_iter().chain(residual) {
                if sources[input] == Some(BFloat16) {
                    draft.read_encoded(graph, input, BFloat16);
                }
            }
            channels::pad(graph, draft)?;
        }
        (Role::Depthwise, &[Some(Levels(grid)), ..]) => read_native_levels(graph, draft, grid)?,
        (Role::Depthwise, &[Some(x @ BFloat16), ..])
        | (Role::Pool | Role::Mean, &[Some(x @ (BFloat16 | Levels(_))), ..]) => {
            draft.read_encoded(graph, 0, x);
        }
        (Role::Elementwise, _) => {
            for (input, source) in sources.into_iter().enumerate() {
                if let Some(x @ (BFloat16 | Levels(_))) = source
                    && graph.same_shape(draft.inputs[input], result)
                {
                    draft.read_encoded(graph, input, x);
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// Has a product read both operands in 8 bits, if `quantization` has prepared its weights for that.
fn read_as_int8(
    graph: &mut Rewriter,
    draft: &mut Draft,
    x: Encoding,
    weights: Encoding,
) -> Result<()> {
    let levels = graph.fact(graph.producer(draft.inputs[1]).inputs[0]);
    let is_prepared = levels.constant().is_some()
        && weights.grid().is_some_and(|grid| grid.dtype == DType::I8 && grid.scale == 1.0);
    if is_prepared && read_in_steps(graph, draft, x)? {
        draft.read_encoded(graph, 1, weights);
        channels::pad(graph, draft)?;
    }
    Ok(())
}

/// Has a depthwise convolution read levels. A node of its own first flips their sign bits, if they
/// do not have the one type that it takes.
fn read_native_levels(graph: &mut Rewriter, draft: &mut Draft, grid: Grid) -> Result<()> {
    if !read_in_steps(graph, draft, Encoding::Levels(grid))? || grid.dtype == Grid::NATIVE {
        return Ok(());
    }
    let table = Box::new(std::array::from_fn(|byte| byte as u8 ^ i8::MIN as u8));
    draft.inputs[0] = graph.add(Lookup { table, dtype: Grid::NATIVE }, &[draft.inputs[0]])?;
    draft.narrow.inputs[0] = Encoding::Levels(Grid { scale: 1.0, ..grid.stored_as(Grid::NATIVE) });
    Ok(())
}

/// Has a product or a convolution read its first input as levels with a scale of 1, and apply the
/// true scale in its epilogue. Returns whether that was possible.
fn read_in_steps(graph: &mut Rewriter, draft: &mut Draft, x: Encoding) -> Result<bool> {
    let Some(grid) = x.grid() else {
        draft.read_encoded(graph, 0, x);
        return Ok(true);
    };
    let Some(mut affine) = draft.affine(graph) else { return Ok(false) };
    affine.scale.iter_mut().for_each(|scale| *scale *= f64::from(grid.scale));
    affine.bias = None;
    draft.set_affine(graph, affine)?;
    draft.read_encoded(graph, 0, Encoding::Levels(Grid { scale: 1.0, ..grid }));
    Ok(true)
}

/// Has the op before an encode write the levels itself, if it can. The encode may have a second
/// input, with a nudge to add for each channel.
fn encode_in_producer(
    graph: &mut Rewriter,
    encode: &Draft,
    grid: Grid,
    shared: &HashSet<Value>,
) -> Result<Option<Value>> {
    let x = encode.inputs[0];
    let producer = graph.producer(x).clone();
    let Some(role) = Role::of(graph, &producer) else { return Ok(None) };
    let is_decode = Narrow::decoded_by(&producer.op).is_some();
    if is_decode || !graph.has_one_use(x) || producer.scope != graph.scope() {
        return Ok(None);
    }
    let nudges = match (&encode.narrow.op, encode.inputs.get(1)) {
        (Op::Binary(Binary::Add), Some(&nudges)) => {
            graph.fact(nudges).constant().and_then(Tensor::floats)
        }
        _ => None,
    };

    let mut draft = Draft::of(graph, x);
    draft.replaced.extend(&encode.replaced);
    let is_int8_product = role == Role::Product && draft.narrow.inputs[1].grid().is_some();
    let is_done = match role {
        Role::Product | Role::Depthwise if is_int8_product || role == Role::Depthwise => {
            write_in_steps(graph, &mut draft, grid, nudges)?
        }
        Role::Elementwise | Role::Pool if nudges.is_none() => {
            draft.narrow.output = Encoding::Levels(grid);
            true
        }
        _ => false,
    };
    if is_done { add(graph, draft, role, shared).map(Some) } else { Ok(None) }
}

/// Moves a grid's scale, zero point and nudges into an epilogue, whose result is then the levels
/// before rounding. Returns whether that was possible.
fn write_in_steps(
    graph: &mut Rewriter,
    draft: &mut Draft,
    grid: Grid,
    nudges: Option<Vec<f64>>,
) -> Result<bool> {
    let is_linear = draft.epilogue().is_some_and(|it| !it.residual && it.activation.is_none());
    let is_nudged_up = grid.nudge == 0.0 || !grid.nudges_away_from_zero;
    let Some(mut affine) = draft.affine(graph).filter(|_| is_linear && is_nudged_up) else {
        return Ok(false);
    };
    let Some(biases) = &mut affine.bias else { return Ok(false) };

    let step = f64::from(grid.scale);
    let shift = f64::from(grid.zero_point) + f64::from(grid.nudge);
    for (channel, (scale, bias)) in affine.scale.iter_mut().zip(biases).enumerate() {
        let nudge = nudges.as_ref().map_or(0.0, |nudges| nudges[channel]);
        *scale /= step;
        *bias = (*bias + nudge) / step + shift;
    }
    draft.set_affine(graph, affine)?;
    draft.narrow.output = Encoding::Levels(Grid { scale: 1.0, zero_point: 0, nudge: 0.0, ..grid });
    Ok(true)
}

/// Has an op that moves elements move them while they are narrow, if all its `count` first inputs
/// are decoded alike. For a result that is to be bfloat16 it is enough that one is.
fn move_before_decode(
    graph: &mut Rewriter,
    mut draft: Draft,
    count: usize,
    writes_bfloat16: bool,
) -> Result<Option<Value>> {
    let sources = Vec::from_iter((0..count).map(|input| draft.source_encoding(graph, input)));
    let encoding = match sources[0] {
        _ if writes_bfloat16 && sources.contains(&Some(Encoding::BFloat16)) => Encoding::BFloat16,
        Some(first @ Encoding::Levels(_)) if sources.iter().all(|&it| it == Some(first)) => first,
        _ => return Ok(None),
    };

    for (input, source) in sources.into_iter().enumerate() {
        if source == Some(encoding) {
            draft.read_encoded(graph, input, Encoding::Plain);
        } else {
            draft.inputs[input] = graph.add(Narrow::encode(encoding), &[draft.inputs[input]])?;
        }
    }
    if let Some(grid) = encoding.grid().filter(|_| draft.narrow.op == Op::Pad(PadMode::Constant)) {
        let zero = Tensor::from_ints(grid.dtype, &[], &[grid.zero_point.into()])?;
        draft.inputs[2] = graph.constant(zero);
    }
    let moved = draft.add_to(graph)?;
    graph.add(Narrow::decode(encoding), &[moved]).map(Some)
}

/// Runs an op's general kernel on this thread.
fn evaluate(op: &Op, inputs: &[Tensor]) -> Result<Tensor> {
    let facts = Vec::from_iter(inputs.iter().map(|input| Fact::of(input.clone())));
    let facts = Vec::from_iter(&facts);
    let outputs = op.infer(&facts)?;
    let kernel = general::prepare(op, &facts, &outputs, &Threads::shared(Some(NonZeroUsize::MIN)))?;

    let mut results = [Tensor::zeros(outputs[0].dtype, &outputs[0].sizes())?];
    kernel.specialize(&facts, &outputs)?(&mut Immediate, &Vec::from_iter(inputs), &mut results)?;
    let [result] = results;
    Ok(result)
}
