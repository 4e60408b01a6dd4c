//! Leaves out the pixels that nothing reads.
//!
//! A 1×1 convolution with a stride of 2 reads a quarter of its input. If all readers of an image
//! are such, as where a residual network halves its size, the ops before them need compute only
//! those pixels. They are *thinned*: an element-wise op gets thinned operands, and a convolution
//! takes over the stride.

use tenon_core::op::{Conv, ConvKind, Padding, StridedSlice, View};
use tenon_core::rewrite::{Copier, Pass};
use tenon_core::{Fact, Graph, Node, Op, Result, Tensor, Value};

use crate::fused::{on_floats, reads_dynamic_range};

pub(super) const PASS: Pass = Pass {
    name: "strides",
    starts_from: |op| matches!(op, Op::Conv(conv) if conv.strides != EVERY_PIXEL),
    run,
};

/// The steps down and across an image between the pixels that are read.
type Strides = [usize; 2];

const EVERY_PIXEL: Strides = [1, 1];

fn run(old: &Graph) -> Result<Graph> {
    let thinning = choose(old);
    let mut new = Graph::default();
    let mut copier = Copier::new(old);
    for (position, node) in old.nodes().iter().enumerate() {
        let mut copy = node.clone();
        if let Op::Conv(conv) = &mut copy.op {
            if thinning[node.inputs[0].node] != EVERY_PIXEL {
                // It is pointwise, and its input now has just the pixels that it reads.
                conv.strides = EVERY_PIXEL.to_vec();
            } else if thinning[position] != EVERY_PIXEL {
                take_over_strides(conv, thinning[position], &old.fact(node.inputs[1]).sizes()[..2]);
            }
        }

        // A slice stands in for each operand that is still whole.
        let mut slices = Vec::new();
        for (index, &input) in node.inputs.iter().enumerate() {
            let strides = strides_of_input(old, node, index, thinning[position]);
            let is_whole = thinning[input.node] == EVERY_PIXEL;
            let skips_by_itself = matches!(node.op, Op::Conv(_)) && index == 0;
            let is_repeated = node.inputs[..index].contains(&input);
            if strides != EVERY_PIXEL && is_whole && !skips_by_itself && !is_repeated {
                new.set_origins(node.origins.clone());
                new.set_scope(None);
                slices.push((input, slice(&mut new, copier.get(input), strides)?));
            }
        }
        copier.copy_with_stand_ins(position, &copy, &slices, &mut new)?;
    }
    Ok(copier.finish(old, new))
}

/// The strides that each node is thinned by.
fn choose(graph: &Graph) -> Vec<Strides> {
    let mut wanted: Vec<Option<Strides>> = vec![None; graph.nodes().len()];
    for output in &graph.outputs {
        wanted[output.node] = Some(EVERY_PIXEL);
    }
    // Going backwards, all of a node's readers have had their say before its own turn.
    let mut thinning = vec![EVERY_PIXEL; wanted.len()];
    for (position, node) in graph.nodes().iter().enumerate().rev() {
        if let Some(strides) =
            wanted[position].filter(|&it| it != EVERY_PIXEL && can_be_thinned(graph, node))
        {
            thinning[position] = strides;
        }
        for (index, input) in node.inputs.iter().enumerate() {
            let strides = strides_of_input(graph, node, index, thinning[position]);
            let others_agree = wanted[input.node].is_none_or(|others| others == strides);
            wanted[input.node] = Some(if others_agree { strides } else { EVERY_PIXEL });
        }
    }
    thinning
}

fn can_be_thinned(graph: &Graph, node: &Node) -> bool {
    let Some(size) = node.outputs.first().and_then(image_size).filter(|_| node.scope.is_none())
    else {
        return false;
    };
    match on_floats(&node.op) {
        _ if reads_dynamic_range(&node.op) => false,
        Op::Conv(conv) => {
            // One slice could not stand in for an image that is both the input and the residual.
            let reads_input_twice = node.inputs[1..].contains(&node.inputs[0]);
            let is_plain = conv.kind != ConvKind::Transposed && conv.strides == EVERY_PIXEL;
            is_plain && !reads_input_twice && graph.fact(node.inputs[1]).shape.sizes().is_some()
        }
        Op::Unary(_) | Op::Binary(_) | Op::Chain(_) | Op::Cast(_) => {
            node.inputs.iter().all(|&input| {
                let fact = graph.fact(input);
                matches!(fact.rank(), Some(0 | 1))
                    || [Some(size), Some([1, 1])].contains(&image_size(fact))
            })
        }
        _ => false,
    }
}

/// The strides at which a node reads an input, if the node itself is thinned by these.
fn strides_of_input(graph: &Graph, node: &Node, index: usize, thinning: Strides) -> Strides {
    let size = image_size(graph.fact(node.inputs[index]));
    match (&node.op, index) {
        (Op::Conv(conv), 0) if is_pointwise(graph, conv, node.inputs[1]) => {
            [0, 1].map(|axis| conv.strides[axis] * thinning[axis])
        }
        (Op::Conv(_), 0 | 1) => EVERY_PIXEL,
        _ if size.is_some() && size == node.outputs.first().and_then(image_size) => thinning,
        _ => EVERY_PIXEL,
    }
}

/// Whether each result of a 2D convolution is of one pixel, and the first is of the first.
fn is_pointwise(graph: &Graph, conv: &Conv, filter: Value) -> bool {
    let is_one_tap = matches!(graph.fact(filter).shape.sizes().as_deref(), Some([1, 1, _, _]));
    is_one_tap && conv.kind != ConvKind::Transposed && !matches!(conv.padding, Padding::Explicit(_))
}

/// The height and the width of a batch of images, if they are known and not zero.
fn image_size(fact: &Fact) -> Option<[usize; 2]> {
    let [_, height, width, _] = fact.dims()? else { return None };
    Some([height.size()?, width.size()?]).filter(|size| !size.contains(&0))
}

/// Gives strides to a convolution that had none, whose filter has so many taps.
fn take_over_strides(conv: &mut Conv, strides: Strides, taps: &[usize]) {
    conv.strides = strides.to_vec();
    // `Same` would pad less with strides, and so move the windows.
    if conv.padding == Padding::Same && taps != [1, 1] {
        let total = |axis: usize| (taps[axis] - 1) * conv.dilations[axis];
        conv.padding = Padding::Explicit(
            [0, 1].map(|axis| [total(axis) / 2, total(axis).div_ceil(2)]).to_vec(),
        );
    }
}

/// Adds `images[:, ::down, ::across]`.
fn slice(graph: &mut Graph, images: Value, [down, across]: Strides) -> Result<Value> {
    const ALL_THREE_AXES: u64 = 0b111;
    let op =
        StridedSlice { begin_mask: ALL_THREE_AXES, end_mask: ALL_THREE_AXES, ..Default::default() };
    let unused_bounds = graph.constant(Tensor::new(&[3], &[0i64; 3])?);
    let steps = graph.constant(Tensor::new(&[3], &[1, down as i64, across as i64])?);
    graph.add(View::StridedSlice(op), &[images, unused_bounds, unused_bounds, steps])
}
