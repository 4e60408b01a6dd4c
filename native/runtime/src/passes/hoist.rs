//! Moves work out of loops.
//!
//! An op whose inputs are the same in every iteration moves before its loop.
//!
//! So does the product that a recurrent layer takes of each step of its input:
//! `MatMul(Gather(sequence, counter), weights)` becomes
//! `Gather(MatMul(sequence, weights), counter)`. One large product is much faster than many small
//! ones, but its result is as long as the sequence. So later passes look for this
//! [`HoistedProduct`](tenon_core::rewrite::HoistedProduct), and have it computed a block of steps
//! at a time.
//!
//! A loop's *head* is its `Loop` node. Each of its variables is a node before the head, and gets
//! its next value from an `Update` in the body. A node's *scope* is the branch or the part of a
//! loop that it runs in.

use std::collections::{HashMap, HashSet};

use tenon_core::op::{Control, Gather, MatMul, View};
use tenon_core::rewrite::{Copier, Pass, innermost_loops};
use tenon_core::{Graph, Node, Op, Result, Value};

use super::steps::{counts_up, slices_as_gathers};

pub(super) const PASS: Pass =
    Pass { name: "hoist", starts_from: |op| matches!(op, Op::Control(Control::Loop)), run };

fn run(old: &Graph) -> Result<Graph> {
    let with_gathers = slices_as_gathers(old)?;
    let old = with_gathers.as_ref().unwrap_or(old);
    let nodes = old.nodes();
    let mut loops = LoopAnalysis::new(old);
    // For a position, the later nodes whose work moves to just before it.
    let mut hoisted_before: HashMap<usize, Vec<usize>> = HashMap::new();
    for position in 0..nodes.len() {
        if let Some(destination) = loops.hoist(position) {
            hoisted_before.entry(destination).or_default().push(position);
        }
    }

    let mut new = Graph::default();
    let mut copier = Copier::new(old);
    // For the position of a step's product, the new product of the whole sequence.
    let mut whole_products = HashMap::new();
    for (position, node) in nodes.iter().enumerate() {
        for &hoisted in hoisted_before.get(&position).into_iter().flatten() {
            let mut outside = Node { scope: node.scope, ..nodes[hoisted].clone() };
            let Some(sequence) = loops.multiplied_sequence(hoisted) else {
                copier.copy_as(hoisted, &outside, &mut new)?;
                continue;
            };
            outside.inputs[0] = sequence;
            if let Some(outputs) = copier.copy(&outside, &mut new)? {
                whole_products.insert(hoisted, outputs[0]);
            }
        }

        if let Some(&whole_product) = whole_products.get(&position) {
            gather_from_product(old, position, whole_product, &mut copier, &mut new)?;
        } else if loops.destinations[position] == position {
            copier.copy_as(position, node, &mut new)?;
        }
    }
    Ok(copier.finish(old, new))
}

/// Replaces the product of one step, at this position, by that step of the whole sequence's
/// product.
fn gather_from_product(
    old: &Graph,
    position: usize,
    whole_product: Value,
    copier: &mut Copier,
    new: &mut Graph,
) -> Result<()> {
    let matmul = &old.nodes()[position];
    let gather = old.producer(matmul.inputs[0]);
    let gather = Node { origins: matmul.origins.clone(), scope: matmul.scope, ..gather.clone() };

    // The step's own `Gather` is copied once more, with the product standing in for the sequence.
    let sequence = gather.inputs[0];
    copier.copy_with_stand_ins(position, &gather, &[(sequence, whole_product)], new)?;
    Ok(())
}

/// What is known of a graph's loops. Nodes are named by their positions, and loops by their heads'.
struct LoopAnalysis<'a> {
    graph: &'a Graph,
    /// The innermost loop of each node.
    loops: Vec<Option<usize>>,
    /// The loop of each loop variable.
    variables: HashMap<usize, usize>,
    /// The variables that go up by one in each iteration.
    counters: HashSet<usize>,
    /// The scopes that are the bodies of loops, and not their conditions or branches in them.
    bodies: HashSet<Option<Value>>,
    /// For each node, its own position or the one that it moves before.
    destinations: Vec<usize>,
}

impl<'a> LoopAnalysis<'a> {
    fn new(graph: &'a Graph) -> Self {
        let loops = innermost_loops(graph);
        let mut variables = HashMap::new();
        let mut counters = HashSet::new();
        let mut bodies = HashSet::new();
        for (node, &head) in graph.nodes().iter().zip(&loops) {
            if let Op::Control(Control::Update) = node.op
                && let Some(head) = head
                && let [variable, next] = node.inputs[..]
            {
                variables.insert(variable.node, head);
                bodies.insert(node.scope);
                if counts_up(graph, variable, next) {
                    counters.insert(variable.node);
                }
            }
        }
        let destinations = (0..graph.nodes().len()).collect();
        Self { graph, loops, variables, counters, bodies, destinations }
    }

    /// Whether a value is there before a loop starts, and stays as it is.
    fn is_invariant(&self, value: Value, head: usize) -> bool {
        self.destinations[value.node] <= head
            && value.node != head
            && self.variables.get(&value.node) != Some(&head)
    }

    /// Decides whether a node's work moves, and returns the position that it moves before.
    ///
    /// Nodes must be decided in order, since one that moves may make its readers invariant.
    fn hoist(&mut self, position: usize) -> Option<usize> {
        let node = &self.graph.nodes()[position];
        // Constants go to the very front.
        if matches!(node.op, Op::Const(_)) {
            self.destinations[position] = 0;
            return (position > 0).then_some(0);
        }

        let head = self.loops[position]?;
        if !self.bodies.contains(&node.scope) {
            return None;
        }
        // The node of a step's product stays where it is, as a `Gather`.
        if self.multiplied_sequence(position).is_some() {
            return Some(head);
        }
        if !never_fails_on_data(node) || !node.inputs.iter().all(|&x| self.is_invariant(x, head)) {
            return None;
        }
        self.destinations[position] = head;
        Some(head)
    }

    /// The sequence, if this node multiplies one step of it in each iteration by the same matrix.
    fn multiplied_sequence(&self, position: usize) -> Option<Value> {
        let graph = self.graph;
        let head = self.loops[position]?;
        let matmul = &graph.nodes()[position];
        let Op::MatMul(MatMul { transpose_a: false, .. }) = matmul.op else { return None };
        let [step, weights] = matmul.inputs[..] else { return None };
        let gather = graph.producer(step);
        let Op::Gather(Gather { batch_dims: 0 }) = gather.op else { return None };
        let [sequence, index, axis] = gather.inputs[..] else { return None };

        let is_in_order =
            self.counters.contains(&index.node) && self.variables[&index.node] == head;
        let ranks = [sequence, index, weights].map(|value| graph.fact(value).rank());
        let picks_matrix =
            ranks == [Some(3), Some(0), Some(2)] && graph.fact(axis).ints() == Some(vec![0]);
        let are_invariant = self.is_invariant(sequence, head) && self.is_invariant(weights, head);
        (is_in_order && picks_matrix && are_invariant).then_some(sequence)
    }
}

/// Whether a node cannot fail for the elements of its inputs, as an integer division can. Only such
/// a node may move, since it then runs even if its loop has no iterations.
fn never_fails_on_data(node: &Node) -> bool {
    match node.op {
        Op::Unary(_) | Op::Binary(_) => node.outputs[0].dtype.is_float(),
        Op::Shape(_) | Op::Measure(_) | Op::Cast(_) | Op::MatMul(_) | Op::View(View::Transpose) => {
            true
        }
        // Sizes that are known before the run have been checked already.
        Op::View(View::Split(_)) => node.outputs.iter().all(|part| part.shape.sizes().is_some()),
        _ => false,
    }
}
