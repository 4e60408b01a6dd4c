//! Chooses the values that are stored as bfloat16.
//!
//! A value is, if all its readers would round it anyway. Between convolutions that is not enough,
//! since residuals, gates and pooling read the same images. Those may read bfloat16 too, but only
//! where the image comes from such a convolution, and not on the way to a difference, in which
//! large parts could cancel. So the inputs of softmax and of normalisation, and a transformer's
//! residuals, stay float32.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tenon_core::op::{Binary, Control, Link, PoolKind, Precision, View};
use tenon_core::rewrite::Rewriter;
use tenon_core::{Graph, Node, Op, Result, Value};

use super::draft::Draft;
use super::role::{Role, allows_bfloat16};
use crate::fused::{Encoding, Narrow, WinogradConv, as_conv};

/// A product with so many columns is likely to be cut into several blocks of them.
const MIN_WIDE_COLUMNS: usize = 768;

/// For each node, whether its result should be stored as bfloat16.
pub(super) fn choose(graph: &Graph) -> Vec<bool> {
    let nodes = graph.nodes();
    let roles = Vec::from_iter(nodes.iter().map(|node| Role::of(graph, node)));
    let is_inexact = inexact_images(graph, &roles);
    let has_loops = has_loops(graph);
    let mut reaches_difference = vec![false; nodes.len()];

    // Going backwards, all of a node's readers have had their say before its own turn.
    let mut is_chosen = vec![true; nodes.len()];
    for output in &graph.outputs {
        is_chosen[output.node] = false;
    }
    for (position, node) in nodes.iter().enumerate().rev() {
        let writes_bfloat16 = match roles[position] {
            Some(Role::Product) => allows_bfloat16(&node.op),
            Some(Role::Depthwise) => as_conv(&node.op).is_some_and(|it| !it.epilogue.residual),
            Some(Role::Elementwise | Role::Pool) => true,
            Some(Role::Move(_)) => {
                matches!(node.op, Op::Reshape(_) | Op::Concat | Op::View(View::StridedSlice(_)))
            }
            Some(Role::Mean) | None => false,
        };
        is_chosen[position] &= writes_bfloat16 && node.op.as_fused::<Narrow>().is_none();

        let is_arithmetic =
            !matches!(roles[position], None | Some(Role::Product | Role::Depthwise));
        let may_cancel = is_arithmetic && (reaches_difference[position] || subtracts(graph, node));
        for (index, input) in node.inputs.iter().enumerate() {
            reaches_difference[input.node] |= may_cancel;
            let may_lose_bits = is_inexact[input.node] && !may_cancel;
            let takes_bfloat16 = match roles[position] {
                _ if !node.op.reads_elements(index) => true,
                Some(Role::Product | Role::Depthwise) if !allows_bfloat16(&node.op) => false,
                Some(Role::Product) if index == 0 => !has_loops || as_conv(&node.op).is_some(),
                Some(Role::Product) => may_lose_bits && is_residual(node, index),
                Some(Role::Depthwise) => index == 0,
                Some(Role::Elementwise) => {
                    may_lose_bits
                        && graph.fact(*input).shape.same(&node.outputs[0].shape)
                        && is_chosen[position]
                }
                Some(Role::Pool) => is_chosen[position] && (may_lose_bits || is_max_pool(node)),
                Some(Role::Mean) => may_lose_bits,
                Some(Role::Move(_)) => is_chosen[position],
                None => false,
            };
            is_chosen[input.node] &= takes_bfloat16;
        }
    }
    is_chosen
}

/// Whether a node subtracts one computed value from another, as a normalisation does with its mean.
fn subtracts(graph: &Graph, node: &Node) -> bool {
    let links = match &node.op {
        Op::Chain(chain) => chain.links.clone(),
        _ => vec![Link::of(node)],
    };
    // An operand beyond the inputs is an earlier link's result.
    let is_computed = |&operand: &usize| {
        node.inputs.get(operand).is_none_or(|&input| graph.fact(input).constant().is_none())
    };
    links.iter().any(|link| {
        matches!(link.op, Op::Binary(Binary::Sub | Binary::SquaredDifference))
            && link.operands.iter().all(is_computed)
    })
}

/// If there are loops, matrix products keep their float32 inputs, so that the pass `blocks` still
/// finds the one that a recurrent layer has before its loop.
fn has_loops(graph: &Graph) -> bool {
    graph.nodes().iter().any(|node| node.op == Control::Loop.into())
}

/// Bfloat16 copies of values that stay float32.
///
/// A product usually rounds such an input as it reads it. A copy pays where that would happen
/// several times: for several products, or for each block of a wide one.
pub(super) struct Copies {
    /// For each old node, whether its first input is read from a copy.
    reads_copy: Vec<bool>,
    /// The copy of each new value, within a scope.
    made: HashMap<(Value, Option<Value>), Value>,
}

impl Copies {
    pub fn new(graph: &Graph) -> Self {
        let has_loops = has_loops(graph);
        let rounds =
            |node: &Node| allows_bfloat16(&node.op) && Role::of(graph, node) == Some(Role::Product);
        let mut readers = HashMap::<Value, usize>::new();
        for node in graph.nodes().iter().filter(|node| rounds(node)) {
            *readers.entry(node.inputs[0]).or_default() += 1;
        }

        let needs_copy = |node: &Node| {
            let columns = node.outputs[0].last_size();
            let is_read_again = readers[&node.inputs[0]] > 1 || columns >= Some(MIN_WIDE_COLUMNS);
            // Winograd's kernel cannot round its input.
            node.op.as_fused::<WinogradConv>().is_some() || (is_read_again && !has_loops)
        };
        let reads_copy =
            graph.nodes().iter().map(|node| rounds(node) && needs_copy(node)).collect();
        Self { reads_copy, made: HashMap::new() }
    }

    /// Has the node that is being rewritten read a copy, if it should and its input is float32.
    pub fn read_if_needed(&mut self, graph: &mut Rewriter, draft: &mut Draft) -> Result<()> {
        if !self.reads_copy[graph.old_position()] || draft.narrow.inputs[0] != Encoding::Plain {
            return Ok(());
        }
        let x = draft.inputs[0];
        draft.inputs[0] = match self.made.entry((x, graph.scope())) {
            Entry::Occupied(copy) => *copy.get(),
            Entry::Vacant(slot) => {
                *slot.insert(graph.add(Narrow::encode(Encoding::BFloat16), &[x])?)
            }
        };
        draft.narrow.inputs[0] = Encoding::BFloat16;
        Ok(())
    }
}

/// For each node, whether it gives an image that has the error of a bfloat16 convolution.
fn inexact_images(graph: &Graph, roles: &[Option<Role>]) -> Vec<bool> {
    let mut is_inexact: Vec<bool> = Vec::new();
    for (node, role) in graph.nodes().iter().zip(roles) {
        let data = match role {
            Some(Role::Move(count)) => &node.inputs[..*count],
            Some(Role::Pool | Role::Mean) => &node.inputs[..1],
            Some(Role::Elementwise) => &node.inputs[..],
            _ => &[],
        };
        let mut computed =
            data.iter().filter(|&&input| graph.fact(input).constant().is_none()).peekable();
        let inherits = computed.peek().is_some() && computed.all(|input| is_inexact[input.node]);
        let rounds = as_conv(&node.op).is_some_and(|conv| conv.precision == Precision::BFloat16);
        is_inexact.push(inherits || rounds);
    }
    is_inexact
}

/// Whether this input of a convolution is its residual, which is the last one.
fn is_residual(node: &Node, index: usize) -> bool {
    as_conv(&node.op).is_some_and(|conv| conv.epilogue.residual) && index + 1 == node.inputs.len()
}

fn is_max_pool(node: &Node) -> bool {
    matches!(&node.op, Op::Pool(pool) if pool.kind != PoolKind::Average)
}
