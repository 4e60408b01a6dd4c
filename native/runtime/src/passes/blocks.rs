//! Has a loop multiply its sequence a block of steps at a time, so that a hoisted product's memory
//! does not grow with the sequence.
//!
//! `step = Gather(MatMul(sequence, weights), count)` becomes
//!
//! ```text
//! offset = (count - first count) % BLOCK_STEPS
//! if offset == 0: block = MatMul(sequence[count..count + BLOCK_STEPS], weights)
//! step = Gather(block, offset)
//! ```
//!
//! where the block is a new variable of the loop.

use std::collections::HashMap;

use tenon_core::op::{Binary, Control, Gather, Measure, Term};
use tenon_core::{DType, Graph, Node, Op, Result, Sizes, Tensor, Value};

use super::Context;
use super::copier::Copier;
use super::hoist::{counts_up, hoisted_product};
use super::liveness::{count_uses, innermost_loops};

/// So many steps make a product that is large enough for any device, even with a batch of one.
const BLOCK_STEPS: i64 = 128;

/// A loop's read of a hoisted product, in terms of the old graph.
struct Pick<'a> {
    position: usize,
    product: Value,
    /// The product's node.
    node: &'a Node,
    sequence: Value,
    weights: Value,
    count: Value,
}

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    let picks = picks_by_loop(graph);
    let (mut new, mut copier) = (Graph::default(), Copier::new(graph));
    // For each pick's position, the pick and the variable that holds its block.
    let mut blocks = HashMap::new();
    for (position, node) in graph.nodes().iter().enumerate() {
        for pick in picks.get(&position).into_iter().flatten() {
            if let Some(block) = pick.declare(&mut new, &copier)? {
                blocks.insert(pick.position, (pick, block));
            }
        }
        // A pick is copied like any node, which enters its scope, and is then replaced.
        let mut outputs = copier.copy(node, &mut new)?.unwrap_or_default();
        if let (Some(&(pick, block)), [step]) = (blocks.get(&position), &mut outputs[..]) {
            *step = pick.read(&mut new, &copier, block)?;
        }
        copier.copies[position] = outputs;
    }
    new.outputs = graph.outputs.iter().filter_map(|&output| copier.find(output)).collect();
    Ok(new)
}

/// The picks that run in every turn, by the position of their loop's head.
fn picks_by_loop(graph: &Graph) -> HashMap<usize, Vec<Pick<'_>>> {
    let (nodes, heads, uses) = (graph.nodes(), innermost_loops(graph), count_uses(graph));
    let counter = |node: &Node| match (&node.op, &node.inputs[..]) {
        (Op::Control(Control::Update), &[carry, next]) => {
            counts_up(graph, carry, next).then_some((carry, node.scope))
        }
        _ => None,
    };
    let bodies_by_counter: HashMap<_, _> = nodes.iter().filter_map(counter).collect();
    let pick = |(position, node): (usize, &Node)| {
        let (Op::Gather(Gather { batch_dims: 0 }), &[product, count, axis]) =
            (&node.op, &node.inputs[..])
        else {
            return None;
        };
        let head = heads[position]?;
        let [sequence, weights] = hoisted_product(graph, &uses, product, head)?;
        let is_in_order = bodies_by_counter.get(&count) == Some(&node.scope)
            && graph.fact(count).rank() == Some(0)
            && graph.fact(axis).ints() == Some(vec![0]);
        let length = graph.fact(sequence).dims()?[0].known();
        let may_be_long = length.is_none_or(|length| length > BLOCK_STEPS);
        let node = graph.producer(product);
        (is_in_order && may_be_long)
            .then_some((head, Pick { position, product, node, sequence, weights, count }))
    };
    let mut picks: HashMap<_, Vec<_>> = HashMap::new();
    for (head, pick) in nodes.iter().enumerate().filter_map(pick) {
        picks.entry(head).or_default().push(pick);
    }
    picks
}

impl Pick<'_> {
    /// Adds the loop's new variable, which starts as a block of no steps, unless the loop never
    /// runs.
    fn declare(&self, new: &mut Graph, copier: &Copier) -> Result<Option<Value>> {
        let Some(product) = copier.find(self.product) else { return Ok(None) };
        let scope = new.producer(product).scope;
        new.set_scope(scope);
        new.set_origins(self.node.origins.clone());
        let no_steps = new.constant(Tensor::zeros(DType::I32, &[0])?);
        let empty = self.multiply(new, copier, no_steps)?;
        new.add(Control::Carry(Some(vec![false, true, true])), &[empty]).map(Some)
    }

    /// Adds the nodes that give the present step, in the loop's body.
    fn read(&self, new: &mut Graph, copier: &Copier, block: Value) -> Result<Value> {
        new.set_origins(self.node.origins.clone());
        let count = copy_of(copier, self.count);
        let (dtype, first) = (new.fact(count).dtype, new.producer(count).inputs[0]);
        let zero = new.constant(Tensor::from_ints(dtype, &[], &[0])?);
        let block_steps = new.constant(Tensor::from_ints(dtype, &[], &[BLOCK_STEPS])?);
        let turn = match new.fact(first).ints().as_deref() {
            Some([0]) => count,
            _ => new.add(Binary::Sub, &[count, first])?,
        };
        let offset = new.add(Binary::FloorMod, &[turn, block_steps])?;
        let is_used_up = new.add(Binary::Equal, &[offset, zero])?;

        let when_used_up = new.add(Control::When(true), &[is_used_up])?;
        let otherwise = new.add(Control::When(false), &[is_used_up])?;
        let body = new.set_scope(Some(when_used_up));
        let steps = self.steps_from(new, copier, count, block_steps)?;
        let fresh = self.multiply(new, copier, steps)?;
        new.set_scope(body);

        let present = new.add(Control::Merge, &[when_used_up, fresh, otherwise, block])?;
        new.add_node(Control::Update.into(), &[block, present])?;
        new.add(Gather::default(), &[present, offset, zero])
    }

    /// The indices of so many steps, or of those that are left.
    fn steps_from(
        &self,
        new: &mut Graph,
        copier: &Copier,
        count: Value,
        most: Value,
    ) -> Result<Value> {
        let dtype = new.fact(count).dtype;
        let first_axis = Term { factor: 1, axes: vec![(0, 0)] };
        let length = Measure { dtype, sizes: Sizes::new(), terms: vec![first_axis] };
        let length = new.add(length, &[copy_of(copier, self.sequence)])?;
        let end = new.add(Binary::Add, &[count, most])?;
        let end = new.add(Binary::Minimum, &[end, length])?;
        let one = new.constant(Tensor::from_ints(dtype, &[], &[1])?);
        new.add(Op::Range, &[count, end, one])
    }

    /// The product of the steps with these indices.
    fn multiply(&self, new: &mut Graph, copier: &Copier, indices: Value) -> Result<Value> {
        let axis = new.constant(Tensor::scalar(0));
        let steps = new.add(Gather::default(), &[copy_of(copier, self.sequence), indices, axis])?;
        new.add(self.node.op.clone(), &[steps, copy_of(copier, self.weights)])
    }
}

fn copy_of(copier: &Copier, old: Value) -> Value {
    copier.find(old).expect("the loop is reached")
}
